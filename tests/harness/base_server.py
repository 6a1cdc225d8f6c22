"""What a test can do with any server, whether its node is real or fake."""

import contextlib
import sqlite3
import urllib.parse
import uuid

from harness import wire
from harness.handle import Handle
from harness.waiting import wait_until


class BaseServer:
    """A subclass provides `address`, `env`, `data`, `handles` and `leaks()`."""

    def clear(self):
        """Deletes every sandbox, snapshot and volume, and asserts that nothing leaks."""

        def cleared():
            for sandbox_id in self.sandbox_ids():
                self.api("DELETE", f"/sandboxes/{sandbox_id}")
            for snapshot_id in self.snapshot_ids():
                self.delete_snapshot(snapshot_id)
            for volume_id in self.recorded_volumes():
                self.api("DELETE", f"/volumes/{uuid.UUID(volume_id)}")
            return not any(self.recorded_ids()) and not self.recorded_volumes()

        wait_until(cleared, "everything is deleted")
        self.await_no_leak()

    def api(self, method, target, body=None, headers=None):
        headers = {"X-API-Key": self.env["E2B_API_KEY"]} | (headers or {})
        return wire.request(self.address, method, target, body, headers)

    def try_create(self, **fields):
        return self.api("POST", "/v2/sandboxes", {"templateID": "base", "timeout": 3600, **fields})

    def create(self, **fields):
        reply = self.try_create(**fields).expect(201)
        sandbox = Handle(self, reply.json)
        sandbox.pool = reply.headers["Airlock-Pool"]
        return sandbox

    def find(self, sandbox_id):
        return Handle(self, self.api("GET", f"/sandboxes/{sandbox_id}").expect(200).json)

    def kill(self, sandbox_id):
        assert self.api("DELETE", f"/sandboxes/{sandbox_id}").status == 204

    def sandbox_ids(self, query=""):
        reply = self.api("GET", f"/v2/sandboxes?{query}")
        assert reply.status == 200, reply.body
        return [item["sandboxID"] for item in reply.json]

    def snapshots(self, query=""):
        return self.api("GET", f"/snapshots?{query}").expect(200).json

    def snapshot_ids(self, query=""):
        return [item["snapshotID"] for item in self.snapshots(query)]

    def delete_snapshot(self, name):
        return self.api("DELETE", "/templates/" + urllib.parse.quote(name, safe=""))

    def recorded_ids(self):
        """The ids of the VMs, and of the snapshots, that the database refers to."""
        queries = "SELECT vm FROM sandboxes", "SELECT snapshot FROM sandboxes UNION SELECT id FROM snapshots"
        return [{value for (value,) in self.query(sql) if value} for sql in queries]

    def recorded_volumes(self):
        # The database of an earlier release has no such table.
        if not self.query("SELECT 1 FROM sqlite_schema WHERE name = 'volumes'"):
            return set()
        return {value for (value,) in self.query("SELECT id FROM volumes")}

    def await_no_leak(self):
        try:
            wait_until(lambda: not self.leaks(), "nothing leaks")
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.leaks()}") from None

    def query(self, sql, *values):
        uri = f"file:{self.data}/store/airlock.db?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            return database.execute(sql, values).fetchall()

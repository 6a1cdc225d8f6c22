"""A real `airlock serve`, on a data directory of its own."""

import contextlib
import hashlib
import itertools
import os
import shlex
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
import urllib.parse
import weakref
from pathlib import Path

from harness import host, wire
from harness.handle import Handle
from harness.waiting import PATIENCE, wait_until

ROOT = Path(__file__).resolve().parents[2]
AIRLOCK = Path(os.environ.get("AIRLOCK_TEST_BINARY", ROOT / "build" / "airlock"))
VMM = os.environ.get("AIRLOCK_TEST_VMM", "qemu")
STORED = ("vms", "snapshots", "unpacked")


def airlock(*arguments, **options):
    options = {"capture_output": True, "timeout": 2 * PATIENCE, **options}
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    return subprocess.run([AIRLOCK, *arguments], check=False, **options)


def room_for(sandboxes):
    """The flags of a host that has the memory for that many of the usual size."""
    host_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20
    return "--overcommit", f"{(512 * sandboxes + 100) / host_mib:.6f}"


@contextlib.contextmanager
def scratch_directory():
    """On the base image's filesystem, so that the image is linked and not copied."""
    path = Path(tempfile.mkdtemp(prefix="airlock-test-", dir="/var/tmp"))
    path.chmod(0o755)
    try:
        yield path
    finally:
        shutil.rmtree(path)


class Server:
    """`with Server(directory, *flags)` runs one, and in the end deletes its sandboxes and snapshots.

    In between it can be stopped or crashed, and started again.
    """

    def __init__(self, data, *flags, program=AIRLOCK, variables=None, listen="127.0.0.1:0"):
        self.listen = listen
        self.data = data
        self.flags = flags
        self.program = program
        self.variables = variables or {}
        self.log = data.with_suffix(".log")
        self.process = None
        self.handles = weakref.WeakSet()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *failure):
        try:
            if self.process.poll() is not None and any(self.on_record()):
                self.start()
            if self.process.poll() is None:
                self.clear()
        finally:
            self.stop()

    def start(self):
        command = [self.program, "serve", "--data-dir", self.data, "--listen", self.listen, "--vmm", VMM]
        # A gateway that outlived the last server may still have the old one open.
        self.log.unlink(missing_ok=True)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *self.flags],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Tests count VMs. So pools grow, and jails are made ahead, only where a test gives the flag.
                env=os.environ | {"AIRLOCK_POOL_MEMORY": "1M", "AIRLOCK_SPARE_JAILS": "0"} | self.variables,
            )
        wait_until(self._listening, "the server listens")
        self.ready_at = time.time()
        lines = airlock("env", "--data-dir", self.data, text=True).stdout.splitlines()
        self.env = dict(shlex.split(line)[1].split("=", 1) for line in lines)
        self.address = self.env["E2B_API_URL"].removeprefix("http://")
        for handle in self.handles:
            handle.address = self.address
        children = host.children(self.process.pid)
        (self.launcher,) = (pid for pid in children if host.status(pid).get("Name") == "airlock-launch")
        return self

    def _listening(self):
        assert self.process.poll() is None, self.log.read_text()
        return "listening on" in self.log.read_text()

    def stop(self):
        """With `airlock down`, which suspends its sandboxes."""
        result = airlock("down", "--data-dir", self.data)
        if self.process:
            self.process.wait(PATIENCE)
        self._read_out_log()
        assert result.returncode == 0, result.stderr
        assert not self.cgroups()
        assert not self.vm_directories()

    def _read_out_log(self):
        print(log := self.log.read_text())
        assert "a gateway crashed" not in log

    def signal(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        return self.await_exit()

    def await_exit(self):
        self.process.wait(PATIENCE)
        wait_until(lambda: not host.alive(self.launcher), "the launcher has gone")
        self._read_out_log()
        return self

    def clear(self):
        """Deletes every sandbox and snapshot, and requires that nothing of them stays."""

        def cleared():
            for sandbox_id in self.sandbox_ids():
                self.api("DELETE", f"/sandboxes/{sandbox_id}")
            for snapshot_id in self.snapshot_ids():
                self.delete_snapshot(snapshot_id)
            return not any(self.on_record())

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

    def create_short_lived(self, call, **fields):
        """Returns a sandbox and its timeout: the shortest that left `call` the time to succeed on it."""
        for seconds in (2, 8, 32, 128):
            sandbox = self.create(timeout=seconds, **fields)
            if (reply := call(sandbox)).status < 300:
                return sandbox, seconds
            self.api("DELETE", f"/sandboxes/{sandbox.id}")
        raise AssertionError(reply.body)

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

    def vmms(self):
        """By their cgroups, since one that was adopted is nobody's child."""
        return {pid for path in self.cgroups() if not path.match("*gateway") for pid in host.members(path)}

    def gateways(self):
        return {pid for path in self.cgroups() if path.match("*gateway") for pid in host.members(path)}

    def jailed(self):
        """Its VMMs and gateways, and any that the launcher has not reaped."""
        return self.vmms() | self.gateways() | host.children(self.launcher)

    def await_pool(self, size):
        """For a server that has no sandbox. A pooled VM leaves the background once it is ready."""

        def ready():
            with contextlib.suppress(OSError, StopIteration):
                vmms = self.vmms()
                jailed = all(host.cgroup_of(pid, "cpu") in self.cgroups() for pid in vmms)
                full = len(vmms) == size and jailed and not any(map(host.in_background, vmms))
                # The launcher moves it, and has told the server so by the time that it sleeps.
                return full and host.status(self.launcher)["State"].startswith("S")

        wait_until(ready, "the pool is full")

    def vm_directories(self):
        return list(self.data.glob("store/vms/*"))

    def cgroups(self):
        """Those of its VMs."""
        name = "airlock-" + hashlib.sha256(bytes(self.data / "store" / "vms")).hexdigest()[:12]
        parents = [host.CGROUPS / controller / name for controller in ("", "memory", "cpu", "pids")]
        return [path for parent in parents for path in parent.glob("*") if path.is_dir()]

    def holds_no_vm(self):
        return not (self.jailed() or self.cgroups() or self.vm_directories())

    def on_record(self):
        """The ids of the VMs, and of the snapshots, that the database refers to."""
        queries = "SELECT vm FROM sandboxes", "SELECT snapshot FROM sandboxes UNION SELECT id FROM snapshots"
        return [{value for (value,) in self.query(sql) if value} for sql in queries]

    def leaks(self):
        """Where the host and the records differ. VMs are left out if some may be the pool's, or spare."""
        vms, snapshots = self.on_record()
        stored = {kind: {path.name for path in self.data.glob(f"store/{kind}/*")} for kind in STORED}
        unsettled = self.query("SELECT id FROM sandboxes WHERE state IN ('creating', 'deleting')")
        found = {"snapshots": stored["snapshots"] ^ snapshots, "sandboxes": unsettled}
        if ("--pool", "0") in itertools.pairwise(self.flags) and "--spare-jails" not in self.flags:
            found["vms"] = stored["vms"] ^ vms
            found["cgroups"] = {path.name.removesuffix("gateway") for path in self.cgroups()} ^ vms
            found["VMMs"] = len(self.vmms()) - len(vms)
            found["unpacked"] = not vms and stored["unpacked"]
        return {kind: each for kind, each in found.items() if each}

    def await_no_leak(self):
        try:
            wait_until(lambda: not self.leaks(), "nothing leaks")
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.leaks()}") from None

    def query(self, sql, *values):
        uri = f"file:{self.data}/store/airlock.db?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            return database.execute(sql, values).fetchall()

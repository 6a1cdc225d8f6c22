"""A client of the native API. It validates every JSON reply against /openapi.json."""

import base64
import functools
import json
import re

import jsonschema

from harness import wire
from harness.waiting import wait_until


def forbid_extra_fields(schema):
    """Forbids additional properties, so that a field missing from the OpenAPI document fails the test."""
    return schema | {"additionalProperties": False}


class Events:
    """A stream of server-sent events, which is read only on demand."""

    def __init__(self, connection, status=200):
        self.connection = connection
        self.response = connection.getresponse()
        assert self.response.status == status, self.response.read()
        assert self.response.headers["Content-Type"] == "text/event-stream"
        self.last_id = None

    def __iter__(self):
        return self

    def __next__(self):
        fields = {}
        while (line := self.response.readline()) != b"\n" or "data" not in fields:
            if not line:
                raise StopIteration
            name, _, value = line.decode().rstrip("\n").partition(": ")
            fields[name] = value
        frame = json.loads(fields["data"])
        assert frame["type"] == fields["event"]
        self.last_id = fields.get("id", self.last_id)
        return frame

    def until(self, kind):
        return next(frame for frame in self if frame["type"] == kind)

    def close(self):
        self.response.close()
        self.connection.close()


def output_of(frames, stream="stdout"):
    return b"".join(base64.b64decode(frame["data_base64"]) for frame in frames if frame["type"] == stream)


class Native:
    def __init__(self, server, key=None):
        self.server = server
        self.key = key or server.env["AIRLOCK_API_KEY"]
        for method in ("get", "post", "put", "patch", "delete"):
            setattr(self, method, functools.partial(self.request, method.upper()))

    @functools.cached_property
    def document(self):
        return wire.request(self.server.address, "GET", "/openapi.json").expect(200).json

    def headers(self, headers=None):
        return {"Authorization": f"Bearer {self.key}"} | (headers or {})

    def request(self, method, target, body=None, headers=None):
        reply = wire.request(self.server.address, method, target, body, self.headers(headers))
        for path, operations in self.document["paths"].items():
            pattern = re.sub(r"\{\w+\}", "[^/]+", path)
            if method.lower() in operations and re.fullmatch(pattern, target.partition("?")[0]):
                self.check(reply, operations[method.lower()]["responses"][str(reply.status)])
        return reply

    def check(self, reply, documented):
        schema = documented["content"][reply.headers.get_content_type()]["schema"]
        if "$ref" in schema:
            shapes = {
                name: forbid_extra_fields(each)
                for name, each in self.document["components"]["schemas"].items()
            }
            jsonschema.Draft202012Validator(schema | {"components": {"schemas": shapes}}).validate(reply.json)

    def events(self, target, headers=None, method="GET", body=None, status=200):
        headers = self.headers({"Accept": "text/event-stream"} | (headers or {}))
        return Events(wire.send(self.server.address, method, target, body, headers), status)

    def ending_of(self, reply):
        path = "/v1/operations/" + reply.expect(202).json["operation_id"]
        wait_until(lambda: self.get(path).json["completed_at"], "the operation has ended")
        return self.get(path).json

    def finish(self, reply):
        """Waits for an operation, and returns the path of its sandbox."""
        operation = self.ending_of(reply)
        assert operation["state"] == "succeeded", operation
        return "/v1/sandboxes/" + operation["target_id"]

    def create(self, **fields):
        return self.finish(self.post("/v1/sandboxes", fields))

    def run(self, sandbox, script, **fields):
        return self.post(sandbox + ":run", {"command": ["bash", "-c", script], **fields}).expect(200).json

    def shell(self, sandbox, script, **fields):
        result = self.run(sandbox, script, **fields)
        assert result["exit_code"] == 0, result
        return result["stdout"]

    def posix_shell(self, sandbox, script):
        """For an image without bash."""
        return self.shell(sandbox, script, command=["/bin/sh", "-c", script])

    def command(self, sandbox, script, **fields):
        body = {"command": ["bash", "-c", script], **fields}
        return self.post(sandbox + "/commands", body).expect(201).json

    def listed(self, target):
        return self.get(target).expect(200).json["data"]

    def audit(self, query=""):
        records = []
        while page := self.listed(f"/v1/audit?after={records[-1]['sequence'] if records else 0}&{query}"):
            records += page
        return records

    def e2b(self, method, target, body=None):
        return self.server.api(method, target, body, {"X-API-Key": self.key})

    def new_key(self, name="tester", **fields):
        made = self.post("/v1/keys", {"name": name, **fields}).expect(201).json
        holder = Native(self.server, made["key"])
        holder.key_id = made["id"]
        return holder

    def new_tenant(self, name, **quota):
        """Creates a tenant, and returns a client with its admin key."""
        self.post("/v1/tenants", {"name": name, "quota": quota}).expect(201)
        return self.new_key(role="admin", tenant=name)

    def clear(self):
        """Deletes everything that this client's tenant has created."""
        for sandbox in self.listed("/v1/sandboxes?limit=1000"):
            self.finish(self.delete("/v1/sandboxes/" + sandbox["id"]))
        for kind in ("snapshots", "secrets", "templates", "volumes"):
            for each in self.listed(f"/v1/{kind}?limit=1000"):
                self.delete(f"/v1/{kind}/{each['id' if kind == 'snapshots' else 'name']}")


def refused(reply, status, code, cause=""):
    error = reply.expect(status).json.get("error", reply.json)
    assert error["code"] == code, error
    assert cause in error["message"]


def id_of(sandbox):
    return sandbox.rpartition("/")[2]


def e2b_id_of(sandbox):
    return id_of(sandbox).removeprefix("sbx_").replace("-", "")

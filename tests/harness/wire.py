"""A raw client of E2B's protocol, for what an SDK hides or cannot send."""

import base64
import http.client
import json
import struct
import time
from dataclasses import dataclass

from harness.waiting import WAIT_TIMEOUT


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def expect(self, status):
        assert self.status == status, self.body
        return self

    def refuses(self, status, cause):
        """Asserts a REST error, whose body repeats the status."""
        assert self.expect(status).json["code"] == status
        assert cause in self.json["message"]


def send(address, method, target, body, headers):
    connection = http.client.HTTPConnection(address, timeout=WAIT_TIMEOUT)
    if isinstance(body, dict):
        body, headers = json.dumps(body), {"Content-Type": "application/json", **headers}
    connection.request(method, target, body, {k: v for k, v in headers.items() if v is not None})
    return connection


def request(address, method, target, body=None, headers=None):
    connection = send(address, method, target, body, headers or {})
    try:
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()


def frame(message):
    payload = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(payload)) + payload


class Stream:
    """A Connect server stream. It reads only on demand, so it can act as a stalled client."""

    def __init__(self, connection):
        self.connection = connection
        self.response = connection.getresponse()
        assert self.response.status == 200, self.response.read()
        self.outcome = None
        self.heard_at = time.monotonic()

    def __iter__(self):
        return self

    def __next__(self):
        flags, length = struct.unpack(">BI", self.response.read(5))
        message = json.loads(self.response.read(length))
        if flags == 2:
            self.outcome = message
            self.close()
            raise StopIteration
        event = message.get("event", message)
        if "keepalive" not in event:
            self.heard_at = time.monotonic()
        # Keepalives defeat the socket's own timeout.
        assert time.monotonic() < self.heard_at + 5 * WAIT_TIMEOUT, "gave up waiting for an event"
        return event

    def pid(self):
        return next(self)["start"]["pid"]

    def finish(self):
        """Returns stdout, stderr and the end event. Fails if anything follows the end event."""
        output = {"stdout": bytearray(), "stderr": bytearray()}
        end = None
        for event in self:
            assert end is None, f"{event} came after the exit"
            end = event.get("end")
            for name, text in event.get("data", {}).items():
                output[name] += base64.b64decode(text)
        return bytes(output["stdout"]), bytes(output["stderr"]), end

    def close(self):
        self.response.close()
        self.connection.close()


class Envd:
    """One sandbox's data plane."""

    def __init__(self, address, details):
        self.address = address
        self.details = details
        self.id = details["sandboxID"]
        self.headers = {
            "E2b-Sandbox-Id": self.id,
            "E2b-Sandbox-Port": "49983",
            "X-Access-Token": details["envdAccessToken"],
        }

    def request(self, method, target, body=None, headers=None):
        return request(self.address, method, target, body, self.headers | (headers or {}))

    def stream(self, route, message, headers=None):
        headers = self.headers | {"Content-Type": "application/connect+json"} | (headers or {})
        return Stream(send(self.address, "POST", route, frame(message), headers))

    def start(self, script, headers=None, **fields):
        process = {"cmd": "/bin/bash", "args": ["-c", script]}
        return self.stream("/process.Process/Start", {"process": process, **fields}, headers)

    def attach(self, pid, headers=None):
        return self.stream("/process.Process/Connect", {"process": {"pid": pid}}, headers)

    def process(self, method, pid, **fields):
        return self.request("POST", f"/process.Process/{method}", {"process": {"pid": pid}, **fields})

    def run(self, script):
        stdout, stderr, end = self.start(script).finish()
        assert end["exitCode"] == 0, stderr
        return stdout.decode()

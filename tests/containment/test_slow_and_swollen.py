"""Clients that never finish, and input that is small only while it is compressed."""

import contextlib
import gzip
import socket

from harness.waiting import PATIENCE


def test_clients_that_stop_halfway_are_dropped(server, bystanders):
    key = server.env["E2B_API_KEY"].encode()
    halves = [
        b"GET /healthz HTTP/1.1\r\nHost: localh",
        b"POST /v2/sandboxes HTTP/1.1\r\nX-API-Key: %s\r\nContent-Length: 100\r\n\r\n{" % key,
        b"\x16\x03\x01\x02\x00\x01",
    ]
    host, _, port = server.address.partition(":")
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection((host, port), PATIENCE)) for _ in range(300)]
        for client, half in zip(clients, halves * 100, strict=True):
            client.sendall(half)
        assert bystanders.are_unharmed(mib=48)
        answers = [client.makefile("rb").read() for client in clients]
    assert [b"took more than 60 s" in answer for answer in answers] == [True, True, False] * 100


def test_an_upload_that_swells_is_stopped_by_its_sandboxs_disk(server, bystanders):
    sandbox = server.create(diskSizeMB=64)
    gibibyte = gzip.compress(bytes(2**24)) * 64
    headers = {"Content-Type": "application/octet-stream", "Content-Encoding": "gzip"}
    sandbox.request("POST", "/files?path=swollen", gibibyte, headers).refuses(507, "space")
    assert bystanders.are_unharmed()

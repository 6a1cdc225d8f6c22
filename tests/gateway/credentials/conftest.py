"""What the tests of each kind of credential share."""

import json
import os
from unittest import mock

import pytest
from harness.search import file_chunks, found_in, memory_chunks
from harness.server import airlock
from mocks.mirrors import package_mirrors


@pytest.fixture
def store():
    """Stores a secret through the CLI, as a file with a byte-order mark and CRLF would give it."""

    def store(name, kind, value, *flags):
        text = b"\xef\xbb\xbf" + json.dumps(value, indent=2).replace("\n", "\r\n").encode()
        result = airlock("secret", "set", name, "--kind", kind, *flags, input=text)
        assert result.returncode == 0, result.stderr

    return store


@pytest.fixture
def assert_never_in_guest():
    """Scans the only sandbox's memory, disk, log and snapshot, and the server's logs and database."""

    def check(box, *values):
        server, control = box.server, "control-" + os.urandom(12).hex()
        box.shell(f"echo {control} > /root/control; sync")
        (vmm,), (directory,) = server.vmms(), server.vm_directories()
        assert found_in(memory_chunks(vmm), control, *values) == {control}
        assert found_in(file_chunks(directory / "rw" / "disk"), control, *values) == {control}
        assert found_in([str(box.log()).encode()], *values) == set()
        box.envd.suspend()
        saved = [
            path for path in server.data.glob("store/snapshots/*/*") if path.name not in ("template", "base")
        ]
        assert found_in((piece for path in saved for piece in file_chunks(path)), control, *values) == {
            control
        }
        records = [server.log, *server.data.glob("store/*.db*")]
        assert found_in((piece for path in records for piece in file_chunks(path)), *values) == set()
        box.envd.wake()

    return check


@pytest.fixture
def server_with_pypi(start_server, internet):
    """A server whose guests can install the real clients."""
    with package_mirrors() as flags:
        server = start_server(*internet.flags, *flags, "--pool", "0")
        with mock.patch.dict(os.environ, server.env):
            yield server
        for secret in server.api("GET", "/secrets").json:
            server.api("DELETE", f"/secrets/{secret['name']}")

"""Isolates the test run from the network, and provides the shared fixtures."""

import contextlib
import os
from unittest import mock

import pytest

pytest.register_assert_rewrite("harness")

from harness.fake_server import FakeServer  # noqa: E402
from harness.namespaces import isolate  # noqa: E402
from harness.neighbours import Neighbours  # noqa: E402
from harness.server import AIRLOCK, Server, copy_programs, scratch_directory  # noqa: E402
from harness.unprivileged import UnprivilegedUser, give_to_unprivileged_user  # noqa: E402
from harness.waiting import WAIT_TIMEOUT  # noqa: E402


def pytest_configure():
    isolate()


@pytest.fixture(scope="session")
def shared_server():
    with scratch_directory() as scratch, Server(scratch / "data", "--pool", "0") as running:
        yield running


@pytest.fixture
def real_server(shared_server):
    """The shared server. It has no pool, so every VM belongs to the test."""
    yield shared_server
    shared_server.clear()


@pytest.fixture
def fake_server(tmp_path_factory):
    """Each test has its own fake server, because a clock that was advanced cannot go back."""
    with FakeServer(tmp_path_factory.mktemp("fake") / "data") as running:
        yield running


@pytest.fixture
def uses_fake_node(request):
    return request.node.get_closest_marker("fake_node") is not None


@pytest.fixture
def server(request, uses_fake_node):
    """A server with the SDKs pointed at it. It is a fake server if the test is marked `fake_node`."""
    running = request.getfixturevalue("fake_server" if uses_fake_node else "real_server")
    with mock.patch.dict(os.environ, running.env):
        yield running


@pytest.fixture(scope="session")
def reusable_data_dir():
    with scratch_directory() as scratch:
        yield scratch / "data"


@pytest.fixture
def start_server(reusable_data_dir, uses_fake_node, tmp_path_factory):
    """Starts a server with the given flags. Real servers reuse one data directory, so `base` boots once."""
    kind = FakeServer if uses_fake_node else Server
    data = tmp_path_factory.mktemp("fake") / "data" if uses_fake_node else reusable_data_dir
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(kind(data, *flags, **options))


@pytest.fixture
def faults():
    """A path for AIRLOCK_FAULTS, in a directory that the server can write to."""
    with scratch_directory() as scratch:
        scratch.chmod(0o777)
        yield scratch / "faults"


@pytest.fixture
def sandbox(server):
    """A new sandbox, through the Python SDK."""
    # Imported late, since the SDK may start threads.
    from e2b import Sandbox

    return Sandbox.create(timeout=3600, request_timeout=WAIT_TIMEOUT)


@pytest.fixture
def envd(server, sandbox):
    """A raw HTTP handle to the same sandbox as the `sandbox` fixture."""
    return server.find(sandbox.sandbox_id)


@pytest.fixture
def neighbours(server):
    return Neighbours(server)


@contextlib.contextmanager
def public_copy(client):
    """A copy of the programs that any user can run, wherever the checkout is."""
    with scratch_directory() as scratch:
        copy_programs(scratch, client)
        (scratch / "tmp").mkdir()
        give_to_unprivileged_user(scratch / "tmp")
        yield scratch


@pytest.fixture(scope="session")
def public_programs():
    with public_copy(AIRLOCK) as directory:
        yield directory


@pytest.fixture(scope="session")
def public_programs_for_fake_server():
    with public_copy(FakeServer.program) as directory:
        yield directory


@pytest.fixture
def unprivileged_user(request, uses_fake_node):
    """Takes a server, and returns a shell that uses it without root. Temporary files must not be left."""
    programs = request.getfixturevalue(
        "public_programs_for_fake_server" if uses_fake_node else "public_programs"
    )
    with scratch_directory() as home:
        give_to_unprivileged_user(home)
        yield lambda server: UnprivilegedUser(server, programs, home)
    assert list((programs / "tmp").iterdir()) == []


@pytest.fixture
def sh(server, unprivileged_user):
    """Runs shell scripts without root, against `server`."""
    return unprivileged_user(server)

"""The dashboard's files, and the tests in tests/js/dashboard that need real sandboxes."""

import os
import signal as signals

import pytest
from harness import wire
from harness.javascript import run_dashboard_tests
from harness.server import ROOT, Server, scratch_directory
from mocks.internet import Internet


@pytest.fixture(scope="module")
def internet():
    with scratch_directory() as scratch:
        internet = Internet(scratch)
        yield internet
        internet.close()


@pytest.fixture(scope="module")
def server(internet):
    with scratch_directory() as scratch:
        ceiling = scratch / "ceiling.toml"
        ceiling.write_text('default = "allow"\ndeny = ["evil.test"]\n')
        with Server(scratch / "data", *internet.flags, "--pool", "0", "--ceiling", ceiling) as running:
            yield running


@pytest.fixture
def in_chromium(server, internet, tmp_path):
    internet.reset()
    yield lambda name, *hooks: run_dashboard_tests(f"dashboard/{name}.test.mjs", server, tmp_path, *hooks)
    server.clear()


def test_the_server_serves_exactly_the_dashboards_source_files(server):
    app = ROOT / "web" / "app"
    paths = [path for path in app.rglob("*.*") if not path.name.endswith("ts")]
    assert app / "vendor" / "xterm.mjs" in paths
    for path in paths:
        reply = wire.request(server.address, "GET", f"/dashboard/{path.relative_to(app)}").expect(200)
        assert reply.body == path.read_bytes()
        assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert wire.request(server.address, "GET", "/").headers["Location"] == "/dashboard/"
    for target in ("/dashboard/../package.json", "/dashboard/pages"):
        wire.request(server.address, "GET", target).expect(404)
    wire.request(server.address, "POST", "/dashboard/").expect(405)


def test_the_dashboard_is_not_served_on_a_sandboxs_origin(server):
    sandbox = server.create()
    reply = wire.request(
        server.address, "GET", "/dashboard/", None, {"Host": f"8080-{sandbox.id}.sbx.localhost"}
    )
    server.kill(sandbox.id)
    reply.refuses(502, "port 8080 is not open")


def test_keys_and_roles_limit_the_dashboard_and_guest_text_stays_text(in_chromium, internet):
    assert in_chromium("access") == 4
    assert internet.paths() == []


def test_the_terminal_survives_snapshots_pauses_and_navigation(in_chromium):
    assert in_chromium("terminal") == 4


def test_the_policy_and_blocked_traffic_are_shown_and_steered(in_chromium, internet):
    assert in_chromium("network") == 5
    requests = [(each.method, each.headers["host"], each.path) for each in internet.origin.requests]
    # Each was sent before its Allow too, and nothing that stayed blocked has arrived.
    assert requests == [
        ("GET", "api.example.test", "/v1/orders"),
        ("GET", "example.test", "/"),
        ("GET", "deep.er.example.test", "/"),
        ("GET", "api.example.test:8080", "/on-8080"),
        ("POST", "api.example.test", "/v1/orders"),
    ]


def test_questions_are_answered_in_the_browser(in_chromium, internet):
    assert in_chromium("questions") == 1
    hosts = [each.headers["host"] for each in internet.origin.requests]
    assert hosts == ["api.example.test", "other.example.test"]


def test_sandboxes_are_started_and_deleted(in_chromium, server):
    def destroy_the_vm():
        (disk,) = server.data.glob("store/vms/*/rw/disk")
        disk.unlink()
        os.kill(*server.vmms(), signals.SIGKILL)

    assert in_chromium("lifecycle", destroy_the_vm) == 2


def test_the_dashboard_tells_the_truth_when_the_network_or_the_server_fails(in_chromium, server):
    def signal(name):
        server.process.send_signal(signals.Signals[name])

    def kill_and_restart():
        server.listen = server.address
        server.signal(signals.SIGKILL).start()

    assert in_chromium("connection", signal, kill_and_restart) == 3


@pytest.mark.heavy
def test_the_user_chooses_a_templates_tag(in_chromium):
    assert in_chromium("templates") == 1


@pytest.mark.heavy
def test_the_keyboard_alone_is_enough(in_chromium):
    assert in_chromium("keyboard") == 1


@pytest.mark.heavy
def test_the_files_of_sandboxes_and_volumes_are_managed(in_chromium):
    assert in_chromium("files") == 2


@pytest.mark.heavy
def test_what_runs_in_a_sandbox_is_shown(in_chromium):
    assert in_chromium("guest") == 5


@pytest.mark.heavy
def test_sandboxes_start_from_the_form_a_fork_or_a_snapshot(in_chromium, internet):
    assert in_chromium("starting") == 2
    assert internet.request_for("/with-secret").headers["authorization"] == "the-real-value"


@pytest.mark.heavy
def test_every_view_and_dialog_passes_axe_on_a_desktop_and_a_phone(in_chromium):
    assert in_chromium("every_view") == 6

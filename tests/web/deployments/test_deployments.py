"""Runs the visit in tests/js/deployments against each way of serving the dashboard."""

import json
import os
import shutil
import subprocess

import pytest
from harness.cluster import BRIDGE, Cluster, Node, Replica, bridge
from harness.javascript import run_dashboard_tests
from harness.native import Native
from harness.server import Server, scratch_directory
from harness.stores import Postgres
from harness.waiting import wait_until
from mocks.internet import Internet

from web.deployments.nginx import DOMAIN, Nginx

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def scratch():
    with scratch_directory() as path:
        yield path


@pytest.fixture(scope="module")
def internet(scratch):
    running = Internet(scratch)
    yield running
    running.close()


@pytest.fixture(scope="module")
def server(scratch, internet):
    with Server(scratch / "data", *internet.flags, "--pool", "0", "--domain", DOMAIN) as running:
        yield running


@pytest.fixture
def cluster(scratch, internet):
    (blobs := scratch / "blobs").mkdir()
    shutil.chown(blobs, "airlock")
    with bridge():
        postgres = Postgres(scratch / "postgres", BRIDGE)
        try:
            with Cluster(scratch, postgres, f"file://{blobs}") as running:
                running.replicas += [Replica(running, name) for name in ("one", "two")]
                running.nodes.append(Node(running, "node", *internet.flags))
                running.start_all()
                yield running
                running.clear()
        finally:
            postgres.crash()


@pytest.fixture
def visit(internet, tmp_path):
    """Visits the dashboard at a URL, in a browser that trusts the given CA."""

    def run(server, url, authority_file, browser="chromium"):
        # Chromium reads this NSS database in its user's home. Firefox gets the same folder as its profile.
        (database := tmp_path / ".pki" / "nssdb").mkdir(parents=True)
        for arguments in (("-N", "--empty-password"), ("-A", "-n", "CA", "-t", "C,,", "-i", authority_file)):
            subprocess.run(["certutil", "-d", f"sql:{database}", *arguments], check=True)
        variables = {"DASHBOARD_URL": url, "BROWSER_NAME": browser}
        if browser == "firefox":
            variables["FIREFOX"] = shutil.which("firefox-esr")
            assert variables["FIREFOX"], "firefox-esr is not installed; scripts/test installs it"
        internet.reset()
        assert run_dashboard_tests("deployments/visit.test.mjs", server, tmp_path, **variables) == 2
        # The request that was blocked never arrived.
        assert internet.paths() == ["/allowed", "/asked"]

    return run


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_the_dashboard_works_over_the_servers_own_tls(server, visit, browser):
    visit(server, f"https://api.{DOMAIN}:{server.address.split(':')[1]}", server.data / "ca.pem", browser)


def await_websocket(nginx):
    """nginx logs a WebSocket when it closes."""
    wait_until(lambda: any(status == "101" for _, status, *_ in nginx.requests()), "a WebSocket is logged")


def test_the_dashboard_works_behind_nginx(server, visit, tmp_path):
    with Nginx(tmp_path / "nginx", [server.address]) as nginx:
        visit(server, nginx.url, nginx.authority_file)
        await_websocket(nginx)


def test_nginx_passes_large_files_and_a_sandboxs_ports_and_keeps_urls_public(server, tmp_path):
    api = Native(server)
    sandbox = server.create()
    path = "/v1/sandboxes/sbx_" + sandbox.id
    # More than nginx accepts by default.
    (tmp_path / "large").write_bytes(content := os.urandom(2 << 20))
    with Nginx(tmp_path / "nginx", [server.address]) as nginx:
        key = "-H", f"Authorization: Bearer {api.key}"
        nginx.curl(*key, "-T", tmp_path / "large", f"{nginx.url}{path}/files?path=/tmp/large")
        command = json.dumps({"command": ["true"]})
        session = json.loads(nginx.curl(*key, "--json", command, f"{nginx.url}{path}/commands"))
        assert session["attach"]["url"].startswith(nginx.url.replace("https", "wss", 1) + "/")
        serve = {"command": ["python3", "-m", "http.server", "8080", "-d", "/tmp"]}
        api.post(path + "/processes", serve).expect(201)
        api.shell(path, "until curl -so /dev/null localhost:8080; do sleep 0.1; done")
        assert nginx.curl(f"https://8080-{sandbox.id}.{DOMAIN}:{nginx.port}/large") == content
    server.clear()


def test_the_dashboard_works_when_each_request_goes_to_the_next_replica(cluster, visit, tmp_path):
    addresses = [replica.address for replica in cluster.replicas]
    with Nginx(tmp_path / "nginx", addresses) as nginx:
        visit(cluster.replicas[0], nginx.url, nginx.authority_file)
        await_websocket(nginx)
        requests = nginx.requests()
    assert {upstream for upstream, *_, path in requests if path.startswith("/v1/")} == set(addresses)
    assert [each for each in requests if each[1].startswith("5")] == []

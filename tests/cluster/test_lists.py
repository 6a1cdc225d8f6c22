"""The lists on PostgreSQL, and across replicas."""

import shutil
import signal

import pytest
from api.v1.list_checks import every_page, page
from harness.cluster import Cluster, Node, Replica
from harness.native import Native
from harness.waiting import wait_until

from api.v1 import list_checks


@pytest.fixture(scope="module")
def small_cluster(scratch, postgres):
    directory = scratch / "lists"
    (blobs := directory / "blobs").mkdir(parents=True)
    shutil.chown(blobs, "airlock")
    with Cluster(directory, postgres, f"file://{blobs}") as cluster:
        cluster.replicas += [Replica(cluster, name) for name in ("lister", "owner")]
        cluster.nodes.append(Node(cluster, "listed"))
        cluster.start_all()
        yield cluster


@pytest.fixture
def api(small_cluster):
    yield Native(small_cluster.replicas[0])
    small_cluster.clear()


@pytest.mark.parametrize(
    "check",
    [
        list_checks.check_sandbox_list,
        list_checks.check_snapshot_list,
        list_checks.check_lineage,
        list_checks.check_audit_pages_backwards,
    ],
)
def test_the_lists_behave_as_on_a_single_host(api, check):
    check(api)


def test_builds_are_paged(api):
    for name in ("first", "second"):
        started = api.post(f"/v1/templates/{name}/builds", {"template": "base"}).expect(202).json
        wait_until(
            lambda path="/v1/builds/" + started["id"]: api.get(path).json["state"] == "ready", "it is built"
        )
    assert [each["template"] for each in every_page(api, "/v1/builds", limit=1)][:2] == ["second", "first"]


def test_a_list_has_usage_from_another_replica_and_does_not_stall_with_it(small_cluster, api):
    def usage():
        (item,) = page(api, "/v1/sandboxes", include="usage")["data"]
        return item["usage"]

    owner = small_cluster.replicas[1]
    box = Native(owner).create()
    wait_until(usage, "the sandbox has been measured")
    assert usage() in api.listed(box + "/usage")
    assert api.listed(box + "/ports") == []
    owner.process.send_signal(signal.SIGSTOP)
    try:
        assert usage() is None
    finally:
        owner.process.send_signal(signal.SIGCONT)
    wait_until(usage, "the owner answers again")

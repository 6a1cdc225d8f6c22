"""Sandboxes and their data, between nodes and the blob store."""

import os
import signal

from harness.handle import Handle
from harness.native import Native, refused
from harness.waiting import PATIENCE, wait_until
from harness.writer import await_hold, finish_writer, start_writer


def objects_of(replica, sandbox, column="snapshot"):
    joined = f"objects JOIN sandboxes ON subject = {column} WHERE sandboxes.id = '{sandbox.id}'"
    (row,) = replica.query(f"SELECT objects.id, subject, bytes FROM {joined}")
    return row.split("|")


def test_a_process_that_is_suspended_on_one_node_carries_on_on_the_other(cluster, witness):
    (one, two), (north, south) = cluster.replicas, cluster.nodes
    sandbox = witness.listen_to(cluster.create_on(north, policy=witness.policy)).note("kept")
    boot = sandbox.boot_id()
    sandbox.suspend()
    one.cli("cluster", "drain", "north")
    sandbox = Handle(two, sandbox.details)
    sandbox.wake()
    one.cli("cluster", "resume", "north")
    witness.await_more(south)
    assert sandbox.run_on_time("cat /proc/sys/kernel/random/boot_id") == boot
    assert sandbox.holds("kept")
    assert witness.journey() == [north.ip, south.ip]
    assert witness.never_went_back()
    assert len(two.api("GET", f"/sandboxes/{sandbox.id}/egress").json["records"]) >= len(witness.heard) - 1


def test_a_drain_and_a_termination_move_sandboxes_away_with_their_memory(cluster, witness):
    one, (north, south) = cluster.replicas[0], cluster.nodes
    sandbox = witness.listen_to(cluster.create_on(north, policy=witness.policy)).note("kept")
    one.cli("cluster", "drain", "north")
    assert not north.vmms()
    assert "draining" in one.cli("cluster", "nodes")
    witness.await_more(south)
    one.cli("cluster", "resume", "north")

    south.process.send_signal(signal.SIGTERM)
    assert south.process.wait(PATIENCE) == 0
    wait_until(lambda: not south.cgroups(), "nothing is left of the node")
    witness.await_more(north)
    assert sandbox.holds("kept")
    assert witness.journey() == [north.ip, south.ip, north.ip]
    assert witness.never_went_back()


def test_what_is_stored_is_small_and_sealed_and_goes_with_its_sandbox(cluster, s3):
    one, (north, south) = cluster.replicas[0], cluster.nodes
    sandbox = cluster.create_on(north)
    sandbox.run("yes a-telltale-line | head -c 30M > text; head -c 1M /dev/urandom > noise; sync")
    noise = sandbox.request("GET", "/files?path=noise").body
    sandbox.suspend()
    name, snapshot, size = objects_of(one, sandbox)
    stored = b"".join(map(s3.read, s3.keys(f"usual%2F{name}")))
    # The template has 1 GB of disk and 100 MB of memory, and the text is in both disk and memory.
    assert 1_000_000 < len(stored) == int(size) < 20_000_000
    # zstd leaves noise as it is.
    assert noise[5000:5032] not in stored
    assert b"telltale" not in stored

    one.cli("cluster", "drain", "north")
    sandbox.wake()
    one.cli("cluster", "resume", "north")
    assert snapshot in north.cached_snapshots() & south.cached_snapshots()
    one.kill(sandbox.id)
    wait_until(lambda: not s3.keys(f"usual%2F{name}"), "the store has nothing of it")
    wait_until(lambda: snapshot not in north.cached_snapshots() | south.cached_snapshots(), "nor a node")


def test_a_damaged_blob_is_refused_by_name_and_a_nodes_copy_is_only_a_cache(cluster, s3):
    one = cluster.replicas[0]
    sandbox = one.create().note("kept")
    sandbox.suspend()
    name, snapshot, _ = objects_of(one, sandbox)
    one.cli("prune")
    assert not any(snapshot in node.cached_snapshots() for node in cluster.nodes)
    key = f"usual/{name}/state.0"
    whole = cluster.directory / "whole"
    whole.write_bytes(s3.read(key))
    assert s3.request("PUT", "/airlock/" + key, "-d", "x" * 100).returncode == 0
    sandbox.connect().refuses(409, f"{name}/state.0 is damaged")
    assert s3.request("PUT", "/airlock/" + key, "-T", whole).returncode == 0
    sandbox.wake()
    assert sandbox.holds("kept")


def test_a_pinned_sandbox_and_all_that_comes_of_it_stay_in_its_region(cluster, s3):
    one, north = cluster.replicas[0], cluster.nodes[0]
    api = Native(one)
    sandbox = one.create(metadata={"airlock.region": "north"}).note("pinned")
    snapshot = sandbox.snapshot()
    for each in (sandbox, *sandbox.fork(), one.create(templateID=snapshot)):
        assert cluster.node_of(each) is north
        assert cluster.describe(each)["region"] == "north"
    sandbox.suspend()
    name, _, _ = objects_of(one, sandbox)
    assert one.query(f"SELECT tenant FROM objects WHERE id = '{name}'") == one.query(
        f"SELECT tenant FROM sandboxes WHERE id = '{sandbox.id}'"
    )
    assert s3.keys(f"north%2F{name}")
    assert not s3.keys(f"usual%2F{name}")

    refused(
        api.post("/v1/sandboxes", {"template": snapshot, "region": "west"}),
        400,
        "invalid_request",
        "stays in",
    )
    one.create().post("rollback", snapshotID=snapshot).refuses(400, "stays in the region")
    refused(api.post("/v1/sandboxes", {"region": "east"}), 400, "invalid_request", "no blob store")
    one.try_create(metadata={"airlock.region": "west"}).refuses(503, "no node is ready in the region")
    one.try_create(memoryMB=1_000_000).refuses(503, "more than any node")


def test_a_suspended_sandbox_needs_no_replica_until_it_is_asked_for_or_falls_due(cluster):
    one, two = cluster.replicas
    kept, expiring = one.create(autoPause=True, autoResume={"enabled": True}).note("kept"), one.create()
    for sandbox in (kept, expiring):
        sandbox.suspend()
    one.api("PUT", f"/sandboxes/{expiring.id}/paused-retention", {"pausedRetentionSeconds": 3600})
    unkept = "SELECT id FROM sandboxes WHERE state = 'suspended' AND keeper = ''"
    wait_until(lambda: set(one.query(unkept)) == {kept.id, expiring.id}, "they rest")
    assert Handle(two, kept.details).holds("kept")
    # As if the hour had passed.
    hour = 3600 * 10**6
    one.query(
        f"UPDATE sandboxes SET due_at = due_at - {hour}, stopped_at = stopped_at - {hour} WHERE due_at > 0"
    )
    wait_until(lambda: one.sandbox_ids() == [kept.id], "its retention ends")


def test_a_storage_quota_holds_back_a_sandbox_on_its_node_and_a_crash_keeps_its_disk(cluster):
    def set_quota(mib):
        Native(one).patch("/v1/tenants/default", {"quota": {"storage_mib": mib}}).expect(200)

    one, two = cluster.replicas
    sandbox = one.create().note("kept")
    set_quota(30)
    try:
        start_writer(sandbox)
        await_hold(sandbox, "storage_quota")
        # A list is answered by the replica that is asked, whichever has the sandbox.
        wait_until(lambda: Native(two).listed("/v1/sandboxes?state=running")[0]["writes_held"], "both know")
    finally:
        set_quota(None)
    await_hold(sandbox, None)
    finish_writer(sandbox)
    os.kill(*cluster.node_of(sandbox).vmms(), signal.SIGKILL)
    sandbox.await_state("suspended")
    assert "signal 9" in sandbox.info()["airlockStopReason"]
    sandbox.wake()
    assert sandbox.notes() == ("kept", "")

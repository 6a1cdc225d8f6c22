"""Each part of a cluster fails in turn, under load."""

import signal

from harness import wire
from harness.handle import Handle
from harness.stores import end
from harness.waiting import PATIENCE, wait_until

from cluster.load import Load


def resident(cluster, witness, node):
    """It counts aloud, and has a snapshot that it has changed since."""
    sandbox = witness.listen_to(cluster.create_on(node, policy=witness.policy)).note("saved")
    sandbox.snapshot()
    return sandbox.note("unsaved")


def assert_undisturbed(sandbox, witness, node):
    witness.await_more()
    assert sandbox.holds("unsaved")
    assert witness.journey() == [node.ip]
    assert witness.never_went_back()


def await_return(cluster, sandbox, witness):
    witness.await_more(cluster.nodes[1])
    assert sandbox.holds("saved")
    log = cluster.replicas[1].api("GET", f"/v2/sandboxes/{sandbox.id}/logs").json["logs"]
    assert any("since its node was lost" in entry["message"] for entry in log)


def rejoin(cluster, witness):
    """The lost node comes back, with whatever it still holds."""
    north, south = cluster.nodes
    old_vmms = north.vmms()
    cluster.mend()
    assert not old_vmms & north.vmms()
    assert cluster.create_on(north).run("echo back") == "back\n"
    witness.await_more()
    assert witness.journey() == [north.ip, south.ip]


def test_the_sandboxes_of_a_replica_that_is_killed_fall_to_the_other(cluster, witness):
    one, two = cluster.replicas
    sandbox = resident(cluster, witness, cluster.nodes[0])
    with Load(cluster) as load:
        load.await_cycle()
        doomed = one.create(timeout=8)
        end(one.process)
        assert_undisturbed(Handle(two, sandbox.details), witness, cluster.nodes[0])
        # Nobody asks for it, so it is the other replica that has taken up its deadline.
        wait_until(lambda: doomed.id not in two.sandbox_ids(), "its deadline is kept")
    assert load.retried["no connection"]


def test_the_sandboxes_of_a_node_that_is_killed_return_from_a_snapshot_or_are_reported_lost(cluster, witness):
    north = cluster.nodes[0]
    sandbox = resident(cluster, witness, north)
    unsaved = cluster.create_on(north)
    with Load(cluster, may_lose_a_node=True):
        north.power_off()
        reply = sandbox.request("GET", "/files?path=note")
        assert reply.status == 503, reply.body
        await_return(cluster, sandbox, witness)
        unsaved.server.api("GET", f"/sandboxes/{unsaved.id}").refuses(404, "its node was lost")
    rejoin(cluster, witness)


def test_a_node_whose_process_comes_back_within_its_lease_has_lost_nothing(cluster, witness):
    north = cluster.nodes[0]
    sandbox = resident(cluster, witness, north)
    with Load(cluster):
        end(north.process)
        witness.await_more()
        north.start()
        assert_undisturbed(sandbox, witness, north)


def test_the_vms_of_a_node_whose_process_stays_dead_are_frozen_before_they_run_elsewhere(cluster, witness):
    north = cluster.nodes[0]
    sandbox = resident(cluster, witness, north)
    with Load(cluster, may_lose_a_node=True):
        end(north.process)
        await_return(cluster, sandbox, witness)
        assert north.gateways()
        assert north.frozen()
    rejoin(cluster, witness)


def test_a_node_that_is_partitioned_freezes_its_vms_and_ends_them_when_it_is_back(cluster, witness):
    north = cluster.nodes[0]
    sandbox = resident(cluster, witness, north)
    with Load(cluster, may_lose_a_node=True), north.partitioned():
        witness.await_more(north)
        await_return(cluster, sandbox, witness)
        assert north.frozen()
        assert not north.answers(f"{north.ip}:7702")
    rejoin(cluster, witness)


def test_sandboxes_run_on_while_postgresql_restarts_and_thaw_after_a_longer_outage(
    cluster, postgres, witness
):
    one, two = cluster.replicas
    north = cluster.nodes[0]
    sandbox = resident(cluster, witness, north)
    far = Handle(two, sandbox.details)
    assert far.holds("unsaved")
    with Load(cluster):
        postgres.crash()
        try:
            assert not north.frozen()
            assert far.holds("unsaved")
            one.try_create().refuses(503, "database")
            wait_until(north.frozen, "the lease runs out")
        finally:
            postgres.start()
        assert_undisturbed(sandbox, witness, north)
    assert one.running()
    assert two.running()


def test_a_suspend_whose_upload_fails_is_refused_and_the_sandbox_carries_on(cluster, s3, witness):
    north = cluster.nodes[0]
    sandbox = resident(cluster, witness, north)
    (snapshot,) = sandbox.server.snapshot_ids()
    sandbox.run("head -c 20M /dev/urandom > big")
    with Load(cluster):
        s3.allowance = 10_000_000
        try:
            sandbox.post("pause").refuses(503, "blob store")
        finally:
            s3.allowance = None
        assert s3.cuts
        assert_undisturbed(sandbox, witness, north)
        sandbox.suspend()
        sandbox.wake()
        assert sandbox.holds("unsaved")
        assert sandbox.server.create(templateID=snapshot).holds("saved")


def test_a_replica_that_has_stalled_exits_and_undoes_nothing_that_the_other_did(cluster):
    one, two = cluster.replicas
    sandbox = one.create().note("kept")
    one.process.send_signal(signal.SIGSTOP)
    try:
        # It waits in the stalled replica's socket.
        late = wire.send(
            one.address, "DELETE", f"/sandboxes/{sandbox.id}", None, {"X-API-Key": one.env["E2B_API_KEY"]}
        )
        wait_until(lambda: len(two.query("SELECT id FROM replicas")) == 1, "it is given up")
        sandbox = Handle(two, sandbox.details)
        sandbox.post("timeout", timeout=3600).expect(204)
    finally:
        one.process.send_signal(signal.SIGCONT)
    assert one.process.wait(PATIENCE) == 1
    late.close()
    assert sandbox.holds("kept")

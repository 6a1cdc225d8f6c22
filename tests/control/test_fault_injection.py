"""An error or a server crash at each step of each operation, and concurrent calls."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.faults import inject_at_each_step

texts = (f"text{number}" for number in itertools.count())

# Each operation is a trial of harness/faults.py, and leaves `sandbox` running.


def others(sandbox):
    return [sandbox.server.find(each) for each in sandbox.server.sandbox_ids() if each != sandbox.id]


def create(server, sandbox, template="base"):
    succeeded = yield lambda: server.try_create(templateID=template)
    made = others(sandbox)
    assert succeeded in (None, bool(made))
    for each in made:
        assert each.markers() == (("", "") if template == "base" else (template, template))
        server.kill(each.id)


def create_from_a_snapshot(server, sandbox):
    # Use a new snapshot each time, because some steps run only for a snapshot that is not in use.
    sandbox.write_marker("origin").snapshot(name="origin")
    yield from create(server, sandbox, "origin")


def change_of_state(sandbox, old, new, call):
    sandbox.write_marker(text := next(texts)).enter(old)
    succeeded = yield call
    assert sandbox.state() in {True: [new], False: [old], None: [old, new]}[succeeded]
    assert sandbox.connect().status in (200, 201)
    assert sandbox.has_marker(text)


def freeze(server, sandbox):
    yield from change_of_state(sandbox, "running", "paused", lambda: sandbox.post("freeze"))


def suspend(server, sandbox):
    yield from change_of_state(sandbox, "running", "suspended", lambda: sandbox.post("pause"))


def wake(server, sandbox):
    yield from change_of_state(sandbox, "suspended", "running", sandbox.connect)


def snapshot(server, sandbox):
    sandbox.write_marker(old := next(texts)).snapshot(name="latest")
    sandbox.write_marker(new := next(texts))
    succeeded = yield lambda: sandbox.post("snapshots", name="latest")
    assert (sandbox.has_marker(new), len(server.snapshots())) == (True, 1)
    child = server.create(templateID="latest")
    assert child.markers() in either(succeeded, old, new)
    server.kill(child.id)


def fork(server, sandbox):
    sandbox.write_marker(text := next(texts))
    succeeded = yield lambda: sandbox.post("fork")
    assert (sandbox.has_marker(text), server.snapshots()) == (True, [])
    children = others(sandbox)
    assert succeeded in (None, bool(children))
    for child in children:
        assert child.has_marker(text)
        server.kill(child.id)


def rollback(server, sandbox):
    sandbox.write_marker("target").snapshot(name="target")
    sandbox.write_marker(old := next(texts))
    succeeded = yield lambda: sandbox.post("rollback", snapshotID="target")
    assert sandbox.markers() in either(succeeded, old, "target")


def delete(server, sandbox, state="running"):
    victim = server.create().write_marker("kept")
    victim.enter(state)
    succeeded = yield lambda: server.api("DELETE", f"/sandboxes/{victim.id}")
    if victim.state() != "gone":
        assert (bool(succeeded), victim.state()) == (False, state)
        victim.connect()
        assert victim.has_marker("kept")
        server.kill(victim.id)


def delete_a_suspended_one(server, sandbox):
    yield from delete(server, sandbox, "suspended")


def either(succeeded, old, new):
    return [(text, text) for text in {True: [new], False: [old], None: [old, new]}[succeeded]]


@pytest.mark.parametrize("fault", ["fail", "kill"])
@pytest.mark.parametrize(
    "operation",
    [
        create,
        create_from_a_snapshot,
        freeze,
        suspend,
        wake,
        snapshot,
        fork,
        rollback,
        delete,
        delete_a_suspended_one,
    ],
)
@pytest.mark.heavy
def test_a_fault_at_any_step_leaves_the_old_state_or_the_new(start_server, faults, operation, fault):
    server = start_server("--pool", "0", variables={"AIRLOCK_FAULTS": str(faults)})
    sandbox = server.create()
    inject_at_each_step(server, faults, fault, lambda: operation(server, sandbox))


def at_once(calls):
    gate = threading.Barrier(len(calls))

    def make(call):
        gate.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(make, calls))


def test_of_many_pauses_or_wakes_at_once_exactly_one_does_the_work(server):
    sandbox = server.create().write_marker("kept")
    for call, statuses in [
        (lambda: sandbox.post("pause"), [204] + [409] * 5),
        (sandbox.connect, [200] * 5 + [201]),
    ]:
        assert sorted(reply.status for reply in at_once([call] * 6)) == statuses
    assert (sandbox.has_marker("kept"), len(server.vmms())) == (True, 1)


@pytest.mark.parametrize("seed", range(4))
def test_racing_calls_leave_a_sandbox_usable_or_deleted(server, seed):
    sandbox = server.create(autoPause=True, autoResume={"enabled": True}).write_marker("kept")
    snapshot_id = sandbox.snapshot()
    calls = [
        lambda verb=verb: sandbox.post(verb) for verb in ("pause", "freeze", "snapshots", "fork", "resume")
    ]
    calls += [sandbox.connect, lambda: sandbox.post("rollback", snapshotID=snapshot_id)]
    calls += [lambda: sandbox.post("timeout", timeout=3600), lambda: server.delete_snapshot(snapshot_id)]
    deletes = seed % 2 == 1
    calls += [lambda: server.api("DELETE", f"/sandboxes/{sandbox.id}")] * deletes
    random.Random(seed).shuffle(calls)
    *replies, health = at_once([*calls, lambda: sandbox.request("GET", "/health")])
    assert {reply.status for reply in replies} <= {200, 201, 204, 404, 409}, [reply.body for reply in replies]
    assert health.status in (204, 502)
    server.await_no_leak()
    assert (sandbox.state() == "gone") == deletes
    survivors = [server.find(each) for each in server.sandbox_ids()]
    survivors += [server.create(templateID=each) for each in server.snapshot_ids()]
    assert all(each.has_marker("kept") for each in survivors)

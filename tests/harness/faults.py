"""Runs an operation with an error or a server crash at each of its failpoints.

A trial is a generator. It prepares, yields its call, and receives whether the call succeeded (None if there
was no reply). It then asserts either the old or the new state.
"""

import collections
import http.client
import re
import signal

import pytest

from harness.waiting import wait_until


def success_of(call):
    try:
        reply = call()
    except (ConnectionError, http.client.HTTPException):
        return None
    # A fork returns 201 even if a child failed. The error is in the body.
    if reply.status < 300 and b'"error"' not in reply.body:
        return True
    assert b"injected fault" in reply.body
    return False


def conclude(trial, succeeded):
    with pytest.raises(StopIteration):
        trial.send(succeeded)


def steps_of(server, trial):
    """Lists the failpoints as (name, occurrence), from the log of a run without faults."""
    call = next(trial)
    server.await_no_leak()
    before = len(server.log.read_text())
    assert success_of(call)
    server.await_no_leak()
    names = re.findall(r"step: (.+)", server.log.read_text()[before:])
    conclude(trial, True)
    assert names
    return [(name, time + 1) for name, count in collections.Counter(names).items() for time in range(count)]


def inject_at_each_step(server, faults, fault, new_trial):
    """`faults` is the server's AIRLOCK_FAULTS, and `fault` is "fail" or "kill"."""
    for name, time in steps_of(server, new_trial()):
        trial = new_trial()
        call = next(trial)
        server.await_no_leak()
        print(order := f"{fault} {time} {name}")
        faults.with_suffix(".new").write_text(order)
        faults.with_suffix(".new").rename(faults)
        succeeded = success_of(call)
        wait_until(lambda: not faults.exists(), f"the server comes to '{name}'")
        if fault == "kill":
            assert server.await_exit().process.returncode == -signal.SIGKILL
            server.start()
        else:
            assert succeeded is not None
        server.await_no_leak()
        conclude(trial, succeeded)

"""Waiting for a condition. A limit only ends a test that has failed already."""

import os
import time

SLOWDOWN = float(os.environ.get("AIRLOCK_TEST_SLOWDOWN", "1"))
PATIENCE = 120 * SLOWDOWN
CLOCK_TOLERANCE = 2 * SLOWDOWN


def wait_until(condition, what, patience=1):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + patience * PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05 * SLOWDOWN)
    return value


def await_staleness(stopped_at):
    """Until a clock that has stood still since then would be found out."""
    wait_until(lambda: time.time() > stopped_at + 1.5 * CLOCK_TOLERANCE, "a stopped clock is wrong")

"""Boots the emulated host, kills it, boots it again, and checks what survived."""

import contextlib
import json
import os
import signal
import subprocess
import sys

import pytest
from harness import host
from harness.server import ROOT, scratch_directory
from harness.waiting import WAIT_TIMEOUT

from power_cut.inside import RUNNING


@contextlib.contextmanager
def emulated_host(disk, *arguments):
    """Runs inside.py in the emulated host. Standard output carries only its report."""
    command = [ROOT / "scripts/emulated-host", sys.executable, "-m", "power_cut.inside", *arguments]
    environment = os.environ | {"AIRLOCK_EMULATED_DISK": str(disk), "AIRLOCK_TEST_VMM": "firecracker"}
    with subprocess.Popen(command, cwd=ROOT / "tests", env=environment, stdout=subprocess.PIPE) as script:
        try:
            yield script
            script.wait(WAIT_TIMEOUT)
        finally:
            script.terminate()


def next_line(script):
    line = script.stdout.readline()
    assert line, "the emulated host ended early"
    return line.decode()


@pytest.fixture(scope="module")
def disk():
    with scratch_directory() as scratch:
        yield scratch / "disk.img"


@pytest.fixture(scope="module")
def before(disk):
    """What the server had acknowledged when the power was cut."""
    with emulated_host(disk, "before") as script:
        assert next_line(script) == "booted\n"
        (qemu,) = (pid for pid in host.children(script.pid) if "qemu" in host.status(pid).get("Name", ""))
        report = next_line(script)
        os.kill(qemu, signal.SIGKILL)
    return json.loads(report)


@pytest.fixture(scope="module")
def after(disk, before):
    with emulated_host(disk, "after", json.dumps(before["sandboxes"])) as script:
        report = next_line(script)
    assert script.returncode == 0
    return json.loads(report)


def test_the_cut_loses_what_the_host_had_not_synced(after):
    """The control case. The oldest unsynced write is lost too, so nothing flushed the whole disk."""
    assert after["controls"] == {"synced": True, "unsynced-first": False, "unsynced-last": False}


def test_a_suspended_sandbox_wakes_with_its_process_and_its_unsynced_file(before, after):
    assert after["states"]["suspended"] == "suspended"
    assert after["seen"]["suspended"] == before["seen"]["suspended"]


def test_a_snapshot_is_listed_and_restores_its_process_and_its_unsynced_file(before, after):
    assert after["snapshots"] == ["default/kept:default"]
    assert after["seen"]["snapshot"] == before["seen"]["snapshot"]


@pytest.mark.parametrize("name", RUNNING)
def test_a_running_sandbox_comes_back_with_what_its_guest_had_synced(before, after, name):
    assert after["seen"][name] == before["seen"][name]


def test_volumes_have_what_was_synced_or_acknowledged(before, after):
    assert after["seen"]["volume"] == before["seen"]["volume"]


def test_nothing_is_left_once_all_is_deleted(after):
    assert after["clearing"] is None


def test_the_emulated_hosts_timer_is_periodic():
    """With a one-shot timer, an interrupt that QEMU misses leaves the host asleep forever."""
    command = [ROOT / "scripts/emulated-host", "cat", "/proc/timer_list"]
    timers = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "tick_handle_periodic" in timers

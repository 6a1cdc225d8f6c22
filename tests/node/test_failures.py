"""Crashes, and a host that runs out of room."""

import contextlib
import os
import resource
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from harness.disks import leave_free, small_filesystem
from harness.native import Native, e2b_id_of, id_of
from harness.server import VMM, Server, airlock, capacity_flags
from harness.waiting import wait_until


def await_crash(server, sandbox, cause):
    """Waits for the crash, then boots the sandbox and asserts that its synced marker survived."""
    wait_until(lambda: sandbox.state() != "running", "the sandbox is not running", timeout_factor=2)
    info = sandbox.info()
    assert (info["airlockState"], info["pauseMode"]) == ("suspended", "filesystem")
    assert cause in info["airlockStopReason"]
    server.await_no_leak()
    sandbox.wake()
    assert (sandbox.markers(), sandbox.info()["airlockStopReason"]) == (("kept", ""), None)
    return info


def run_and_leave(sandbox, script):
    stream = sandbox.start(f"read; {script}")
    sandbox.process("CloseStdin", stream.pid())
    stream.close()


@pytest.mark.lifecycle
def test_a_sandbox_whose_vmm_is_killed_keeps_its_disk_for_a_day(server):
    victim = server.create().write_marker("kept")
    (vmm,) = server.vmms()
    bystander = server.create()
    os.kill(vmm, signal.SIGKILL)
    kept_until = datetime.fromisoformat(await_crash(server, victim, "signal 9")["expiresAt"])
    assert 23 * 3600 < kept_until.timestamp() - time.time() <= 24 * 3600
    assert bystander.run("echo alive") == "alive\n"
    # The one-day retention applied only to the crash. The cause stays in the log.
    victim.suspend(memory=False)
    assert victim.info()["expiresAt"] is None
    assert b"signal 9" in server.api("GET", f"/v2/sandboxes/{victim.id}/logs").expect(200).body


@pytest.mark.lifecycle
@pytest.mark.parametrize(("key", "cause"), [("c", "Kernel panic"), ("o", "reboot: ")], ids=["panic", "off"])
def test_a_guest_that_panics_or_powers_off_keeps_its_disk(server, envd, key, cause):
    run_and_leave(envd.write_marker("kept"), f"echo {key} | sudo tee /proc/sysrq-trigger")
    await_crash(server, envd, cause)


@pytest.mark.heavy
def test_a_guest_whose_agent_is_gone_counts_as_crashed(server, envd):
    # The agent is PID 1, so it cannot be killed. Close its listening socket instead.
    close_listener = """if True:
        import ctypes, os, socket
        for number in os.listdir("/proc/1/fd"):
            if os.readlink(f"/proc/1/fd/{number}").startswith("socket:"):
                each = socket.socket(fileno=ctypes.CDLL(None).syscall(438, os.pidfd_open(1), int(number), 0))
                if each.family == socket.AF_INET and each.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    each.shutdown(socket.SHUT_RDWR)
                    break"""
    envd.write_marker("kept").run(f"sudo python3 -c '{close_listener}'")
    await_crash(server, envd, "agent has ended")


def test_a_persistent_sandbox_keeps_its_disk_indefinitely_after_a_crash(server):
    sandbox = server.create(autoPause=True).write_marker("kept")
    os.kill(*server.vmms(), signal.SIGKILL)
    assert await_crash(server, sandbox, "signal 9")["expiresAt"] is None


@pytest.mark.parametrize("way", ["native", "e2b", "cli"])
def test_deleting_a_failed_sandbox_takes_it_off_the_list(server, sh, way):
    api = Native(server)
    box = api.create(name="doomed")
    (disk,) = server.data.glob("store/vms/*/rw/disk")
    disk.unlink()
    os.kill(*server.vmms(), signal.SIGKILL)
    wait_until(lambda: api.get(box).json["state"] == "failed", "it has failed")
    assert id_of(box) in [each["id"] for each in api.listed("/v1/sandboxes?limit=1000")]
    if way == "native":
        api.finish(api.delete(box))
    elif way == "e2b":
        api.e2b("DELETE", "/sandboxes/" + e2b_id_of(box)).expect(204)
    else:
        sh("airlock rm doomed")
    assert id_of(box) not in [each["id"] for each in api.listed("/v1/sandboxes?limit=1000")]
    assert api.get(box).json["state"] == "deleted"


def test_a_launcher_that_is_out_of_descriptors_says_so_and_ends_no_vm(start_server):
    server = start_server("--pool", "0")
    sandbox = server.create().write_marker("kept")
    limit = resource.prlimit(server.launcher, resource.RLIMIT_NOFILE)
    resource.prlimit(server.launcher, resource.RLIMIT_NOFILE, (3, limit[1]))
    try:
        server.try_create().refuses(429, "Too many open files")
        # The server has a few spare sockets to use up first.
        replies = [sandbox.request("POST", "/process.Process/List", {}) for _ in range(20)]
        assert "Too many open files" in replies[-1].expect(429).json["message"]
    finally:
        resource.prlimit(server.launcher, resource.RLIMIT_NOFILE, limit)
    assert sandbox.has_marker("kept")


def test_a_sandbox_whose_vmm_hangs_can_still_be_killed(server, envd):
    os.kill(*server.vmms(), signal.SIGSTOP)
    with ThreadPoolExecutor() as threads:
        call = threads.submit(envd.request, "POST", "/process.Process/List", {})
        server.kill(envd.id)
        call.result().refuses(502, "The sandbox was not found")
    assert server.holds_no_vm()


def test_a_dead_vm_in_the_pool_is_not_handed_out(start_server):
    server = start_server("--pool", "1")
    server.await_pool(1)
    os.kill(*server.vmms(), signal.SIGKILL)
    assert server.create().run("echo alive") == "alive\n"


def test_a_full_host_refuses_a_create_and_keeps_nothing_of_it(start_server):
    server = start_server("--pool", "0", "--capacity-wait", "1", *capacity_flags(1))
    first = server.create()
    records = server.query("SELECT id FROM sandboxes")
    server.try_create().refuses(503, "the host is full")
    assert server.query("SELECT id FROM sandboxes") == records
    server.kill(first.id)
    assert server.holds_no_vm()
    assert server.try_create().status == 201


def test_by_default_the_host_and_the_vmms_keep_some_of_the_memory(server):
    host_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
    (node,) = Native(server).listed("/v1/nodes")
    assert host_mib / 2 < node["memory_mib"] < host_mib - 512
    server.try_create(memoryMB=host_mib - 512).refuses(400, "that this host has for sandboxes")


def test_a_waiting_create_gets_the_room_that_comes_free(start_server):
    server = start_server("--pool", "0", "--capacity-wait", "600", *capacity_flags(1))
    first = server.create()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(server.create)
        wait_until(lambda: server.query("SELECT 1 FROM sandboxes WHERE state = 'creating'"), "it waits")
        assert not waiting.done()
        server.kill(first.id)
        assert waiting.result().run("echo in") == "in\n"


def test_creates_that_wait_for_room_do_not_hold_up_a_stop(start_server):
    server = start_server("--pool", "0", "--capacity-wait", "600", *capacity_flags(1))
    server.create()
    with ThreadPoolExecutor(8) as threads:
        for _ in range(8):
            threads.submit(server.try_create)
        waiting = "SELECT count(*) FROM sandboxes WHERE state = 'creating'"
        wait_until(lambda: server.query(waiting) == [(8,)], "they wait")
        server.stop()
    assert server.process.returncode == 0


def test_the_pool_shrinks_to_make_room_for_a_sandbox_of_another_size(start_server):
    server = start_server("--pool", "2", "--capacity-wait", "600", *capacity_flags(2))
    server.await_pool(2)
    assert server.create(memoryMB=768).pool == "miss"
    assert len(server.vmms()) == 1


@pytest.mark.heavy
def test_a_full_host_disk_refuses_creates_but_not_kills():
    with small_filesystem() as disk, Server(disk / "data", "--pool", "0") as server:
        sandbox = server.create()
        for free in (50 << 20, 0):
            leave_free(disk, free)
            server.try_create().refuses(507, "disk is full")
            assert len(server.vm_directories()) == 1
        # On tmpfs, memory that the guest has never touched is a hole in a file.
        sandbox.run("head -c 200M /dev/zero > /dev/shm/untouched")
        server.kill(sandbox.id)
        assert server.holds_no_vm()
        assert server.sandbox_ids() == []
        (disk / "filler").unlink()
        assert server.create().run("echo again") == "again\n"


def test_a_database_from_a_later_release_is_refused(start_server):
    server = start_server("--pool", "0")
    ((version,),) = server.query("PRAGMA user_version")
    server.stop()

    def set_version(number):
        with contextlib.closing(sqlite3.connect(server.data / "store" / "airlock.db")) as database:
            database.execute(f"PRAGMA user_version = {number}")

    set_version(version + 1)
    try:
        result = airlock("serve", "--data-dir", server.data, "--listen", "127.0.0.1:0", "--vmm", VMM)
    finally:
        set_version(version)
    assert result.returncode == 1
    assert b"later release" in result.stderr

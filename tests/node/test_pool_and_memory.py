"""The pool, guest memory and spare jails follow demand."""

import hashlib
import os
import platform
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import host
from harness.server import VMM
from harness.waiting import wait_until


@pytest.mark.heavy
def test_a_pool_grows_after_misses_within_its_budget_and_shrinks_when_demand_has_passed(start_server):
    server = start_server("--pool", "1", "--pool-memory", "1G")
    server.await_pool(1)
    with ThreadPoolExecutor(6) as threads:
        burst = list(threads.map(lambda _: server.create(), range(6)))
    assert [sandbox.pool for sandbox in burst].count("miss") > 2
    for sandbox in burst:
        server.kill(sandbox.id)
    server.await_pool(3)
    server.await_pool(1)


@pytest.mark.lifecycle
def test_memory_that_a_guest_frees_goes_back_to_the_host_and_harms_nothing(server):
    sandbox = server.create()
    (vmm,) = server.vmms()
    (template,) = (directory / "ro" / "memory" for directory in server.vm_directories())

    def digest():
        with template.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    before = digest()
    kept = sandbox.run("head -c 8M /dev/urandom > /dev/shm/kept; md5sum /dev/shm/kept")
    sandbox.run("head -c 160M /dev/zero > /dev/shm/large")
    full = host.memory_kib(vmm, "RssAnon")
    sandbox.run("rm /dev/shm/large")
    wait_until(lambda: host.memory_kib(vmm, "RssAnon") < full - 100 * 1024, "the host has it back")
    assert digest() == before

    again = sandbox.run("head -c 32M /dev/urandom > /dev/shm/again; md5sum /dev/shm/again")
    sandbox.suspend()
    sandbox.wake()
    assert sandbox.run("md5sum /dev/shm/kept /dev/shm/again") == kept + again


@pytest.mark.heavy
@pytest.mark.lifecycle
def test_an_idle_guest_gives_its_file_cache_back_and_a_busy_one_keeps_it(server):
    sandbox = server.create()
    (vmm,) = server.vmms()
    sandbox.run("head -c 1M /dev/urandom > part; cat $(yes part | head -n 128) > large; sync")

    def cached_mib_after(script):
        return int(sandbox.run(f"{script}; grep ^Cached: /proc/meminfo").split()[1]) >> 10

    written = sandbox.run("md5sum part")
    # An idle guest would have dropped its cache after 15 s.
    assert cached_mib_after("timeout 18 sh -c 'while :; do :; done'") >= 128
    full = host.memory_kib(vmm, "RssAnon")
    wait_until(lambda: host.memory_kib(vmm, "RssAnon") < full - 90 * 1024, "the host has it back")
    assert cached_mib_after(":") < 40
    assert sandbox.run("tail -c 1M large > part; md5sum part") == written


def test_the_interval_timer_that_would_wake_qemu_is_not_periodic(server):
    if VMM != "qemu" or platform.machine() != "x86_64":
        pytest.skip("NOT TESTED: only QEMU's PC has this timer")
    # Port 0x43 takes the command that latches channel 0's status. Bits 1 to 3 of the status are its mode.
    status = server.create().run(
        r"printf '\342' | sudo dd of=/dev/port bs=1 seek=67 status=none;"
        " sudo dd if=/dev/port bs=1 skip=64 count=1 status=none | od -An -tu1"
    )
    one_shot = 0
    assert int(status) >> 1 & 7 == one_shot


@pytest.mark.lifecycle
def test_only_firecracker_is_started_ahead_and_it_then_gets_its_sandboxs_limits(start_server):
    server = start_server("--pool", "0", "--spare-jails", "1")
    if VMM == "qemu":
        assert "--spare-jails has no effect" in server.log.read_text()
        assert server.holds_no_vm()
        return

    def spare_beside(*known):
        """Waits for a spare VMM. It is no longer at idle priority once it is ready."""
        (pid,) = wait_until(lambda: server.vmms() - set(known), "a jail is made")
        wait_until(
            lambda: host.status(pid)["Name"] == "firecracker" and not host.in_background(pid), "it is ready"
        )
        return pid

    def memory_limit(pid):
        return int(host.cgroup_value(pid, "memory", "memory.max", "memory.limit_in_bytes")) >> 20

    def recorded_vmm():
        (vm,), _ = server.recorded_ids()
        return {pid for path in server.cgroups() if path.name == vm for pid in host.members(path)}

    first = spare_beside()
    assert memory_limit(first) == 256
    sandbox = server.create()
    assert (recorded_vmm(), memory_limit(first)) == ({first}, 816)
    sandbox.run("echo kept > /dev/shm/note")

    second = spare_beside(first)
    sandbox.suspend()
    sandbox.wake()
    assert recorded_vmm() == {second}

    # A dead spare is skipped, and the next server kills a spare that a crash left behind.
    third = spare_beside(first, second)
    sandbox.suspend()
    os.kill(third, signal.SIGKILL)
    wait_until(lambda: not host.status(third), "it is reaped")
    sandbox.wake()
    fourth = spare_beside(*recorded_vmm())
    server.signal()
    server.flags = ("--pool", "0")
    server.start()
    assert not host.alive(fourth)
    server.await_no_leak()
    assert sandbox.run("cat /dev/shm/note") == "kept\n"

"""The gateway process: when it starts, how it is confined, and what happens when it fails."""

import os
import signal
from pathlib import Path

import pytest
from harness import host
from harness.guest import await_output
from harness.waiting import wait_until


@pytest.mark.lifecycle
def test_a_gateway_starts_at_the_first_packet_is_confined_and_ends_with_its_sandbox(guest, server):
    box, other = guest(allow=["api.example.test"]), guest()
    box.shell("true")
    assert server.gateways() == set()
    assert box.probe("statuses(https('api.example.test', '/'))") == [[200]]
    (pid,) = server.gateways()
    for thread in os.listdir(f"/proc/{pid}/task"):
        status = host.status(f"{pid}/task/{thread}")
        assert (
            status["Seccomp"],
            status["NoNewPrivs"],
            int(status["CapPrm"], 16),
            int(status["CapBnd"], 16),
        ) == ("2", "1", 0, 0)
    uids = [host.status(each)["Uid"] for each in (server.process.pid, server.launcher, *server.jailed())]
    assert len(set(uids)) == len(uids) == 5
    assert sorted(os.listdir(f"/proc/{pid}/root")) == ["dev", "etc", "usr"]
    assert not Path(f"/proc/{pid}/root/etc/passwd").exists()
    assert host.cgroup_value(pid, "pids", "pids.max") == "32"

    namespaces = host.NetworkNamespaces()
    for vmm in server.vmms():
        namespaces.watch(vmm)
    await_output(box.start("curl -sN https://api.example.test/events"), "first")
    assert namespaces.surviving() == 2
    for each in (box, other):
        server.kill(each.id)
    assert server.holds_no_vm()
    wait_until(lambda: namespaces.surviving() == 0, "the network namespaces have gone")


@pytest.mark.lifecycle
def test_a_killed_gateway_means_no_traffic_and_then_recovers(guest, server, internet):
    box = guest(allow=["api.example.test:2222", "other.example.test:2222"])
    process = box.start_python("""
        socket.gethostbyname('other.example.test')
        address = socket.gethostbyname('api.example.test')
        old = connect(address, 2222)
        old.recv(6)
        print("connected")
        try:
            # This waits for the gateway's end. Input could not reach the guest while the launcher is stopped.
            old.recv(1)
            old.sendall(b'forbidden')
            report(old.recv(9).decode() or 'cut')
        except OSError:
            report('cut')
        # By the address that the last gateway gave the name.
        new = connect(address, 2222)
        new.sendall(b'permitted')
        wait_for_the_test()
        report(new.recv(6).decode())
        report(raw('evil.test', 2222, 'forbidden')[:20])
    """)
    pid = process.pid()
    await_output(process, "connected\n")
    (first,) = server.gateways()
    # While the launcher is stopped no new gateway can start, so the test can observe the outage.
    os.kill(server.launcher, signal.SIGSTOP)
    try:
        os.kill(first, signal.SIGKILL)
        wait_until(lambda: not host.alive(first), "the gateway is dead")
        assert await_output(process, "waiting\n") == '"cut"\nwaiting\n'
        assert (len(internet.origin.connections), internet.origin.received) == (1, b"")
    finally:
        os.kill(server.launcher, signal.SIGCONT)
    box.envd.process("CloseStdin", pid).expect(200)
    assert process.finish()[0].splitlines() == [b'"hello\\n"', b'"ConnectionResetError"']
    wait_until(lambda: internet.origin.received, "the origin has read")
    assert internet.origin.received == b"permitted"
    assert len(server.gateways() - {first}) == 1


@pytest.mark.heavy
def test_a_gateway_that_does_not_take_a_new_policy_is_killed(guest, server):
    box = guest(allow=["api.example.test"])
    box.probe("http('api.example.test', '/')")
    (hung,) = server.gateways()
    os.kill(hung, signal.SIGSTOP)
    box.change(policy={"allow": ["other.example.test"]})
    assert box.probe(
        "statuses(http('api.example.test', '/forbidden'))", "statuses(http('other.example.test', '/'))"
    ) == [[403], [200]]
    assert not host.alive(hung)

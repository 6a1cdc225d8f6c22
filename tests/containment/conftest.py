"""What must stay as it is while another sandbox misbehaves."""

import pytest
from harness import host


class Bystanders:
    def __init__(self, server):
        self.server = server
        self.neighbour = server.create().note("untouched")
        self.vmms = server.vmms()
        self.kib = self.server_kib()

    def server_kib(self):
        return host.memory_kib(self.server.process.pid, "RssAnon")

    def other_vmm(self):
        (pid,) = self.server.vmms() - self.vmms
        return pid

    def are_unharmed(self, mib=16):
        assert self.neighbour.holds("untouched")
        # A sanitizer holds freed memory back.
        assert self.server_kib() - self.kib < (mib + host.sanitizers_mib(self.server.process.pid)) * 1024
        return True


@pytest.fixture
def bystanders(server):
    return Bystanders(server)

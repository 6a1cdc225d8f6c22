"""Sandboxes that mount a volume, and processes that hold its files."""

import base64
import itertools
import os
import signal
import textwrap

from harness import host
from harness.waiting import wait_until

# Each size boots the volume's VM once, so the tests keep to one.
SIZE_MIB = 128
AS_ROOT = {"Authorization": "Basic " + base64.b64encode(b"root:").decode()}

numbers = itertools.count()


def mounting(server, name="data", read_only=False, **fields):
    return server.create(volumeMounts=[{"name": name, "path": "/data", "readOnly": read_only}], **fields)


def as_root(sandbox, script):
    """Returns the exit status and all the output."""
    stdout, stderr, end = sandbox.start(script, AS_ROOT).finish()
    return end["exitCode"], (stdout + stderr).decode()


def kill_volume_vm(server):
    (vm,) = server.volume_vms()
    (pid,) = {pid for path in server.cgroups() if path.name == vm for pid in host.members(path)}
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: vm not in server.volume_vms(), "the volume's VM has gone")


class Holder:
    """A Python process in /data with the file `shared` open as `fd`. A fork of the sandbox has it too."""

    PROGRAM = textwrap.dedent("""
        import errno, fcntl, os, sys
        os.chdir("/data")
        fd = os.open("shared", os.O_RDWR | os.O_CREAT)
        def lock():
            fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        def write(text):
            os.pwrite(fd, text.encode(), 0)
            os.fsync(fd)
        while True:
            try:
                answer = eval(open(sys.argv[1] + ".ask").read()) or "ok"
            except OSError as error:
                answer = errno.errorcode[error.errno]
            with open(sys.argv[1] + ".answer", "w") as pipe:
                pipe.write(str(answer))
    """)

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.pipes = f"/dev/shm/holder{next(numbers)}"
        sandbox.run(f"""mkfifo {self.pipes}.ask {self.pipes}.answer
            python3 -S -c '{self.PROGRAM}' {self.pipes} &>/dev/null </dev/null &""")
        assert self("fd > 0") == "True"

    def __call__(self, expression, sandbox=None):
        """Returns the value, or `ok` if there is none, or the name of the error."""
        return (sandbox or self.sandbox).run(
            f'echo "{expression}" >{self.pipes}.ask; cat {self.pipes}.answer'
        )

    def await_lock(self):
        wait_until(lambda: self("lock()") == "ok", "the lock is free")

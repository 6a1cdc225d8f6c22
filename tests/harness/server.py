"""Runs a real `airlock serve` on its own data directory."""

import contextlib
import hashlib
import itertools
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
import weakref
from pathlib import Path

from harness import host
from harness.base_server import BaseServer
from harness.waiting import WAIT_TIMEOUT, wait_until

ROOT = Path(__file__).resolve().parents[2]
AIRLOCK = Path(os.environ.get("AIRLOCK_TEST_BINARY", ROOT / "build" / "airlock"))
COMPANIONS = ("airlock-server", "airlock-launcher", "airlock-gateway", "airlock-bench")
VMM = os.environ.get("AIRLOCK_TEST_VMM", "qemu")
STORED = ("vms", "snapshots", "unpacked", "volumes")


def airlock(*arguments, program=AIRLOCK, **options):
    options = {"capture_output": True, "timeout": 2 * WAIT_TIMEOUT, **options}
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    return subprocess.run([program, *arguments], check=False, **options)


def copy_programs(directory, client=AIRLOCK):
    """Copies the programs under test into a directory, and returns the client's path.

    Each file is renamed into place, as a package manager does, so a running program can be replaced.
    Release 0.1.0 is a single program with no companions.
    """
    companions = {name: path for name in COMPANIONS if (path := client.with_name(name)).exists()}
    for name, source in ({"airlock": client} | companions).items():
        os.replace(shutil.copy(source, directory / f"{name}.new"), directory / name)
    return directory / "airlock"


def capacity_flags(sandboxes):
    """Server flags that leave memory for exactly this many sandboxes of the default size."""
    host_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20
    return "--overcommit", f"{(512 * sandboxes + 100) / host_mib:.6f}"


@contextlib.contextmanager
def scratch_directory():
    """A temporary directory on the base image's filesystem, so that the image is linked, not copied."""
    path = Path(tempfile.mkdtemp(prefix="airlock-test-", dir="/var/tmp"))
    path.chmod(0o755)
    try:
        yield path
    finally:
        shutil.rmtree(path)


class Server(BaseServer):
    """A context manager that runs a server, and on exit deletes its sandboxes and snapshots.

    A test can stop, kill and restart the server. A normal stop must end with exit status 0, which is how a
    LeakSanitizer report fails the test.
    """

    def __init__(self, data, *flags, program=AIRLOCK, variables=None, listen="127.0.0.1:0"):
        self.listen = listen
        self.data = data
        self.flags = flags
        self.program = program
        self.variables = variables or {}
        self.log = data.with_suffix(".log")
        self.process = None
        self.handles = weakref.WeakSet()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *failure):
        try:
            if self.process.poll() is not None and any(self.recorded_ids()):
                self.start()
            if self.process.poll() is None:
                self.clear()
        finally:
            self.stop()

    def start(self):
        command = [self.program, "serve", "--data-dir", self.data, "--listen", self.listen, "--vmm", VMM]
        # A gateway that outlived the previous server may still have the old log open.
        self.log.unlink(missing_ok=True)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *self.flags],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Tests count VMs, so pool growth and spare jails are off unless a test passes the flag.
                env=os.environ | {"AIRLOCK_POOL_MEMORY": "1M", "AIRLOCK_SPARE_JAILS": "0"} | self.variables,
            )
        wait_until(self._listening, "the server listens")
        self.ready_at = time.time()
        lines = airlock("env", "--data-dir", self.data, text=True).stdout.splitlines()
        self.env = dict(shlex.split(line)[1].split("=", 1) for line in lines)
        self.address = self.env["E2B_API_URL"].removeprefix("http://")
        for handle in self.handles:
            handle.address = self.address
        children = host.children(self.process.pid)
        # The kernel truncates "airlock-launcher", and release 0.1.0 uses the name "airlock-launch".
        names = {pid: host.status(pid).get("Name", "") for pid in children}
        (self.launcher,) = (pid for pid, name in names.items() if name.startswith("airlock-launch"))
        return self

    def _listening(self):
        assert self.process.poll() is None, self.log.read_text()
        return "listening on" in self.log.read_text()

    def stop(self):
        """Stops the server with `airlock down`, which suspends its sandboxes."""
        was_running = self.process is not None and self.process.poll() is None
        result = airlock("down", "--data-dir", self.data)
        if self.process:
            self.process.wait(WAIT_TIMEOUT)
        self._print_log()
        assert result.returncode == 0, result.stderr
        if was_running:
            self._assert_clean_exit()
        assert not self.cgroups()
        assert not self.vm_directories()

    def _assert_clean_exit(self):
        status = self.process.returncode
        assert status == 0, f"the server exited with status {status} on a normal stop"

    def _print_log(self):
        print(log := self.log.read_text())
        assert "a gateway crashed" not in log

    def signal(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        self.await_exit()
        if number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            self._assert_clean_exit()
        return self

    def await_exit(self):
        self.process.wait(WAIT_TIMEOUT)
        wait_until(lambda: not host.alive(self.launcher), "the launcher has gone")
        self._print_log()
        return self

    def create_short_lived(self, call, **fields):
        """Returns a sandbox and its timeout, which is the shortest that gave `call` time to succeed."""
        for seconds in (2, 8, 32, 128):
            sandbox = self.create(timeout=seconds, **fields)
            if (reply := call(sandbox)).status < 300:
                return sandbox, seconds
            self.api("DELETE", f"/sandboxes/{sandbox.id}")
        raise AssertionError(reply.body)

    def vmms(self):
        """The VMM pids. They are found by cgroup, because an adopted VMM is not the launcher's child."""
        return {pid for path in self.cgroups() if not path.match("*gateway") for pid in host.members(path)}

    def gateways(self):
        return {pid for path in self.cgroups() if path.match("*gateway") for pid in host.members(path)}

    def jailed(self):
        """The pids of the VMMs and gateways, and of any children that the launcher has not reaped."""
        return self.vmms() | self.gateways() | host.children(self.launcher)

    def await_pool(self, size):
        """Waits for a full pool, on a server with no sandbox. A ready VM is no longer at idle priority."""

        def ready():
            with contextlib.suppress(OSError, StopIteration):
                vmms = self.vmms()
                jailed = all(host.cgroup_of(pid, "cpu") in self.cgroups() for pid in vmms)
                # A VM that boots to make a snapshot is not in a pool.
                booted = any(self.data.glob("store/vms/*/ro/kernel"))
                full = len(vmms) == size and jailed and not booted and not any(map(host.in_background, vmms))
                # The launcher raises the priority, and has replied to the server once it sleeps again.
                return full and host.status(self.launcher)["State"].startswith("S")

        wait_until(ready, "the pool is full")

    def vm_directories(self):
        return list(self.data.glob("store/vms/*"))

    def cgroups(self):
        """The cgroups of this server's VMs."""
        name = "airlock-" + hashlib.sha256(bytes(self.data / "store" / "vms")).hexdigest()[:12]
        parents = [host.CGROUPS / controller / name for controller in ("", "memory", "cpu", "pids")]
        return [path for parent in parents for path in parent.glob("*") if path.is_dir()]

    def volume_vms(self):
        """Maps the id of each VM that serves a volume to the volume's id."""
        with contextlib.suppress(FileNotFoundError):
            volumes = {path.stat().st_ino: path.name for path in self.data.glob("store/volumes/*")}
            disks = {path.parts[-3]: path.stat().st_ino for path in self.data.glob("store/vms/*/rw/disk")}
            return {vm: volumes[inode] for vm, inode in disks.items() if inode in volumes}
        return self.volume_vms()

    def holds_no_vm(self):
        return not (self.jailed() or self.cgroups() or self.vm_directories())

    def leaks(self):
        """Differences between the host and the database. Ignores VMs if there is a pool or spare jails."""
        vms, snapshots = self.recorded_ids()
        stored = {kind: {path.name for path in self.data.glob(f"store/{kind}/*")} for kind in STORED}
        unsettled = self.query("SELECT id FROM sandboxes WHERE state IN ('creating', 'deleting')")
        found = {"snapshots": stored["snapshots"] ^ snapshots, "sandboxes": unsettled}
        found["volumes"] = stored["volumes"] ^ self.recorded_volumes()
        vms |= set(self.volume_vms())
        if ("--pool", "0") in itertools.pairwise(self.flags) and "--spare-jails" not in self.flags:
            found["vms"] = stored["vms"] ^ vms
            found["cgroups"] = {path.name.removesuffix("gateway") for path in self.cgroups()} ^ vms
            found["VMMs"] = len(self.vmms()) - len(vms)
            found["unpacked"] = not vms and stored["unpacked"]
        return {kind: each for kind, each in found.items() if each}

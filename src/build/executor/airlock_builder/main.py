"""Runs the instructions of a template's build, one at a time, inside a builder VM.

The builder's snapshot captures this program while it waits, so no instruction waits for Python to start. For
each instruction the host starts a shell whose last argument is JSON. That shell writes its pid to
REQUEST_PIPE, exposes its standard streams as descriptors 3 to 5, and exits with the status that it reads from
STATUS_PIPE.

The template's disk is mounted at /work, and an instruction enters it with chroot before it resolves a path
of the image's, so links mean what they will mean in a sandbox. Between instructions the disk is mounted
read-only, so the host can copy it in a consistent state.
"""

import functools
import json
import os

from .accounts import add_user, make_workdir
from .archives import apply_layer
from .changes import list_changes, start_counting_writes
from .commands import finish, match, run
from .copying import copy, export
from .downloads import download
from .mounts import save, stage, unstage
from .system import MS_NOATIME, MS_RDONLY, MS_REMOUNT, in_child, mount, read

REQUEST_PIPE, STATUS_PIPE = "/run/builder-request", "/run/builder-status"

HANDLERS = {
    "layer": apply_layer,
    "copy": copy,
    "export": export,
    "download": download,
    "stage": stage,
    "save": save,
    "unstage": unstage,
    "run": run,
    "match": match,
    "user": add_user,
    "workdir": make_workdir,
    "finish": finish,
}


def run_instruction(pid: int) -> None:
    for stream, mode in enumerate((os.O_RDONLY, os.O_WRONLY, os.O_WRONLY)):
        os.dup2(os.open(f"/proc/{pid}/fd/{3 + stream}", mode), stream)
    instruction = json.loads(read(f"/proc/{pid}/cmdline").split("\0")[-2])
    # This one must not remount the disk, which would write to it again.
    if instruction["do"] == "changes":
        os._exit(in_child(list_changes))
    remount = MS_REMOUNT if os.path.ismount("/work") else 0
    mount("/dev/work", "/work", "ext4", MS_NOATIME | remount, "noinit_itable,discard")
    status = in_child(lambda: HANDLERS[instruction["do"]](instruction))
    mount("/dev/work", "/work", "ext4", MS_NOATIME | MS_REMOUNT | MS_RDONLY)
    os._exit(status)


def main() -> None:
    os.umask(0o022)
    start_counting_writes()
    for pipe in (STATUS_PIPE, REQUEST_PIPE):
        os.mkfifo(pipe)
    while True:
        with open(REQUEST_PIPE) as requests:
            work = functools.partial(run_instruction, int(requests.read()))
        # Held open during the work, so that the shell notices if this process dies.
        with open(STATUS_PIPE, "w") as reply:
            print(in_child(work), file=reply)

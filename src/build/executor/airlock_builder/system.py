"""Files, mounts and child processes, for the handlers of instructions."""

import ctypes
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from typing import Any

Instruction = dict[str, Any]

MS_RDONLY, MS_REMOUNT, MS_NOATIME, MS_BIND = 1, 32, 1024, 4096
libc = ctypes.CDLL(None, use_errno=True)


class BuildError(Exception):
    """A mistake in the build. It is shown without a traceback."""


def mount(source: str, target: str, kind: str, flags: int = 0, options: str = "") -> None:
    if not os.path.exists(target):
        os.makedirs(target)
    if libc.mount(source.encode(), target.encode(), kind.encode(), ctypes.c_ulong(flags), options.encode()):
        raise OSError(ctypes.get_errno(), f"cannot mount {target}: {os.strerror(ctypes.get_errno())}")


def in_child(work: Callable[[], None]) -> int:
    """Runs `work` in a forked child, and returns the exit status as a shell would report it."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return status if status >= 0 else 128 - status
    try:
        work()
    except (BuildError, OSError, EOFError, tarfile.TarError) as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)


def run_tool(*argv: str) -> None:
    """Runs one of the builder's own programs, which prints its own errors. Call this outside the template."""
    if status := subprocess.call(argv):
        raise BuildError(f"{argv[0]} failed with status {status}")


def parents(path: str) -> Iterator[str]:
    while (path := os.path.dirname(path)) != "/":
        yield path


def enter_template() -> None:
    os.chroot("/work")
    os.chdir("/")


def read(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    with open(path, errors="surrogateescape", newline="") as file:
        return file.read()


def write(path: str, text: str) -> None:
    """Keeps the file's blocks, so that writing its old text back leaves the lower layers' data in use."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.islink(path):
        os.unlink(path)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "w", errors="surrogateescape") as file:
        file.write(text)
        file.truncate()


def append(path: str, line: str) -> None:
    write(path, (read(path).rstrip("\n") + "\n").lstrip("\n") + line + "\n")


def is_directory(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def remove(path: str) -> None:
    if is_directory(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def make_directories(path: str, owner: tuple[int, int]) -> None:
    if not os.path.isdir(path):
        make_directories(os.path.dirname(path), owner)
        os.makedirs(os.path.realpath(path), exist_ok=True)
        os.chown(path, *owner)

"""Filesystems of a test's own, mounted in the tests' own mount namespace."""

import contextlib
import errno
import os
import shutil
import subprocess

from harness.server import scratch_directory
from harness.waiting import wait_until


@contextlib.contextmanager
def mounted(directory, *arguments):
    directory.mkdir()
    subprocess.run(["mount", *arguments, directory], check=True)
    try:
        yield directory
    finally:
        # Lazily, since the kernel frees what a dead VMM had mapped in its own time.
        subprocess.run(["umount", "--lazy", directory], check=True)


@contextlib.contextmanager
def small_filesystem():
    """With room for a copy of the base image, the reserve and two guests' memories."""
    tmpfs = "-t", "tmpfs", "-o", "size=4g,mode=755", "test"
    with scratch_directory() as scratch, mounted(scratch / "disk", *tmpfs) as disk:
        yield disk


@contextlib.contextmanager
def loop_filesystem(*mkfs):
    with scratch_directory() as scratch:
        image = scratch / "image"
        image.touch()
        os.truncate(image, 8 << 30)
        subprocess.run([*mkfs, image], check=True)
        with mounted(scratch / "disk", "-o", "loop", image) as disk:
            yield disk


def reflink_filesystem():
    return loop_filesystem("/usr/sbin/mkfs.xfs", "-q", "-m", "reflink=1")


def ext4_filesystem():
    """It has no reflinks, and keeps no blocks for root."""
    return loop_filesystem("/usr/sbin/mkfs.ext4", "-q", "-m", "0", "-E", "assume_storage_prezeroed=1")


def leave_free(directory, size):
    """At most that much. A guest writes meanwhile, so the room just measured may not all be there."""

    def fill():
        excess = shutil.disk_usage(directory).free - size
        try:
            if excess > 0:
                os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, excess)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        return shutil.disk_usage(directory).free <= size

    with (directory / "filler").open("ab") as filler:
        wait_until(fill, "the disk is full")

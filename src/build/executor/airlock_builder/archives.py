"""Unpacking tar archives, and the `layer` instruction."""

import bz2  # noqa: F401 Nothing can be imported after the chroot.
import errno
import gzip
import lzma  # noqa: F401
import os
import shutil
import stat
import subprocess
import sys
import tarfile
import warnings  # noqa: F401
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, cast

from .system import BuildError, Instruction, enter_template, is_directory, remove

XATTR = "SCHILY.xattr."


def path_below(root: str, name: str) -> str:
    return os.path.normpath(root + os.path.normpath("/" + name.lstrip("/")))


def set_attributes(path: str, member: tarfile.TarInfo) -> None:
    # In this order, since a change of owner clears the setuid bit and capabilities.
    os.lchown(path, member.uid, member.gid)
    if not member.issym():
        os.chmod(path, member.mode)
    for key, value in member.pax_headers.items():
        # The guest's root is an overlay filesystem, which would interpret these attributes.
        if key.startswith(XATTR) and not key.startswith(XATTR + "trusted.overlay."):
            try:
                os.setxattr(path, key.removeprefix(XATTR), os.fsencode(value), follow_symlinks=False)
            except OSError as error:
                # These errors come from a user attribute on a link, or from a macOS attribute.
                if error.errno not in (errno.EPERM, errno.EACCES, errno.EOPNOTSUPP):
                    raise
    os.utime(path, (member.mtime, member.mtime), follow_symlinks=False)


def create_new(path: str, member: tarfile.TarInfo, archive: tarfile.TarFile, root: str) -> None:
    if member.isdir():
        os.mkdir(path)
    elif member.issym():
        os.symlink(member.linkname, path)
    elif member.islnk():
        os.link(path_below(root, member.linkname), path, follow_symlinks=False)
    elif member.isdev():
        kind = stat.S_IFIFO if member.isfifo() else stat.S_IFCHR if member.ischr() else stat.S_IFBLK
        os.mknod(path, kind, os.makedev(member.devmajor, member.devminor))
    else:
        with open(path, "xb", buffering=0) as file:
            if member.size:
                shutil.copyfileobj(cast(IO[bytes], archive.extractfile(member)), file, 1 << 18)


def create(path: str, member: tarfile.TarInfo, archive: tarfile.TarFile, root: str) -> None:
    """Most members are new and have their parent, so this checks neither until an attempt has failed."""
    with suppress(FileExistsError, FileNotFoundError):
        return create_new(path, member, archive, root)
    os.makedirs(os.path.realpath(os.path.dirname(path)), exist_ok=True)
    if member.isdir() and is_directory(path):
        return
    if path == (root or "/"):
        raise BuildError("an archive tries to replace the root directory")
    remove(path)
    create_new(path, member, archive, root)


def hide_earlier_layers(directory: str, unpacked: set[str]) -> None:
    for name in os.listdir(directory) if os.path.isdir(directory) else ():
        path = os.path.join(directory, name)
        if path not in unpacked:
            remove(path)
        elif is_directory(path):
            hide_earlier_layers(path, unpacked)


def unpack(archive: tarfile.TarFile, root: str, whiteouts: bool = False) -> None:
    """Unpacks below `root`, which is the empty string for the root directory."""
    unpacked: set[str] = set()
    directories = []
    for member in archive:
        path = path_below(root, member.name)
        parent, name = os.path.split(path)
        if whiteouts and name == ".wh..wh..opq":
            hide_earlier_layers(parent, unpacked)
        elif whiteouts and name.startswith(".wh."):
            hidden = os.path.join(parent, name[4:])
            if name[4:] in ("", ".", ".."):
                raise BuildError(f"a layer has the malformed whiteout {member.name!r}")
            if hidden not in unpacked:
                remove(hidden)
        else:
            create(path, member, archive, root)
            if member.isdir():
                directories.append((path, member))
            elif not member.islnk():
                set_attributes(path, member)
            while path not in unpacked:
                unpacked.add(path)
                path = os.path.dirname(path)
    for path, member in directories:
        if is_directory(path):
            set_attributes(path, member)


@contextmanager
def input_archive(instruction: Instruction) -> Iterator[tarfile.TarFile]:
    """Opens the archive on standard input, and enters the template's root."""
    stream: Any = sys.stdin.buffer
    zstd = None
    if instruction["compression"] == "zstd":
        zstd = subprocess.Popen(["zstd", "-dc"], stdout=subprocess.PIPE)
        stream = zstd.stdout
    elif instruction["compression"] == "gzip":
        stream = gzip.GzipFile(fileobj=stream)
    enter_template()
    with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 14) as archive:
        yield archive
    # Read to the end, where the compressed stream's checksum is.
    while stream.read(1 << 16):
        pass
    if zstd and zstd.wait() != 0:
        raise BuildError("the archive is damaged")


def apply_layer(instruction: Instruction) -> None:
    with input_archive(instruction) as archive:
        unpack(archive, "", whiteouts=True)

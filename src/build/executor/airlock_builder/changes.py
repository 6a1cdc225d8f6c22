"""The `changes` instruction, which tells the host where to look for the blocks of the next layer."""

import fcntl
import os
import re
import struct
from collections.abc import Iterator

EXT4_BG_BLOCK_UNINIT = 2

# From linux/dm-ioctl.h: the request, and the size of its header.
DM_TARGET_MSG, DM_HEADER_BYTES = 0xC138FD0E, 312
# The kernel counts writes for each area of this size. Smaller areas would take longer to list.
AREA_BYTES = 16 << 20

Extent = tuple[str, int, int]


def send_to_device_mapper(message: str) -> bytearray:
    """Sends a message to the device behind /dev/work, and returns the reply."""
    buffer = bytearray(1 << 19)
    struct.pack_into("=5I", buffer, 0, 4, 0, 0, len(buffer), DM_HEADER_BYTES)
    struct.pack_into("128s", buffer, 48, b"airlock-disk")
    struct.pack_into("8x64s", buffer, DM_HEADER_BYTES, message.encode())
    with open("/dev/mapper/control", "wb") as control:
        fcntl.ioctl(control, DM_TARGET_MSG, buffer)
    size, start = struct.unpack_from("=2I", buffer, 12)
    return buffer[start:size]


def start_counting_writes() -> None:
    send_to_device_mapper(f"@stats_create - {AREA_BYTES // 512}")


def written_extents(disk_size: int) -> Iterator[Extent]:
    """Each line has an area's sectors, four counters of reads, and then the number of writes."""
    counters = send_to_device_mapper("@stats_print_clear 0")
    if counters.count(b"\n") * AREA_BYTES < disk_size:
        raise OSError("the kernel did not list the writes of the whole disk")
    for area in re.finditer(rb"^(\d+)\+(\d+) \d+ \d+ \d+ \d+ [1-9]", counters, re.MULTILINE):
        yield "written", int(area[1]) * 512, int(area[2]) * 512


def filesystem_extents(disk: int) -> Iterator[Extent]:
    """Reads ext4's block bitmaps, because the kernel's own map reports preallocated blocks as in use."""
    superblock = os.pread(disk, 1024, 1024)
    blocks, first_block, log_size, per_group, inodes = struct.unpack_from("<4xI12xII4xI4xI", superblock)
    block_size = 1024 << log_size
    inode_table_size = inodes * struct.unpack_from("<H", superblock, 0x58)[0]
    descriptor_size = struct.unpack_from("<H", superblock, 0xFE)[0] or 32
    starts = range(first_block, blocks, per_group)
    descriptors = os.pread(disk, len(starts) * descriptor_size, (first_block + 1) * block_size)
    yield "metadata", 0, (first_block + 1) * block_size + len(descriptors)
    for group, start in enumerate(starts):
        bitmap_block, inode_bitmap, inode_table, flags, unused_inodes = struct.unpack_from(
            "<3I6xH8xH", descriptors, group * descriptor_size
        )
        if unused_inodes < inodes:
            yield "metadata", inode_bitmap * block_size, block_size
            yield "metadata", inode_table * block_size, inode_table_size
        if flags & EXT4_BG_BLOCK_UNINIT:
            continue
        yield "metadata", bitmap_block * block_size, block_size
        bitmap = int.from_bytes(os.pread(disk, per_group // 8, bitmap_block * block_size), "little")
        for free in re.finditer("0+", f"{bitmap:0{per_group}b}"[::-1][: blocks - start]):
            yield "free", (start + free.start()) * block_size, len(free[0]) * block_size


def list_changes() -> None:
    """Writes a line for each extent: its kind, and its offset and length in bytes."""
    disk = os.open("/dev/work", os.O_RDONLY)
    extents = *written_extents(os.lseek(disk, 0, os.SEEK_END)), *filesystem_extents(disk)
    print("".join(f"{kind} {offset} {length}\n" for kind, offset, length in extents), end="", flush=True)

"""The devices, modules and swap that programs find on a stock Debian VM."""

import subprocess

import pytest
from harness.guest import Guest

pytestmark = pytest.mark.lifecycle
AS_USER = {}

MOUNT_WITH_FUSE = """
import os, socket, struct, subprocess
ours, theirs = socket.socketpair()
os.mkdir("mounted")
environment = {"_FUSE_COMMFD": str(theirs.fileno())}
subprocess.run(["/usr/bin/fusermount3", "mounted"], env=environment, pass_fds=[theirs.fileno()], check=True)
[device] = socket.recv_fds(ours, 1, 1)[1]
print("request", struct.unpack_from("II", os.read(device, 1 << 21))[1], flush=True)
"""


def test_a_user_mounts_with_fuse_and_opens_tun(server):
    guest = Guest(server)
    guest.upload("/tmp/mount.py", MOUNT_WITH_FUSE.encode())
    # 26 is FUSE_INIT, the kernel's first request to a filesystem.
    assert guest.shell("python3 /tmp/mount.py; : <> /dev/net/tun", AS_USER) == "request 26\n"


def test_a_module_is_loaded_when_it_is_needed_and_no_other(server, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/inside").write_text("from the image\n")
    subprocess.run(["mke2fs", "-q", "-d", tmp_path / "files", tmp_path / "image", "1M"], check=True)
    guest = Guest(server)
    guest.upload("/image", (tmp_path / "image").read_bytes())

    def loaded_by(script):
        listing = "cut -d ' ' -f 1 /proc/modules"
        before = set(guest.shell(listing).split())
        return set(guest.shell(f"set -e; {script}; {listing}").split()) - before

    assert loaded_by("mount -o loop /image /mnt") == {"loop"}
    assert guest.shell("cat /mnt/inside") == "from the image\n"
    assert loaded_by("ip link add one type bridge") == {"bridge", "stp", "llc"}
    # As the legacy iptables loads its module.
    assert loaded_by("$(cat /proc/sys/kernel/modprobe) ip_tables -q") == {"ip_tables", "x_tables"}
    assert loaded_by("modprobe overlay; modprobe fuse; modprobe br_netfilter") == {"br_netfilter"}


def test_a_swap_file_takes_memory_that_does_not_fit_and_can_be_removed(server):
    guest = Guest(server)
    make = "sudo fallocate -l 64M /swapfile && sudo chmod 600 /swapfile && sudo mkswap -q /swapfile"
    assert guest.shell(f"{make} && sudo swapon /swapfile && swapon --show=NAME --noheadings", AS_USER) == (
        "/swapfile\n"
    )
    guest.shell("""set -e
        cd /sys/fs/cgroup; echo +memory > cgroup.subtree_control; mkdir small; echo 8M > small/memory.max
        head -c 16M /dev/urandom > /expected
        (echo 0 > small/cgroup.procs; cp /expected /dev/shm/swapped)""")
    assert int(guest.shell("swapon --show=USED --noheadings --bytes")) > 4 << 20
    guest.envd.suspend()
    guest.envd.wake()
    assert (
        guest.shell("""set -e
        cmp /expected /dev/shm/swapped; rm /dev/shm/swapped; swapoff /swapfile
        echo '/swapfile none swap sw 0 0' >> /etc/fstab; swapon -a; swapon --show=NAME --noheadings
        swapoff -a; rm /swapfile""")
        == "/swapfile\n"
    )


def test_swapon_works_when_it_is_called_by_its_path(server):
    guest = Guest(server)
    script = """set -e
        cd /var; fallocate -l 1M swap.1; chmod 600 swap.1; /sbin/mkswap -q swap.1
        /sbin/swapon --priority 5 swap.1; /sbin/swapon --show=NAME,PRIO --noheadings --raw
        /sbin/swapoff swap.1
        echo '/var/swap.1 none swap sw 0 0' >> /etc/fstab
        /sbin/swapon -a; /sbin/swapon --show=NAME --noheadings; /sbin/swapoff -a
        for round in {1..30}; do
            cp swap.1 swap.2; /sbin/swapon swap.2; /sbin/swapoff swap.2; /sbin/swapon swap.2
            /sbin/swapoff swap.2; rm swap.2
        done"""
    assert guest.shell(script) == "/var/swap.1 5\n/var/swap.1\n"


@pytest.mark.heavy
def test_the_large_filesystems_load_on_demand(server, tmp_path):
    guest = Guest(server)
    for kind in ("xfs", "btrfs"):
        with open(tmp_path / kind, "wb") as image:
            image.truncate(300 << 20)
        subprocess.run([f"mkfs.{kind}", "-q", tmp_path / kind], check=True)
        guest.upload(
            "/image.tar.zst", subprocess.check_output(["tar", "-C", tmp_path, "-cS", "--zstd", kind])
        )
        script = f"set -e; cd /; tar -xf image.tar.zst; mount -o loop {kind} /mnt; echo kept > /mnt/file"
        assert (
            guest.shell(f"{script}; umount /mnt; mount -o loop {kind} /mnt; cat /mnt/file; umount /mnt")
            == "kept\n"
        )
    guest.shell("modprobe -a nfsv4 nfsd cifs exfat ntfs3 nbd dm-crypt")
    assert {"nfs4", "nfsd", "cifs", "exfat", "ntfs3"} <= set(guest.shell("cat /proc/filesystems").split())

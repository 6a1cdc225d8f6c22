"""Templates that share layers, and sandboxes that start from them without a boot."""

import contextlib
import os

import pytest
from harness import images
from harness.images import entry, layer
from harness.native import Native
from harness.server import Server, airlock, scratch_directory
from harness.waiting import wait_until


def stored_bytes(server, *folders):
    files = [path for folder in folders for path in (server.data / "store" / folder).rglob("*")]
    return sum({path.lstat().st_ino: path.lstat().st_blocks * 512 for path in files}.values())


def data_of(sparse_file):
    """SEEK_DATA fails after the last extent."""
    end = 0
    with sparse_file.open("rb") as file, contextlib.suppress(OSError):
        while True:
            start = os.lseek(file.fileno(), end, os.SEEK_DATA)
            end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
            yield os.pread(file.fileno(), end - start, start)


def boots_of(server):
    return server.log.read_text().count("booting a")


@pytest.mark.lifecycle
def test_a_template_stores_only_what_it_adds_and_is_booted_only_for_repeated_use(cli, server, context):
    api = Native(server)

    def build_and_use(name):
        cli.build(name, *context(f"FROM base\nRUN head -c 8M /dev/urandom > /tmp/{name}\n"))
        assert (
            cli.shell(name, f"stat -c %s /tmp/{name}; grep -c nameserver /etc/resolv.conf") == "8388608\n1\n"
        )

    build_and_use("first")
    before, boots = stored_bytes(server, "images", "cache", "blobs"), boots_of(server)
    build_and_use("second")
    assert 8 << 20 < stored_bytes(server, "images", "cache", "blobs") - before < 10 << 20
    assert boots_of(server) == boots

    sandboxes = [api.create(template="second")]
    wait_until(lambda: boots_of(server) == boots + 1 and len(server.vm_directories()) == 1, "it is warm")
    sandboxes.append(api.create(template="second"))
    assert len({api.posix_shell(each, "head -c 16 /dev/urandom | md5sum") for each in sandboxes}) == 2


@pytest.mark.heavy
@pytest.mark.lifecycle
def test_an_image_of_127_layers_starts_and_survives_a_suspend_a_prune_and_a_boot(cli, server, tmp_path):
    # Each layer adds a file, and replaces one of the layer below.
    layers = [
        layer(entry(f"files/{n}", f"{n}\n" * 1000 * (n % 9 + 1)), entry("last", str(n))) for n in range(126)
    ]
    cli.build("deep", "--image", images.write_layout(tmp_path, [images.busybox_layer(), *layers]))
    expected = f"125{sum(1000 * (n % 9 + 1) for n in range(126))}\n"
    api = Native(server)
    sandbox = api.create(template="deep")
    cli("template", "rm", "deep")
    for body in ({}, {"memory": False}):
        api.finish(api.post(sandbox + ":suspend"))
        cli("prune")
        api.finish(api.post(sandbox + ":wake", body))
        script = "echo 3 > /proc/sys/vm/drop_caches; cat /last; cat /files/* | wc -l"
        assert api.posix_shell(sandbox, script) == expected


@pytest.mark.heavy
def test_what_a_step_deleted_is_on_none_of_a_sandboxs_drives(cli, server, busybox, context):
    secret, kept = os.urandom(16).hex(), os.urandom(16).hex()
    text = f"FROM {busybox}\nCOPY secret kept /\nRUN cp secret copy\nRUN rm secret copy && seq 99999 > new\n"
    cli.build("redacted", *context(text, {"secret": secret * 9999, "kept": kept * 9999}))
    Native(server).create(template="redacted")
    drives = b"".join(data for drive in server.data.glob("store/vms/*/ro/[tl]*") for data in data_of(drive))
    assert (kept.encode() in drives, secret.encode() in drives) == (True, False)


@pytest.mark.heavy
def test_a_backup_holds_the_layers_of_templates_and_of_running_sandboxes(cli, server, busybox, context):
    for name in ("kept", "removed"):
        cli.build(name, *context(f"FROM {busybox}\nRUN echo {name} > /one\nRUN echo two > /two\n"))
    sandbox = Native(server).create(template="removed")
    cli("template", "rm", "removed")
    with scratch_directory() as scratch:
        cli("backup", scratch / "backup", "--with-keys", "--data-dir", server.data)
        restored = airlock("restore", scratch / "backup", "--data-dir", scratch / "data", text=True)
        assert restored.returncode == 0, restored.stderr
        with Server(scratch / "data", "--pool", "0") as other:
            api = Native(other)
            command = "cat /one /two /etc/resolv.conf"
            assert api.posix_shell(api.create(template="kept"), command).startswith("kept\ntwo\nnameserver")
            api.finish(api.post(sandbox + ":wake"))
            assert api.posix_shell(sandbox, command).startswith("removed\ntwo\nnameserver")


@pytest.mark.heavy
def test_a_missing_layer_is_named_and_a_rebuild_replaces_it(cli, server, busybox, context):
    cli.build("other", "--image", busybox)
    flags = context(f"FROM {busybox}\nRUN head -c 3000000 /dev/urandom > /{os.urandom(8).hex()}\n")
    before = set(server.data.glob("store/images/*"))
    cli.build("broken", *flags)
    lost = max(set(server.data.glob("store/images/*")) - before, key=lambda path: path.stat().st_blocks)
    lost.unlink()
    server.api("POST", "/sandboxes", {"templateID": "broken"}).refuses(409, f"layer {lost.name} is missing")
    assert cli.shell("other", "echo unharmed") == "unharmed\n"
    cli.build("broken", *flags)
    assert cli.shell("broken", "echo mended") == "mended\n"

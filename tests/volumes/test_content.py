"""A volume's files without a sandbox of the user's: through E2B's SDK, the native API and the CLI."""

import asyncio
import io
import os

import pytest
from e2b import AsyncVolume, NotFoundException, Sandbox, Volume, VolumeException
from harness.native import refused
from harness.waiting import WAIT_TIMEOUT, wait_until

from volumes.support import SIZE_MIB, mounting


@pytest.fixture
def sdk_volume(api, volume):
    return Volume.connect(api.get(volume).json["e2b_id"])


@pytest.mark.lifecycle
def test_the_python_sdk_fills_a_volume_and_mounts_it(sdk_volume):
    assert [each.name for each in Volume.list()] == ["data"]
    content = os.urandom(3 << 20)
    # The first call may boot the volume's VM.
    sdk_volume.make_dir("/a/b", force=True, mode=0o750, uid=5, request_timeout=4 * WAIT_TIMEOUT)
    written = sdk_volume.write_file("/a/ü x", io.BytesIO(content))
    assert (written.name, written.size, written.mode, written.uid) == ("ü x", len(content), 0o666, 1000)
    assert b"".join(sdk_volume.read_file("/a/ü x", format="stream")) == content
    listed = [(each.path, each.type.value, each.mode, each.uid) for each in sdk_volume.list("/", depth=2)]
    assert listed == [
        ("/a", "directory", 0o777, 5),
        ("/a/b", "directory", 0o750, 5),
        ("/a/ü x", "file", 0o666, 1000),
    ]
    changed = sdk_volume.update_metadata("/a/ü x", gid=7, mode=0o640)
    assert (changed.uid, changed.gid, changed.mode) == (1000, 7, 0o640)
    assert sdk_volume.write_file("/a/ü x", "short", force=True).mode == 0o640

    sandbox = Sandbox.create(volume_mounts={"/mnt/data": sdk_volume}, request_timeout=WAIT_TIMEOUT)
    assert sandbox.get_info().volume_mounts == [{"name": "data", "path": "/mnt/data"}]
    assert sandbox.files.read("/mnt/data/a/ü x") == "short"
    sandbox.files.write("/mnt/data/new", "from a sandbox")
    sandbox.kill()
    assert sdk_volume.read_file("/new") == "from a sandbox"
    sdk_volume.remove("/a")
    assert not sdk_volume.exists("/a")
    assert (Volume.destroy(sdk_volume.volume_id), Volume.destroy(sdk_volume.volume_id)) == (True, False)


def test_a_write_that_is_refused_changes_nothing(api, volume, sdk_volume):
    sdk_volume.write_file("/file", "kept")
    for call, failure, cause in [
        (lambda: sdk_volume.write_file("/file", "other"), VolumeException, "exists"),
        (lambda: sdk_volume.make_dir("/file", force=True), VolumeException, "exists"),
        (lambda: sdk_volume.write_file("/", "other", force=True), VolumeException, "directory"),
        (lambda: sdk_volume.write_file("/file", "other", force=True, mode=4096), VolumeException, "mode"),
        (
            lambda: sdk_volume.write_file("/file", bytes(SIZE_MIB << 20), force=True),
            VolumeException,
            "No space",
        ),
        (lambda: sdk_volume.remove("/"), VolumeException, "root"),
        (lambda: sdk_volume.write_file("/missing/file", "other"), NotFoundException, "missing"),
        (lambda: sdk_volume.remove("/missing"), NotFoundException, "missing"),
        (lambda: sdk_volume.list("/missing"), NotFoundException, "missing"),
    ]:
        with pytest.raises(failure, match=cause):
            call()
    refused(
        api.post(volume + "/files:mkdir", {"path": "a", "user": "root"}), 400, "invalid_request", "no users"
    )

    async def read():
        return await (await AsyncVolume.connect(sdk_volume.volume_id)).read_file("/file")

    assert ([each.name for each in sdk_volume.list("/")], asyncio.run(read())) == (["file"], "kept")


def test_no_path_or_link_leads_out_of_the_volume(server, api, volume):
    mounting(
        server
    ).run("""cd /data && mkdir etc blobs && echo inside >blobs/one && mkfifo etc/passwd etc/group
        ln -s /usr out && ln -s ../../../.. up && ln -s /blobs/one absolute && ln -s blobs/one relative""")
    for path in ("absolute", "relative", "up/blobs/one", "../../blobs/one"):
        assert api.get(f"{volume}/files?path={path}").expect(200).body == b"inside\n"
    for path in ("out", "up/usr"):
        api.get(f"{volume}/files?path={path}/bin/ls").expect(404)
        refused(api.get(f"{volume}/archive?path={path}"), 400, "invalid_request", "No such file")
    api.put(volume + "/files?path=up/absolute", b"new").expect(200)
    moved = api.post(volume + "/files:move", {"source": "blobs/one", "destination": "up/moved/two"})
    assert moved.expect(200).json["size"] == 3


def test_the_cli_copies_snapshots_clones_and_mounts(sh):
    assert sh(f"airlock volume create data --size {SIZE_MIB}M") == "data\n"
    sh("""mkdir -p tree/sub && echo one >tree/sub/file && chmod 750 tree/sub/file && ln -s sub/file tree/link
        airlock cp tree volume:data && airlock cp tree/sub/file volume:data/renamed""")
    assert sh("airlock volume snapshot data v1 && airlock volume clone data@v1 copy") == "data@v1\ncopy\n"
    script = (
        "echo two >/a/renamed; stat -c '%U %a' /a/tree/sub/file; cat /b/tree/link; touch /b/x || echo refused"
    )
    assert sh(f'airlock run -v data:/a --volume copy:/b:ro -- sh -c "{script}"') == "user 750\none\nrefused\n"
    sh("airlock cp volume:data@v1 old && airlock cp volume:data/renamed new && diff -r old/tree tree")
    assert sh("cat old/renamed new") == "one\ntwo\n"
    assert [line.split()[0] for line in sh("airlock volume ls").splitlines()] == [
        "NAME",
        "copy",
        "data",
        "data@v1",
    ]
    assert sh("airlock df | grep ^volumes").split()[1] == "3"
    sh.fails("airlock cp new volume:missing/", 1, "volume 'missing' not found")
    sh.fails("airlock create -v ./tree:/a", 1, "cannot mount the directory")
    sh.fails("airlock create -v data:/a:z", 1, "NAME:PATH:ro")
    sh.fails("airlock create -v data:/etc/passwd", 1, "not a directory")
    assert sh("airlock volume rm copy data data@v1 >/dev/null; airlock volume ls --json").strip() == "[]"


def test_a_copy_goes_into_a_directory_that_is_private_to_another_user(sh, sdk_volume):
    sdk_volume.make_dir("/private", uid=5, mode=0o700)
    sh("mkdir tree && echo one >tree/file && airlock cp tree volume:data/private")
    assert sdk_volume.read_file("/private/tree/file") == "one\n"


@pytest.mark.heavy
def test_a_tenant_has_few_vms_for_volumes_that_no_sandbox_mounts(server, api):
    for number in range(10):
        api.post("/v1/volumes", {"name": f"v{number}", "size_mib": SIZE_MIB}).expect(201)
        api.put(f"/v1/volumes/v{number}/files?path=a", b"kept").expect(200)
        assert len(server.volume_vms()) <= 8
    assert {api.get(f"/v1/volumes/v{number}/files?path=a").body for number in range(10)} == {b"kept"}


def test_an_unused_volume_has_no_vm(server, api, volume):
    api.put(volume + "/files?path=a", b"kept").expect(200)
    assert server.volume_vms()
    wait_until(server.holds_no_vm, "the volume's VM has ended")
    assert api.get(volume + "/files?path=a").body == b"kept"

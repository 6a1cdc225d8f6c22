"""Names, mounts, deletion, quotas and tokens, on a fake node."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wire
from harness.native import id_of, refused

pytestmark = pytest.mark.fake_node


@pytest.mark.parametrize("name", ["", "a b", "a/b", "a@b", "..", "é", "x" * 129, "a\0"])
def test_a_bad_name_is_refused(api, volume, name):
    refused(api.post("/v1/volumes", {"name": name}), 400, "invalid_request")
    refused(api.post(volume + ":clone", {"name": name}), 400, "invalid_request")
    refused(api.post(volume + "/snapshots", {"tag": name}), 400, "invalid_request")
    assert [each["name"] for each in api.listed("/v1/volumes")] == ["data"]


def test_a_taken_name_and_a_bad_size_are_refused(api, volume):
    api.post("/v1/volumes", {"name": "data"}).expect(409)
    api.e2b("POST", "/volumes", {"name": "data"}).refuses(400, "there is a volume 'data' already")
    for size in (0, 63, 1048577):
        refused(api.post("/v1/volumes", {"name": "b", "size_mib": size}), 400, "invalid_request", "size")


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["data"], "must be absolute"),
        (["/"], "whole sandbox"),
        (["/a/.."], "whole sandbox"),
        (["/proc/a"], "needs /proc"),
        (["/run"], "needs /run/airlock"),
        (["/a", "/a/"], "overlaps"),
        (["/a/b", "/a"], "overlaps"),
        (["/a\0b"], "NUL"),
        ([f"/m{number}" for number in range(17)], "16 volumes"),
    ],
)
def test_a_bad_mount_is_refused(api, volume, paths, cause):
    mounts = [{"name": "data", "path": path} for path in paths]
    refused(api.post("/v1/sandboxes", {"volumes": mounts}), 400, "invalid_request", cause)


def test_a_volume_that_is_mounted_cannot_be_deleted(server, api, volume):
    mounts = [{"name": "data", "path": "/mnt//data/"}]
    named, unnamed = api.create(name="builder", volumes=mounts), api.create(volumes=mounts)
    api.finish(api.post(unnamed + ":suspend"))
    server.restart()
    assert api.get(unnamed).json["volumes"] == [{"name": "data", "path": "/mnt/data", "read_only": False}]
    assert [each["id"] for each in api.get(volume).json["sandboxes"]] == [id_of(named), id_of(unnamed)]
    refused(api.delete(volume), 409, "conflict", f"'builder' ({id_of(named)}), {id_of(unnamed)}")
    api.finish(api.delete(named))
    refused(api.delete(volume), 409, "conflict", id_of(unnamed))
    api.finish(api.delete(unnamed))
    api.delete(volume).expect(200)
    refused(api.post("/v1/sandboxes", {"volumes": mounts}), 400, "invalid_request", "volume 'data' not found")


def test_a_snapshot_is_read_only_and_outlives_its_volume(api, volume):
    snapshot = "/v1/volumes/" + api.post(volume + "/snapshots").expect(201).json["name"]
    api.delete(volume).expect(200)
    name = api.get(snapshot).json["name"]
    assert api.get(api.create(volumes=[{"name": name, "path": "/a"}])).json["volumes"][0]["read_only"]
    for reply in (api.put(snapshot + "/files?path=a", b"a"), api.delete(snapshot + "/files?path=a")):
        refused(reply, 400, "invalid_request", "is a snapshot")
    assert api.post(snapshot + ":clone", {"name": "data"}).expect(201).json["is_snapshot"] is False
    assert [each["name"] for each in api.e2b("GET", "/volumes").json] == ["data"]


def test_volumes_count_against_the_quota_and_keep_their_tenant(api):
    tenant = api.new_tenant("small", storage_mib=400)
    assert tenant.post("/v1/volumes", {"name": "a"}).expect(201).json["size_mib"] == 100
    tenant.post("/v1/volumes/a/snapshots").expect(201)
    with ThreadPoolExecutor() as threads:
        replies = threads.map(lambda name: tenant.post("/v1/volumes/a:clone", {"name": name}), "bcdef")
    assert sorted(reply.status for reply in replies) == [201, 201, 429, 429, 429]
    assert api.get("/v1/tenants/small").json["usage"]["storage_mib"] == 301
    assert b"this takes 100" in tenant.post("/v1/volumes", {"name": "g"}).expect(429).body
    refused(api.delete("/v1/tenants/small"), 409, "conflict", "volumes (4)")
    tenant.clear()
    api.delete("/v1/tenants/small").expect(200)


def test_the_vm_of_a_mounted_volume_counts_once_against_the_memory_quota(api):
    tenant = api.new_tenant("small", memory_mib=4 * 512)

    def create(name):
        mounts = [{"name": name, "path": "/a"}]
        return tenant.e2b("POST", "/v2/sandboxes", {"templateID": "base", "volumeMounts": mounts}).status

    for name in "ab":
        tenant.post("/v1/volumes", {"name": name}).expect(201)
    assert [create(name) for name in "aabaa"] == [201, 201, 429, 201, 429]
    tenant.clear()


def test_a_token_opens_one_volume_until_its_key_is_revoked(server, api):
    member = api.new_key()
    first, second = (member.e2b("POST", "/volumes", {"name": name}).expect(201).json for name in "ab")

    def stat(volume, token):
        target = f"/volumecontent/{volume['volumeID']}/path?path=/"
        reply = wire.request(server.address, "GET", target, None, {"Authorization": "Bearer " + token})
        return reply.status, reply.json["code"]

    # A fake volume has no files.
    assert stat(first, first["token"]) == (501, "unimplemented")
    assert stat(second, first["token"]) == stat(first, member.key) == (401, "unauthenticated")
    api.delete("/v1/keys/" + member.key_id).expect(200)
    assert stat(first, first["token"]) == (401, "unauthenticated")


def test_the_audit_log_names_the_volume(api, volume):
    api.post(volume + "/snapshots", {"tag": "v1"}).expect(201)
    api.finish(api.delete(api.create(volumes=[{"name": "data", "path": "/a", "read_only": True}])))
    api.e2b("DELETE", "/volumes/" + api.get(volume).json["e2b_id"]).expect(204)
    records = api.audit()
    assert [
        (each["action"], each["details"]) for each in records if each["action"].startswith("volume.")
    ] == [
        ("volume.create", {"name": "data", "size_mib": 128}),
        ("volume.snapshot", {"volume": "data", "tag": "v1"}),
        ("volume.delete", {"volume": "data"}),
    ]
    assert ["data:/a:ro"] in [each["details"].get("volumes") for each in records]

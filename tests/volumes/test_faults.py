"""An error or a server crash at each step of each operation on a volume."""

import pytest
from harness.faults import inject_at_each_step
from harness.native import Native

from volumes.support import SIZE_MIB, kill_volume_vm

# Each operation is a trial of harness/faults.py. The volume `data` has the file `kept`.


def has_file(server, name):
    reply = Native(server).get(f"/v1/volumes/{name}/files?path=kept")
    return (reply.status, reply.body) == (200, b"kept")


def adding(server, name, target, body):
    """Returns whether the volume exists afterwards."""
    succeeded = yield lambda: Native(server).post(target, body)
    exists = Native(server).get("/v1/volumes/" + name).status == 200
    assert succeeded in (None, exists)
    assert has_file(server, "data")
    return exists


def create(server):
    if (yield from adding(server, "new", "/v1/volumes", {"name": "new", "size_mib": SIZE_MIB})):
        Native(server).put("/v1/volumes/new/files?path=a", b"a").expect(200)
        Native(server).delete("/v1/volumes/new").expect(200)


def copy(server, name, target, body):
    assert has_file(server, "data")
    if (yield from adding(server, name, target, body)):
        assert has_file(server, name)
        Native(server).delete("/v1/volumes/" + name).expect(200)


def snapshot(server):
    yield from copy(server, "data@tag", "/v1/volumes/data/snapshots", {"tag": "tag"})


def clone(server):
    yield from copy(server, "new", "/v1/volumes/data:clone", {"name": "new"})


def delete(server):
    Native(server).post("/v1/volumes/data:clone", {"name": "victim"}).expect(201)
    assert has_file(server, "victim")
    succeeded = yield lambda: Native(server).delete("/v1/volumes/victim")
    if Native(server).get("/v1/volumes/victim").status == 200:
        assert (bool(succeeded), has_file(server, "victim")) == (False, True)
        Native(server).delete("/v1/volumes/victim").expect(200)


def first_write(server):
    Native(server).put("/v1/volumes/data/files?path=file", b"old").expect(200)
    kill_volume_vm(server)
    succeeded = yield lambda: Native(server).put("/v1/volumes/data/files?path=file", b"new")
    content = Native(server).get("/v1/volumes/data/files?path=file").body
    assert content in {True: [b"new"], False: [b"old"], None: [b"old", b"new"]}[succeeded]


def mount(server):
    assert has_file(server, "data")
    succeeded = yield lambda: server.try_create(volumeMounts=[{"name": "data", "path": "/data"}])
    made = server.sandbox_ids()
    assert succeeded in (None, bool(made))
    for each in made:
        assert server.find(each).run("cat /data/kept") == "kept"
        server.kill(each)
    assert Native(server).get("/v1/volumes/data").json["sandboxes"] == []


@pytest.mark.heavy
@pytest.mark.parametrize("fault", ["fail", "kill"])
@pytest.mark.parametrize("operation", [create, snapshot, clone, delete, first_write, mount])
def test_a_fault_at_any_step_leaves_the_old_state_or_the_new(start_server, faults, operation, fault):
    server = start_server("--pool", "0", variables={"AIRLOCK_FAULTS": str(faults)})
    Native(server).post("/v1/volumes", {"name": "data", "size_mib": SIZE_MIB}).expect(201)
    Native(server).put("/v1/volumes/data/files?path=kept", b"kept").expect(200)
    inject_at_each_step(server, faults, fault, lambda: operation(server))

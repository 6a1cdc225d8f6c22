"""Runs in the emulated host, before the cut and after it. Each prints its report as one line of JSON."""

import json
import os
import signal
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.namespaces import isolate
from harness.native import Native
from harness.server import Server
from harness.wire import Envd

DISK = Path("/var/tmp")
DATA = DISK / "data"
CONTROL = b"control" * 1000

# The idle sandboxes sync nothing in their current VM, so the server must make their disks durable.
RUNNING = ["pool hit", "pool miss", "woken", "woken and idle", "forked and idle"]

SYNCED = "cd ~ && sha256sum synced-*"
# The process replies with a variable, so the reply matches only if its memory was restored.
START_PROCESS = """
    cd ~ && mkfifo /dev/shm/ask /dev/shm/answer
    secret=$(head -c 16 /dev/urandom | base64)
    while read -r </dev/shm/ask; do echo $BASHPID $secret >/dev/shm/answer; done &>/dev/null </dev/null &
"""
LIVE = "cd ~ && sha256sum unsynced && echo >/dev/shm/ask && cat /dev/shm/answer"
WRITE_UNSYNCED = "head -c 1M /dev/urandom >~/unsynced"


def write_synced(sandbox, name):
    """Writes a file, with fsync as the last step. Returns the checksums of all files written this way."""
    return sandbox.run(f"head -c 1M /dev/urandom >~/synced-{name} && {SYNCED} && sync synced-{name} .")


def call(server, status, target, body):
    reply = server.api("POST", target, body)
    assert reply.status == status, reply.body
    return reply


def suspend(server, sandbox):
    call(server, 204, f"/sandboxes/{sandbox.id}/pause", {})


def connect(server, sandbox):
    reply = server.api("POST", f"/v2/sandboxes/{sandbox.id}/connect", {"timeout": 3600})
    assert reply.status in (200, 201), reply.body


def write_to_volume(server):
    """Makes each kind of change to volumes, and returns what read_volumes() must find."""
    api = Native(server)
    for name in ("data", "deleted"):
        api.post("/v1/volumes", {"name": name, "size_mib": 64}).expect(201)
    api.delete("/v1/volumes/deleted").expect(200)
    sandbox = server.create(volumeMounts=[{"name": "data", "path": "/data"}])
    api.put("/v1/volumes/data/files?path=old", b"old").expect(200)
    api.post("/v1/volumes/data/snapshots", {"tag": "kept"}).expect(201)
    api.delete("/v1/volumes/data/files?path=old").expect(200)
    api.put("/v1/volumes/data/files?path=api", b"api").expect(200)
    sandbox.run("printf guest | dd of=/data/guest conv=fsync status=none")
    return {"data": {"/api": "api", "/guest": "guest"}, "data@kept": {"/old": "old"}}


def read_volumes(server):
    """Then deletes them and their sandbox, because the emulated host needs that memory."""
    api = Native(server)

    def files_of(volume):
        paths = [each["path"] for each in api.get(volume + "/files:list").expect(200).json["data"]]
        return {path: api.get(f"{volume}/files?path={path}").body.decode() for path in paths}

    volumes = api.listed("/v1/volumes")
    found = {each["name"]: files_of("/v1/volumes/" + each["name"]) for each in volumes}
    for each in volumes:
        for sandbox in each["sandboxes"]:
            api.finish(api.delete("/v1/sandboxes/" + sandbox["id"]))
        api.delete("/v1/volumes/" + each["name"]).expect(200)
    return found


def stop_background_writeback():
    """Ensures that only synced data reaches the disk, however slow the test is."""
    settings = {"dirty_writeback_centisecs": 0, "dirty_ratio": 90, "dirty_background_ratio": 80}
    for name, value in settings.items():
        Path("/proc/sys/vm", name).write_text(str(value))
    # Otherwise a disk's share of the dirty ratios depends on its recent writes, and starts at zero.
    Path("/sys/block/vda/bdi/min_ratio").write_text("99")
    subprocess.run(["mount", "-o", "remount,commit=3600,noauto_da_alloc", DISK], check=True)


def write_control(name):
    with (DISK / name).open("wb", buffering=0) as file:
        file.write(CONTROL)
        if name == "synced":
            os.fsync(file.fileno())


def before(server):
    print("booted", flush=True)
    stop_background_writeback()
    write_control("unsynced-first")
    write_control("synced")
    server.start()
    sandboxes, seen = {}, {}

    source = sandboxes["suspended"] = server.create()
    source.run(START_PROCESS)
    seen["snapshot"] = source.run(f"{WRITE_UNSYNCED} && {LIVE}")
    call(server, 201, f"/sandboxes/{source.id}/snapshots", {"name": "kept"})
    seen["suspended"] = source.run(f"{WRITE_UNSYNCED} && {LIVE}")
    suspend(server, source)

    for name in ("woken", "woken and idle"):
        sandboxes[name] = server.create()
        seen[name] = write_synced(sandboxes[name], "earlier")
        suspend(server, sandboxes[name])
    server.await_pool(1)

    with ThreadPoolExecutor() as threads:
        sandboxes |= {f"pool {new.pool}": new for new in threads.map(lambda _: server.create(), range(2))}
        connect(server, sandboxes["woken"])
        (child,) = call(server, 201, f"/sandboxes/{sandboxes['woken'].id}/fork", {"timeout": 3600}).json
        sandboxes["forked and idle"] = Envd(server.address, child["sandbox"])
        seen["forked and idle"] = seen["woken"]
        connect(server, sandboxes["woken and idle"])
        write_control("unsynced-last")
        writers = ["pool hit", "pool miss", "woken"]
        seen |= zip(
            writers, threads.map(lambda name: write_synced(sandboxes[name], "last"), writers), strict=True
        )

    seen["volume"] = write_to_volume(server)
    details = {name: sandbox.details for name, sandbox in sandboxes.items()}
    print(json.dumps({"sandboxes": details, "seen": seen}), flush=True)
    signal.pause()


def observe(look):
    """Returns an exception as the result, so that it fails only the test that checks this result."""
    try:
        return look()
    except (AssertionError, OSError):
        return traceback.format_exc()


def after(server, details):
    files = [DISK / name for name in ("synced", "unsynced-first", "unsynced-last")]
    report = {"controls": {file.name: file.exists() and file.read_bytes() == CONTROL for file in files}}
    server.start()
    sandboxes = {name: Envd(server.address, each) for name, each in details.items()}
    report["states"] = {
        name: server.api("GET", f"/sandboxes/{sandbox.id}").json.get("airlockState")
        for name, sandbox in sandboxes.items()
    }
    report["snapshots"] = [each["snapshotID"] for each in server.api("GET", "/snapshots").json]

    # No connect call is made for these sandboxes: the server must restart them itself.
    seen = {name: observe(lambda name=name: sandboxes[name].run(SYNCED)) for name in RUNNING}
    seen["volume"] = observe(lambda: read_volumes(server))
    seen["suspended"] = observe(
        lambda: connect(server, sandboxes["suspended"]) or sandboxes["suspended"].run(LIVE)
    )
    seen["snapshot"] = observe(lambda: server.create(templateID="kept").run(LIVE))

    print(json.dumps(report | {"seen": seen, "clearing": observe(server.clear)}), flush=True)


def main(boot, *arguments):
    isolate()
    server = Server(DATA, "--memory", "256M", "--pool", "1" if boot == "before" else "0")
    try:
        {"before": before, "after": after}[boot](server, *map(json.loads, arguments))
    finally:
        print(server.log.read_text(), file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])

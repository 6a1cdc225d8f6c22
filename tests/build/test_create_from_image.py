"""Creates that name an image, and pulls that fail."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import disks, images
from harness.images import entry, layer
from harness.native import Native, refused
from harness.server import Server
from harness.waiting import WAIT_TIMEOUT, wait_until
from mocks import registry as registries
from mocks.origin import Response
from mocks.registry import serve_layout

HOST = "other.example.test"


def serve_image(internet, directory, name, content):
    """Returns the image's reference, and the path of the layer that has /content."""
    layout = images.write_layout(directory / name, [images.busybox_layer(), layer(entry("content", content))])
    return f"{HOST}/{name}", serve_layout(internet, layout, "/v2/" + name)[1]


def hold_back(internet, path):
    """Returns an event. Until it is set, the download stalls after two thirds."""
    content, released = internet.pages[path](None).body, threading.Event()

    def pieces():
        yield content[: len(content) * 2 // 3]
        released.wait(WAIT_TIMEOUT)
        yield content[len(content) * 2 // 3 :]

    internet.pages[path] = lambda _: Response(pieces())
    return released


def content_of(api, sandbox):
    return api.posix_shell(sandbox, "/bin/head -c 5 /content")


@pytest.mark.lifecycle
def test_concurrent_creates_in_both_apis_share_one_pull_and_see_its_progress(server, internet, tmp_path):
    image, path = serve_image(internet, tmp_path, "shared", b"hello" + os.urandom(2 << 20))
    released, api = hold_back(internet, path), Native(server)
    server.api("GET", f"/pulls?image={image}").refuses(404, "no create has pulled")
    replies = [api.post("/v1/sandboxes", {"image": name}).expect(202) for name in (image, image + ":latest")]
    assert replies[0].json["build_id"] == replies[1].json["build_id"]
    assert (
        b"waiting for its image"
        in api.delete("/v1/sandboxes/" + replies[0].json["sandbox_id"]).expect(409).body
    )
    with ThreadPoolExecutor() as threads:
        through_e2b = threads.submit(server.create, templateID="docker://" + image)
        operation = "/v1/operations/" + replies[0].json["operation_id"]
        progress = "downloading layer 2 of 2: 1 MiB"
        wait_until(lambda: api.get(operation).json["progress_message"] == progress, "it shows progress")
        assert server.api("GET", f"/pulls?image={image}").expect(200).json["logs"][-1] == progress
        released.set()
        assert through_e2b.result().request("GET", "/files?path=/content").body.startswith(b"hello")
    for reply in replies:
        api.finish(reply)
        assert content_of(api, "/v1/sandboxes/" + reply.json["sandbox_id"]) == "hello"
    assert internet.paths().count(path) == 1

    internet.origin.requests.clear()
    assert content_of(api, api.create(image=image)) == "hello"
    assert internet.paths() == []


@pytest.mark.heavy
def test_a_private_image_needs_its_login_and_a_bad_request_pulls_nothing(server, internet, busybox):
    api = Native(server)
    for body, cause in (
        ({"image": busybox, "template": "base"}, "cannot be given beside"),
        ({"image": "Not An Image"}, "Not An Image"),
        ({"image": busybox, "policy": {"alow": []}}, "alow"),
        ({"login": {"username": "a", "password": "b"}}, "only for a create from an image"),
    ):
        refused(api.post("/v1/sandboxes", body), 400, "invalid_request", cause)
    server.api("GET", f"/pulls?image={busybox}").expect(404)
    ending = api.ending_of(api.post("/v1/sandboxes", {"image": busybox}))
    assert (ending["state"], "cannot pull the image" in ending["progress_message"]) == ("failed", True)
    sandbox = api.create(image=busybox, login={"username": registries.USER, "password": registries.PASSWORD})
    assert api.posix_shell(sandbox, "/bin/echo private") == "private\n"


@pytest.mark.heavy
@pytest.mark.lifecycle
def test_a_damaged_layer_a_full_disk_and_a_kill_each_fail_only_their_own_pull(internet, tmp_path):
    def failure_of(reply):
        ending = api.ending_of(reply)
        assert ending["state"] == "failed"
        return ending["progress_message"]

    good, _ = serve_image(internet, tmp_path, "good", b"sound")
    image, path = serve_image(internet, tmp_path, "unlucky", b"whole" + os.urandom(4 << 20))
    intact = internet.pages[path]
    with disks.ext4_filesystem() as disk, Server(disk / "data", "--pool", "0", *internet.flags) as server:
        api = Native(server)
        api.finish(api.delete(api.create(image=good)))

        internet.pages[path] = lambda _: Response(intact(None).body[:-1] + b"?")
        assert "has a different digest" in failure_of(api.post("/v1/sandboxes", {"image": image}))

        for fault in ("full disk", "kill"):
            internet.pages[path] = intact
            internet.origin.requests.clear()
            released = hold_back(internet, path)
            reply = api.post("/v1/sandboxes", {"image": image})
            wait_until(lambda: path in internet.paths(), "the download has begun")
            if fault == "kill":
                server.signal(signal.SIGKILL).start()
                released.set()
                assert "server stopped" in failure_of(reply)
            else:
                disks.leave_free(disk, 16 << 20)
                released.set()
                assert "disk is full" in failure_of(reply)
                (disk / "filler").unlink()

        internet.pages[path] = intact
        assert list(server.data.glob("store/drafts/*")) == []
        assert [content_of(api, api.create(image=each)) for each in (good, image)] == ["sound", "whole"]

"""Podman's containers and builds trust the gateway, as root and as a user."""

import base64

import pytest
from harness import images
from harness.guest import AS_ROOT, Guest
from harness.server import ROOT
from mocks.origin import Response

pytestmark = pytest.mark.heavy
AS_USER = {"Authorization": "Basic " + base64.b64encode(b"app:").decode()}
# The magic number, the version, a count of 0, and room for the digest.
EMPTY_JKS = bytes.fromhex("feedfeed 00000002") + bytes(24)
FETCH = "env -i /usr/bin/curl -fsS https://api.example.test/inspected"


@pytest.fixture
def guest(cli, server, tmp_path):
    debian = (ROOT / "build" / "debian-with-podman.tar").read_bytes()
    layout = images.write_layout(tmp_path / "podman", [debian], compress=False)
    cli.build("podman", "--image", layout, "--memory", "1G")
    return Guest(server, templateID="podman", policy={"allow": ["api.example.test"]})


def test_containers_and_builds_trust_the_gateway_and_their_images_do_not(guest, internet, tmp_path):
    internet.pages["/inspected"] = lambda _: Response(b"trusted\n")
    # BusyBox stands in for a JDK, whose store is written when it starts.
    jdk = images.layer(
        images.entry("jdk/bin/java", images.BUSYBOX.read_bytes(), mode=0o755),
        images.entry("jdk/lib/security/cacerts", EMPTY_JKS),
    )
    layout = images.write_layout(
        tmp_path / "curl", [images.busybox_layer(), images.curl_layer(), jdk], Env=["PATH=/bin:/jdk/bin"]
    )
    for path in layout.rglob("*"):
        if path.is_file():
            guest.upload(f"/tmp/curl/{path.relative_to(layout)}", path.read_bytes())
    guest.upload("/srv/Dockerfile", f"FROM curl\nRUN {FETCH} > /fetched-$((6 * 7))\n".encode())
    certificate = guest.shell("sed -n 3p $NODE_EXTRA_CA_CERTS").strip()

    guest.shell("useradd --create-home app")
    for user in (AS_USER, AS_ROOT):
        guest.shell("podman tag $(podman pull -q oci:/tmp/curl) curl", user)
        guest.shell("podman run -d --name first --network host curl sleep 1000", user)
        script = f"{FETCH}; echo $PIP_CERT; /jdk/bin/java; ls /jdk/lib/security/jssecacerts"
        assert guest.shell(f"podman exec first sh -c '{script}'", user).split() == [
            *("trusted", "/etc/ssl/certs/ca-certificates.crt", "/jdk/lib/security/jssecacerts")
        ]
        guest.shell("podman stop -t 0 first", user)
        changed = guest.shell("podman diff first", user)
        assert "C /jdk/lib/security\n" in changed and "cert" not in changed and "airlock" not in changed

        guest.shell("podman build -q --network host -t built /srv && podman save built > ~/saved", user)
        counts = [
            guest.shell(f"grep -caF -e {text} ~/saved; true", user) for text in ("fetched-42", certificate)
        ]
        assert [int(count) > 0 for count in counts] == [True, False], user

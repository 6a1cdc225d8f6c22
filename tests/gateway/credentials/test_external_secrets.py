"""A secret's value comes from a file, from Vault or from AWS Secrets Manager."""

import contextlib
import http.server
import json
import os
from unittest import mock

import pytest
from harness import wire
from harness.guest import Guest
from harness.native import Native
from harness.server import airlock, scratch_directory
from harness.stores import conda_program, free_port, kill_process, start_logged
from harness.waiting import wait_until
from mocks.aws_signatures import check_signature
from mocks.origin import Request
from mocks.serving import serve

CALL = 'curl -s -H "Authorization: Bearer $KEY" https://api.example.test/echo'
POLICY = {
    "allow": ["api.example.test"],
    "secrets": [{"env": "KEY", "name": "key", "hosts": ["api.example.test"]}],
}
AWS_KEY = {"AWS_ACCESS_KEY_ID": "AKIAOPERATOR", "AWS_SECRET_ACCESS_KEY": "the-operators-key"}


@pytest.fixture
def folder():
    with scratch_directory() as scratch:
        scratch.chmod(0o755)
        yield scratch


@pytest.fixture
def start_with_sources(start_server, internet, folder):
    with contextlib.ExitStack() as stack:

        def start(settings, **options):
            (folder / "sources.toml").write_text('refresh = "1s"\n' + settings)
            flags = (*internet.flags, "--pool", "0", "--secret-sources", folder / "sources.toml")
            server = start_server(*flags, **options)
            stack.enter_context(mock.patch.dict(os.environ, server.env))
            stack.callback(server.api, "DELETE", "/secrets/key")
            return server

        yield start


def refer_to(reference):
    return airlock("secret", "set", "key", "--from", reference, text=True)


def await_value(box, internet, value):
    def is_sent():
        echo = box.shell(CALL)
        assert value not in echo
        return (
            "blocked" not in echo
            and internet.origin.requests[-1].headers["authorization"] == "Bearer " + value
        )

    wait_until(is_sent, "the origin gets the value")


def await_refusal(box, why):
    wait_until(lambda: "has no value at the moment: " + why in box.shell(CALL), "the request is refused")


@pytest.mark.heavy
def test_a_file_is_followed_and_only_within_the_tenants_prefix(
    start_with_sources, folder, internet, assert_never_in_guest
):
    first, second = (prefix + os.urandom(12).hex() for prefix in ("ghp_", "second-"))
    (folder / "ours").mkdir()
    (folder / "ours" / "key").write_bytes(b"\xef\xbb\xbf" + first.encode() + b"\r\n")
    server = start_with_sources(f'[tenants]\ndefault = ["file:{folder}/ours"]\n')
    for reference, cause in [
        (f"file:{folder}/ours-too/key", "does not let this tenant read"),
        (f"file:{folder}/ours/../sources.toml", "has no . or .."),
        (f"vault:{str(folder)[1:]}/ours/key", "does not let this tenant read"),
    ]:
        assert cause in refer_to(reference).stderr
    stranger = Native(server).new_tenant("without-sources")
    stranger.put("/v1/secrets/key", {"kind": "external", "value": f"file:{folder}/ours/key"}).expect(403)

    assert refer_to(f"file:{folder}/ours/key").returncode == 0
    box = Guest(server, policy=POLICY)
    assert box.shell("printf $KEY").startswith("ghp_airlock")
    await_value(box, internet, first)
    (folder / "ours" / "key").unlink()
    await_refusal(box, "its file cannot be read: No such file")
    (folder / "ours" / "key").write_text(second)
    await_value(box, internet, second)
    assert_never_in_guest(box, first, second)


@pytest.mark.heavy
def test_a_real_vault_gives_the_value_and_its_outage_fails_closed(start_with_sources, folder, internet):
    program, address = conda_program("vault"), f"127.0.0.1:{free_port()}"
    flags = ["-dev", "-dev-no-store-token", "-dev-root-token-id=root-token", f"-dev-listen-address={address}"]
    vault = start_logged(
        [program, "server", *flags], folder / "vault.log", env=os.environ | {"HOME": str(folder)}
    )

    def put(value):
        with contextlib.suppress(OSError):
            body, login = {"data": {"token": value}}, {"X-Vault-Token": "root-token"}
            return wire.request(address, "POST", "/v1/secret/data/ours/api", body, login).status == 200

    try:
        wait_until(lambda: put("first-from-vault"), "Vault has the value")
        (folder / "token").write_text("root-token\n")
        settings = f'[vault]\nurl = "http://{address}"\ntoken_file = "{folder}/token"\n'
        server = start_with_sources(settings + '[tenants]\ndefault = ["vault:secret/data/ours"]\n')
        assert refer_to("vault:secret/data/ours/api#token").returncode == 0
        box = Guest(server, policy=POLICY)
        await_value(box, internet, "first-from-vault")
        assert put("second-from-vault")
        await_value(box, internet, "second-from-vault")
        (folder / "token").write_text("expired")
        await_refusal(box, "Vault answered 403")
    finally:
        kill_process(vault)
    await_refusal(box, "Vault is unavailable")


@pytest.mark.heavy
def test_aws_secrets_manager_gets_a_signed_request(start_with_sources, internet):
    class SecretsManager(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Request("", "1.1", "POST", self.path, headers, body)
            is_valid, _ = check_signature(request, AWS_KEY["AWS_SECRET_ACCESS_KEY"])
            is_valid &= "/eu-west-1/secretsmanager/" in headers["authorization"]
            is_known = (headers["x-amz-target"], json.loads(body)) == (
                "secretsmanager.GetSecretValue",
                {"SecretId": "ours/api"},
            )
            self.send_response(200 if is_valid and is_known else 400)
            self.end_headers()
            self.wfile.write(json.dumps({"SecretString": '{"token": "value-from-aws"}'}).encode())

    with serve(http.server.ThreadingHTTPServer, ("127.0.0.1", 0), SecretsManager) as aws:
        settings = f'[aws]\nregion = "eu-west-1"\nendpoint = "http://127.0.0.1:{aws.server_address[1]}"\n'
        server = start_with_sources(settings + '[tenants]\ndefault = ["aws:ours/"]\n', variables=AWS_KEY)
        assert refer_to("aws:ours/api#token").returncode == 0
        box = Guest(server, policy=POLICY)
        await_value(box, internet, "value-from-aws")
        assert refer_to("aws:ours/absent").returncode == 0
        await_refusal(box, "AWS Secrets Manager answered 400")
        aws.shutdown()

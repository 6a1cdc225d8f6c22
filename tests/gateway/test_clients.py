"""Ordinary clients work through the gateway with nothing configured."""

import base64
import hashlib
import io
import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest
import websockets
from harness.guest import Guest, await_output
from harness.server import airlock
from mocks import registries
from mocks.internet import API
from mocks.origin import Response

JS = Path(__file__).parents[1] / "js"
AS_USER = {}
KEY = [{"env": "KEY", "name": "key", "hosts": ["*.example.test"]}]


def copy_in(box, directories, target):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, directory in directories.items():
            archive.add(directory, name)
    box.upload("/tmp/copy.tar", packed.getvalue())
    box.shell(f"mkdir -p {target} && tar -C {target} -xf /tmp/copy.tar")


@pytest.mark.lifecycle
def test_curl_works_over_http1_and_http2_with_either_kind_of_origin(guest, internet):
    box = guest(allow=["*.example.test"])
    curl = "curl -sS -o /dev/null -w '%{http_version} %{http_code},'"
    script = f"{curl} https://api.example.test/a; {curl} --http1.1 https://api.example.test/b; {curl} https://old.example.test/c"
    assert box.shell(script, AS_USER) == "2 200,1.1 200,2 200,"
    assert [request.version for request in internet.origin.requests] == ["2", "1.1", "1.1"]


def test_head_http_1_0_and_many_streams_at_once_work(guest, internet):
    box = guest(allow=["*.example.test"])
    assert (
        "content-length: 21"
        in box.shell("curl -sSI --http1.1 https://api.example.test/ https://api.example.test/").lower()
    )
    assert "content-length: 21" in box.shell("curl -sSI https://old.example.test/")
    assert (
        box.shell("curl -sS --http1.0 -H 'Authorization: x' http://api.example.test/echo-bytewise")
        == "x | eHg= | x"
    )
    internet.reset()
    for name in ("api", "old"):
        assert (
            box.shell(f"curl -sS --no-progress-meter -Z 'https://{name}.example.test/[1-30]'").count(
                "served by"
            )
            == 30
        )
    assert internet.origin.connections.count((API, 443)) == 1


def test_python_verifies_the_gateways_certificate_strictly(guest):
    assert guest(allow=["api.example.test", f"https://{API}"]).python(f"""
        import ssl, urllib.request
        report(bool(ssl.create_default_context().verify_flags & ssl.VERIFY_X509_STRICT))
        for host in ('api.example.test', '{API}'):
            report(urllib.request.urlopen(f'https://{{host}}/').read().decode())
    """) == [True, f"served by {API}\n", f"served by {API}\n"]


def test_a_guard_against_ssrf_accepts_the_address_of_a_name(guest, internet):
    assert guest(allow=["api.example.test"]).python("""
        import ipaddress
        address = ipaddress.ip_address(socket.gethostbyname('api.example.test'))
        report(address.is_global)
        report(statuses(https('api.example.test', '/', to=str(address))))
    """) == [True, [200]]


def test_nodes_fetch_works(guest):
    script = "fetch('https://api.example.test/').then(r => r.text()).then(t => process.stdout.write(t))"
    assert guest(allow=["api.example.test"]).shell(f'node -e "{script}"', AS_USER) == f"served by {API}\n"


@pytest.mark.heavy
def test_pip_npm_and_apt_use_the_operators_mirrors_under_the_packages_rule(guest, internet, tmp_path):
    internet.origin.routes = {
        "pip.mirror.test": registries.package_index(),
        "npm.mirror.test": registries.npm_registry("https://npm.mirror.test"),
        "apt.mirror.test": registries.apt_archive(tmp_path),
    }
    box = guest(allow=["@packages"])
    assert box.shell("pip install -q tiny && python3 -c 'import tiny'", AS_USER) == "from pip\n"
    assert box.shell("npm install --silent tiny && node -e 'require(\"tiny\")'", AS_USER) == "from npm\n"
    apt = "sudo apt-get -qq -o Acquire::AllowInsecureRepositories=true --allow-unauthenticated"
    assert box.shell(f"{apt} update && {apt} install tiny >&2 && cat /from-apt", AS_USER) == "from apt\n"
    assert box.refusals("request") == []
    assert box.probe(
        "statuses(https('npm.mirror.test', '/forbidden', method='PUT'))",
        "statuses(http('api.example.test', '/forbidden'))",
    ) == [[403], [403]]


@pytest.mark.heavy
@pytest.mark.parametrize("has_mirrors", [True, False])
def test_the_packages_rule_of_base_is_what_its_clients_report(server, start_server, tmp_path, has_mirrors):
    server = server if has_mirrors else start_server("--pool", "0")

    def cli(*arguments):
        result = airlock(*arguments, env=os.environ | server.env, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def policy_of(template):
        sandbox = server.create(templateID=template, policy={"allow": ["@packages"]})
        return json.loads(cli("inspect", sandbox.id))["policy"]

    # The variable makes the server ask this template's clients.
    (tmp_path / "Dockerfile").write_text("FROM base\nENV UNUSED=1\n")
    cli("template", "build", "asked", "--file", tmp_path / "Dockerfile")
    asked = policy_of("asked")
    # This one has the same disk, and differs only in its variables.
    (tmp_path / "Dockerfile").write_text("FROM base\nENV PIP_INDEX_URL=https://index.example.test/simple\n")
    cli("template", "build", "asked", "--file", tmp_path / "Dockerfile")
    assert "index.example.test" in str(policy_of("asked"))
    cli("template", "rm", "asked")
    assert policy_of("base") == asked
    assert ("files.pythonhosted.org" in str(asked)) != has_mirrors


@pytest.mark.parametrize("more", [[], [{"host": "github.com", "require_credential": True}]])
def test_git_and_gh_use_the_placeholder_that_is_for_github(guest, server, internet, tmp_path, more):
    token = "ghp_" + "t0ken" * 7
    assert server.api("POST", "/secrets", {"name": "hub", "value": token}).status == 201
    internet.origin.routes = {
        "github.com": registries.git_host(tmp_path, token),
        "api.github.com": lambda request: Response(
            json.dumps({"known": request.headers["authorization"] == f"token {token}"}).encode()
        ),
    }
    box = guest(allow=["@github", *more], secrets=[{"env": "ANY_NAME", "name": "hub", "hosts": ["github"]}])
    git = "git -c user.name=agent -c user.email=agent@example.test"
    box.shell(
        f"git clone -q https://github.com/repo.git && cd repo && {git} commit -q --allow-empty -m pushed"
        " && git push -q origin HEAD:main",
        AS_USER,
    )
    assert (
        subprocess.check_output(["git", "-C", tmp_path / "repo.git", "log", "--format=%s", "main"])
        == b"pushed\n"
    )
    assert json.loads(box.shell("gh api user", AS_USER)) == {"known": True}
    assert box.shell("echo $GH_TOKEN").startswith("ghp_airlock")


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_the_first_event_of_a_slow_stream_is_not_held_back(guest, key, internet, version):
    box = guest(allow=["api.example.test"], secrets=KEY)
    process = box.start(
        f'curl -sSN {version} -H "Authorization: Bearer $KEY" https://api.example.test/events'
    )
    # The origin sends nothing more until this has arrived.
    assert await_output(process, "\n\n") == "data: first\n\n"
    internet.origin.released.set()
    assert process.finish()[0] == b"data: second\n\n"


@pytest.mark.parametrize("how", ["--http1.1 https://api", "--http2 https://api", "--http2 https://old"])
@pytest.mark.heavy
def test_large_bodies_pass_intact_after_100_continue(guest, key, how):
    box = guest(allow=["*.example.test"], secrets=KEY)
    digest = box.shell("head -c 20M /dev/urandom | tee /tmp/large | sha256sum")[:64]
    # Without a 100 Continue, curl would wait for an hour.
    upload = f"curl -sS -H 'Expect: 100-continue' --expect100-timeout 3600 {how}.example.test/digest"
    assert box.shell(f"{upload} -T /tmp/large") == digest
    assert box.shell(f"{upload} -T - < /tmp/large") == digest
    download = box.shell(f"curl -sS {how}.example.test/zeros?size=20000000 | sha256sum")
    assert download[:64] == hashlib.sha256(bytes(20_000_000)).hexdigest()


def test_a_websocket_carries_messages_both_ways_with_its_credential(guest, key, internet):
    box = guest(allow=["api.example.test"], secrets=KEY)
    copy_in(box, {"websockets": Path(websockets.__file__).parent}, "/tmp")
    assert box.python("""
        from websockets.sync.client import connect
        headers = {'Authorization': os.environ['KEY']}
        url = 'wss://api.example.test/websocket'
        with connect(url, additional_headers=headers, open_timeout=60) as socket:
            for text in ('one ', 'two '):
                socket.send(text)
                report(socket.recv())
    """) == ["one " + "*" * len(key), "two " + "*" * len(key)]
    assert internet.request_for("/websocket").headers["authorization"] == key


def test_grpc_keeps_its_streams_statuses_and_trailers(guest, key, internet, tmp_path):
    internet.authority.issue_cert("grpc.example.test").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "server.pem"
    )
    box = guest(allow=["https://grpc.example.test:50051"], secrets=KEY)
    listing = subprocess.check_output(["npm", "query", "#@grpc/grpc-js, #@grpc/grpc-js *"], cwd=JS)
    needed = {
        item["location"]: JS / item["location"]
        for item in json.loads(listing)
        if "@types" not in item["name"]
    }
    copy_in(box, needed | {"grpc.cjs": JS / "grpc.cjs"}, "/tmp/grpc")
    with subprocess.Popen(
        ["node", JS / "grpc.cjs", "serve", f"{API}:50051", tmp_path / "server.pem"], stdout=subprocess.PIPE
    ) as origin:
        try:
            assert origin.stdout.readline() == b"listening\n"
            result = json.loads(box.shell("node /tmp/grpc/grpc.cjs call grpc.example.test:50051"))
            assert origin.stdout.readline().decode() == f"Bearer {key}\n"
        finally:
            origin.kill()
    assert result == {
        "replies": ["1!", "2!", "3!"],
        "trailer": ["counted 3"],
        "refusal": [5, "no such thing"],
    }


def test_a_placeholder_is_swapped_however_a_client_puts_it_in_a_header(guest, key, internet):
    box = guest(allow=["api.example.test"], secrets=[{**KEY[0], "headers": ["X-Custom"]}])
    forms = [
        '-H "x-api-key: $KEY"',
        '-H "Authorization: token $KEY"',
        '-u "user:$KEY"',
        '-u "$KEY:"',
        '-H "X-Custom: $KEY"',
    ]
    box.shell("; ".join(f"curl -sS {form} https://api.example.test/" for form in forms))
    a, b, c, d, e = (request.headers for request in internet.origin.requests)
    assert (a["x-api-key"], b["authorization"], e["x-custom"]) == (key, f"token {key}", key)
    assert [base64.b64decode(each["authorization"][6:]).decode() for each in (c, d)] == [
        f"user:{key}",
        f"{key}:",
    ]
    assert box.shell("echo $KEY").startswith("sk-ant-api03-airlock")


def test_a_pair_of_placeholders_and_one_that_is_base64_already_are_swapped(guest, server, key, internet):
    server.api("POST", "/secrets", {"name": "id", "value": "client-id"})
    rule = {"host": "api.example.test", "require_credential": True}
    box = guest(allow=[rule], secrets=[*KEY, {**KEY[0], "env": "ID", "name": "id"}])
    box.shell(
        'curl -fsS -u "$ID:$KEY" https://api.example.test/; curl -fsS -H "Authorization: Basic $ID" https://api.example.test/'
    )
    pair, encoded = (request.headers["authorization"] for request in internet.origin.requests)
    assert (base64.b64decode(pair[6:]).decode(), encoded) == (f"client-id:{key}", "Basic client-id")


def test_only_the_secret_part_of_an_injected_header_is_masked(guest, internet):
    internet.origin.routes = {"api.example.test": lambda request: Response(b"production 12345678")}
    rule = {"host": "api.example.test", "set": {"X-Stage": "production", "X-Api-Key": "12345678"}}
    box = guest(allow=["api.example.test"], headers=[rule])
    assert box.shell("curl -sS https://api.example.test/") == "production ********"


def test_an_empty_post_keeps_its_length_and_a_half_closed_client_is_answered(guest, internet):
    box = guest(allow=["api.example.test"])
    box.shell("curl -sS -d '' https://api.example.test/empty")
    assert internet.request_for("/empty").headers["content-length"] == "0"
    assert box.python("""
        connection = connect('api.example.test', 80)
        connection.sendall(request('api.example.test', '/').encode())
        connection.shutdown(socket.SHUT_WR)
        report(statuses(read_all(connection)))
    """) == [[200]]


def test_a_guest_with_an_open_policy_trusts_the_operators_authorities(server, internet):
    Guest(server).shell("curl -sSf https://api.example.test/uninspected")
    assert internet.request_for("/uninspected")

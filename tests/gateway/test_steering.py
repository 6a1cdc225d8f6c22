"""`airlock allow`, `revoke` and `policy`, and the list of what is blocked."""

import json
import signal
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.guest import await_output
from harness.server import airlock
from harness.steering import STATUS, Steered, output_of
from harness.waiting import wait_until


def cli(*arguments, status=0):
    result = airlock(*arguments, text=True)
    assert result.returncode == status, result.stderr
    return result


def rules_of(box):
    return tomllib.loads(cli("policy", box.id).stdout).get("allow", [])


def offers_by_host(box):
    return {each["host"]: [offer["rule"] for offer in each["offers"]] for each in box.blocked()}


def test_allow_and_revoke_apply_at_once_and_the_policy_prints_as_a_file(server, key, tmp_path):
    secrets = [{"env": "KEY", "name": "key", "hosts": ["api.example.test"]}]
    box = Steered(server, deny=["evil.test"], secrets=secrets)
    assert cli("allow", box.id, "api.example.test", "other.example.test:2222", "@openai").stderr == ""
    assert box.status("https://api.example.test/") == "200"
    (tmp_path / "policy.toml").write_text(cli("policy", box.id).stdout)
    script = f'{STATUS} https://api.example.test/; test -n "$KEY"'
    assert cli("run", "--policy", tmp_path / "policy.toml", "--", "sh", "-c", script).stdout == "200"

    flow = box.start("cat </dev/tcp/other.example.test/2222; echo closed")
    await_output(flow, "hello")
    assert cli("revoke", box.id, "other.example.test", "https://API.example.test", "@openai").stderr == ""
    assert output_of(flow) == "closed\n"
    assert (box.status("http://api.example.test/forbidden"), rules_of(box)) == ("403", [])


def test_a_change_that_has_no_effect_says_so(server):
    box = Steered(server, allow=["*.example.test", "api.example.test"], deny=["evil.test"])
    assert "still blocked: the rule 'evil.test' denies it" in cli("allow", box.id, "evil.test").stderr
    assert "only the operator can open" in cli("allow", box.id, "10.98.0.10:22").stderr
    assert (
        "still allowed, at least in part, by '*.example.test'"
        in cli("revoke", box.id, "api.example.test").stderr
    )
    before = rules_of(box)
    for arguments, cause in [
        (
            ["revoke", box.id, "evil.test", "other.example.test"],
            "nothing was revoked; 'other.example.test' is still",
        ),
        (["allow", box.id, "good.test", "a.test:http"], "'a.test:http' needs a port"),
        (["allow", box.id, "@absent"], "there is no preset '@absent'"),
        (["allow", box.id, "--for", "soon", "a.test"], "--for takes a time"),
        (["allow", box.id, "--for", "1m", "evil.test"], "already allowed with no time limit"),
    ]:
        assert cause in cli(*arguments, status=1).stderr
    assert rules_of(box) == before


def test_concurrent_changes_never_lose_one_another(server):
    box = Steered(server, allow=[f"old{n}.test" for n in range(10)])
    stale = box.api.get(box.path + "/policy").headers["ETag"]
    calls = [("allow", box.id, f"new{n}.test") for n in range(10)]
    calls += [("revoke", box.id, f"old{n}.test") for n in range(10)]
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda call: cli(*call), calls))
    assert sorted(rules_of(box)) == [f"new{n}.test" for n in range(10)]

    box.api.put(box.path + "/policy", {}, {"If-Match": stale}).expect(409)
    patch = {"default": "ask", "add_deny": ["a.test", "b.test"]}
    box.api.patch(box.path + "/policy", patch).expect(200)
    patched = box.api.patch(box.path + "/policy", {"remove_deny": ["a.test"]}).expect(200)
    assert (patched.json["default"], patched.json["deny"], len(patched.json["allow"])) == (
        "ask",
        ["b.test"],
        10,
    )
    assert box.api.put(box.path + "/policy", {}, {"If-Match": patched.headers["ETag"]}).json["allow"] == []


@pytest.mark.heavy
def test_a_timed_rule_lapses_and_closes_its_flows_even_without_a_server(start_server, internet):
    server = start_server(*internet.flags, "--pool", "0")
    box = Steered(server, allow=["other.example.test:2222"])
    lasting = "exec 3<>/dev/tcp/other.example.test/2222"
    timed = "until head -1 </dev/tcp/api.example.test/2222; do :; done; cat </dev/tcp/api.example.test/2222"
    process = box.start(f"{lasting}; {timed} | while read; do echo open; done; echo lapsed >&3")
    process.pid()
    reply = box.api.post(box.path + "/policy:allow", {"rules": ["api.example.test:2222"], "for": "12s"})
    assert "until" in reply.expect(200).json["allow"][1]
    await_output(process, "open")
    server.signal(signal.SIGKILL)
    process.close()
    wait_until(lambda: b"lapsed" in internet.origin.received, "the flow has been closed")
    server.start()
    assert box.api.get(box.path + "/policy").json["allow"] == ["other.example.test:2222"]
    assert box.shell("head -1 </dev/tcp/api.example.test/2222; true") == ""


def test_the_blocked_list_shows_what_the_gateway_would_do_now(start_server, internet, tmp_path):
    (tmp_path / "ceiling.toml").write_text('default = "allow"\ndeny = ["good.cdn.test"]\n')
    server = start_server(*internet.flags, "--pool", "0", "--ceiling", tmp_path / "ceiling.toml")
    box = Steered(server, allow=["GET api.example.test"], deny=["evil.test"])
    requests = ["-d x https://api.example.test/v1/orders", "http://other.example.test:8080/"]
    requests += ["https://example.test:8443/", "https://xexample.test/"]
    for request in [*requests, "https://evil.test/forbidden", "https://good.cdn.test/forbidden"]:
        assert box.status(request) != "200"
    wait_until(lambda: len(box.blocked()) == 6, "each refusal is listed")
    offers = {
        "api.example.test": ["POST api.example.test/v1/orders", "POST api.example.test", "api.example.test"],
        "other.example.test": ["http://other.example.test:8080"],
        "example.test": ["https://example.test:8443"],
        "xexample.test": ["xexample.test"],
    }
    hopeless = {"evil.test": [], "good.cdn.test": []}
    assert offers_by_host(box) == offers | hopeless
    assert box.api.listed("/v1/blocked") == box.blocked()
    assert box.api.new_tenant("strangers").listed("/v1/blocked") == []

    rules = [each[0] for each in offers.values()]
    box.api.post(box.path + "/policy:allow", {"rules": rules}).expect(200)
    assert [box.status(request) for request in requests] == ["200"] * 4
    assert offers_by_host(box) == hopeless
    assert len(box.api.listed("/v1/blocked")) == 2
    box.api.post(box.path + "/policy:revoke", {"rules": rules, "exact": True}).expect(200)
    box.envd.suspend()
    assert offers_by_host(box) == offers | hopeless
    verdict = box.api.get(box.path + "/policy:check?url=https://good.cdn.test").expect(200).json
    assert (verdict["allowed"], verdict["reason"]) == (False, "ceiling")


@pytest.mark.parametrize(("number", "is_gapless"), [(signal.SIGKILL, False), (signal.SIGTERM, True)])
def test_sequence_numbers_only_grow_across_a_restart(start_server, internet, number, is_gapless):
    server = start_server(*internet.flags, "--pool", "0")
    box = Steered(server)
    box.status("http://evil.test/forbidden")
    wait_until(lambda: box.refusals("request"), "the refusal is logged")
    served = box.log()[-1]["sequence"]
    server.signal(number)
    if number == signal.SIGKILL:
        # As if the crash had come before the log was first saved.
        for saved in server.data.glob("store/vms/*/egress"):
            saved.unlink()
    server.start()
    box.status("http://other.example.test/forbidden")
    wait_until(lambda: ("other.example.test", "not_allowed") in box.refusals("request"), "it is logged")
    first = min(each["sequence"] for each in box.log() if each["host"] == "other.example.test")
    assert first > served
    assert (first == served + 1) == is_gapless


@pytest.mark.heavy
def test_the_learned_policy_outlives_the_log_and_the_sandbox(server):
    header = {"host": "api.example.test", "set": {"X-Key": "a literal credential"}}
    box = Steered(server, default="allow", deny=["evil.test"], headers=[header])
    box.shell(
        "curl -s -d x https://other.example.test/v1/orders/17; head -1 </dev/tcp/example.test/2222;"
        "curl -s --no-progress-meter -Z 'https://api.example.test/items/[1-1100]' >/dev/null"
    )
    assert "other.example.test" not in {each["host"] for each in box.log()}
    server.kill(box.id)
    printed = cli("policy", box.public_id, "--learned")
    assert tomllib.loads(printed.stdout) == {
        "default": "deny",
        "allow": [
            "GET api.example.test:443/items",
            "example.test:2222",
            "POST other.example.test:443/v1/orders",
        ],
        "deny": ["evil.test"],
        "headers": [header | {"set": {"X-Key": "[redacted]"}}],
    }
    assert "in place of [redacted]" in printed.stderr
    assert (
        "give the value again"
        in box.api.post("/v1/sandboxes", {"policy": tomllib.loads(printed.stdout)})
        .expect(400)
        .json["message"]
    )


@pytest.mark.parametrize(
    ("url", "status", "output"),
    [
        (
            ["https://api.example.test/v1/x?q=1"],
            0,
            "allow: the rule 'GET api.example.test/v1' allows it\nmode: inspect\n",
        ),
        (["https://github.com"], 0, "allow: the rule 'github.com' allows it\nmode: inspect\n"),
        (["db.test:5432"], 0, "allow: the rule 'db.test:5432' allows it\nmode: tcp\n"),
        (["https://api.example.test/v1/admin"], 3, "block: the rule 'api.example.test/v1/admin' denies it\n"),
        (
            ["-X", "post", "https://api.example.test/v1"],
            3,
            "ask: no rule allows it\nto allow it: --allow 'POST api.example.test/v1'\n",
        ),
    ],
)
def test_policy_check_names_the_rule_and_needs_no_server(tmp_path, url, status, output):
    policy = tmp_path / "policy.toml"
    policy.write_text(
        'default = "ask"\nallow = ["GET api.example.test/v1", "@github", "db.test:5432"]\n'
        'deny = ["api.example.test/v1/admin"]\n'
    )
    assert (
        cli("policy", "check", policy, *url, "--data-dir", tmp_path / "none", status=status).stdout == output
    )
    assert not (tmp_path / "none").exists()


def test_policy_check_asks_the_server_for_a_templates_packages(server, tmp_path):
    (tmp_path / "policy.toml").write_text('allow = ["@packages"]\n')
    check = ("policy", "check", tmp_path / "policy.toml")
    assert json.loads(cli(*check, "https://pip.mirror.test/simple/x/", "--json").stdout)["allowed"]
    assert cli(*check, "https://pypi.org/simple/x/", status=3).stdout.startswith("block")
    assert "is not a URL" in cli(*check, "*.test", status=1).stderr

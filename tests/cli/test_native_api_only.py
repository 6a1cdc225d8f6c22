"""The CLI calls the native API, and never E2B's."""

import collections
import json
import re

import pytest
from harness import interface
from harness.native import Native

# These commands act on the host or print text, and call no API.
WITHOUT_API = {"serve", "node", "prepare", "down", "rekey", "doctor", "env", "bench", "completion"}
WITHOUT_API |= {"approve", "ssh-config", "logout", "context ls", "context use"}
WITHOUT_API |= {"backup", "restore", "firecracker ls", "firecracker keep", "firecracker rm"}
WITHOUT_API |= {"cluster init", "cluster migrate", "cluster import", "cluster rekey", "cluster keep-blobs"}

SCRIPT = """
echo one-0123456789 | airlock secret set native-only
echo two-0123456789 | airlock secret set native-only
airlock secret ls
mkdir app; echo copied > app/file; printf 'FROM base\\nCOPY file /file\\n' > app/Dockerfile
airlock template build native-only:v1 --file app
airlock template ls; airlock df
airlock template export native-only:v1 - > /dev/null
airlock run --template native-only:v1 -- grep -x copied /file
airlock template rm native-only:v1
git init -q repo; airlock create --name dev --workspace repo
airlock ls; airlock inspect dev; airlock exec dev true; airlock logs dev; airlock egress dev
airlock allow dev a.test; airlock policy dev; airlock revoke dev a.test
airlock policy dev --learned; echo 'allow = "@packages"' > policy.toml
airlock policy check policy.toml https://a.test || test $? = 3
airlock secret give dev KEY=native-only@a.test; airlock secret take dev KEY; airlock secret rm native-only
airlock cp app/file dev:; airlock cp dev:file back; airlock diff dev
airlock pull dev; airlock push dev; airlock sync --once dev
airlock exec -d dev true; airlock ps dev; airlock attach dev; SHELL=/bin/sh airlock ssh dev true
echo $AIRLOCK_API_KEY | airlock login $AIRLOCK_URL
airlock agent codex || test $? = 125
airlock pause dev; airlock suspend dev; airlock wake dev
airlock snapshot dev saved; airlock snapshots ls; airlock rollback dev saved; airlock snapshots rm saved
airlock rm $(airlock fork dev) dev
airlock volume create one; airlock volume snapshot one v1; airlock volume clone one two; airlock volume ls
airlock volume rm one two one@v1
airlock mcp < /dev/null
airlock tenant create native-only; airlock tenant set native-only --sandboxes 1; airlock tenant ls
airlock key create ci --tenant native-only; airlock key ls; airlock tenant rm native-only
airlock audit > /dev/null; airlock cluster nodes; airlock prune
"""
# The server refuses each of these, which still shows the route that the command calls.
REFUSED = {
    "template import": "- < app/file",
    "template import --name other": "- < app/file",
    "template build nonesuch": "",
    "create --image": "airlock/nonesuch",
    "port-forward": "nonesuch 80",
    "ssh-proxy": "nonesuch",
    "watch": "nonesuch",
    "key revoke": "key_nonesuch",
    "selftest": "--region nonesuch",
    "cluster drain": "nonesuch",
    "cluster resume": "nonesuch",
}


def requests_by_api(server):
    counts = collections.Counter()
    metrics = Native(server).get("/metrics").body.decode()
    for api, count in re.findall(
        r'^airlock_http_requests_total\{api="(\w+)".*\} (\d+)$', metrics, re.MULTILINE
    ):
        counts[api] += int(count)
    return counts


def test_the_script_covers_every_command_that_calls_an_api():
    commands = {line.removeprefix("airlock ") for line in interface.command_lines() if " -" not in line}
    leaves = {name for name in commands if not any(other.startswith(name + " ") for other in commands)}
    exercised = SCRIPT + "".join(f"airlock {command} " for command in REFUSED)
    unused = {name for name in leaves - {"airlock"} if not re.search(rf"airlock {name}\b", exercised)}
    assert unused == WITHOUT_API


def test_no_command_calls_a_route_of_e2bs_api(server, sh):
    server.api("GET", "/health").expect(204)
    before = requests_by_api(server)
    assert before["e2b"] > 0
    result = sh.attempt(SCRIPT)
    assert result.returncode == 0, result.stderr
    assert re.search("stored the secret.*rotated the secret", result.stderr, re.DOTALL)
    for command, arguments in REFUSED.items():
        sh.fails(f"airlock {command} {arguments}", 1, "airlock: ")
    assert set(requests_by_api(server) - before) == {"v1"}


@pytest.mark.fake_node
def test_template_rm_keeps_the_default_tag_and_removes_snapshots_by_name(sh):
    sh.fails("airlock template rm base:default", 1, "the tag 'default' cannot be removed")
    sh.fails("airlock template rm nonesuch", 1, "template 'nonesuch' not found")
    sh("airlock create --name dev; airlock snapshot dev saved:v1 --disk-only; airlock template rm saved")
    assert json.loads(sh("airlock snapshots ls --json")) == []


@pytest.mark.fake_node
def test_template_rm_takes_a_snapshots_id_from_either_api(sh, server):
    sh("airlock create --name dev; airlock snapshot dev --disk-only; airlock snapshot dev --disk-only")
    e2b_id = server.snapshot_ids()[0].removesuffix(":default")
    sh(f"airlock template rm {e2b_id}")
    (left,) = json.loads(sh("airlock snapshots ls --json"))
    sh(f"airlock template rm {left['id']}")
    assert server.snapshot_ids() == []


def test_template_rm_with_a_tag_never_deletes_the_template(sh, server):
    api = Native(server)
    sh("echo 'FROM base' > Dockerfile; airlock template build tagged:v1 --file .")
    api.patch("/v1/templates/tagged:v1", {"public": True}).expect(200)
    sh("airlock template rm tagged:v1; airlock template build tagged --file .")
    kept = api.get("/v1/templates/tagged").expect(200).json
    assert (kept["tags"], kept["public"]) == (["default"], True)
    api.delete("/v1/templates/tagged:default").expect(400)
    sh("airlock template rm tagged")
    api.get("/v1/templates/tagged").expect(404)


def test_template_rm_removes_a_template_whose_builds_all_failed(sh):
    sh.fails("echo 'FROM base\nRUN false' > Dockerfile; airlock template build failing --file .", 1, "false")
    sh("airlock template rm failing")
    sh.fails("airlock template rm failing", 1, "not found")


@pytest.mark.fake_node
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"stages": [{}], "template": "base"}, "cannot be given beside 'stages'"),
        ({"stages": [{}, {"image": "base", "from_stage": 0}]}, "at most one of"),
        ({"stages": [{"steps": [{"type": "cmd", "args": []}]}]}, "must be run, copy"),
        ({"stages": [{"steps": [{"type": "run", "args": ["a\0"]}]}]}, "NUL byte"),
        ({"stages": [{"fromImage": "base"}]}, "is not a field"),
    ],
)
def test_the_route_for_dockerfile_builds_refuses_a_malformed_stage(server, body, cause):
    assert cause in Native(server).post("/v1/templates/malformed/builds", body).expect(400).json["message"]

"""The built-in presets: what each allows and refuses, where its secrets go, and its row in the docs."""

import json
import re

import pytest
from harness.native import Native, refused
from harness.server import ROOT, airlock

BLOB = "blobs/sha256:4f4fb700"
R2 = "6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com"

# For each preset, the requests that its clients send, and then those that it must refuse.
DOWNLOADS = {
    "go": (
        [
            "GET proxy.golang.org/github.com/!burnt!sushi/toml/@v/v1.4.0.zip",
            "GET proxy.golang.org/sumdb/sum.golang.org/supported",
            "GET sum.golang.org/lookup/github.com/google/uuid@v1.6.0",
            "GET storage.googleapis.com/proxy-golang-org-prod/2343-google.golang.org:api-v0.3.1.zip?a=1",
        ],
        [
            "PUT storage.googleapis.com/proxy-golang-org-prod/a.zip",
            "GET storage.googleapis.com/proxy-golang-org-prod-2/a.zip",
            "GET storage.googleapis.com/proxy-golang-org-prod/../another-bucket/a.zip",
            "GET another-bucket.storage.googleapis.com/proxy-golang-org-prod/a.zip",
        ],
    ),
    "cargo": (
        [
            "GET index.crates.io/config.json",
            "GET index.crates.io/it/oa/itoa",
            "GET static.crates.io/crates/itoa/1.0.11/download",
            "GET crates.io/api/v1/crates?q=itoa",
        ],
        ["PUT crates.io/api/v1/crates/new", "DELETE crates.io/api/v1/crates/itoa/1.0.11/yank"],
    ),
    "maven": (
        [
            "GET repo.maven.apache.org/maven2/junit/junit/4.13.2/junit-4.13.2.pom",
            "HEAD repo1.maven.org/maven2/junit/junit/maven-metadata.xml",
        ],
        [
            "PUT repo.maven.apache.org/maven2/a/b/1/b-1.jar",
            "POST central.sonatype.com/api/v1/publisher/upload",
        ],
    ),
    "gradle": (
        [
            "HEAD plugins.gradle.org/m2/co/uzzu/dotenv/gradle/2.0.0/gradle-2.0.0.pom",
            "GET plugins-artifacts.gradle.org/co.uzzu.dotenv/gradle/2.0.0/825ecd5a/gradle-2.0.0.pom",
            "GET repo.maven.apache.org/maven2/junit/junit/4.13.2/junit-4.13.2.jar",
            "GET services.gradle.org/distributions/gradle-9.0.0-bin.zip",
            "GET github.com/gradle/gradle-distributions/releases/download/v9.0.0/gradle-9.0.0-bin.zip",
            "GET release-assets.githubusercontent.com/github-production-release-asset/1/2",
        ],
        ["POST plugins.gradle.org/api/v1/publish/versions/new/a", "GET github.com/someone/else"],
    ),
    "rubygems": (
        [
            "GET index.rubygems.org/versions",
            "GET index.rubygems.org/info/rake",
            "GET rubygems.org/quick/Marshal.4.8/rake-13.2.1.gemspec.rz",
            "GET rubygems.org/gems/rake-13.2.1.gem",
        ],
        ["POST rubygems.org/api/v1/gems", "DELETE rubygems.org/api/v1/gems/yank"],
    ),
    "conda": (
        [
            "HEAD conda.anaconda.org/conda-forge/linux-64/repodata.json.zst",
            "GET repo.anaconda.com/pkgs/main/noarch/repodata.json",
            "GET binstar-cio-packages-prod.s3.amazonaws.com/a/b",
        ],
        [
            "POST api.anaconda.org/stage/me/a/1/a-1.conda",
            "POST binstar-cio-packages-prod.s3.amazonaws.com/",
            "GET another-bucket.s3.amazonaws.com/a",
        ],
    ),
    "huggingface": (
        [
            "HEAD huggingface.co/openai-community/gpt2/resolve/main/model.safetensors",
            "GET huggingface.co/api/models/openai-community/gpt2/xet-read-token/main",
            "GET cas-server.xethub.hf.co/v2/reconstructions/0123",
            "POST cas-server.xethub.hf.co/v1/reconstructions",
            "GET transfer.xethub-eu.hf.co/xorb/default/0123",
            "GET us.aws.cdn.hf.co/a",
            "GET cdn-lfs-us-1.hf.co/repos/a",
        ],
        [
            "POST huggingface.co/api/models/me/mine/commit/main",
            "POST huggingface.co/me/mine.git/info/lfs/objects/batch",
            "POST cas-server.xethub.hf.co/v1/xorbs/default/0123",
            "POST cas-server.xethub.hf.co/v1/shards",
            "GET me-mine.hf.space/",
        ],
    ),
    "dockerhub": (
        [
            "GET auth.docker.io/token?scope=repository:library/debian:pull",
            "POST auth.docker.io/token",
            "HEAD registry-1.docker.io/v2/library/debian/manifests/13",
            "GET production.cloudflare.docker.com/registry-v2/a",
            "GET production.cloudfront.docker.com/registry-v2/a",
            f"GET docker-images-prod.{R2}/registry-v2/a",
        ],
        [
            "POST registry-1.docker.io/v2/me/mine/blobs/uploads/",
            "PUT registry-1.docker.io/v2/me/mine/manifests/latest",
            f"GET another-bucket.{R2}/a",
        ],
    ),
    "ghcr": (
        [
            "GET ghcr.io/token?scope=repository:a/b:pull",
            "POST ghcr.io/token",
            f"GET ghcr.io/v2/a/b/{BLOB}",
            f"GET pkg-containers.githubusercontent.com/ghcr1/{BLOB}",
        ],
        [
            "POST ghcr.io/v2/me/mine/blobs/uploads/",
            "POST ghcr.io/token/../v2/me/mine/blobs/uploads/",
            "PUT ghcr.io/v2/me/mine/manifests/latest",
        ],
    ),
    "gitlab-registry": (
        [
            "GET gitlab.com/jwt/auth?service=container_registry",
            f"GET registry.gitlab.com/v2/a/b/{BLOB}",
            "GET cdn.registry.gitlab-static.net/gitlab/docker/registry/v2/blobs/sha256/4f/4f4fb700/data",
        ],
        [
            "POST registry.gitlab.com/v2/me/mine/blobs/uploads/",
            "POST gitlab.com/me/mine.git/git-receive-pack",
        ],
    ),
    "quay": (
        [
            "GET quay.io/v2/auth?service=quay.io",
            f"GET quay.io/v2/a/b/{BLOB}",
            "GET cdn01.quay.io/sha256/4f/a",
        ],
        ["POST quay.io/v2/me/mine/blobs/uploads/", "POST quay.io/v2/auth/mine/blobs/uploads/"],
    ),
    "mcr": (
        ["HEAD mcr.microsoft.com/v2/dotnet/sdk/manifests/9.0", "GET westus.data.mcr.microsoft.com/a"],
        ["PUT mcr.microsoft.com/v2/a/manifests/latest", "GET mine.azurecr.io/v2/"],
    ),
}
SERVICES = {
    "github": (["POST github.com/a/b.git/git-receive-pack"], ["POST raw.githubusercontent.com/a"]),
    "gitlab": (
        ["POST gitlab.com/a/b.git/git-receive-pack", "GET cdn.artifacts.gitlab-static.net/a"],
        ["GET someone.gitlab.io/", "POST registry.gitlab.com/v2/me/mine/blobs/uploads/"],
    ),
    "anthropic": (["POST api.anthropic.com/v1/messages"], []),
    "cerebras": (["POST api.cerebras.ai/v1/chat/completions"], []),
    "cohere": (["POST api.cohere.com/v2/chat"], []),
    "deepseek": (["POST api.deepseek.com/chat/completions"], []),
    "fireworks": (["POST api.fireworks.ai/inference/v1/chat/completions"], []),
    "gemini": (
        ["POST generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro:generateContent"],
        ["GET storage.googleapis.com/a"],
    ),
    "groq": (["POST api.groq.com/openai/v1/chat/completions"], []),
    "mistral": (["POST api.mistral.ai/v1/chat/completions", "GET api.eu.mistral.ai/v1/models"], []),
    "openai": (["POST api.openai.com/v1/responses"], []),
    "openrouter": (["POST openrouter.ai/api/v1/chat/completions"], ["GET openrouter.ai/settings"]),
    "perplexity": (["POST api.perplexity.ai/search"], []),
    "together": (["POST api-inference.together.ai/v1/chat/completions", "GET api.together.ai/v1/models"], []),
    "xai": (["POST api.x.ai/xai_api.Chat/GetCompletion"], ["GET management-api.x.ai/"]),
}
REQUESTS = DOWNLOADS | SERVICES


def host_of(rule):
    return rule.split()[-1].partition("/")[0]


def documented_presets():
    """Returns each preset's rules, and the hosts that get its secrets."""
    text = (ROOT / "docs" / "reference" / "egress-policy.md").read_text()
    presets = {}
    for name, *cells in re.findall(r"^\| `@([a-z-]+)` \| (.+?) \| (.+?) \|", text, re.MULTILINE):
        rules, hosts = (re.findall(r"`(.+?)`", cell) for cell in cells)
        presets[name] = rules, [*map(host_of, rules)] if cells[1] == "Each host" else hosts
    return presets


@pytest.mark.parametrize("preset", REQUESTS)
def test_a_preset_allows_what_its_clients_need_and_refuses_the_rest(preset, tmp_path):
    (policy := tmp_path / "policy.toml").write_text(f'allow = ["@{preset}"]')

    def is_allowed(request):
        method, url = request.split()
        result = airlock("policy", "check", policy, "https://" + url, "-X", method, "--json", text=True)
        assert result.returncode in (0, 3), result.stderr
        return json.loads(result.stdout)["allowed"]

    needed, unwanted = REQUESTS[preset]
    assert [each for each in needed + unwanted if is_allowed(each)] == needed


def test_the_docs_and_these_tests_cover_exactly_the_servers_presets(server):
    served = {each["name"]: each["rules"] for each in Native(server).listed("/v1/presets")}
    del served["packages"]
    assert served == {name: rules for name, (rules, _) in documented_presets().items()}
    assert served.keys() == REQUESTS.keys()
    for name in DOWNLOADS:
        for rule in served[name]:
            assert re.fullmatch(r"GET,HEAD \S+|(GET,)?POST \S+/\S+", rule), f"@{name} could upload"


def try_create(api, hosts):
    """Asks for a sandbox with one secret for each of these hosts or presets."""
    secrets = [{"env": f"T{n}", "name": "key", "hosts": [host]} for n, host in enumerate(hosts)]
    return api.post("/v1/sandboxes", {"policy": {"secrets": secrets}})


def hosts_granted(api, hosts):
    policy = api.get(api.finish(try_create(api, hosts)) + "/policy").expect(200).json
    return {hosts[int(secret["env"][1:])]: secret["hosts"] for secret in policy["secrets"]}


def test_a_secret_goes_only_to_the_documented_hosts_of_a_preset(server, key):
    api = Native(server)
    expected = {"@dockerhub": ["auth.docker.io"], "gitlab.": ["gitlab."]}
    for name, (_, hosts) in documented_presets().items():
        if hosts:
            expected[name] = hosts
        else:
            refused(try_create(api, ["@" + name]), 400, "invalid_request", "has no host that takes a secret")
    assert hosts_granted(api, list(expected)) == expected


def test_a_redefined_preset_sends_a_secret_to_its_new_hosts_but_not_to_the_cdn(start_server, tmp_path):
    rules = ["ghcr.io", "pkg-containers.githubusercontent.com", "mirror.example.test", "*.example.test"]
    (tmp_path / "presets.toml").write_text(f"ghcr = {json.dumps(rules)}")
    server = start_server("--pool", "0", "--presets", tmp_path / "presets.toml")
    server.api("POST", "/secrets", {"name": "key", "value": "the-real-value"}).expect(201)
    assert hosts_granted(Native(server), ["@ghcr"]) == {"@ghcr": ["ghcr.io", "mirror.example.test"]}
    Native(server).clear()


def test_a_secret_for_an_allowed_internal_host_does_not_go_to_the_preset_of_its_name(server, key):
    api = Native(server)
    policy = {"allow": ["gitlab"], "secrets": [{"env": "TOKEN", "name": "key", "hosts": ["gitlab"]}]}
    assert api.get(api.create(policy=policy) + "/policy").json["secrets"][0]["hosts"] == ["gitlab"]

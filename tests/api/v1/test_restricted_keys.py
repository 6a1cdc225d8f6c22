"""Keys that are read-only or that expire."""

import base64
import contextlib
import hashlib
import hmac
import http.client
import json
import re
import sqlite3

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from harness import wire
from harness.interface import e2b_routes
from harness.native import Native, e2b_id_of, id_of, refused

pytestmark = pytest.mark.fake_node

# Every other route of both APIs must refuse a read-only key.
READABLE = {
    *("/v1/sandboxes", "/v1/sandboxes/{sandbox_id}", "/v1/operations/{operation_id}", "/v1/events"),
    *(f"/v1/sandboxes/{{sandbox_id}}/{part}" for part in ("logs", "usage", "policy", "egress", "lineage")),
    *(f"/v1/sandboxes/{{sandbox_id}}/{part}" for part in ("policy:check", "policy:learned", "blocked")),
    *("/v1/blocked", "/v1/questions", "/v1/presets"),
    *("/v1/snapshots", "/v1/snapshots/{snapshot_id}", "/v1/secrets", "/v1/secrets/{name}", "/v1/me"),
    *("/v1/templates", "/v1/templates/{name}", "/v1/builds/{build_id}", "/v1/uploads/{name}"),
    *("/v1/nodes", "/v1/storage", "/metrics", "/healthz", "/readyz", "/openapi.json", "/health"),
    *("/sandboxes", "/v2/sandboxes", "/sandboxes/metrics", "/sandboxes/{id}", "/sandboxes/{id}/metrics"),
    *("/sandboxes/{id}/logs", "/v2/sandboxes/{id}/logs", "/sandboxes/{id}/egress", "/snapshots"),
    *("/templates", "/v2/templates", "/v2/templates/{name}", "/templates/aliases/{name}", "/storage"),
    *("/templates/{name}/tags", "/templates/{id}/builds/{build}/status", "/secrets", "/secrets/{name}"),
    *("/pulls", "/volumes", "/v1/volumes", "/v1/volumes/{name}", "/v1/builds"),
    *(
        f"/templates/{{name}}{part}"
        for part in ("", "/builds", "/tags/count", "/tags/exists", "/tags/groups")
    ),
    *(
        "/templates/{name}/tags/{tag}/assignments",
        "/templates/{id}/builds/{build}/logs",
        "/default-templates",
    ),
    *("/events/sandboxes", "/events/sandboxes/{id}", "/unstable/sandboxes/{id}/record", "/events/webhooks"),
    *(f"/events/webhooks/{{webhook}}{part}" for part in ("", "/deliveries", "/stats")),
    *("/teams/{team}/metrics", "/teams/{team}/metrics/max"),
    *("/oidc", "/oidc/{issuer}/.well-known/openid-configuration", "/oidc/{issuer}/jwks"),
}


def token_of(server, sandbox, key_id, kind):
    """Computes the token that a key would have, from the encrypted seed in the database."""
    ((stored,),) = server.query("SELECT token_seed FROM sandboxes WHERE id = ?", e2b_id_of(sandbox))
    sealed = base64.b64decode(stored)
    nonce, tag, encrypted = sealed[:12], sealed[12:28], sealed[28:]
    # The key is that of tests/support/fake_server.h.
    cipher = AESGCM(hashlib.sha256(b"the tests' storage key").digest())
    seed = cipher.decrypt(nonce, encrypted + tag, f"the token seed of {e2b_id_of(sandbox)}".encode()).decode()
    key = key_id.removeprefix("key_")
    return key + hashlib.sha256(f"{kind} {key} {seed}".encode()).hexdigest()


def volume_token_of(volume, key_id):
    storage_key = hashlib.sha256(b"the tests' storage key").digest()
    seed = hmac.digest(storage_key, f"the tokens of volume {volume}".encode(), "sha256").hex()
    key = key_id.removeprefix("key_")
    return key + hashlib.sha256(f"access {key} {seed}".encode()).hexdigest()


def test_a_read_only_key_reads_records_and_is_refused_on_every_other_route(server, api, box):
    api.put("/v1/secrets/base", {"value": "hidden-value"}).expect(200)
    volume = api.post("/v1/volumes", {"name": "base"}).expect(201).json["e2b_id"]
    snapshot = api.post(box + "/snapshots").json["id"]
    accepted = api.post(box + ":pause").json
    viewer = api.new_key(role="read_only")
    values = {"sandbox_id": id_of(box), "id": e2b_id_of(box), "name": "base", "snapshot_id": snapshot}
    values |= {"operation_id": accepted["operation_id"], "port": "80", "volume": volume}
    hook = {"name": "n", "url": "https://example.test/hidden-value", "signatureSecret": "hidden-value"}
    hook = api.e2b("POST", "/events/webhooks", hook | {"events": ["sandbox.lifecycle.created"]}).json
    values |= {"webhook": hook["id"], "team": hook["teamId"]}
    values["issuer"] = api.e2b("GET", "/oidc").json["issuer"].rpartition("/")[2]
    queries = {
        "/sandboxes/metrics": "?sandbox_ids=" + e2b_id_of(box),
        "/templates/{name}/tags/exists": "?tag=a",
    }
    queries["/teams/{team}/metrics/max"] = "?metric=sandbox_start_rate"
    queries["/v1/sandboxes/{sandbox_id}/policy:check"] = "?url=example.test"
    lists = "/v1/sandboxes", "/v1/snapshots", "/v1/secrets", "/v1/templates", "/v1/keys", "/v1/tenants"
    before = [api.get(path).json for path in lists]

    paths = api.document["paths"]
    routes = {f"{method.upper()} {path}" for path, operations in paths.items() for method in operations}
    routes |= {route for route, takes_token in e2b_routes() if not takes_token}
    assert {f"GET {path}" for path in READABLE} <= routes
    # These name a build or an upload, which a fake node cannot make.
    absent = "{build_id}", "{build}", "/v1/uploads/", "/pulls"
    for route in sorted(routes - {"PUT /uploads/{token}", "GET /v1/events"}):
        method, path = route.split()
        target = re.sub(r"\{(\w+)\}", lambda name: values.get(name[1], "x"), path)
        target += queries.get(path, "")
        headers = viewer.headers({"X-API-Key": viewer.key})
        if path.startswith("/volumecontent/"):
            headers["Authorization"] = "Bearer " + volume_token_of(volume, viewer.key_id)
        reply = wire.request(server.address, method, target, None if method == "GET" else {}, headers)
        if method != "GET" or path not in READABLE:
            assert (reply.status, b"read-only" in reply.body) == (403, True), (route, reply.body)
        elif any(part in path for part in absent):
            assert reply.status in (400, 404), (route, reply.body)
        else:
            assert reply.status in (200, 204), (route, reply.body)
            assert b"hidden-value" not in reply.body
            assert not re.search(viewer.key_id.removeprefix("key_").encode() + b"[0-9a-f]{64}", reply.body), (
                route
            )
    assert next(viewer.events("/v1/events"))["type"] == "attached"
    assert [api.get(path).json for path in lists] == before
    refusals = [each for each in api.audit("action=sandbox.delete") if each["key_id"] == viewer.key_id]
    assert "read-only" in refusals[0]["error"]


def test_a_read_only_key_gets_no_token_and_no_token_of_its_own_would_work(server, api):
    sandbox = server.create(network={"allowPublicTraffic": False})
    viewer, member = api.new_key(role="read_only"), api.new_key()
    shown, full = (each.e2b("GET", f"/sandboxes/{sandbox.id}").json for each in (viewer, member))
    assert set(full) - set(shown) == {"envdAccessToken", "trafficAccessToken"}
    assert token_of(server, sandbox.id, member.key_id, "access") == full["envdAccessToken"]

    access, traffic = (token_of(server, sandbox.id, viewer.key_id, kind) for kind in ("access", "traffic"))
    headers = {"E2b-Sandbox-Id": sandbox.id, "X-Access-Token": access, "E2B-Traffic-Access-Token": traffic}
    signature = base64.urlsafe_b64encode(hashlib.sha256(f"/a:read::{access}".encode()).digest()).decode()
    requests = [
        (*route.format(id="x").split(), headers) for route, takes_token in e2b_routes() if takes_token
    ]
    requests.append(("GET", "/", headers | {"E2b-Sandbox-Port": "8000"}))
    requests.append(("GET", "/files?path=/a&signature=v1_" + signature.rstrip("="), {}))
    for method, target, sent in requests:
        reply = wire.request(server.address, method, target, None, sent)
        assert (reply.status, b"read-only" in reply.body) == (403, True), (target, reply.body)


def test_a_key_ends_at_its_expiry_with_its_tokens_and_its_streams(server, api, box):
    brief = api.new_key("brief", expires_in="1h")
    envd = wire.Envd(server.address, brief.e2b("GET", f"/sandboxes/{e2b_id_of(box)}").json)
    server.restart()
    stream = brief.events("/v1/events")
    server.advance(3000)
    envd.request("GET", "/envs").expect(200)
    assert brief.get("/v1/me").json["key"]["expired"] is False

    server.advance(602)
    refused(brief.get("/v1/me"), 401, "unauthorized", "expired at")
    brief.e2b("GET", "/v2/sandboxes").refuses(401, "expired at")
    envd.request("GET", "/envs").expect(401)
    with contextlib.suppress(ConnectionError, http.client.IncompleteRead):
        stream.response.read()
        pytest.fail("the stream ended as if it were whole")
    assert api.get(box).json["state"] == "running"
    assert {key["name"]: key["expired"] for key in api.listed("/v1/keys")} == {"host": False, "brief": True}
    api.delete("/v1/keys/" + brief.key_id).expect(200)


def test_a_key_that_expires_cannot_create_one_that_outlives_it(api):
    admin = api.new_key(role="admin", expires_in="1h")
    for fields in ({}, {"expires_in": "2h"}):
        refused(admin.post("/v1/keys", {"name": "longer", **fields}), 403, "forbidden", "your key expires at")
    assert admin.new_key(expires_in="30m").get("/v1/me").json["key"]["expires_at"]
    for wrong in ("0s", "-1d", "30", "", "9999d"):
        refused(
            api.post("/v1/keys", {"name": "wrong", "expires_in": wrong}), 400, "invalid_request", "expires_in"
        )


def test_an_expired_key_gives_its_place_to_a_new_one_at_the_limit(server, api):
    api.new_key(expires_in="10m")
    with contextlib.closing(sqlite3.connect(server.data / "store/airlock.db")) as database, database:
        copy = "SELECT tenant, ?1, ?1, name, 'member', 0, created_at, NULL FROM api_keys WHERE is_hosts"
        database.executemany("INSERT INTO api_keys " + copy, [(f"key{n}",) for n in range(998)])
    server.restart()
    refused(api.post("/v1/keys", {"name": "one too many"}), 429, "quota_exceeded", "1000 keys")
    server.advance(601)
    api.new_key()
    assert not any(key["expired"] for key in api.listed("/v1/keys?limit=1000"))


def test_key_create_takes_an_expiry_and_the_read_only_role(server, sh):
    made = sh.attempt("airlock key create viewer --read-only --expires 30d")
    assert "which expires at" in made.stderr
    sh("airlock key create brief --expires 1m; airlock create --name dev")
    server.advance(61)
    rows = [line.split() for line in sh("airlock key ls").splitlines()[1:]]
    expiry = Native(server, made.stdout.strip()).get("/v1/me").json["key"]["expires_at"]
    assert [(row[1], row[4][:10]) for row in rows] == [
        ("admin", "never"),
        ("read_only", expiry[:10]),
        ("member", "expired"),
    ]
    as_viewer = f"export AIRLOCK_API_KEY={made.stdout.strip()}; "
    assert "dev" in sh(as_viewer + "airlock ls; airlock inspect dev; airlock logs dev; airlock egress dev")
    sh.fails(as_viewer + "airlock rm dev", 1, "read-only")
    for wrong in ("30", "''", "soon"):
        sh.fails(f"airlock key create k --expires {wrong}", 1, "such as 12h or 30d")
    assert "excludes" in sh.attempt("airlock key create k --admin --read-only").stderr
    assert len(json.loads(sh("airlock key ls --json"))) == 3

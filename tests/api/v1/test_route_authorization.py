"""Every route of both APIs, without a key and with another tenant's."""

import io
import re
import tarfile

import pytest
from harness import wire
from harness.interface import e2b_routes
from harness.native import Native, e2b_id_of, id_of
from harness.waiting import wait_until

OPEN = {"GET /healthz", "GET /readyz", "GET /openapi.json"}
# Routes that need no key. The upload route has a token in its path.
OPEN_FOR_E2B = {"GET /health", "PUT /uploads/{token}"}
OPEN_FOR_E2B |= {"GET /oidc/{issuer}/.well-known/openid-configuration", "GET /oidc/{issuer}/jwks"}

# These routes list or create the caller's own resources. Every other route must refuse another tenant.
OWN = {
    *("POST /v1/sandboxes", "GET /v1/sandboxes", "GET /v1/snapshots", "GET /v1/secrets", "GET /v1/templates"),
    *("GET /v1/events", "GET /v1/audit", "GET /v1/me", "GET /v1/keys", "POST /v1/keys"),
    *("PUT /v1/secrets/{name}", "PUT /v1/uploads/{name}", "POST /v1/templates/{name}:import"),
    *("POST /v1/templates/{name}/builds", "POST /v3/templates", "POST /templates/import", "POST /secrets"),
    *("GET /v2/sandboxes", "GET /sandboxes", "GET /sandboxes/metrics", "GET /snapshots", "GET /secrets"),
    *("GET /templates", "GET /v2/templates", "POST /v1/templates:import", "POST /v1/images:inspect"),
    *("GET /volumes", "POST /volumes", "GET /v1/volumes", "POST /v1/volumes"),
    *("GET /default-templates", "GET /events/sandboxes", "GET /events/webhooks", "POST /events/webhooks"),
    *("GET /v1/builds", "GET /oidc", "POST /oidc/rotate"),
    *("GET /v1/blocked", "GET /v1/questions", "GET /v1/presets"),
}


def native_routes(api):
    paths = api.document["paths"]
    return [f"{method.upper()} {path}" for path, operations in paths.items() for method in operations]


def archive(name, content):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        entry = tarfile.TarInfo(name)
        entry.size = len(content)
        tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def build(api, name):
    step = {"copy": {"upload": "private-upload", "to": "/srv"}}
    started = api.post(f"/v1/templates/{name}/builds", {"template": "base", "steps": [step]}).expect(202)
    path = "/v1/builds/" + started.json["id"]
    wait_until(lambda: api.get(path).json["state"] != "building", "the build has ended")
    return api.get(path).json


class TenantResources:
    """One resource of each kind, and for each route a valid request that names the resource."""

    def __init__(self, api):
        api.put("/v1/secrets/private", {"value": "private-value"}).expect(200)
        api.put("/v1/uploads/private-upload", archive("file", b"private")).expect(200)
        self.volume = api.post("/v1/volumes", {"name": "private"}).expect(201).json["e2b_id"]
        self.build = build(api, "private")
        assert self.build["state"] == "ready", self.build
        self.template = api.e2b("GET", "/templates/aliases/private").json["templateID"]
        accepted = api.post("/v1/sandboxes", {"template": "private", "metadata": {"of": "private"}})
        self.operation = accepted.json["operation_id"]
        self.sandbox = api.finish(accepted)
        self.snapshot = api.post(self.sandbox + "/snapshots", {"name": "private-snapshot"}).json["id"]
        self.session = api.command(self.sandbox, "sleep 1000", stdin=True)
        api.events(self.session["attach"]["events_url"]).until("process_started")
        self.key = api.new_key("private").key_id
        hook = {"name": "private", "url": "https://api.example.test/private", "signatureSecret": "private"}
        hook |= {"events": ["sandbox.lifecycle.resumed"]}
        self.webhook = api.e2b("POST", "/events/webhooks", hook).expect(201).json
        self.issuer = api.e2b("GET", "/oidc").json["issuer"].rpartition("/")[2]
        self.api = api

    def state(self):
        lists = "/v1/sandboxes", "/v1/snapshots", "/v1/secrets", "/v1/templates", "/v1/keys", "/v1/volumes"
        return [
            self.api.get(path).json
            for path in (*lists, self.sandbox + "/processes", self.sandbox + "/policy")
        ] + [self.api.e2b("GET", path).json for path in ("/events/webhooks", f"/oidc/{self.issuer}/jwks")]

    def request(self, route):
        method, path = route.split()
        values = {
            "sandbox_id": id_of(self.sandbox),
            "id": self.template if "templates" in path else e2b_id_of(self.sandbox),
            "name": "default" if "tenants" in path else "private-upload" if "uploads" in path else "private",
            "operation_id": self.operation,
            "snapshot_id": self.snapshot,
            "session_id": self.session["session_id"],
            "process_id": self.session["process_id"],
            "build_id": self.build["id"],
            "build": self.build["id"].removeprefix("bld_"),
            "key_id": self.key,
            "hash": "private-upload",
            "port": "80",
            "question_id": "1",
            "volume": self.volume,
            "token": "0" * 64,
            "tag": "default",
            "team": self.webhook["teamId"],
            "webhook": self.webhook["id"],
            "issuer": self.issuer,
        }
        target = path.format(**values) + ("?path=/srv" if re.search("/files$|/archive$", path) else "")
        target += "?image=example.test/private" if path == "/pulls" else ""
        target += "?url=example.test" if path.endswith(":check") else ""
        if method in ("GET", "DELETE") and path != "/templates/tags":
            return method, target, None
        bodies = {
            ":answer": {"answer": "once"},
            ":give": {"secrets": [{"env": "A", "name": "private", "hosts": ["a.test"]}]},
            ":take": {"names": ["private"]},
            ":revoke": {"rules": ["example.test"]},
            ":run|/commands|/processes": {"command": ["true"]},
            ":clone": {"name": "stolen"},
            ":signal": {"signal": 9},
            ":resize": {"cols": 1, "rows": 1},
            ":mkdir": {"path": "new"},
            ":move": {"source": "/srv", "destination": "/moved"},
            ":rollback": {"snapshot": self.snapshot},
            "/rollback": {"snapshotID": "private-snapshot"},
            "policy:allow": {"rules": ["stolen.example.com"]},
            "/timeout|^/v1/sandboxes/{sandbox_id}": {"timeout": "1s" if "v1" in path else 1},
            "/templates/tags": {"target" if method == "POST" else "name": "private", "tags": ["stolen"]},
            "^(/v2)?/sandboxes": {"templateID": self.template},
            "/secrets/{name}": {"value": "stolen"},
            "/builds/{build}": {"fromTemplate": "base"},
            "templates/{name}": {"public": True},
        }
        return (
            method,
            target,
            next((body for end, body in bodies.items() if re.search(f"({end})$", path)), {}),
        )


@pytest.fixture
def theirs(api):
    resources = TenantResources(api)
    yield resources
    api.e2b("DELETE", "/events/webhooks/" + resources.webhook["id"]).expect(200)


def test_every_route_requires_a_key_and_isolates_tenants(server, api, other_tenant, theirs):
    before = theirs.state()
    own = other_tenant.e2b("POST", "/v2/sandboxes", {"templateID": "base", "timeout": 3600}).expect(201).json
    tokens = other_tenant.get(f"/v1/sandboxes/sbx_{own['sandboxID']}/ports/80").json["headers"]
    tokens |= {"X-Access-Token": own["envdAccessToken"], "E2B-Traffic-Access-Token": own["envdAccessToken"]}
    own_volume = other_tenant.e2b("POST", "/volumes", {"name": "own"}).expect(201).json
    routes = [*((route, False) for route in native_routes(api)), *e2b_routes()]
    assert {route for route, _ in routes} >= OWN | OPEN | OPEN_FOR_E2B
    faults = []
    for route, takes_token in routes:
        method, target, body = theirs.request(route)
        headers = {"E2b-Sandbox-Id": e2b_id_of(theirs.sandbox)} if takes_token else {}
        anonymous = wire.request(server.address, method, target, body, headers)
        if route in OPEN | OPEN_FOR_E2B:
            assert anonymous.status in ((403,) if "uploads" in route else (200, 204)), route
            continue
        if anonymous.status != 401:
            faults.append((route, "without a key", anonymous.status, anonymous.body))
        if route in OWN and not takes_token:
            continue
        headers |= {"X-API-Key": other_tenant.key} | other_tenant.headers() | (tokens if takes_token else {})
        is_content = "/volumecontent/" in route
        headers |= {"Authorization": "Bearer " + own_volume["token"]} if is_content else {}
        reply = wire.request(server.address, method, target, body, headers)
        if reply.status not in ((401,) if takes_token or is_content else (403, 404)):
            faults.append((route, "with another's", reply.status, reply.body))
    assert faults == []
    owner = {"E2b-Sandbox-Id": own["sandboxID"], "X-Access-Token": own["envdAccessToken"]}
    wire.request(server.address, "GET", "/contexts", None, owner).refuses(400, "has no code interpreter")

    # Lists show only the caller's resources.
    for route in OWN - {"GET /v1/events", "GET /v1/audit"}:
        method, target, _ = theirs.request(route)
        if method == "GET":
            target += f"?sandbox_ids={e2b_id_of(theirs.sandbox)}" if "metrics" in target else ""
            seen = other_tenant.e2b(method, target).expect(200).body
            assert b"private" not in seen, route
            assert e2b_id_of(theirs.sandbox).encode() not in seen, route
    assert {record["tenant"] for record in other_tenant.audit()} == {"guests"}
    assert not any(record["metadata"] for record in other_tenant.audit(f"sandbox_id={id_of(theirs.sandbox)}"))
    assert (
        next(frame for frame in other_tenant.events("/v1/events?after=0") if "kind" in frame)["metadata"]
        == {}
    )
    for route in ("/v1/keys?tenant=default", "/v1/audit?tenant=default", "/v1/audit?tenant=*"):
        other_tenant.get(route).expect(403)
    other_tenant.post("/v1/keys", {"name": "stolen", "tenant": "default"}).expect(403)

    # A name in a request body cannot refer to another tenant's resource either.
    grant = {"secrets": [{"env": "KEY", "name": "private", "hosts": ["api.example.test"]}]}
    for body in (
        {"template": "private"},
        {"template": "default/private"},
        {"template": theirs.snapshot},
        {"policy": grant},
        {"volumes": [{"name": "private", "path": "/stolen"}]},
    ):
        other_tenant.post("/v1/sandboxes", body).expect(400)
    other_tenant.post(f"/v1/sandboxes/sbx_{own['sandboxID']}:rollback", {"snapshot": theirs.snapshot}).expect(
        404
    )

    # The same step finds neither the other tenant's upload nor its cached result. Names are per tenant.
    assert build(other_tenant, "private")["state"] == "error"
    other_tenant.put("/v1/uploads/private-upload", archive("file", b"forged")).expect(200)
    other_tenant.put("/v1/secrets/private", {"value": "forged"}).expect(200)
    other_tenant.e2b("POST", "/oidc/rotate").expect(200)
    assert theirs.state() == before
    assert build(api, "again")["state"] == "ready"
    assert api.shell(api.create(template="again"), "cat /srv/file") == "private"


@pytest.mark.fake_node
def test_a_member_is_refused_on_routes_documented_as_admin_only(api):
    member = api.new_key()
    for path, operations in api.document["paths"].items():
        for method, operation in operations.items():
            if "admin" in operation["description"]:
                member.request(method.upper(), re.sub(r"\{\w+\}", "x", path)).expect(403)
    member.get("/metrics").expect(200)
    assert Native(api.server, member.key).get("/v1/me").json["key"]["role"] == "member"

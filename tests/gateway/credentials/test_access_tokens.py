"""OAuth 2, GitHub Apps and Google service accounts: the host renews the tokens."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.serialization import PrivateFormat
from harness.guest import Guest
from harness.server import airlock
from harness.steering import STATUS
from harness.waiting import WAIT_TIMEOUT, wait_until
from mocks.token_endpoints import Issuer

TOKEN_URL = "https://other.example.test/token"
CALL = 'curl -s -H "Authorization: Bearer $TOKEN" https://api.example.test/'
POLICY = {
    "allow": ["*.example.test"],
    "secrets": [{"env": "TOKEN", "name": "login", "hosts": ["api.example.test"]}],
}


@pytest.fixture
def issuer(internet):
    issuer = Issuer()
    internet.origin.routes |= {"other.example.test": issuer.oauth2, "api.example.test": issuer.api}
    return issuer


def login_for(issuer):
    client = {"token_url": TOKEN_URL, "client_id": "app", "client_secret": issuer.client_secret}
    return client | {"refresh_token": issuer.refresh_tokens[0]}


def test_tokens_are_renewed_one_at_a_time_and_stay_outside(
    server, store, issuer, internet, assert_never_in_guest
):
    issuer.lifetime = 9
    store("login", "oauth2", login_for(issuer))
    with ThreadPoolExecutor(2) as pool:
        box, other = pool.map(lambda _: Guest(server, policy=POLICY), range(2))
    wait_until(lambda: len(issuer.access_tokens) >= 3, "the token has been renewed twice")
    issuer.lifetime = 3600
    renewals = len(issuer.access_tokens)
    wait_until(lambda: len(issuer.access_tokens) > renewals, "it has been renewed for an hour")
    for each in (box, other):
        wait_until(
            lambda each=each: json.loads(each.shell(CALL))["tokens"] == ["*" * 30] * 2, "both are masked"
        )
    assert issuer.refusals == 0
    server.kill(other.id)

    # Root can use the placeholder at no other host, and its own refresh gets only the placeholder.
    internet.origin.requests.clear()
    reply = json.loads(box.shell(f"curl -s -d grant_type=refresh_token -d refresh_token=$TOKEN {TOKEN_URL}"))
    assert reply["access_token"] == reply["refresh_token"] == box.shell("printf $TOKEN")
    box.shell(CALL.replace("api.example", "deep.er.example"))
    assert [each.headers["authorization"] for each in internet.origin.requests] == [
        "Bearer " + reply["access_token"]
    ]
    assert_never_in_guest(box, issuer.client_secret, *issuer.refresh_tokens, *issuer.access_tokens[-2:])


@pytest.mark.heavy
def test_a_rotated_refresh_token_survives_a_crash_and_an_outage_fails_closed(start_server, issuer, internet):
    server = start_server(*internet.flags, "--pool", "0")
    issuer.lifetime = 3
    stored = {"kind": "oauth2", "value": json.dumps(login_for(issuer))}
    server.api("PUT", "/v1/secrets/login", stored).expect(200)
    box = Guest(server, policy=POLICY)
    issuer.is_down = True
    wait_until(
        lambda: "has no value at the moment: its token endpoint answered 503" in box.shell(CALL), "it fails"
    )
    assert issuer.client_secret not in box.shell(CALL)
    server.signal(signal.SIGKILL)
    issuer.is_down, issuer.lifetime = False, 3600
    server.start()
    wait_until(lambda: "full_name" in box.shell(CALL), "the token has been renewed")
    assert issuer.refusals == 0
    server.api("DELETE", "/v1/secrets/login").expect(200)


@pytest.mark.heavy
def test_a_token_endpoint_that_hangs_does_not_delay_a_revoke(guest, store, issuer, internet):
    issuer.lifetime = 3
    store("login", "oauth2", login_for(issuer))
    box = guest(**POLICY)
    asked, failures = [], box.server.log.read_text().count("cannot renew the access token")

    def hang(request):
        asked.append(request)
        internet.origin.released.wait(WAIT_TIMEOUT)

    internet.origin.routes["other.example.test"] = hang
    wait_until(lambda: asked, "a renewal has begun")
    assert airlock("revoke", box.id, "*.example.test").returncode == 0
    # The renewal has not given up yet, so the revoke did not wait for it.
    assert box.server.log.read_text().count("cannot renew the access token") == failures


def test_the_client_credentials_grant_and_a_wrong_secret(guest, store, issuer):
    client = login_for(issuer) | {"refresh_token": None}
    store("login", "oauth2", client | {"client_secret": "wrong"})
    box = guest(**POLICY)
    assert "its token endpoint answered 401, with invalid_client" in box.shell(CALL)
    store("login", "oauth2", client)
    assert box.shell(CALL.replace("curl -s", STATUS)) == "200"


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        ("oauth2", "hunter2", "it is not a JSON object"),
        ("oauth2", {"token_url": "http://a.test", "client_id": "a", "client_secret": "hunter2"}, "https://"),
        ("oauth2", {"token_url": TOKEN_URL, "client_id": "a", "secret": "hunter2"}, "'secret' is not one of"),
        ("github_app", {"app_id": 7, "installation_id": 42, "private_key": "hunter2"}, "not an RSA key"),
        ("aws", {"AccessKeyId": "hunter2"}, "SecretAccessKey"),
    ],
)
def test_a_bad_value_is_refused_without_being_quoted(server, kind, value, cause):
    result = airlock("secret", "set", "login", "--kind", kind, input=json.dumps(value), text=True)
    assert (result.returncode, cause in result.stderr, "hunter2" in result.stderr) == (1, True, False), (
        result.stderr
    )


@pytest.mark.heavy
def test_real_clients_renew_by_themselves_and_get_placeholders(
    server_with_pypi, store, issuer, internet, assert_never_in_guest
):
    google, github = Issuer(), Issuer()
    internet.origin.routes |= {"example.test": google.google, "deep.er.example.test": google.api}
    internet.origin.routes["api.github.com"] = github.github
    account = {
        "type": "service_account",
        "client_email": "robot@example.test",
        "token_uri": "https://example.test/token",
    }
    store("login", "oauth2", login_for(issuer))
    store("robot", "google_service_account", account | {"private_key": google.pem(), "private_key_id": "1"})
    app = {"app_id": 7, "installation_id": "42", "private_key": github.pem(PrivateFormat.TraditionalOpenSSL)}
    store("app", "github_app", app)
    grants = [
        *POLICY["secrets"],
        {"env": "GOOGLE_TOKEN", "name": "robot", "hosts": ["deep.er.example.test"]},
        {"env": "GITHUB_TOKEN", "name": "app", "hosts": ["api.github.com"]},
    ]
    allow = ["@packages", "*.example.test", "example.test", "api.github.com"]
    box = Guest(server_with_pypi, policy={"allow": allow, "secrets": grants})
    box.shell("pip install -q --no-compile requests-oauthlib google-auth PyGithub")
    assert box.python(f"""
        import os
        import github
        from google.auth.transport.requests import AuthorizedSession
        from google.oauth2 import service_account
        from requests_oauthlib import OAuth2Session

        expired = dict(access_token='old', refresh_token=os.environ['TOKEN'], expires_in=-1)
        session = OAuth2Session('app', token=expired, auto_refresh_url={TOKEN_URL!r}, token_updater=id)
        report(session.get('https://api.example.test/').status_code)

        dummy = {Issuer().pem()!r}
        robot = service_account.Credentials.from_service_account_info({account!r} | dict(private_key=dummy))
        report(AuthorizedSession(robot.with_scopes(['all'])).get('https://deep.er.example.test/').status_code)

        installation = github.Auth.AppAuth(7, dummy).get_installation_auth(42)
        report(github.Github(auth=installation).get_repo('a/b').full_name)
    """) == [200, 200, "a/b"]
    issuers = (issuer, google, github)
    assert [len(each.access_tokens) for each in issuers] == [1, 1, 1]
    key_lines = [each.splitlines()[5] for each in (google.pem(), app["private_key"])]
    assert_never_in_guest(box, *key_lines, *(each.access_tokens[0] for each in issuers))

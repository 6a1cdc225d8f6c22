"""Issuers of access tokens, and an API that accepts only the latest ones.

OAuth 2 is served by oauthlib. Google's and GitHub's endpoints check their assertions with PyJWT.
"""

import datetime
import json
import secrets
import types
import urllib.parse

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from oauthlib import oauth2

from mocks.origin import Response

JSON = {"content-type": "application/json"}


class Issuer:
    def __init__(self, lifetime=3600):
        self.lifetime = lifetime
        self.client_secret = "client-" + secrets.token_hex(12)
        # Each refresh token works once. The last of these is the valid one.
        self.refresh_tokens = ["refresh-" + secrets.token_hex(12)]
        self.access_tokens = []
        self.refusals = 0
        self.is_down = False
        self.key = rsa.generate_private_key(65537, 2048)

    def pem(self, form=serialization.PrivateFormat.PKCS8):
        return self.key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()

    def api(self, request):
        """Echoes the token, and every one before it."""
        token = request.headers.get("authorization", "").partition(" ")[2]
        if token not in self.access_tokens:
            return Response(b"{}", 401, JSON)
        return Response(
            json.dumps({"full_name": "a/b", "tokens": self.access_tokens[-2:]}).encode(), headers=JSON
        )

    def oauth2(self, request):
        if self.is_down:
            return Response(request.body, 503)
        server = oauth2.Server(Validator(self), token_expires_in=self.lifetime)
        headers = {"Content-Type": request.headers["content-type"]}
        _, body, status = server.create_token_response(
            "https://issuer.test/token", "POST", request.body.decode(), headers
        )
        self.refusals += status != 200
        return Response(body.encode(), status, JSON)

    def google(self, request):
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        claims = self._verify(form["assertion"], audience=f"https://{request.headers['host']}{request.path}")
        assert (claims["iss"], "googleapis.com/auth" in claims["scope"]) == ("robot@example.test", True)
        reply = {"access_token": self._issue("ya29."), "expires_in": self.lifetime, "token_type": "Bearer"}
        return Response(json.dumps(reply).encode(), headers=JSON)

    def github(self, request):
        if request.path != "/app/installations/42/access_tokens":
            return self.api(request)
        claims = self._verify(request.headers["authorization"].removeprefix("Bearer "))
        assert (claims["iss"], claims["exp"] - claims["iat"] <= 600) == ("7", True)
        end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=self.lifetime)
        reply = {"token": self._issue("ghs_"), "expires_at": end.strftime("%Y-%m-%dT%H:%M:%SZ")}
        return Response(json.dumps(reply).encode(), 201, JSON)

    def _verify(self, assertion, **options):
        return jwt.decode(assertion, jwt.Key.load(self.key.public_key(), "RS256"), ["RS256"], **options)

    def _issue(self, prefix):
        self.access_tokens.append(prefix + secrets.token_hex(16))
        return self.access_tokens[-1]


class Validator(oauth2.RequestValidator):
    def __init__(self, issuer):
        self.issuer = issuer

    def authenticate_client(self, request):
        request.client = types.SimpleNamespace(client_id=request.client_id)
        return (request.client_id, request.client_secret) == ("app", self.issuer.client_secret)

    def validate_refresh_token(self, refresh_token, *_):
        return refresh_token == self.issuer.refresh_tokens[-1]

    def save_bearer_token(self, token, *_):
        self.issuer.access_tokens.append(token["access_token"])
        self.issuer.refresh_tokens += [token["refresh_token"]] if "refresh_token" in token else []

    def validate_grant_type(self, *_):
        return True

    def validate_scopes(self, *_):
        return True

    def get_default_scopes(self, *_):
        return ["read"]

    def get_original_scopes(self, *_):
        return ["read"]

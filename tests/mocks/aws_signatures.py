"""Checks a Signature Version 4 with botocore's own signer."""

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials


def check_signature(request, secret_key):
    """Takes a mock origin's Request. Returns whether it is validly signed, and the text that is signed."""
    authorization = request.headers["authorization"].partition(" ")[2]
    fields = dict(part.strip().split("=") for part in authorization.split(","))
    key_id, _, region, service, _ = fields["Credential"].split("/")
    headers = {name: request.headers[name] for name in fields["SignedHeaders"].split(";")}
    copy = AWSRequest(request.method, f"https://{headers['host']}{request.target}", headers, request.body)
    copy.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(key_id, secret_key), service, region)
    text = signer.canonical_request(copy)
    return signer.signature(signer.string_to_sign(copy, text), copy) == fields["Signature"], text

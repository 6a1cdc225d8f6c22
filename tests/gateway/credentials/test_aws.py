"""The guest signs with a dummy AWS key, and the gateway signs again."""

import hashlib
import json
import socket
import socketserver
import ssl

import pytest
from harness.guest import Guest
from harness.native import Native
from harness.server import scratch_directory
from harness.stores import S3, S3_KEYS
from mocks.aws_signatures import check_signature
from mocks.origin import Response
from mocks.serving import serve, splice

KEY = {
    "AccessKeyId": "AKIAREAL",
    "SecretAccessKey": "real/secret+0123456789",
    "SessionToken": "session-0123456789",
}
GRANT = {"env": "AWS_ACCESS_KEY_ID", "name": "cloud", "hosts": ["api.example.test"], "regions": ["eu-west-1"]}
GRANT["services"] = ["sts", "iam", "ecr", "lambda"]
S3_ADDRESS = "10.99.0.40"


def signed_curl(service, arguments, region="eu-west-1", host="api.example.test"):
    login = f'--aws-sigv4 aws:amz:{region}:{service} -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY"'
    return f"curl -s {login} https://{host}{arguments}"


def verify_with_botocore(request):
    """Answers as AWS does: with the signed text, which includes the session token."""
    is_valid, text = check_signature(request, KEY["SecretAccessKey"])
    return Response(f"{'valid' if is_valid else 'invalid'}\n{text}".encode())


@pytest.fixture
def box(guest, store, internet):
    internet.origin.routes["api.example.test"] = verify_with_botocore
    store("cloud", "aws", KEY | {"Version": 1})
    return guest(allow=["*.example.test"], secrets=[GRANT])


def test_a_request_gets_a_valid_signature_and_the_key_stays_outside(box, internet, assert_never_in_guest):
    for service, arguments in [
        ("sts", "/ -d 'Action=GetCallerIdentity&Version=2011-06-15'"),
        ("lambda", '/functions/a/invocations -d \'{"text": "a && b = 50% off"}\''),
        ("iam", "/?Action=ListUsers'&'PathPrefix=%2Fa%20b --http1.1"),
        (
            "lambda",
            "/functions/a%3Ab/invocations -H 'X-Amz-Log-Type:  Tail   now' -H 'Expect: 100-continue' -d {}",
        ),
    ]:
        answer = box.shell(signed_curl(service, arguments))
        assert answer.startswith("valid\n") and "x-amz-security-token:" + "*" * 18 in answer, answer
    assert internet.origin.requests[0].headers["x-amz-security-token"] == KEY["SessionToken"]
    box.shell(signed_curl("sts", "/?Action=GetCallerIdentity", host="other.example.test"))
    assert "AKIAREAL" not in internet.origin.requests[-1].headers["authorization"]
    assert_never_in_guest(box, KEY["SecretAccessKey"], KEY["SessionToken"])


def test_other_services_other_regions_and_new_credentials_are_refused(box, internet):
    assert "is not for the service 's3'" in box.shell(signed_curl("s3", "/forbidden"))
    assert "is not for the region 'us-east-1'" in box.shell(signed_curl("iam", "/forbidden", "us-east-1"))
    for service, arguments in [
        ("sts", "/ -d Action=GetSessionToken"),
        ("sts", "/?Action=GetCallerIdentity -d %41ction=AssumeRole -H 'Content-Type: text/plain'"),
        ("iam", "/?Action=CreateAccessKey"),
        ("ecr", "/ -H 'X-Amz-Target: AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken' -d {}"),
        ("lambda", "/v1/%61uthorization-token -X POST"),
    ]:
        assert "credentials of its own" in box.shell(signed_curl(service, arguments)), arguments
    # Nor is the key ever put in a header.
    box.shell('curl -s -H "x-api-key: $AWS_ACCESS_KEY_ID" https://other.example.test/')
    assert (internet.paths(), b"AKIAREAL" in internet.everything_received()) == (["/"], False)

    api = Native(box.server)
    path = "/v1/sandboxes/" + api.listed("/v1/sandboxes")[0]["id"]
    api.post(path + "/policy:give", {"secrets": [GRANT | {"allow_new_credentials": True}]}).expect(200)
    assert box.shell(signed_curl("sts", "/ -d Action=GetSessionToken")).startswith("valid")
    rule = {"host": "api.example.test", "set": {"X-Key": "${e2b.secrets.cloud}"}}
    assert "is an AWS key" in api.put(path + "/policy", {"headers": [rule]}).expect(400).json["message"]


def test_no_error_quotes_a_secret_that_is_in_the_path_of_a_signed_request(box, key, internet):
    internet.origin.routes["api.example.test"] = lambda request: Response(request.target.encode())
    api = Native(box.server)
    api.put("/v1/secrets/key", {"value": key + ":x"}).expect(200)
    grant = {"env": "BOT", "name": "key", "hosts": ["api.example.test"], "path": "/bot{}/"}
    api.post(
        f"/v1/sandboxes/{api.listed('/v1/sandboxes')[0]['id']}/policy:give", {"secrets": [grant]}
    ).expect(200)
    answer = box.shell(signed_curl("lambda", "/bot$BOT/%zz"))
    assert answer.startswith("/bot***") and key[:24] not in answer + str(box.log())


@pytest.fixture
def s3(internet):
    """SeaweedFS, which checks signatures, over HTTP and over TLS."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    internet.authority.issue_cert("s3.example.test").configure_cert(context)

    class Terminator(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", 8333)) as plain:
                splice(context.wrap_socket(self.request, server_side=True), plain)

    internet.dns.names["s3.example.test"] = S3_ADDRESS
    with (
        scratch_directory() as scratch,
        serve(socketserver.ThreadingTCPServer, (S3_ADDRESS, 0), Terminator) as tls,
    ):
        store = S3(scratch / "s3", S3_ADDRESS)
        store.urls = [
            store.endpoint.replace(S3_ADDRESS, "s3.example.test"),
            f"https://s3.example.test:{tls.server_address[1]}",
        ]
        yield store
        store.close()
        tls.shutdown()


@pytest.mark.heavy
def test_the_aws_cli_and_boto3_work_against_a_real_s3_server(
    server_with_pypi, store, s3, assert_never_in_guest
):
    store("cloud", "aws", dict(zip(("AccessKeyId", "SecretAccessKey"), S3_KEYS.values(), strict=True)))
    grant = GRANT | {
        "hosts": ["s3.example.test"],
        "services": ["s3"],
        "regions": ["us-east-1"],
        "plain_http": True,
    }
    box = Guest(server_with_pypi, policy={"allow": ["@packages", *s3.urls], "secrets": [grant]})
    box.shell("pip install -q --no-compile awscli boto3; head -c 20000000 /dev/urandom > /root/big")
    digest = box.shell("sha256sum < /root/big").split()[0]

    aws = f"aws --endpoint-url {s3.urls[1]} s3"
    box.shell(f"{aws} cp --quiet /root/big 's3://airlock/cli/a b+é'")
    assert hashlib.sha256(s3.read("cli/a%20b%2B%C3%A9")).hexdigest() == digest
    assert box.shell(f"{aws} cp 's3://airlock/cli/a b+é' - | sha256sum").split()[0] == digest

    results = box.python(f"""
        import gzip, urllib.request
        import boto3, botocore.config

        for url in {s3.urls}:
            config = botocore.config.Config(signature_version='s3v4')
            client = boto3.client('s3', endpoint_url=url, config=config)
            packed = gzip.compress(b'packed')
            client.put_object(Bucket='airlock', Key='boto/z', Body=packed, ContentEncoding='gzip')
            report(client.get_object(Bucket='airlock', Key='boto/z')['Body'].read() == packed)
            with open('/root/big', 'rb') as big:
                client.upload_fileobj(big, 'airlock', 'boto/big')
            link = client.generate_presigned_url('get_object', dict(Bucket='airlock', Key='boto/big'))
            report(len(urllib.request.urlopen(link).read()))
            listing = client.list_objects_v2(Bucket='airlock', Prefix='boto/')
            report([each['Key'] for each in listing['Contents']])
    """)
    assert results == [True, 20000000, ["boto/big", "boto/z"]] * 2
    assert hashlib.sha256(s3.read("boto/big")).hexdigest() == digest

    # The Java and Go SDKs sign each chunk. The guest's own signatures are dropped, so they can be anything.
    chunks = [b"a" * 65536, b"b" * 1000, b""]
    body = b"".join(b"%x;chunk-signature=%s\r\n%s\r\n" % (len(each), b"0" * 64, each) for each in chunks)
    box.upload("/root/chunks", body)
    headers = {
        "x-amz-content-sha256": "STREAMING-AWS4-HMAC-SHA256-PAYLOAD",
        "content-encoding": "aws-chunked",
    }
    headers["x-amz-decoded-content-length"] = 66536
    flags = " ".join(f"-H {json.dumps(f'{name}: {value}')}" for name, value in headers.items())
    box.shell(signed_curl("s3", f"/airlock/chunked -f -T /root/chunks {flags}", "us-east-1", s3.urls[1][8:]))
    assert s3.read("chunked") == b"".join(chunks)
    assert_never_in_guest(box, S3_KEYS["AWS_SECRET_ACCESS_KEY"])

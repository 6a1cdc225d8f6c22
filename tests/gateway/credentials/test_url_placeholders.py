"""A secret in a query or a path goes only into the place that its policy names."""

import urllib.parse

import pytest
from harness.native import Native
from harness.steering import STATUS
from mocks.origin import Response

HOSTS = ["api.example.test"]
GRANTS = [
    {"env": "IN_QUERY", "name": "key", "hosts": HOSTS, "query": ["key"]},
    {"env": "IN_PATH", "name": "key", "hosts": HOSTS, "path": "/bot{}/"},
]


def test_the_secret_reaches_its_place_and_no_other(guest, key, internet, assert_never_in_guest):
    internet.origin.routes["api.example.test"] = lambda request: Response(request.target.encode())
    box = guest(allow=["*.example.test"], secrets=GRANTS)
    echoes = box.shell(
        'curl -s "https://api.example.test/find?q=1&key=$IN_QUERY" https://api.example.test/bot$IN_PATH/getMe'
    )
    encoded = urllib.parse.quote(key, safe="")
    assert [each.target for each in internet.origin.requests] == [
        f"/find?q=1&key={encoded}",
        f"/bot{encoded}/getMe",
    ]
    assert echoes == "/find?q=1&key={0}/bot{0}/getMe".format("*" * len(encoded))

    internet.origin.received.clear()
    elsewhere = [
        "'https://api.example.test/?text='$IN_QUERY",
        "'https://api.example.test/?key=x'$IN_QUERY",
        "'https://api.example.test/?key='$IN_PATH",
        "https://api.example.test/files/bot$IN_PATH/",
        "https://api.example.test/bot$IN_QUERY/",
        '-H "Authorization: Bearer $IN_QUERY" https://api.example.test/',
        "-d key=$IN_QUERY https://api.example.test/",
        "'https://other.example.test/?key='$IN_QUERY",
        "'http://api.example.test/?key='$IN_QUERY",
    ]
    refused = [
        "'https://api.example.test/forbidden?KEY=mine&key='$IN_QUERY",
        "--path-as-is https://api.example.test/bot$IN_PATH/../forbidden",
    ]
    statuses = box.shell("; ".join(f"{STATUS} {each}" for each in elsewhere + refused))
    assert statuses == "200" * len(elsewhere) + "403" * len(refused)
    assert key[:24].encode() not in internet.everything_received()
    assert_never_in_guest(box, key, encoded)


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ({"path": "/bot"}, "with {} in"),
        ({"path": "{}/x"}, "with {} in"),
        ({"query": ["a=b"]}, "must be letters"),
    ],
)
def test_a_place_that_is_not_exact_is_refused(server, key, place, cause):
    policy = {"secrets": [{"env": "KEY", "name": "key", "hosts": HOSTS, **place}]}
    assert cause in Native(server).post("/v1/sandboxes", {"policy": policy}).expect(400).json["message"]

"""A connection to an origin can outlive the guest's connection, and serve the sandbox's next one."""

import subprocess

import pytest
from harness.guest import await_output
from harness.waiting import wait_until
from mocks.internet import API, CDN
from mocks.origin import Response

HOST = "api.example.test"


@pytest.fixture
def box(guest):
    return guest(allow=["*.example.test"])


def ports(internet, *paths):
    return [internet.request_for(path).port for path in paths]


def test_a_read_uses_the_connection_that_an_earlier_one_left_until_it_expires(box, internet):
    assert (
        box.probe(
            f"statuses(http({HOST!r}, '/first')) + statuses(http({HOST!r}, '/second', method='HEAD'))",
            f"statuses(https({HOST!r}, '/third')) + statuses(https({HOST!r}, '/fourth'))",
        )
        == [[200, 200]] * 2
    )
    first, second, third, fourth = ports(internet, "/first", "/second", "/third", "/fourth")
    assert first == second != third == fourth
    listing = ["ss", "-Htn", "state", "established", "dst", API]
    wait_until(lambda: not subprocess.check_output(listing), "the gateway has closed both")


def test_no_connection_passes_to_another_host_a_write_or_a_user_without_its_login(box, internet):
    login = "Authorization: NTLM TlRMTVNTUAADAAAA\r\n"
    box.probe(
        f"https({HOST!r}, '/read')",
        "https('other.example.test', '/same-address')",
        f"https({HOST!r}, '/write', method='POST')",
        f"https({HOST!r}, '/login', {login!r})",
        *(f"https({HOST!r}, '/after')" for _ in range(3)),
    )
    assert len(set(ports(internet, "/read", "/same-address", "/write"))) == 3
    after = [each.port for each in internet.origin.requests if each.path == "/after"]
    assert len(after) == 3
    assert internet.request_for("/login").port not in after


def test_a_read_is_repeated_if_the_origin_closes_a_left_connection_without_answering(box, internet):
    seen = set()

    def answer_once_on_each_connection(request):
        is_new = request.port not in seen
        seen.add(request.port)
        return Response() if is_new else None

    internet.origin.routes[HOST] = answer_once_on_each_connection
    assert box.probe(*(f"statuses(https({HOST!r}, {path!r}))" for path in ("/one", "/two"))) == [[200]] * 2
    assert internet.paths() == ["/one", "/two", "/two"]


def test_a_connection_from_before_a_policy_change_is_not_used(box, internet):
    stream = box.start_python(f"""
        import time
        def get(path): return statuses(https({HOST!r}, path))
        while not os.path.exists('/tmp/changed'):
            report(get('/before'))
            time.sleep(0.1)
        report(get('/after'))
    """)
    await_output(stream, "[200]")
    box.change(allowOut=["*.example.test", "evil.test"], denyOut=["0.0.0.0/0"])
    box.upload("/tmp/changed", b"")
    stream.finish()
    first, *_, last = internet.origin.requests
    assert (last.path, last.port != first.port) == ("/after", True)


def test_a_connection_is_not_used_once_the_name_has_another_address(box, internet):
    def move(_request):
        internet.dns.names[HOST] = CDN
        return Response()

    internet.origin.routes[HOST] = move
    box.probe(f"http({HOST!r}, '/before')", f"http({HOST!r}, '/after')")
    assert [request.address for request in internet.origin.requests] == [API, CDN]

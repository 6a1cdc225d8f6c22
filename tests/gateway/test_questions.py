"""A policy that asks: what is held, what each answer lets through, and `airlock watch`."""

import re
import signal
import subprocess

import pytest
from harness.guest import await_output
from harness.server import AIRLOCK, airlock
from harness.steering import STATUS, Steered, output_of
from harness.terminal import Terminal
from harness.waiting import WAIT_TIMEOUT, wait_until
from mocks import registries
from mocks.origin import Response


@pytest.fixture
def box(server):
    return Steered(server, default="ask", deny=["evil.test"])


@pytest.mark.lifecycle
def test_nothing_leaves_before_a_yes_and_once_covers_one_request(box, internet):
    client = box.start(
        f"{STATUS} https://api.example.test/first; {STATUS} https://api.example.test/forbidden"
    )
    first = box.await_question()
    assert [first[key] for key in ("host", "port", "method", "path")] == [
        "api.example.test",
        443,
        "GET",
        "/first",
    ]
    assert (internet.dns.queries, internet.origin.connections) == ([], [])
    box.answer(first, "once").expect(200)
    assert "not open" in box.answer(first, "once").expect(404).json["message"]
    box.answer(box.await_question(after=first), "no").expect(200)
    assert (output_of(client), internet.paths()) == ("200403", ["/first"])

    # A no is remembered, and a deny rule is never put to the user.
    assert "the answer was no" in box.shell("curl -s https://api.example.test/forbidden")
    assert (box.status("http://evil.test/forbidden"), box.questions()) == ("403", [])
    assert "it was approved once" in {each["why"] for each in box.log() if each["allowed"]}
    assert box.api.get(box.path + "/policy").json["allow"] == []
    wait_until(lambda: box.api.audit(f"action=question.answer&sandbox_id={box.public_id}"), "it is audited")


def test_a_guest_cannot_attach_another_request_to_a_yes(box, internet):
    client = box.start_python("""
        shown = connect('api.example.test', 80)
        shown.sendall(request('api.example.test', '/shown').encode())
        wait_for_the_test()
        others = [connect('api.example.test', 80) for _ in range(3)]
        attempts = [('GET', '/shown'), ('POST', '/shown'), ('GET', '/forbidden')]
        for each, (method, path) in zip(others, attempts):
            each.sendall(request('api.example.test', path, method=method).encode())
        # The gateway has read those by the time that it answers this.
        http('evil.test', '/forbidden')
        print('sent')
        print([statuses(read_all(each))[0] for each in (shown, *others)])
    """)
    pid = client.pid()
    question = box.await_question()
    box.envd.process("CloseStdin", pid)
    await_output(client, "sent")
    assert box.questions() == [question]
    box.answer(question, "once").expect(200)
    box.answer(box.await_question(after=question), "no").expect(200)
    assert (output_of(client).strip(), internet.paths()) == ("[200, 403, 403, 403]", ["/shown"])


@pytest.mark.parametrize(
    ("script", "rule", "output"),
    [
        (f"{STATUS} http://api.example.test:8080/", "http://api.example.test:8080", "200"),
        (f"{STATUS} https://api.example.test:8443/", "https://api.example.test:8443", "200"),
        (f"{STATUS} -k --no-alpn https://api.example.test:8443/", "api.example.test:8443", "200"),
        ("head -1 </dev/tcp/api.example.test/2222", "api.example.test:2222", "hello\n"),
    ],
)
def test_other_ports_are_held_too_and_always_adds_a_rule_that_works(box, internet, script, rule, output):
    client = box.start(f"{script}; {script}; {script}")
    first = box.await_question()
    assert internet.origin.connections == []
    box.answer(first, "once").expect(200)
    second = box.await_question(after=first)
    assert (
        "not one of the question's offers"
        in box.answer(second, "always", rule="*").expect(400).json["message"]
    )
    box.answer(second, "always").expect(200)
    assert output_of(client) == output * 3
    assert (box.api.get(box.path + "/policy").json["allow"], box.questions()) == ([rule], [])


def test_a_yes_for_a_connection_does_not_pass_to_another_server_name(box, internet):
    client = box.start_python("""
        connection = connect('rebound.example.test', 8443)
        wait_for_the_test()
        connection.sendall(client_hello('api.example.test', ['imap'])[0])
        connection.recv(1)
    """)
    pid = client.pid()
    first = box.await_question()
    box.answer(first, "once").expect(200)
    box.envd.process("CloseStdin", pid)
    second = box.await_question(after=first)
    assert (first["host"], second["host"]) == ("rebound.example.test", "api.example.test")
    assert internet.origin.connections == []


def test_a_question_is_never_put_for_a_request_that_it_would_misrepresent(box):
    assert box.status("http://api.example.test/forbidden", "-H 'X-HTTP-Method-Override: DELETE'") == "403"
    assert box.status("http://api.example.test/docs/%2e%2e/forbidden", "--path-as-is") == "403"
    assert box.questions() == []
    handshake = "-H 'Connection: Upgrade' -H 'Upgrade: websocket' -H 'Sec-WebSocket-Version: 13'"
    box.start(f"curl {handshake} -H 'Sec-WebSocket-Key: a2V5' http://api.example.test/forbidden").pid()
    assert box.await_question()["websocket"]


def test_no_answer_in_time_means_no(server, internet):
    box = Steered(server, default="ask", ask_timeout="1s")
    assert "nobody answered in time" in box.shell("curl -s https://api.example.test/forbidden")
    assert box.shell("head -1 </dev/tcp/api.example.test/2222; true") == ""
    assert (box.questions(), internet.dns.queries) == ([], [])


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
@pytest.mark.heavy
def test_a_request_whose_client_gave_up_is_not_sent_but_its_retry_is(box, internet, version):
    post = f"{STATUS} {version} -d x https://api.example.test/pay"
    client = box.start(f"{post} & read; kill $!; wait; echo left; read; {post}")
    pid = client.pid()
    question = box.await_question()
    box.envd.process("SendInput", pid, input={"stdin": "Cg=="})
    await_output(client, "left")
    box.answer(question, "once").expect(200)
    box.envd.process("CloseStdin", pid)
    assert (output_of(client).strip(), internet.paths()) == ("200", ["/pay"])


@pytest.mark.heavy
def test_a_guest_cannot_flood_the_questions(box):
    def flood(name):
        urls = f"'http://{name}[1-40].test/forbidden'"
        return box.start(f"curl -s --no-progress-meter -Z --parallel-immediate {urls}")

    def refused_unasked():
        return sum("asked too many questions" in each["why"] for each in box.log())

    for wave, total in (("a", 32), ("b", 64)):
        client = flood(wave)
        wait_until(lambda total=total: refused_unasked() == total, "the rest have been refused")
        questions = box.questions()
        assert len(questions) == 8
        for question in questions:
            box.answer(question, "no").expect(200)
        client.finish()
    # After that many refusals the sandbox gets no further question for a while.
    assert output_of(flood("c")).count("asked too many questions") == 40


@pytest.mark.heavy
def test_a_question_survives_a_crash_of_the_server_and_is_its_tenants_alone(start_server, internet):
    server = start_server(*internet.flags, "--pool", "0")
    box = Steered(server, default="ask")
    box.shell("setsid curl -s http://api.example.test/later >/dev/null 2>&1 &")
    question = box.await_question()
    server.signal(signal.SIGKILL).start()
    assert box.await_question() == question
    stranger, reader = box.api.new_tenant("outsiders"), box.api.new_key(role="read_only")
    assert (stranger.listed("/v1/questions"), reader.listed("/v1/questions")) == ([], [question])
    for client, status in ((stranger, 404), (reader, 403)):
        client.post(f"{box.path}/questions/{question['id']}:answer", {"answer": "once"}).expect(status)
    box.answer(question, "once").expect(200)
    wait_until(lambda: internet.paths() == ["/later"], "the request has arrived")


def test_watch_shows_a_guests_text_as_text_and_ignores_keys_typed_before_a_question(server, sh, internet):
    box = Steered(server, default="ask", allow=["GET api.example.test"])
    with Terminal(sh, f"airlock watch {box.id}") as terminal:
        terminal.expect("waiting for questions")
        terminal.type("a\r")
        forged = "/x\\xc2\\x9b2J\\xc2\\xa0pypi.org" + "\\xc2\\xa0" * 200
        client = box.start_python(f"""
            report(statuses(http('other.example.test', '{forged}/forbidden')))
            report(statuses(https('api.example.test', '/v1/orders', method='POST')))
        """)
        shown = terminal.expect("Answer: ").decode("ascii").partition("Sandbox ")[2].splitlines()
        assert shown[0].endswith("wants to reach other.example.test, port 80")
        assert re.fullmatch(r"  request: GET /x%C2%9B2J%C2%A0pypi\.org[%C2A0]{,100}\.\.\.", shown[1])
        terminal.type("yes please\rn\r")
        terminal.expect("type one of the keys(.|\n)*Refused")
        terminal.expect(r"a  always: POST to /v1/orders and below on api\.example\.test(.|\n)*Answer: ")
        terminal.type("2\r")
        terminal.expect("Added the rule 'POST api.example.test'")
        assert output_of(client) == "[403]\n[200]\n"
        server.kill(box.id)
        assert terminal.process.wait(WAIT_TIMEOUT) == 0


def test_pip_needs_one_yes_for_each_host_and_then_its_learned_policy_needs_none(server, internet, tmp_path):
    index = registries.package_index()

    def redirect_wheels(request):
        if request.path.endswith(".whl"):
            return Response(status=302, headers={"location": "https://good.cdn.test" + request.path})
        return index(request)

    internet.origin.routes = {"pip.mirror.test": redirect_wheels, "good.cdn.test": index}
    install = ("--ask", "--", "sh", "-c", "pip install -q tiny && python3 -c 'import tiny'")
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([AIRLOCK, "watch"], text=True, **pipes) as watcher:
        try:
            watcher.stdin.write("always\nalways\n")
            watcher.stdin.flush()
            first = airlock("run", *install, text=True)
            assert first.stdout == "from pip\n", first.stderr
            learn = re.search(r"`airlock (policy \S+ --learned)`", first.stderr)[1].split()
            (tmp_path / "learned.toml").write_text(airlock(*learn, text=True).stdout)
            second = airlock("run", "--policy", tmp_path / "learned.toml", *install, text=True)
            assert (second.stdout, "blocked" in second.stderr) == ("from pip\n", False)
        finally:
            watcher.terminate()
        asked = re.findall(r"wants to reach (\S+),", watcher.stdout.read())
    assert asked == ["pip.mirror.test", "good.cdn.test"]
    assert "GET pip.mirror.test:443/simple/tiny" in (tmp_path / "learned.toml").read_text()

"""A running sandbox is given a secret, and loses it."""

import pytest
from harness.guest import await_output
from harness.server import airlock
from harness.steering import output_of

CALL = 'curl -s -o /dev/null -H "x-api-key: $KEY" https://api.example.test/'


def cli(*arguments, **options):
    result = airlock(*arguments, **options)
    assert result.returncode == 0, result.stderr


def test_a_secret_that_is_given_works_in_the_next_command_and_after_a_wake(guest, key, internet):
    box = guest(allow=["api.example.test"])
    cli("secret", "give", box.id, "KEY=key@api.example.test")
    placeholder = box.shell(f"{CALL}; printf $KEY")
    box.envd.suspend()
    box.envd.wake()
    cli("secret", "give", box.id, "KEY=key@*.example.test")
    assert box.shell(f"{CALL}; printf $KEY") == placeholder
    cli("secret", "take", box.id, "KEY")
    box.shell(f"KEY={placeholder}; {CALL}")
    assert [each.headers["x-api-key"] for each in internet.origin.requests] == [key, key, placeholder]
    assert (
        b"no secret, and no variable for one, named 'KEY'" in airlock("secret", "take", box.id, "KEY").stderr
    )
    assert b"there is no secret 'absent'" in airlock("secret", "give", box.id, "A=absent@a.test").stderr


@pytest.mark.parametrize("removal", [("take", "ID", "key"), ("rm", "key")])
def test_taking_a_secret_ends_its_streams_but_a_rotation_does_not(guest, key, internet, removal):
    rule = {"host": "other.example.test", "set": {"X-Key": "${e2b.secrets.key}"}}
    grant = {"env": "KEY", "name": "key", "hosts": ["api.example.test"]}
    box = guest(allow=["*.example.test"], secrets=[grant], headers=[rule])

    def stream(arguments):
        process = box.start(f"curl -sN {arguments}/events; echo $?")
        await_output(process, "first")
        return process

    with_secret = [
        stream('-H "x-api-key: $KEY" https://api.example.test'),
        stream("https://other.example.test"),
    ]
    without = stream("https://api.example.test")
    cli("secret", "set", "key", input=b"rotated-value")
    assert box.refusals() == []
    cli("secret", *(box.id if word == "ID" else word for word in removal))
    assert all(output_of(each).strip() not in ("", "0") for each in with_secret)
    internet.origin.released.set()
    assert output_of(without).endswith("second\n\n0\n")
    assert {each["why"] for each in box.log() if not each["allowed"]} == {
        "the policy changed, and now the secret 'key' has been taken away"
    }

"""A sandbox whose network a test steers through the native API."""

from harness.guest import Guest
from harness.native import Native
from harness.waiting import wait_until

STATUS = "curl -s -o /dev/null -w '%{http_code}'"


class Steered(Guest):
    def __init__(self, server, **policy):
        super().__init__(server, policy=policy)
        self.api = Native(server)
        (self.public_id,) = (
            each["id"] for each in self.api.listed("/v1/sandboxes?limit=1000") if each["e2b_id"] == self.id
        )
        self.path = "/v1/sandboxes/" + self.public_id

    def status(self, url, *flags):
        return self.shell(f"{STATUS} {' '.join(flags)} {url}; true")

    def blocked(self):
        return self.api.listed(self.path + "/blocked")

    def questions(self):
        return self.api.listed("/v1/questions?sandbox_id=" + self.public_id)

    def await_question(self, after=None):
        def fresh():
            return [each for each in self.questions() if after is None or each["id"] != after["id"]]

        wait_until(fresh, "a question is open")
        return fresh()[0]

    def answer(self, question, answer, **fields):
        return self.api.post(f"{self.path}/questions/{question['id']}:answer", {"answer": answer, **fields})


def output_of(process):
    return process.finish()[0].decode()

"""Questions, blocked traffic and policy changes, through either replica and on either node."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.cluster import Cluster, Node, Replica
from harness.native import Native, refused
from harness.steering import STATUS, Steered, output_of
from harness.waiting import wait_until
from mocks.internet import API

pytestmark = pytest.mark.heavy

# Only the node `strict` has a ceiling, which excludes this host.
ABOVE_CEILING = "good.cdn.test"


@pytest.fixture(scope="module")
def shared_cluster(scratch, postgres, internet):
    directory = scratch / "steering"
    (blobs := directory / "blobs").mkdir(parents=True)
    shutil.chown(blobs, "airlock")
    (ceiling := directory / "ceiling.toml").write_text(f'default = "allow"\ndeny = ["{ABOVE_CEILING}"]\n')
    with Cluster(directory, postgres, f"file://{blobs}") as cluster:
        cluster.replicas += [Replica(cluster, name) for name in ("first", "second")]
        cluster.nodes.append(Node(cluster, "lenient", *internet.flags))
        cluster.nodes.append(Node(cluster, "strict", *internet.flags, "--ceiling", ceiling))
        yield cluster


@pytest.fixture
def apis(cluster, internet):
    internet.reset()
    return [Native(replica) for replica in cluster.replicas]


class Placement:
    """Stands in for a replica, and creates sandboxes on one node. A drain would move the existing ones."""

    def __init__(self, cluster, index):
        self.replica, self.node = cluster.replicas[index], cluster.nodes[index]

    def __getattr__(self, name):
        return getattr(self.replica, name)

    def create(self, **fields):
        return self.cluster.create_on(self.node, self.replica, **fields)


def sandbox_on(cluster, index, **policy):
    """A sandbox on the node with that index, created through the replica with the same index."""
    return Steered(Placement(cluster, index), **policy)


def await_listed(api, path, expected):
    def listed():
        return sorted((each["sandbox_id"], each["host"]) for each in api.listed(path))

    wait_until(lambda: listed() == sorted(expected), f"{api.server.name} lists {expected} in {path}")
    assert api.get(path).json["truncated"] is False


def test_either_replica_lists_and_answers_the_questions_of_both_nodes(cluster, apis, internet):
    boxes = [sandbox_on(cluster, index, default="ask") for index in (0, 1)]
    # Each sandbox is answered through each replica, and so also through the one that is not its owner.
    for api, host in zip(apis, ["api.example.test", "other.example.test"], strict=True):
        internet.reset()
        clients = [box.start(f"{STATUS} https://{host}/{box.id}") for box in boxes]
        for each in apis:
            await_listed(each, "/v1/questions", [(box.public_id, host) for box in boxes])
        assert internet.paths() == []
        for box, answer in zip(boxes, ["always", "once"], strict=True):
            path = f"{box.path}/questions/{box.await_question()['id']}:answer"
            api.post(path, {"answer": answer}).expect(200)
            for each in apis:
                refused(each.post(path, {"answer": "no"}), 404, "not_found", "not open")
        assert [output_of(client) for client in clients] == ["200", "200"]
        assert sorted(internet.paths()) == sorted(f"/{box.id}" for box in boxes)
    for api in apis:
        assert api.listed("/v1/questions") == []
        rules = [api.get(box.path + "/policy").json["allow"] for box in boxes]
        assert rules == [["api.example.test", "other.example.test"], []]
    assert [cluster.node_of(box) for box in boxes] == cluster.nodes


def test_either_replica_lists_what_both_nodes_block_until_it_is_allowed(cluster, apis):
    boxes = [sandbox_on(cluster, index) for index in (0, 1)]
    url, blocked = "http://api.example.test/", [(box.public_id, "api.example.test") for box in boxes]
    assert [box.status(url) for box in boxes] == ["403", "403"]
    for box, other in zip(boxes, reversed(apis), strict=True):
        for api in apis:
            await_listed(api, "/v1/blocked", blocked)
        (item,) = other.listed(box.path + "/blocked")
        other.post(box.path + "/policy:allow", {"rules": [item["offers"][0]["rule"]]}).expect(200)
        assert box.status(url) == "200"
        del blocked[0]
    assert [api.listed("/v1/blocked") for api in apis] == [[], []]
    assert [cluster.node_of(box) for box in boxes] == cluster.nodes


def test_concurrent_changes_through_both_replicas_never_lose_one_another(cluster, apis, internet):
    old = [f"old{n}.test" for n in range(10)]
    new = [f"new{n}.test" for n in range(20)]
    internet.dns.names |= dict.fromkeys(old + new, API)
    box = sandbox_on(cluster, 0, allow=old)

    def change(number, rule):
        verb = "revoke" if rule in old else "allow"
        apis[number % 2].post(f"{box.path}/policy:{verb}", {"rules": [rule]}).expect(200)

    with ThreadPoolExecutor(30) as pool:
        list(pool.map(change, range(30), new + old))
    for api in apis:
        assert sorted(api.get(box.path + "/policy").json["allow"]) == sorted(new)
    # The gateway has the last policy too.
    statuses = box.shell("; ".join(f"{STATUS} http://{host}/; echo" for host in new + old)).split()
    assert statuses == ["200"] * 20 + ["403"] * 10


def test_a_check_applies_the_ceiling_of_the_sandboxs_own_node(cluster, apis):
    lenient, strict = (sandbox_on(cluster, index, allow=[ABOVE_CEILING]) for index in (0, 1))
    url = f"http://{ABOVE_CEILING}/"
    assert (lenient.status(url), strict.status(url)) == ("200", "403")
    for api in apis:
        allowed, blocked = (
            api.get(f"{box.path}/policy:check?url={url}").expect(200).json for box in (lenient, strict)
        )
        assert allowed["allowed"]
        assert (blocked["allowed"], blocked["reason"], blocked["offers"]) == (False, "ceiling", [])
        await_listed(api, "/v1/blocked", [(strict.public_id, ABOVE_CEILING)])
        assert api.listed("/v1/blocked")[0]["offers"] == []


def test_sequence_numbers_only_grow_when_a_sandbox_returns_from_a_lost_node(cluster, apis):
    box = sandbox_on(cluster, 0)

    def numbers_of_a_refusal(host):
        assert box.status(f"http://{host}/") == "403"
        wait_until(lambda: (host, "not_allowed") in box.refusals("request"), "the refusal is logged")
        return [each["sequence"] for each in box.log() if each["host"] == host]

    numbers_of_a_refusal("saved.test")
    box.envd.snapshot()
    served = numbers_of_a_refusal("unsaved.test")
    cluster.nodes[0].power_off()
    wait_until(
        lambda: cluster.describe(box)["state"] == "running" and cluster.node_of(box) is cluster.nodes[1],
        "the sandbox runs on the other node",
    )
    assert min(numbers_of_a_refusal("returned.test")) > max(served)
    for replica in cluster.replicas:
        records = replica.api("GET", f"/sandboxes/{box.id}/egress").expect(200).json["records"]
        numbers = [each["sequence"] for each in records]
        assert numbers == sorted(set(numbers))
        assert records[-1]["host"] == "returned.test"

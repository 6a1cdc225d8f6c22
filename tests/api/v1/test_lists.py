"""Searching, sorting and counting the lists."""

import pytest
from harness.native import id_of, refused
from harness.waiting import wait_until

from api.v1 import list_checks
from api.v1.list_checks import check_every_sort, every_page, fork, ids_in, page


@pytest.mark.fake_node
def test_sandboxes_are_searched_sorted_and_counted(api):
    list_checks.check_sandbox_list(api)


@pytest.mark.fake_node
def test_snapshots_are_searched_sorted_and_counted(api):
    list_checks.check_snapshot_list(api)


@pytest.mark.fake_node
def test_a_lineage_is_the_whole_family_of_forks_and_snapshots(api):
    list_checks.check_lineage(api)


@pytest.mark.fake_node
def test_the_audit_log_pages_backwards(api):
    list_checks.check_audit_pages_backwards(api)


@pytest.mark.fake_node
def test_searches_and_counts_cover_other_tenants_only_for_the_operator(api, other_tenant):
    for name in ("job-a", "job-c"):
        ours = api.create(name=name)
    api.post(ours + "/snapshots", {"name": "job"}).expect(201)
    theirs = [id_of(other_tenant.create(name=name)) for name in ("job-c", "Job-b")]
    found = page(other_tenant, "/v1/sandboxes", q="job", include=["counts", "usage"])
    assert (ids_in(found["data"]), found["total"], found["counts"]["running"]) == (theirs[::-1], 2, 2)
    assert page(other_tenant, "/v1/sandboxes", q=id_of(ours), include="counts")["total"] == 0
    assert page(other_tenant, "/v1/snapshots", q="job", include="counts")["total"] == 0
    other_tenant.get(ours + "/lineage").expect(404)
    other_tenant.get("/v1/sandboxes?tenant=*&include=counts").expect(403)
    assert page(api, "/v1/sandboxes", tenant="*", include=["counts", "usage"])["total"] == 4
    check_every_sort(api, "/v1/sandboxes", ["created", "name"], tenant="*")


@pytest.mark.fake_node
def test_a_bad_parameter_is_refused_by_name(api):
    api.create(), api.create()
    by_name = page(api, "/v1/sandboxes", sort="name", limit=1)["next_cursor"]
    by_default = page(api, "/v1/sandboxes", limit=1)["next_cursor"]
    causes = {
        "/v1/sandboxes?sort=size": "'sort' cannot be 'size'; it must be one of: created, -created, name",
        "/v1/snapshots?sort=state": "'sort' cannot be 'state'",
        "/v1/sandboxes?include=counts,usage": "'include' cannot be 'counts,usage'",
        "/v1/snapshots?include=usage": "'include' cannot be 'usage'",
        "/v1/sandboxes?template=base:default": "'template' takes a name without a tag",
        "/v1/sandboxes?q=" + "x" * 257: "'q' must be at most 256 bytes",
        "/v1/sandboxes?q=%00": "without NUL",
        "/v1/snapshots?q=%ff": "UTF-8",
        f"/v1/sandboxes?sort=-name&cursor={by_name}": "another 'sort'",
        f"/v1/sandboxes?cursor={by_name}": "another 'sort'",
        f"/v1/sandboxes?sort=created&cursor={by_default}": "another 'sort'",
        "/v1/sandboxes?sort=name&cursor=pc1_0.YQ": "'cursor' is not",
        f"/v1/builds?cursor={by_name}": "'cursor' is not",
        "/v1/audit?order=random": "'order' cannot be 'random'",
        "/v1/audit?before=-1": "'before' must be a whole number",
    }
    for target, cause in causes.items():
        refused(api.get(target), 400, "invalid_request", cause)


@pytest.mark.fake_node
def test_a_large_lineage_is_cut_to_one_tree_around_the_sandbox(api, box):
    (child,) = fork(api, box)
    (grandchild,) = fork(api, child)
    for _ in range(500):
        api.post(box + "/snapshots").expect(201)
    lineage = api.get(child + "/lineage").json
    parents = {each["id"]: each["parent_id"] for each in lineage["data"]}
    assert (len(parents), lineage["truncated"]) == (500, True)
    assert parents[id_of(grandchild)] == id_of(child)
    assert set(parents.values()) - set(parents) == {None}


@pytest.mark.fake_node
def test_a_lineage_has_at_most_a_hundred_ancestors_and_survives_a_restart(server, api, box):
    line = [box]
    for _ in range(101):
        line += fork(api, line[-1])
        api.finish(api.delete(line[-2]))
    server.restart()
    lineage = api.get(line[-1] + "/lineage").json
    assert (ids_in(lineage["data"]), lineage["truncated"]) == (list(map(id_of, line[1:])), True)
    assert lineage["data"][0]["parent_id"] is None
    assert not api.get(line[-2] + "/lineage").json["truncated"]


def test_a_list_has_the_latest_usage_of_each_running_sandbox(api, box):
    def usage():
        (item,) = page(api, "/v1/sandboxes", include="usage")["data"]
        return item["usage"]

    wait_until(usage, "the sandbox has been measured")
    assert usage() in api.listed(box + "/usage")
    assert "usage" not in api.listed("/v1/sandboxes")[0]
    api.finish(api.post(box + ":pause"))
    assert usage() is None


@pytest.mark.heavy
def test_builds_are_listed_newest_first_and_each_tag_can_be_started(api, other_tenant):
    def build(name, script):
        body = {"template": "base", "steps": [{"run": script}]}
        path = "/v1/builds/" + api.post(f"/v1/templates/{name}/builds", body).expect(202).json["id"]
        wait_until(lambda: api.get(path).json["state"] != "building", "the build has ended")
        return id_of(path)

    ready = [build(f"tagged:{tag}", f"echo {tag} > /var/tmp/tag") for tag in ("one", "two")]
    failed = build("tagged:three", "false")
    builds = every_page(api, "/v1/builds", limit=2)
    assert builds == api.listed("/v1/builds?limit=1000")
    assert [(each["id"], each["template"], each["tags"], each["state"]) for each in builds[:3]] == [
        (failed, "tagged", ["three"], "error"),
        (ready[1], "tagged", ["two"], "ready"),
        (ready[0], "tagged", ["one"], "ready"),
    ]
    assert builds[0]["error"]
    assert all(each["created_at"] <= each["ended_at"] for each in builds[:3])
    assert not set(ids_in(builds)) & set(ids_in(other_tenant.listed("/v1/builds")))

    assert [each["tags"] for each in api.listed("/v1/templates") if each["name"] == "tagged"] == [
        ["one", "two"]
    ]
    for tag in ("one", "two"):
        assert api.shell(api.create(template="tagged:" + tag), "cat /var/tmp/tag") == tag + "\n"

"""What the lists promise, on SQLite and on PostgreSQL. Each check takes a tenant that has no sandboxes."""

import functools
from urllib.parse import urlencode

from harness.native import e2b_id_of, id_of


def page(api, path, **parameters):
    return api.get(f"{path}?{urlencode(parameters, doseq=True)}").expect(200).json


def ids_in(items):
    return [each["id"] for each in items]


def every_page(api, path, limit, **parameters):
    pages = [page(api, path, limit=limit, **parameters)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(page(api, path, limit=limit, cursor=cursor, **parameters))
    return [item for each in pages for item in each["data"]]


def in_order(items, sort):
    """Sorts as the reference says: case is ignored, nameless items are last, and ties go by creation."""
    field = sort.removeprefix("-")

    def key(item):
        text = "" if field == "created" else item[field]
        return text is None, (text or "").encode().lower()

    # The default order is newest first, and the sort is stable.
    oldest_first = items[::-1]
    ascending = sorted(oldest_first, key=key)
    return ascending[::-1] if sort.startswith("-") else ascending


def check_every_sort(api, path, fields, **parameters):
    items = page(api, path, **parameters)["data"]
    assert [each["created_at"] for each in items] == sorted(
        (each["created_at"] for each in items), reverse=True
    )
    for sort in (sign + field for field in fields for sign in ("", "-")):
        for limit in (1, 2, 100):
            found = every_page(api, path, limit, sort=sort, **parameters)
            assert ids_in(found) == ids_in(in_order(items, sort)), (sort, limit)


def create_suspended(api, **fields):
    box = api.create(**fields)
    return api.finish(api.post(box + ":suspend", {"memory": False}))


def check_sandbox_list(api):
    listed = functools.partial(page, api, "/v1/sandboxes")
    web = api.create(name="Web 100%", metadata={"Team": 'Red "one"', "nul": "a\0b"})
    api.post(web + "/snapshots", {"name": "golden", "memory": False}).expect(201)
    worker = create_suspended(api, name="job_worker", template="golden", metadata={"path": "x\\y"})
    accented = create_suspended(api, name="it's É")
    nameless = api.finish(api.post(api.create() + ":pause"))
    gone = api.finish(api.delete(api.create(name="web-old")))

    searches = {
        "wEB": [web],
        "%": [web],
        "_": [worker],
        "'": [accented],
        '"': [web],
        "\\": [worker],
        "É": [accented],
        "GOLD": [worker],
        "team=red": [web],
        ":": [],
        "w%r": [],
        "' OR 1=1 --": [],
        id_of(nameless): [nameless],
        id_of(nameless)[:15].upper(): [nameless],
        id_of(nameless)[9:25]: [nameless],
        e2b_id_of(nameless)[5:20]: [nameless],
        "sbx_" + e2b_id_of(nameless): [nameless],
        "": [nameless, accented, worker, web],
    }
    for text, expected in searches.items():
        found = listed(q=text, include="counts")
        assert (ids_in(found["data"]), found["total"]) == (list(map(id_of, expected)), len(expected)), text
    assert ids_in(listed(template="golden")["data"]) == [id_of(worker)]
    assert listed(template="gold")["data"] == []
    assert listed(template="base", q="web", metadata='Team=Red "one"', include="counts")["total"] == 1

    none = dict.fromkeys(["creating", "running", "paused", "suspended", "deleting", "failed"], 0)
    first = listed(state="suspended", limit=1, include="counts")
    second = listed(state="suspended", limit=1, include="counts", cursor=first["next_cursor"])
    for each in (first, second):
        assert (each["total"], each["counts"]) == (2, none | {"running": 1, "paused": 1, "suspended": 2})
    deleted = listed(state="deleted", q="web", include="counts")
    assert (ids_in(deleted["data"]), deleted["total"]) == ([id_of(gone)], 1)
    assert deleted["counts"] == none | {"running": 1, "deleted": 1}
    assert set(listed()) == {"data", "next_cursor"}

    check_every_sort(api, "/v1/sandboxes", ["created", "name", "state", "template"])
    check_every_sort(api, "/v1/sandboxes", ["name"], template="base", state=["suspended", "deleted"])


def check_snapshot_list(api):
    def take(box, **fields):
        return api.post(box + "/snapshots", {"memory": False, **fields}).expect(201).json

    named, nameless = api.create(name="Trainer"), api.create()
    late, plain, early = take(named, name="run_1:v2"), take(named), take(nameless, name="run_1:v1")
    assert [each["sandbox_name"] for each in (late, plain, early)] == ["Trainer", "Trainer", None]
    assert api.get("/v1/snapshots/" + plain["id"]).json == plain
    searches = {
        "RUN_": [early, late],
        "_1:v2": [late],
        "%": [],
        "train": [plain, late],
        plain["id"]: [plain],
        id_of(nameless): [early],
    }
    for text, expected in searches.items():
        found = page(api, "/v1/snapshots", q=text, include="counts")
        assert (found["data"], found["total"]) == (expected, len(expected)), text
    assert page(api, "/v1/snapshots", sandbox_id=id_of(named), limit=1, include="counts")["total"] == 2
    check_every_sort(api, "/v1/snapshots", ["created", "name"])


def fork(api, box, count=1):
    results = api.post(box + ":fork", {"count": count}).expect(201).json["results"]
    return ["/v1/sandboxes/" + each["sandbox"]["id"] for each in results]


def parents_around(api, box):
    lineage = api.get(box + "/lineage").expect(200).json
    assert not lineage["truncated"]
    return {each["id"]: each["parent_id"] for each in lineage["data"]}


def check_lineage(api):
    root = api.create(name="root")
    (child,) = fork(api, root)
    snapshot = api.post(root + "/snapshots", {"name": "middle", "memory": False}).expect(201).json["id"]
    api.finish(api.delete(root))
    restored = api.create(template=snapshot)
    (grandchild,) = fork(api, restored)
    stranger = create_suspended(api)

    upper = {id_of(root): None, id_of(child): id_of(root)}
    lower = {id_of(restored): snapshot, id_of(grandchild): id_of(restored)}
    for box in (root, child, restored, grandchild):
        assert parents_around(api, box) == upper | {snapshot: id_of(root)} | lower
    assert parents_around(api, stranger) == {id_of(stranger): None}
    described = [(each["kind"], each["name"], each.get("state")) for each in api.listed(child + "/lineage")]
    assert described[:3] == [
        ("sandbox", "root", "deleted"),
        ("sandbox", None, "running"),
        ("snapshot", "middle:default", None),
    ]

    api.delete("/v1/snapshots/" + snapshot).expect(200)
    assert parents_around(api, child) == upper
    assert parents_around(api, grandchild) == lower | {id_of(restored): None}


def check_audit_pages_backwards(api):
    for number in range(5):
        api.put(f"/v1/secrets/paged-{number}", {"value": "a-long-value"}).expect(200)
    oldest_first = api.audit("action=secret.set")
    read = functools.partial(page, api, "/v1/audit", action="secret.set")
    found = read(order="newest", limit=2)["data"]
    while more := read(order="newest", limit=2, before=found[-1]["sequence"])["data"]:
        found += more
    assert found == oldest_first[::-1]
    between = read(after=oldest_first[0]["sequence"], before=oldest_first[3]["sequence"])
    assert between["data"] == oldest_first[1:3]

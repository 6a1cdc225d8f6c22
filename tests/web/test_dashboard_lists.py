"""The tests in tests/js/dashboard that need many sandboxes, and no guests."""

import pytest
from harness import wire
from harness.javascript import run_dashboard_tests

pytestmark = pytest.mark.heavy


def test_lists_are_searched_filtered_sorted_paged_and_acted_on(fake_server, tmp_path):
    assert run_dashboard_tests("dashboard/lists.test.mjs", fake_server, tmp_path) == 5


def test_an_admin_manages_keys_and_quotas_and_reads_the_audit_log(fake_server, tmp_path):
    assert run_dashboard_tests("dashboard/admin.test.mjs", fake_server, tmp_path) == 3


def test_a_page_asks_for_no_more_with_2000_sandboxes_than_with_20(fake_server, tmp_path):
    headers = {"Authorization": "Bearer " + fake_server.env["AIRLOCK_API_KEY"]}

    def add_sandboxes(start, end):
        for number in range(start, end):
            body = {"name": f"box-{number:04}"}
            reply = wire.request(fake_server.address, "POST", "/v1/sandboxes", body, headers).expect(202)
            assert reply.json["operation"]["state"] == "succeeded", reply.json

    assert run_dashboard_tests("dashboard/scale.test.mjs", fake_server, tmp_path, add_sandboxes) == 1
    assert len(fake_server.vms()) == 2000

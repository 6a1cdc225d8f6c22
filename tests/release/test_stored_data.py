"""What users stored with a release opens in every later one. upgrade.py wrote these data directories."""

import contextlib
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness.native import Native
from harness.server import Server, scratch_directory

from release.sample_data import check_sample_data

STORED = Path(__file__).with_name("stored")


def has_plaintext_variables(data):
    return any(b'"KEPT"' in path.read_bytes() for path in data.glob("store/airlock.db*"))


@pytest.mark.parametrize("release", ["database-1", "database-2"])
def test_a_data_directory_of_an_earlier_release_opens_with_all_its_data(release):
    with scratch_directory() as scratch:
        subprocess.run(["tar", "-xf", STORED / f"{release}.tar.xz", "-C", scratch], check=True)
        subprocess.run(["chown", "-R", "airlock:", scratch / "data/store"], check=True)
        with contextlib.closing(sqlite3.connect(scratch / "data/store/audit.db")) as log, log:
            # Age the records: the earlier server may have had a longer retention period than the default.
            log.execute("UPDATE records SET time = time - 200 * 86400000000")
        assert has_plaintext_variables(scratch / "data")
        with Server(scratch / "data", "--pool", "0") as server:
            assert not has_plaintext_variables(server.data)
            api = Native(server)
            (old,) = api.listed("/v1/sandboxes?q=owner%3Dtests&sort=name")
            check_sample_data(server)
            family = api.listed(f"/v1/sandboxes/{old['id']}/lineage")
            assert [each["kind"] for each in family] == ["sandbox", "snapshot", "sandbox"]
            assert [each["parent_id"] for each in family] == [None, old["id"], family[1]["id"]]
            assert "tiny" in [each["template"] for each in api.listed("/v1/builds")]

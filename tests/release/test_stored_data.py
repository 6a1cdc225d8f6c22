"""What users stored with a release opens in every later one. upgrade.py wrote these data directories."""

import subprocess
from pathlib import Path

import pytest
from harness.server import Server, scratch_directory

from release.belongings import check_belongings

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("release", ["database-1", "database-2"])
def test_a_data_directory_of_an_earlier_release_opens_whole(release):
    with scratch_directory() as scratch:
        subprocess.run(["tar", "-xf", STORED / f"{release}.tar.xz", "-C", scratch], check=True)
        subprocess.run(["chown", "-R", "airlock:", scratch / "data/store"], check=True)
        with Server(scratch / "data", "--pool", "0") as server:
            check_belongings(server)

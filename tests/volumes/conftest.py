import pytest
from harness.native import Native

from volumes.support import SIZE_MIB


@pytest.fixture
def api(server):
    return Native(server)


@pytest.fixture
def volume(api):
    """The path of a new volume named `data`."""
    api.post("/v1/volumes", {"name": "data", "size_mib": SIZE_MIB}).expect(201)
    return "/v1/volumes/data"

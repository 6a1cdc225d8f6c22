"""A folder's links are its permission to include."""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"
FOLDERS = {
    str(path.parent.relative_to(SOURCE)).replace("/", "_"): path.parent
    for path in SOURCE.rglob("CMakeLists.txt")
}
SERVER_ONLY = {
    "api",
    "backup",
    "blob",
    "secret_sources",
    "build",
    "cluster",
    "control",
    "gateway",
    "ingress",
    "jail",
    "node",
    "server",
    "store",
}


def reachable_from(module):
    if module not in FOLDERS:
        return {module}
    call = re.search(r"airlock_module\((.*?)\)", (FOLDERS[module] / "CMakeLists.txt").read_text(), re.DOTALL)
    return {module}.union(*map(reachable_from, re.findall(r"airlock_(\w+)", call[1])))


def sources_in(folder):
    return [*folder.rglob("*.h"), *folder.rglob("*.cpp")]


def includes(module, pattern):
    files = sources_in(FOLDERS[module])
    return {name for file in files for name in re.findall(f"#include {pattern}", file.read_text())}


def test_a_folder_includes_only_the_folders_that_it_links():
    assert "control" in includes("api", r'"(\w+)/')
    assert reachable_from("base") == {"base"}
    for module in FOLDERS:
        included = {name.replace("/", "_") for name in includes(module, r'"((?:net/)?[^/"]+)')}
        assert included <= reachable_from(module), module


def test_the_client_links_none_of_the_servers_libraries():
    assert reachable_from("server") >= SERVER_ONLY
    assert not reachable_from("cli") & SERVER_ONLY


def test_only_the_http_folder_sees_beast():
    assert [module for module in FOLDERS if includes(module, "<boost/beast")] == ["net_http"]
    assert not any("boost/beast" in header.read_text() for header in SOURCE.rglob("*.h"))


def included_by(file):
    """Returns the project's headers that a file includes, directly or through other headers."""
    found, pending = set(), [file]
    while pending:
        for name in set(re.findall(r'#include "([^"]+)"', pending.pop().read_text())) - found:
            found.add(name)
            if (SOURCE / name).exists():
                pending.append(SOURCE / name)
    return found


def test_the_apis_and_the_ingress_never_see_the_agents_protocol():
    protocol = {"proto/guest.pb.h", "node/guest/agent_call.h"}
    assert protocol <= included_by(SOURCE / "control/guest/guest_files.cpp")
    for file in sources_in(FOLDERS["api"]) + sources_in(FOLDERS["ingress"]):
        assert not protocol & included_by(file), file
        assert not re.search(r"\bguest::|\bAgentCall\b", file.read_text()), file


def test_the_apis_never_use_the_database():
    for file in sources_in(FOLDERS["api"]):
        assert not re.search(r"\.database\b|store::Database", file.read_text()), file

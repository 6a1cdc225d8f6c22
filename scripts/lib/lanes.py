"""lanes.py [--all]: runs the test suites in parallel, and writes each suite's output to build/tests-NAME.log.

Each pytest suite is a separate process, with its own network namespace and its own shared server.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

BUILD = Path("build").absolute()
PYTEST = [str(BUILD / "venv/bin/python"), "-m", "pytest", "-c", "tests/pytest.ini", "--durations=15"]


@dataclass(frozen=True)
class Suite:
    """The durations are rough seconds on two cores, and only order the suites. None means --all only."""

    name: str
    paths: str
    default_seconds: int | None
    all_seconds: int


PYTEST_SUITES = [
    Suite("cluster", "tests/cluster", 60, 1600),
    Suite("build", "tests/build", 260, 1000),
    Suite("third-party", "tests/third_party", 170, 480),
    Suite("node", "tests/node tests/jail", 190, 470),
    Suite("gateway", "tests/gateway", 400, 1200),
    Suite("cli", "tests/release tests/cli tests/client tests/ingress", 230, 420),
    Suite("control", "tests/control tests/server", 220, 400),
    Suite("api-v1", "tests/api/v1 tests/web", 330, 900),
    Suite("volumes", "tests/volumes", 150, 400),
    Suite("backup", "tests/backup", 130, 400),
    Suite("interpreter", "tests/templates/interpreter", None, 500),
    Suite("desktop", "tests/templates/desktop", None, 900),
    Suite("mcp-gateway", "tests/templates/mcp_gateway", None, 250),
    Suite("sdk-methods", "tests/sdk_methods", None, 200),
    Suite("evals", "tests/evals", None, 450),
    Suite("agents", "tests/agents", None, 600),
    Suite("bench", "tests/bench", 10, 260),
]
# Every test that no suite above names, so that a new folder is never left out.
REST = Suite("rest", "tests", 200, 230)
UPGRADE = Suite("upgrade", "tests/release/upgrade.py tests/cluster/upgrade.py", None, 150)
SANITIZED = Suite("sanitized", "", None, 140)
NATIVE_SUITES = [Suite("vm", "", 60, 60), Suite("unit", "", 20, 20)]

LEFT_OUT = "airlock: not run: the tests marked heavy, the sanitizers and the upgrade; see scripts/test --all"
NO_UPGRADE = f"""{"#" * 80}
## SKIPPED: THE UPGRADE FROM THE LAST RELEASE WAS NOT TESTED
## Set AIRLOCK_TEST_EARLIER to the path of that release's `airlock` program.
{"#" * 80}"""


def commands(everything: bool, upgrade: bool) -> dict[str, list[str]]:
    """Returns each suite's command, longest first, so that no lane is left running alone at the end."""

    def pytest(suite: Suite) -> list[str]:
        selection = [] if everything else ["-m", "not heavy"]
        return [*PYTEST, "--basetemp", str(BUILD / f"pytest-{suite.name}"), *selection, *suite.paths.split()]

    found = {suite: pytest(suite) for suite in [*PYTEST_SUITES, REST]}
    found[REST] += [f"--ignore={path}" for suite in PYTEST_SUITES for path in suite.paths.split()]
    found[SANITIZED] = ["scripts/lib/run-sanitized", str(BUILD / "sanitized")]
    found |= {suite: [str(BUILD / f"{suite.name}_tests")] for suite in NATIVE_SUITES}
    if upgrade:
        found[UPGRADE] = pytest(UPGRADE)
    seconds = {suite: suite.all_seconds if everything else suite.default_seconds or 0 for suite in found}
    return {suite.name: found[suite] for suite in sorted(found, key=lambda s: -seconds[s]) if seconds[suite]}


def run(name: str, command: list[str]) -> bool:
    began = time.monotonic()
    # A file and not a pipe: a process that a failed test left running would keep a pipe open.
    log = BUILD / f"tests-{name}.log"
    with log.open("w") as output:
        status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    verdict = "FAILED" if status else "passed"
    text = log.read_text(errors="replace")
    print(f"{text}airlock: the suite `{name}` {verdict} in {time.monotonic() - began:.0f} s", flush=True)
    return status == 0


def main(everything: bool) -> int:
    upgrade = bool(os.environ.get("AIRLOCK_TEST_EARLIER"))
    suites = commands(everything, upgrade)
    # A suite uses at most one core, and often waits, so there is one more lane than there are cores.
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)) + 1, 6)) as lanes:
        results = dict(zip(suites, lanes.map(run, suites, suites.values()), strict=True))
    if not everything:
        print(LEFT_OUT)
    elif not upgrade:
        print(NO_UPGRADE)
    if failed := [name for name, passed in results.items() if not passed]:
        print("airlock: these suites failed:", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(everything=sys.argv[1:] == ["--all"]))

"""Runs every suite, a few parts at a time. Each part that starts VMs has a sealed namespace of its own."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build").absolute()
PYTEST = [str(BUILD / "venv/bin/python"), "-m", "pytest", "-c", "tests/pytest.ini", "--durations=15"]
FOLDERS = {
    "cluster": "tests/cluster",
    "clients": "tests/clients tests/ports",
    "lasting": "tests/lasting",
    "templates": "tests/templates",
    "egress": "tests/egress",
    "native": "tests/native tests/dashboard",
    "interpreter": "tests/interpreter",
    "bench": "tests/test_bench.py",
    "release": "tests/release tests/containment",
    "cli": "tests/cli",
}
# The longest first, so that no core waits for one in the end. `rest` has what no other part names.
ORDER = "cluster clients lasting rest egress templates native interpreter bench sanitized release cli vm unit"


def commands() -> dict[str, list[str]]:
    def pytest(name: str, words: list[str]) -> list[str]:
        return [*PYTEST, "--basetemp", str(BUILD / f"pytest-{name}"), *words]

    named = {name: paths.split() for name, paths in FOLDERS.items()}
    rest = ["tests", *(f"--ignore={path}" for paths in named.values() for path in paths)]
    parts = {name: pytest(name, words) for name, words in ({"rest": rest} | named).items()}
    parts["sanitized"] = ["scripts/lib/run-sanitized", str(BUILD / "sanitized")]
    parts |= {name: [str(BUILD / f"{name}_tests")] for name in ("vm", "unit")}
    return {name: parts[name] for name in sorted(parts, key=ORDER.split().index)}


def run(name: str, command: list[str]) -> bool:
    began = time.monotonic()
    # Not a pipe, which whatever a failed test left running would keep open.
    log = BUILD / f"tests-{name}.log"
    with log.open("w") as output:
        status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    verdict = "FAILED" if status else "passed"
    text = log.read_text(errors="replace")
    print(f"{text}airlock: the part `{name}` {verdict} in {time.monotonic() - began:.0f} s", flush=True)
    return status == 0


def main() -> int:
    parts = commands()
    # A part keeps one core busy, or waits.
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)) + 1, 6)) as lanes:
        results = dict(zip(parts, lanes.map(run, parts, parts.values()), strict=True))
    if failed := [name for name, passed in results.items() if not passed]:
        print("airlock: these parts failed:", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

"""tidy.py BUILD JOBS FILE...: runs clang-tidy on those of the files that are sources.

Most of clang-tidy's time goes to third-party headers, so the sources of one target are checked as one
translation unit, with a plugin that keeps the checks out of those headers.
A unit that has passed is skipped until its flags, its files or the checks change.
"""

import hashlib
import json
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

CLANG_TIDY = "clang-tidy-19"
CONFIG = Path(__file__).resolve().parents[2] / ".clang-tidy"
PLUGIN = Path(__file__).resolve().with_name("own_code_only.cpp")
PLUGIN_FLAGS = ["-std=c++17", "-isystem/usr/lib/llvm-19/include"]


@dataclass
class Unit:
    name: str
    flags: list[str]
    sources: list[Path] = field(default_factory=list)


def flags_of(command: str) -> list[str]:
    """Without warnings, which the build reports."""
    words = shlex.split(command)
    return [word for word in words[1 : words.index("-o")] if not word.startswith("-W")]


def units_of(build: Path, sources: set[Path]) -> list[Unit]:
    units: dict[str, Unit] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source not in sources:
            continue
        sources = sources - {source}
        name = re.findall(r"-o \S*CMakeFiles/(\S+)\.dir/", entry["command"])[0]
        flags = flags_of(entry["command"])
        unit = units.setdefault(name, Unit(name, flags))
        unit.flags += [flag for flag in flags if flag.startswith(("-D", "-I")) and flag not in unit.flags]
        unit.sources.append(source)
    if sources:
        sys.exit(f"no target builds {', '.join(map(str, sorted(sources)))}")
    return list(units.values())


def inputs_of(unit: Unit, build: Path) -> list[Path]:
    """The sources, and the project's headers that they include however indirectly."""
    roots = [Path(flag[2:]) for flag in unit.flags if flag.startswith("-I")] + [build]
    found = list(unit.sources)
    for path in found:
        for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
            candidates = (root / name for root in [path.parent, *roots])
            found += [header for header in candidates if header.is_file() and header not in found]
    return found


def fingerprint_of(unit: Unit, build: Path) -> str:
    digest = hashlib.sha256(subprocess.check_output([CLANG_TIDY, "--version"]) + repr(unit).encode())
    for path in [CONFIG, PLUGIN, *inputs_of(unit, build)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def plugin_in(build: Path) -> Path:
    library = build / f"plugin-{hashlib.sha256(PLUGIN.read_bytes()).hexdigest()[:12]}.so"
    if not library.exists():
        subprocess.run(["clang++-19", *PLUGIN_FLAGS, "-shared", "-fPIC", PLUGIN, "-o", library], check=True)
    return library


def findings_in(source: Path, flags: list[str], plugin: Path) -> str:
    command = [
        CLANG_TIDY,
        "--quiet",
        f"--config-file={CONFIG}",
        f"--load={plugin}",
        str(source),
        "--",
        *flags,
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    return result.stdout or f"{result.stderr}{CLANG_TIDY} ended with status {result.returncode}\n"


def check(unit: Unit, build: Path, plugin: Path) -> bool:
    passed = build / f"{unit.name}.passed"
    fingerprint = fingerprint_of(unit, build)
    if passed.exists() and passed.read_text() == fingerprint:
        return True

    began = time.monotonic()
    unity = build / f"{unit.name}.unity{unit.sources[0].suffix}"
    unity.write_text("".join(f'#include "{source}"  // NOLINT\n' for source in unit.sources))
    findings = findings_in(unity, unit.flags, plugin)
    if errors := re.findall(r".*\[clang-diagnostic-error\]", findings):
        # Two files may rightly give one private name to different things.
        print(f"{unit.name}: going file by file, which is slow, because of\n  {errors[0]}", flush=True)
        findings = "".join(findings_in(source, unit.flags, plugin) for source in unit.sources)
    verdict = "FAILED" if findings else "ok"
    print(f"{findings}{unit.name}: {verdict} ({time.monotonic() - began:.0f} s)", flush=True)
    if not findings:
        passed.write_text(fingerprint)
    return not findings


def main(build: Path, jobs: int, files: list[Path]) -> int:
    units = units_of(build, {path for path in files if path.suffix != ".h"} - {PLUGIN})
    if PLUGIN in files:
        units.append(Unit("plugin", PLUGIN_FLAGS, [PLUGIN]))
    # The largest first, so that no core waits for it in the end.
    units.sort(key=lambda unit: -len(unit.sources))
    plugin = plugin_in(build)
    with ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(lambda unit: check(unit, build, plugin), units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2]), [Path(name) for name in sys.argv[3:]]))

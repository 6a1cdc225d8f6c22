"""`airlock bench`. Its times depend on the host, so no test looks at them."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import host
from harness.server import AIRLOCK, ROOT, VMM, Server, airlock
from harness.waiting import WAIT_TIMEOUT, wait_until


def bench(*flags, **options):
    result = airlock("bench", "--vmm", VMM, *flags, text=True, timeout=5 * WAIT_TIMEOUT, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def has_row(report, name):
    return re.search(rf"^{name} +\d", report, re.MULTILINE)


def descendants(pid):
    return {each for child in host.children(pid) for each in {child} | descendants(child)}


def data_directories(pids):
    for pid in pids:
        try:
            words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
        except OSError:
            continue
        if "--data-dir" in words:
            yield Path(words[words.index("--data-dir") + 1])


def loop_devices_below(directory):
    return [line for line in subprocess.getoutput("losetup --all").splitlines() if str(directory) in line]


@pytest.mark.heavy
def test_the_start_benchmark_prints_its_rows():
    report = bench("--only", "start", "--rounds", "1", "--python", sys.executable)
    for row in ("pool hit", "long-running sandbox", "long-running sandbox, SDK", "pool miss", "bare VMM"):
        assert has_row(report, row), report
    for runtime in ("runc", "runsc"):
        assert re.search(rf"^{runtime} run +1 ", report, re.MULTILINE), report
    assert re.findall(r"target (\S+) or", report) == ["0.7", "3", "1.3", "0.15", "4", "1.1", "3", "1.5"]
    assert "suspend" not in report


@pytest.mark.heavy
def test_several_runs_give_each_figure_as_json_with_its_median():
    results = json.loads(bench("--only", "start", "--rounds", "1", "--rate", "1", "--runs", "3", "--json"))
    figures = {each.pop("name"): each for each in results}
    miss = figures["pool miss / bare VMM"]
    assert (miss["part"], miss["at_most"], len(miss["values"])) == ("start", 1.1, 3)
    assert (miss["median"], miss["met"]) == (sorted(miss["values"])[1], miss["median"] <= 1.1)
    unmeasured = {"part": "start", "at_most": 1.3, "values": [], "median": None, "met": None}
    assert figures["the same, through the SDK"] == unmeasured


@pytest.mark.parametrize(
    ("flags", "targets"),
    [
        (["load", "--seconds", "1", "--burst", "6"], ["0.85", "1.2", "0.8", "1.2"]),
        (["density", "--alive", "2", "--suspended", "2"], ["2"] + ["1.2"] * 6),
        (["work", "--sandboxes", "1"], ["0.6", "1.1"]),
        (["neighbours"], ["3"]),
        (["streams"], ["0.7"] * 3),
        (["workspace", "--files", "100"], ["2"]),
        (["volumes"], ["0.5", "0.5", "3", "1"]),
        (["gateway", "--nginx", ROOT / "build" / "nginx"], ["1"] * 3),
    ],
    ids=["load", "density", "work", "neighbours", "streams", "workspace", "volumes", "gateway"],
)
@pytest.mark.heavy
def test_each_benchmark_reports_a_result_for_each_target(flags, targets):
    report = bench("--rounds", "1", "--only", *flags)
    assert re.findall(r"target (\S+) or \w+: (?:met|MISSED)", report) == targets, report


@pytest.mark.heavy
def test_the_storage_benchmark_reports_both_filesystems_and_checks_targets_with_reflinks():
    report = bench("--only", "storage", "--rounds", "1", "--dirty-mib", "64")
    _, xfs, ext4 = re.split("^xfs, with reflinks|^ext4, without reflinks", report, flags=re.MULTILINE)
    sizes = ["512 MiB, 8 dirty", "4096 MiB, 8 dirty", "4096 MiB, 64 dirty"]
    rows = [f"{verb}, {size}" for verb in ("suspend", "wake") for size in sizes]
    for row in [*rows, "pool miss, 512 MiB", "restore snapshot 1", "restore snapshot 20"]:
        assert has_row(xfs, row) and has_row(ext4, row), report
    assert re.findall(r"target (\S+) or less", xfs) == ["2", "2", "1.2", "2", "1.5"]
    assert "target" not in ext4


@pytest.mark.heavy
def test_the_templates_benchmark_checks_rebuilds_and_space_and_lists_what_it_skipped():
    report = bench("--only", "templates", "--rounds", "1")
    assert has_row(report, "first build") and has_row(report, "cached rebuild"), report
    assert re.findall(r"target (\S+) or less", report) == ["0.1", "2", "1.5"]
    assert "NOT MEASURED ON THE CODE INTERPRETER" in report


@pytest.mark.heavy
def test_the_layers_benchmark_checks_each_target():
    sizes = "--rounds", "1", "--images", "1", "--image-mib", "1", "--templates", "11"
    report = bench("--only", "layers", *sizes)
    assert re.findall(r"target (\S+) or less", report) == ["3", "3", "40", "1.2", "1", *["1.2"] * 4], report


def test_a_filesystem_that_cannot_be_made_is_named_with_the_reason(tmp_path):
    for name in ("mkfs.xfs", "mkfs.ext4"):
        (tmp_path / name).write_text("#!/bin/sh\necho out of order; exit 1\n")
        (tmp_path / name).chmod(0o755)
    report = bench("--only", "storage", env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert "NOT MEASURED ON xfs, SO NO STORAGE TARGET WAS CHECKED" in report
    assert "NOT MEASURED ON ext4" in report
    assert "out of order" in report


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)], ids=["ctrl-c", "kill-9"]
)
def test_an_interrupted_run_leaves_nothing(send, number):
    command = [AIRLOCK, "bench", "--vmm", VMM, "--only", "storage"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            data = wait_until(lambda: next(data_directories(descendants(process.pid)), None), "a server runs")
            scratch = data.parents[1]
            wait_until(Server(data).cgroups, "a VM runs")
            assert loop_devices_below(scratch)
            started = descendants(process.pid)
        finally:
            send(process.pid, number)
    assert process.returncode != 0
    wait_until(lambda: not any(map(host.alive, started)), "its processes have ended")
    wait_until(lambda: not loop_devices_below(scratch), "its loop devices are free")
    assert not scratch.exists()
    assert not Server(data).cgroups()

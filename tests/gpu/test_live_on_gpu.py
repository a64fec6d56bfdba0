"""Watching a CUDA program while it runs."""

import json
import shutil
import subprocess
import sys
import time

import pytest
from browser import served
from harness import RAFTER, query, run
from test_tracy import WORK

STEPS = """import select, time, torch
values = torch.ones(1 << 20, device="cuda")
print(flush=True)
input()
while not select.select([0], [], [], 0.002)[0]:
    (values * 2).sum().item()
"""


def recording(capture, *flags):
    command = [
        RAFTER,
        "profile",
        "--counters",
        "off",
        *flags,
        "-o",
        capture,
        "--",
        sys.executable,
        "-c",
        STEPS,
    ]
    return subprocess.Popen(
        command, text=True, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    )


def test_the_timeline_has_the_latest_kernels(tmp_path):
    capture = tmp_path / "run"
    with recording(capture) as profile:
        profile.stdout.readline()
        print(file=profile.stdin, flush=True)
        manifest = json.loads((capture / "manifest.json").read_text())
        origin = manifest["start_ns"] + manifest["wall_offset_ns"]
        ends = []
        with served(capture, "--live") as server:
            for _ in range(10):
                time.sleep(0.5)
                assert server.ask("progress")["state"] == "live"
                end = server.ask("outline")["end"]
                ends.append(end)
                print(f"{(time.time_ns() - origin - end) / 1e9:.2f} s behind")
            latest = server.ask("search", search="reduce_kernel")
        profile.communicate()
    assert ends == sorted(ends) and ends[-1] > ends[0] and latest["found"]["slices"]


@pytest.mark.skipif(not shutil.which("tracy-capture"), reason="Tracy 0.13's own tools are not on PATH")
def test_tracy_has_the_same_kernels(tmp_path, monkeypatch):
    capture, saved = tmp_path / "run", tmp_path / "run.tracy"
    monkeypatch.setenv("TRACY_PORT", "0")
    with recording(capture, "--tracy") as profile:
        port = next(line for line in profile.stderr if "127.0.0.1:" in line).rpartition(":")[2].strip()
        with subprocess.Popen(
            ["tracy-capture", "-a", "127.0.0.1", "-p", port, "-o", saved], stdout=subprocess.DEVNULL
        ):
            profile.stdout.readline()
            print(file=profile.stdin, flush=True)
            time.sleep(2)
            profile.communicate()
    # It does not quote the commas in a kernel's name.
    rows = run("tracy-csvexport", "-g", saved).stdout.splitlines()[1:]
    durations = sorted(int(row.rpartition(",")[2]) for row in rows)
    assert len(durations) > 100 and durations == sorted(ns for _, ns in query(capture, WORK))

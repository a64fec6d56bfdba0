"""The wheel that RAFTER_WHEEL names, with the CUPTI that pip installed for PyTorch. Needs an NVIDIA GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import contextlib, sys, rafter, torch
torch.cuda._sleep(1000)
torch.cuda.synchronize()
with rafter.profile("capture") if sys.argv[1] == "block" else contextlib.nullcontext():
    for _ in range(50):
        with rafter.range("work"):
            torch.cuda._sleep(100_000)  # line 8
        rafter.step()
    torch.cuda.synchronize()
    print(*{line.split(maxsplit=5)[5] for line in open("/proc/self/maps") if "/libcupti." in line}, sep="")
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    if "RAFTER_WHEEL" not in os.environ:
        pytest.skip("RAFTER_WHEEL is not set")
    site = tmp_path_factory.mktemp("site-packages")
    install = "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, os.environ["RAFTER_WHEEL"]
    subprocess.run([sys.executable, *install], check=True)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("RAFTER_", "CUDA_HOME"))}

    def run(folder, *arguments):
        command = [sys.executable, *arguments]
        options = {"cwd": folder, "env": env | {"PYTHONPATH": str(site)}, "timeout": 300}
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout

    return run


@pytest.mark.parametrize(("way", "launches"), [("whole", 51), ("block", 50)])
def test_it_records_pytorch(python, tmp_path, way, launches):
    (tmp_path / "train.py").write_text(SCRIPT)
    launcher = ["-m", "rafter", "profile", "-q", "-o", "capture", "--", sys.executable] * (way == "whole")
    [cupti] = python(tmp_path, *launcher, "train.py", way).strip().splitlines()
    assert "nvidia" in Path(cupti).parts, "this CUPTI is not the one that pip installed for PyTorch"

    def query(sql):
        rows = json.loads(python(tmp_path, "-m", "rafter", "query", "capture", sql, "--format", "json"))
        return [tuple(row.values()) for row in rows]

    assert query("SELECT count(*) FROM dispatches WHERE kernel LIKE '%spin_kernel%'") == [(launches,)]
    assert query("SELECT count(*) FROM dispatches JOIN ranges USING (range_id) WHERE name = 'work'") == [
        (50,)
    ]
    losses = query("SELECT kind FROM losses WHERE kind != 'samples-lost'")
    assert losses == [("no-tensors",)] * (way == "block")
    report = json.loads(python(tmp_path, "-m", "rafter", "analyze", "capture", "--format", "json"))
    assert {row["line"]: row["kernels"] for row in report["source_lines"]}[8] == 50

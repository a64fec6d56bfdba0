"""How long a transformer's whole roofline takes with exact counters, beside Nsight Compute. Needs PyTorch and ncu."""

import subprocess
import sys
import tempfile
from pathlib import Path

from turns import RAFTER, analyze, query, report

NCU = ["ncu", "--clock-control", "none", "--cache-control", "none", "--csv", "--page", "raw"]
# Enough for a kernel that runs once a step to take every pass.
STEPS = 16


def text_of(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def training(steps: int) -> list[str]:
    return [sys.executable, str(Path(__file__).resolve().with_name("train.py")), str(steps), "--window"]


def seconds_of(*command: str) -> float:
    return float(text_of(*command).partition("seconds")[2].split()[0])


def counters_of(*flags: str) -> str:
    """What Rafter counts on this GPU with those flags, as a value for ncu's --metrics."""
    capability = text_of("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader").split()[0]
    arch = "sm_" + capability.replace(".", "")
    plan = text_of(RAFTER, "profile", "--dry-run", "--arch", arch, *flags, "--", "true")
    return ",".join(plan.splitlines()[1:])


def kernels_without_flops(capture: Path) -> list[str]:
    kernels = analyze(capture, "-b", "flops")["kernels"]
    return [row["name"] for row in kernels if row.get("metrics", {}).get("flops", {}).get("value") is None]


def compare(folder: Path) -> None:
    capture = folder / "capture"
    flags = ["--roof-only", "--start-paused", "-o", str(capture)]
    ours = seconds_of(RAFTER, "profile", *flags, "--", *training(STEPS))
    if losses := query(capture, "SELECT kind, count, reason FROM losses"):
        raise SystemExit(f"records were lost, so the time is too low: {losses}")
    if missing := kernels_without_flops(capture):
        raise SystemExit(f"not every kernel was covered, so the time is too low: {missing}")
    flags = ["--metrics", counters_of("--roof-only"), "--profile-from-start", "off"]
    theirs = seconds_of(*NCU, *flags, "--log-file", str(folder / "ncu.csv"), *training(1))
    totals = query(capture, f"SELECT count(*) // {STEPS}, count(disturbed) FROM dispatches")
    launches, counted = totals.split(",")
    print(
        f"  {counted} launches counted in {ours:.1f} s; ncu needs {theirs:.0f} s for the {launches} of one step"
    )
    report("every kernel's roofline / one step under Nsight Compute", ours / theirs, 0.1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch))

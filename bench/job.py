"""The report of a job of generated ranks, at two lengths. Usage: job.py [RANKS [FOLDER]]

Captures that FOLDER already has are used again.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from turns import BUILD, RAFTER, analyze, report

STEPS = (30, 300)


@dataclass(order=True)
class Cost:
    processor_seconds: float
    seconds: float
    gigabytes: float


def cost_of(*command: object) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)


def generate(capture: Path, ranks: int, steps: int) -> None:
    if not capture.exists():
        subprocess.run(["cmake", "--build", BUILD, "--target", "job_generator"], check=True)
        cost = cost_of(BUILD / "bench" / "job_generator", capture, ranks, steps)
        print(f"writing a rank's tables and summary: {cost.processor_seconds / ranks:.3f} processor s")
    files = [file for file in capture.rglob("*") if file.is_file()]
    summaries = sum(file.stat().st_size for file in files if file.parent.name == "summaries")
    print(
        f"{steps * 101:,} kernels a rank: {len(files) / ranks:.1f} files and "
        f"{sum(file.stat().st_size for file in files) / ranks / 1e3:.0f} kB, of which {summaries / ranks / 1e3:.0f} kB summary"
    )
    answer = analyze(capture)
    report(
        "kernels missing", abs(ranks * steps * 101 - sum(kernel["count"] for kernel in answer["kernels"])), 0
    )
    report("stragglers missed or made up", [one["evidence"]["rank"] for one in answer["findings"]] != [7], 0)


def run(ranks: int, folder: Path) -> None:
    captures = [folder / f"{ranks}-ranks-{steps}-steps" for steps in STEPS]
    for capture, steps in zip(captures, STEPS, strict=True):
        generate(capture, ranks, steps)
    rounds = [[cost_of(RAFTER, "analyze", capture) for capture in captures] for _ in range(5)]
    short, long = (sorted(costs)[2] for costs in zip(*rounds, strict=True))
    print(f"short: {short}\nlong: {long}")
    scale = max(ranks / 1024, 1)
    report(f"report of {ranks} ranks, s", max(short.seconds, long.seconds), 5 * scale)
    report(f"report of {ranks} ranks, GB", max(short.gigabytes, long.gigabytes), 1)
    report("processor time with ten times the events", long.processor_seconds / short.processor_seconds, 1.15)
    report("memory with ten times the events", long.gigabytes / short.gigabytes, 1.15)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run(int(sys.argv[1]) if sys.argv[1:] else 1024, Path(sys.argv[2] if sys.argv[2:] else scratch))

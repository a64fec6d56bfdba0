"""The report of generated long runs. Usage: long_report.py [side-tables|growth|names|billion]...

The billion needs about 5 GB in the temporary folder.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from turns import BUILD, RAFTER, report


def measure(*command: object) -> tuple[Any, float, float]:
    """The JSON that it prints, seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE)
    assert process.stdout
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    assert status == 0, command
    return json.loads(output), seconds, usage.ru_maxrss * 1024 / 1e6


def generate_and_analyze(events: float, *names: str) -> tuple[Any, Any, float, float]:
    """What was planted, the report, and the report's seconds and megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder) / "capture"
        truth, seconds, megabytes = measure(BUILD / "bench" / "run_generator", capture, events, *names)
        print(
            f"{truth['events']:,} events, written with their totals in {seconds:.0f} s and {megabytes:.0f} MB"
        )
        runs = [measure(RAFTER, "analyze", capture, "--format", "json") for _ in range(3)]
        return truth, *sorted(runs, key=lambda run: run[1])[1]


def check(truth: Any, found: Any) -> None:
    totals = {row["name"]: {"count": row["count"], "total_ns": row["total_ns"]} for row in found["kernels"]}
    report("kernels with a wrong total", sum(totals.get(k) != v for k, v in truth["kernels"].items()), 0)
    [summary] = found["step_summary"]
    report("steps miscounted", abs(summary["count"] + summary["warmup_count"] - truth["steps"]), 0)
    report("slow steps missed", [row["step"] for row in found["slow_steps"]] != [truth["slow_step"]], 0)
    notes = {note["kind"]: note["text"] for note in found["step_notes"]}
    report("late slowdowns missed", "flash_attention" not in notes.get("trend", ""), 0)
    gain = sum(finding["gain_ns"] for finding in found["findings"] if finding["rule"] == "data-loading")
    report("error of the planted fault's gain", abs(gain / truth["loading_ns"] - 1), 0.05)


def growth() -> None:
    tenth = generate_and_analyze(3e6)[3]
    truth, found, seconds, megabytes = generate_and_analyze(3e7)
    check(truth, found)
    report("report, s", seconds, 2)
    report("report, MB", megabytes, 500)
    report("memory over that of a tenth the size", megabytes / tenth, 1.5)


def names() -> None:
    for kind, events, limit in [("kernels", 2.14e6, 500), ("ranges", 1.91e7, 400)]:
        _, found, _, megabytes = generate_and_analyze(events, kind)
        report(f"a million names of {kind}, in {len(found[kind])} rows, MB", megabytes, limit)


def side_tables() -> None:
    """Tables that can be long in a run with few kernels."""
    for table in ["allocations", "tensors", "host_samples", "marks", "values", "samples"]:
        tenth, whole = (generate_and_analyze(2e5, table, rows)[3] for rows in ["32", "320"])
        report(f"30 million {table}, MB", whole, 500)
        report("memory over that of a tenth as many", whole / tenth, 1.5)


def billion() -> None:
    truth, found, seconds, megabytes = generate_and_analyze(1e9)
    check(truth, found)
    report("report, s", seconds, 10)
    report("report, MB", megabytes, 1000)


if __name__ == "__main__":
    # The smallest peaks come first, since a child's counts from this process's own.
    for chosen in sys.argv[1:] or ["side-tables", "growth", "names"]:
        {"growth": growth, "names": names, "side-tables": side_tables, "billion": billion}[chosen]()

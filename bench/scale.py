"""Long runs: program memory, capture size and report cost. Usage: scale.py [RUN]..."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from turns import BUILD, ONE_CORE, RAFTER, query, report

# Each is the worker's command, the table that it fills, and the rows that it must leave there.
RUNS = {
    "opencl": (["opencl_worker", "Portable"], "dispatches", 10_000_000),
    "opencl-one-core": (["opencl_worker", "Portable"], "dispatches", 10_000_000),
    "opencl-paced": (["opencl_worker", "Portable"], "dispatches", 7_500_000),
    "cuda": (["cuda_worker"], "dispatches", 10_000_000),
    "ranges": (["range_worker"], "ranges", 100_000_000),
}


def measure_report(capture: Path) -> tuple[float, float]:
    """Seconds and peak gigabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([RAFTER, "analyze", str(capture)], stdout=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def run(name: str, capture: Path) -> None:
    (program, *arguments), table, count = RUNS[name]
    command = [
        RAFTER,
        "profile",
        "--counters",
        "off",
        "-o",
        str(capture),
        "--",
        *(ONE_CORE if name == "opencl-one-core" else []),
        str(BUILD / "bench" / program),
        *arguments,
        f"paced-{count}" if name == "opencl-paced" else str(count),
    ]
    start = time.perf_counter()
    recorder = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    assert recorder.stdout
    megabytes = [float(recorder.stdout.readline()) for _ in range(10)]
    exited = time.perf_counter()
    usage = os.wait4(recorder.pid, 0)[2]
    report("from the program's exit to the summary, s", time.perf_counter() - exited, 3)
    report("the recorder's peak, with its tables and summary, MB", usage.ru_maxrss * 1024 / 1e6, 500)
    print(f"{name}: {time.perf_counter() - start:.1f} s in all; resident MB by tenths: {megabytes}")
    report("rows missing", count - int(query(capture, f"SELECT count(*) FROM {table}")), 0)
    report("growth of the program's memory over the second half, MB", megabytes[-1] - megabytes[4], 16)

    events = sum(
        int(query(capture, f"SELECT count(*) FROM {each}"))
        for each in ("calls", "dispatches", "transfers", "ranges")
    )
    report("bytes an event", sum(file.stat().st_size for file in capture.rglob("*")) / events, 8)
    if table == "dispatches":
        seconds, gigabytes = sorted(measure_report(capture) for _ in range(3))[1]
        report("default report, s", seconds, 2)
        report("default report, GB", gigabytes, 1)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or ["opencl", "ranges"]:
        with tempfile.TemporaryDirectory() as folder:
            run(chosen, Path(folder) / "capture")

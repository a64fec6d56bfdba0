"""What `--counters sampled` costs and how near it comes, on an NVIDIA GPU. Needs PyTorch, CuPy, JAX and ncu."""

import argparse
import csv
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from exact import NCU
from turns import BUILD, RAFTER, analyze, query, report

KNOWN_WORK = [str(BUILD / "tests" / "programs" / "known_work")]
SHORT_KERNELS = [str(BUILD / "tests" / "programs" / "short_kernels")]
# Nsight Compute's counter, the key in `roofline`, what one count is there, and the tolerance.
COMPARED = [
    ("sm__inst_executed_pipe_fma.sum", "fma_instructions", 1, 0.05),
    ("lts__t_sectors.sum", "l2_bytes", 32, 0.05),
    ("sm__pipe_tensor_cycles_active.sum", "tensor_cycles", 1, 0.10),
]
# What is measured, its value, and the most that it may be.
Figure = tuple[str, float, float]


def network(name: str) -> list[str]:
    return [sys.executable, str(Path(__file__).with_name("networks.py")), name]


def new_capture(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=folder))


def profiler(capture: Path, *flags: str) -> list[str]:
    return [RAFTER, "profile", "--no-roof", "-o", str(capture), *flags, "--"]


def output_of(command: list[str]) -> Any:
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout)


def sampled_kernels(capture: Path) -> list[Any]:
    analysis = analyze(capture)
    if not any("roofline" in kernel for kernel in analysis["kernels"]):
        raise SystemExit(f"nothing was sampled: {analysis['quality']}")
    return list(analysis["kernels"])


def slowdown(folder: Path, command: list[str], baseline: Callable[[], list[str]]) -> float:
    """Whole runs take turns, since a sampler is at work even while its own program waits. Short runs are the
    worst case: most bursts come early."""
    ratios = []
    for turn in range(4):
        capture = new_capture(folder)
        prefixes = {"sampled": profiler(capture, "-q"), "baseline": baseline()}
        order = sorted(prefixes, reverse=bool(turn % 2))
        times = {name: output_of([*prefixes[name], *command, "5"])["step_ns"] for name in order}
        sampled_kernels(capture)
        ratios.append(times["sampled"] / times["baseline"])
    print("  in each turn:", ", ".join(f"{ratio:.3f}" for ratio in ratios))
    return float(statistics.median(ratios))


def gpu_bound(folder: Path) -> list[Figure]:
    return [("GPU-bound loop, sampled / bare", slowdown(folder, KNOWN_WORK, list), 1.05)]


def launch_bound(folder: Path) -> list[Figure]:
    ratio = slowdown(
        folder, network("transformer"), lambda: profiler(new_capture(folder), "-q", "--counters", "off")
    )
    return [("transformer step, sampled / traced", ratio, 1.03)]


def known_work(folder: Path) -> list[Figure]:
    capture = new_capture(folder)
    known = output_of([*profiler(capture), *KNOWN_WORK, "6"])
    places = {kernel["name"]: kernel["roofline"] for kernel in sampled_kernels(capture)}
    triad = places["triad"]
    return [
        *(
            (f"{name}, error of flops", abs(places[name]["flops"] / known["chain_flops"] - 1), 0.05)
            for name in ("fp32_chain", "fp64_chain")
        ),
        ("triad, error of flops", abs(triad["flops"] / known["triad_flops"] - 1), 0.05),
        ("triad, error of dram_bytes", abs(triad["dram_bytes"] / known["triad_bytes"] - 1), 0.05),
    ]


def short_kernels(folder: Path) -> list[Figure]:
    """L2 holds a kernel's last writes until a later kernel pushes them out, so only their sum is known."""
    figures = []
    for how, flags in {"launched": ["3"], "in a graph": ["3", "graph"]}.items():
        capture = new_capture(folder)
        known = output_of([*profiler(capture, "-q"), *SHORT_KERNELS, *flags])
        places = {kernel["name"]: kernel["roofline"] for kernel in sampled_kernels(capture)}
        for name, (reads, writes) in known.items():
            for key, size in {"dram_read_bytes": reads, "l1_l2_bytes": reads + writes}.items():
                place, what = places[name], f"{name}, {how}, {key}"
                figures.append((f"{what}, error", abs(place[key] - size) / (size or writes), 0.1))
                figures.append(
                    (f"{what}, outside its bar", not place[f"{key}_low"] <= size <= place[f"{key}_high"], 0)
                )
        written = sum(place["dram_write_bytes"] for place in places.values())
        owed = sum(writes for _, writes in known.values())
        figures.append((f"all three, {how}, dram_write_bytes, error", abs(written / owed - 1), 0.05))
    return figures


def short_kernels_alone(folder: Path) -> list[Figure]:
    """Shows how far a count of one kernel at a time can serve as the truth."""
    export, capture, counter = folder / "short.csv", new_capture(folder), "dram__bytes_write.sum"
    flags = ["--profile-from-start", "off", "--print-kernel-base", "mangled", "--metrics", counter]
    known = output_of([*NCU, *flags, "--log-file", str(export), *SHORT_KERNELS, "0"])
    output_of([*profiler(capture, "-q", "-b", counter), *SHORT_KERNELS, "0.5"])
    owed = sum(writes for _, writes in known.values())
    for tool, means in {
        "Nsight Compute": exact_means(export),
        "exact counters": exact_means(capture),
    }.items():
        print(f"     DRAM writes of {tool} / known: {sum(means[name, counter] for name in known) / owed:.3f}")
    return []


def tracing_time(folder: Path) -> list[Figure]:
    """Events time the same kernels in a bare run and a profiled one."""
    capture, program = new_capture(folder), [sys.executable, str(Path(__file__).with_name("many_blocks.py"))]
    bare, traced = output_of([*program, "2"]), output_of([*profiler(capture, "-q"), *program, "6"])
    figures = []
    for place in analyze(capture, "-b", "roofline")["sampled_ranges"]:
        name, kept = place["range"], place["gpu_ns"] / (place["gpu_ns"] + place["tracing_ns"])
        ratio = traced[name] / bare[name]
        figures.append(
            (f"{name}, traced {ratio:.3f} and then {kept * ratio:.3f} of bare", abs(kept * ratio - 1), 0.03)
        )
    return figures


def exact_means(export: Path) -> dict[tuple[str, str], float]:
    rows = query(
        export,
        "SELECT kernel, counter, avg(value) FROM counters JOIN dispatches USING (dispatch_id) GROUP BY ALL",
    )
    return {(kernel, counter): float(mean) for kernel, counter, mean in csv.reader(rows.splitlines())}


def against_exact(name: str, folder: Path) -> list[Figure]:
    capture, export = new_capture(folder), folder / f"{name}.csv"
    output_of([*profiler(capture, "--start-paused"), *network(name), "10"])
    metrics = ",".join(counter for counter, *_ in COMPARED)
    # Child processes are left alone: under Nsight Compute, XLA's compiling can crash and hang.
    settings = "--profile-from-start off --print-kernel-base mangled --target-processes application-only"
    output_of([*NCU, *settings.split(), "--log-file", str(export), "--metrics", metrics, *network(name), "0"])
    exact = exact_means(export)
    kernels = sampled_kernels(capture)
    # A library that tunes itself may choose other kernels in another run.
    common = [kernel for kernel in kernels if (kernel["name"], COMPARED[0][0]) in exact]
    common_pct = sum(kernel["share_pct"] for kernel in common)
    print(f"  {len(common)} of {len(kernels)} kernels, with {common_pct:.0f}% of the time, are in both runs")
    figures = []
    for counter, key, scale, tolerance in COMPARED:
        near = held = 0.0
        for kernel in common:
            place, count = kernel["roofline"], scale * exact[kernel["name"], counter]
            if place[key] is not None:
                near += (
                    kernel["share_pct"] / common_pct * (abs(place[key] - count) <= tolerance * count + 0.5)
                )
                held += place[f"{key}_low"] <= count <= place[f"{key}_high"]
        figures.append((f"{name}, {key}, share of time further off than {tolerance:.0%}", 1 - near, 0.1))
        outside = 1 - held / max(len(common), 1)
        figures.append((f"{name}, {key}, share of kernels outside their error bars", outside, 0.1))
    return figures


def stamped_training(seconds: int) -> list[str]:
    """Prints only the time at which it ended."""
    return ["sh", "-c", '"$@" >/dev/null && date +%s.%N', "sh", *network("transformer"), str(seconds)]


def wait_at_exit(folder: Path) -> list[Figure]:
    capture = new_capture(folder)
    waited = -output_of([*profiler(capture), *stamped_training(60)]) + time.time()
    sampled_kernels(capture)
    return [("seconds from the exit of a 60 s run to its summary", waited, 3)]


def usage_of_sampler(recorder: int) -> tuple[float, float] | None:
    """Its seconds of processor time, and resident megabytes."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, rest = stat.read_text().partition("(")[2].rpartition(") ")
        except OSError:
            continue
        fields = rest.split()
        if name == "rafter-sampler" and int(fields[1]) == recorder:
            ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
            return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6
    return None


def five_minutes(folder: Path) -> list[Figure]:
    capture, readings = new_capture(folder), []
    with subprocess.Popen([*profiler(capture), *stamped_training(300)], stdout=subprocess.PIPE) as recorder:
        while recorder.poll() is None:
            if usage := usage_of_sampler(recorder.pid):
                readings.append((time.monotonic(), *usage))
            time.sleep(0.05)
        print(f"  {time.time() - float(recorder.communicate()[0]):.1f} s from its exit to the summary")
    sampled_kernels(capture)
    cores = max((b[1] - a[1]) / (b[0] - a[0]) for a, b in zip(readings, readings[100:], strict=False))
    half = len(readings) // 2
    early, late = (max(reading[2] for reading in part) for part in (readings[:half], readings[half:]))
    print(
        f"  {early:.0f} MB, {readings[-1][1]:.1f} s of processor time; losses: {query(capture, 'FROM losses') or 'none'}"
    )
    return [
        ("sampler's cores, at its busiest", cores, 1),
        ("sampler's peak memory, second half / first", late / early, 1.05),
    ]


ROWS: dict[str, Callable[[Path], list[Figure]]] = {
    "known-work": known_work,
    "short-kernels": short_kernels,
    "short-kernels-alone": short_kernels_alone,
    "tracing-time": tracing_time,
    **{name: functools.partial(against_exact, name) for name in ("transformer", "convolutional", "jax")},
    "gpu-bound": gpu_bound,
    "launch-bound": launch_bound,
    "exit": wait_at_exit,
    "five-minutes": five_minutes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)} (default: all, about 13 minutes)")
    for row in parser.parse_args().rows or ROWS:
        with tempfile.TemporaryDirectory() as folder:
            for figure in ROWS[row](Path(folder)):
                report(*figure)


if __name__ == "__main__":
    main()

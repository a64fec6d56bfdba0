"""Predicted gains against measured ones, as a Markdown table.

Each program and its repaired twin take turns without Rafter, which gives the gain. Then it is profiled once with
its fault, which gives the prediction. The machine must be idle.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turns import BUILD, RAFTER, analyze

HERE = Path(__file__).resolve().parent
OF_GAIN, OF_STEP = 0.20, 0.03


@dataclass
class Program:
    name: str
    repair: str
    # The findings that may name the fault, of which the first in the report counts. Or else a question.
    rules: tuple[str, ...] = ()
    what_if: str = ""


OPENCL = [
    Program("needless_sync", "Wait once in a step", ("needless-sync",)),
    Program("idle_gap", "Load the table once", ("idle-gap",)),
    Program("launch_bound", "Fuse the launches", ("launch-bound",)),
    Program("allocation", "Keep the buffer", ("allocation-in-loop",)),
    Program("tiny_copies", "Pack the copies", ("tiny-copies",)),
    Program("round_trips", "Keep the data on the device", ("transfers-not-overlapped", "large-read-backs")),
    Program("slow_kernel", "Halve the kernel's work", what_if="kernel:heavy=2x"),
    Program("hidden_kernel", "Quarter it, until the host sets the pace", what_if="kernel:heavy=4x"),
    Program("needless_line", "Delete the line", what_if="line:{line}=gone"),
]
GPU = [
    Program("data_loading", "Load in workers", ("data-loading", "idle-gap")),
    Program("read_backs", "Drop the calls of `.item()`", ("small-read-backs", "needless-sync")),
    Program("launch_bound", "Replay a CUDA graph", ("launch-bound",)),
    Program("pageable", "Pin the batch", ("pageable-copies",)),
    Program("needless_sync", "Drop `synchronize()`", ("needless-sync",)),
    Program("garbage", "Drop `gc.collect()`", ("garbage-collection", "idle-gap")),
    Program("slow_operator", "Halve the products", what_if="operator:aten::mm=2x"),
    Program("needless_line", "Delete the line", what_if="line:{line}=gone"),
]
EXAMPLES = [
    Program("needless_sync", "Wait once", ("needless-sync",)),
    Program("idle_gap", "Load the table once", ("idle-gap",)),
    Program("launch_bound", "Fuse the launches", ("launch-bound",)),
    Program("allocation_in_loop", "Keep the buffer", ("allocation-in-loop",)),
]
FAULTS = BUILD / "examples" / "faults"
PARTS = {
    "opencl": [(HERE / "gains_opencl.py", OPENCL), (FAULTS, EXAMPLES)],
    "gpu": [(HERE / "gains_torch.py", GPU)],
}


def predict(program: Program, source: Path, capture: Path) -> tuple[Any, float | None, str]:
    """The report, the gain, and where that comes from or why there is none."""
    report = analyze(capture)
    if report["replay"][0]["untraced_ns"] is None:
        return report, None, report["replay"][0]["unavailable"]["untraced_ns"]
    if program.what_if:
        marked = [text.endswith("# The needless line.") for text in source.read_text().splitlines()].index(
            True
        )
        question = program.what_if.format(line=f"{source.name}:{marked + 1}")
        return (
            report,
            analyze(capture, f"--what-if={question}")["what_if"][0]["step_gain_ns"],
            f"`{question}`",
        )
    for finding in report["findings"]:
        if finding["rule"] in program.rules:
            return report, finding["step_gain_ns"], finding["step_gain_reason"] or f"`{finding['rule']}`"
    return report, None, "no such finding"


def wall_ns(*command: str | Path) -> int:
    start = time.perf_counter_ns()
    subprocess.run(command, check=True)
    return time.perf_counter_ns() - start


def record(program: Program, source: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    command: list[str | Path]
    if source == FAULTS:
        command = [source / program.name]
        rounds = [(wall_ns(*command), wall_ns(*command, "repaired")) for _ in range(5)]
    else:
        command = [sys.executable, source, program.name]
        rounds = json.loads(subprocess.check_output([*command, "turns"]))
    (folder / "rounds.json").write_text(json.dumps(rounds))
    profile = [RAFTER, "profile", "-q", "--counters", "off", "-o", str(folder / "capture"), "--"]
    (folder / "traced.json").write_bytes(subprocess.check_output([*profile, *command]))


def judge(program: Program, source: Path, folder: Path) -> bool:
    rounds = json.loads((folder / "rounds.json").read_text())
    report, predicted, basis = predict(program, source, folder / "capture")
    step = statistics.median(faulty for faulty, _ in rounds)
    gain = statistics.median(faulty - twin for faulty, twin in rounds)
    # An example does not time itself. Its twin has the same start-up, and each of its steps has one kernel.
    if source == FAULTS:
        gain /= sum(kernel["count"] for kernel in report["kernels"])
        step = report["replay"][0]["measured_ns"] or math.nan
    met = predicted is not None and abs(predicted - gain) <= max(OF_GAIN * abs(gain), OF_STEP * step)
    figures = ["none", "", ""]
    if predicted is not None:
        figures = [
            f"{predicted / 1e6:.3f}",
            f"{(predicted - gain) / abs(gain):+.0%}",
            f"{(predicted - gain) / step:+.1%}",
        ]
    name = f"{program.name}.c" if source == FAULTS else program.name
    cells = [f"`{name}`", program.repair, basis, f"{step / 1e6:.3f}", f"{gain / 1e6:.3f}", *figures]
    print("|", " | ".join(cells), "|", "yes" if met else "**no**", "|", flush=True)
    return met


def main() -> int:
    # The host and a CPU device would otherwise take each other's cores, which a GPU never does.
    os.environ.setdefault("POCL_MAX_PTHREAD_COUNT", "1")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="opencl, gpu, or some of their programs")
    parser.add_argument("--folder", type=Path, help="keep the recordings here")
    parser.add_argument("--score-only", action="store_true", help="read them again, on any machine")
    options = parser.parse_args()
    names = set(options.names) - set(PARTS)
    chosen = [
        (program, source)
        for part in [word for word in options.names if word in PARTS] or ["opencl"]
        for source, programs in PARTS[part]
        for program in programs
        if not names or program.name in names
    ]
    if unknown := names - {program.name for program, _ in chosen}:
        parser.error(f"there is no program {', '.join(sorted(unknown))}")
    print(
        "| Program | Repair | Predicted by | Step, ms | Measured gain, ms | Predicted, ms | Error | Of the step | Met |"
    )
    print("|---" * 9 + "|")
    met = True
    with tempfile.TemporaryDirectory() as scratch:
        for program, source in chosen:
            folder = (options.folder or Path(scratch)) / source.stem / program.name
            if not options.score_only:
                record(program, source, folder)
            met &= judge(program, source, folder)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

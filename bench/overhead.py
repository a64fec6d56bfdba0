"""What tracing costs the program. Usage: overhead.py [BENCHMARK...]; by default, those that need no GPU."""

import glob
import itertools
import math
import operator
import shutil
import statistics
import sys
from pathlib import Path

from turns import BUILD, ONE_CORE, Variant, paired, report, take_turns, turns_of_copies

NO_STACKS = ("--stacks", "off")
STANDBY = ("--standby",)
TRAIN = [sys.executable, str(Path(__file__).resolve().with_name("train.py"))]


def worker(program: str, *arguments: str) -> list[str]:
    return [str(BUILD / "bench" / program), *arguments]


def set_arg() -> None:
    command = ONE_CORE + worker("opencl_worker", "Portable", "set-arg")
    variants = {
        "bare": Variant(command),
        "traced": Variant(command, True),
        "clocks": Variant(ONE_CORE + worker("range_worker", "clocks")),
    }
    times = take_turns(variants, 60)
    report(
        "clSetKernelArg, added cost / two clock_gettime",
        paired(times, lambda t: (t["traced"] - t["bare"]) / t["clocks"]),
        1,
        times,
    )


def enqueue(platform: str, prefix: list[str], limit: float) -> None:
    plain = prefix + worker("opencl_worker", platform, "enqueue")
    variants = {
        "bare": Variant(plain),
        "own-events": Variant(prefix + worker("opencl_worker", platform, "time-events")),
        "traced": Variant(plain, True, flags=NO_STACKS),
        "stacks": Variant(plain, True),
    }
    times = take_turns(variants, 40, restarts=3)
    report(
        f"enqueue on {platform}, traced / own events",
        paired(times, lambda t: t["traced"] / t["own-events"]),
        limit,
        times,
    )
    print(f"     a stack adds {paired(times, lambda t: t['stacks'] - t['traced']):.0f} ns")


def ranges() -> None:
    one = worker("range_worker", "ranges")
    variants = {
        "no-tool": Variant(one),
        "recording": Variant(one, True),
        "two-threads": Variant(worker("range_worker", "two-threads"), True),
        "clocks": Variant(worker("range_worker", "clocks")),
    }
    times = take_turns(variants, 40, restarts=3)
    report("push and pop with no tool, ns", paired(times, lambda t: t["no-tool"]), 2, times)
    report("push and pop / two clock_gettime", paired(times, lambda t: t["recording"] / t["clocks"]), 0.85)
    report(
        "push and pop, two threads / one", paired(times, lambda t: t["two-threads"] / t["recording"]), 1.05
    )


def cuda_launch() -> None:
    command = worker("cuda_worker")
    client = {"CUDA_INJECTION64_PATH": str(BUILD / "bench" / "libnull_cupti_client.so")}
    times = take_turns(
        {
            "bare": Variant(command),
            "null-client": Variant(command, env=client),
            "traced": Variant(command, True, flags=NO_STACKS),
            "stacks": Variant(command, True),
        },
        30,
        restarts=6,
    )
    report(
        "CUDA launch, traced / do-nothing client",
        paired(times, lambda t: t["traced"] / t["null-client"]),
        1.05,
        times,
    )
    report(
        "CUDA launch, with its stack / do-nothing client",
        paired(times, lambda t: t["stacks"] / t["null-client"]),
        1.1,
    )


def standby(what: str, command: list[str], restarts: int = 3, **others: Variant) -> None:
    """Two processes differ by more than the limit, so standing by is the mean of many, with its error.

    The speed after an attach is compared with that of the same process before it.
    """
    variants = {
        "bare": Variant(command),
        "standby": Variant(command, True, flags=STANDBY, attached=True),
        **others,
    }
    half = 12
    levels: dict[str, list[float]] = {name: [] for name in variants}
    changes: dict[str, list[float]] = {name: [] for name in variants}

    def compare(label: str, figures: list[float], bare: list[float], limit: float) -> None:
        error = math.sqrt((statistics.variance(figures) + statistics.variance(bare)) / len(bare))
        ratio = statistics.mean(figures) / statistics.mean(bare)
        report(f"{what}, {label}, give or take {2 * error:.3f}", ratio, limit)

    for _ in range(restarts):
        times = turns_of_copies(variants, 2 * half, copies=12)
        pace = list(map(statistics.median, zip(*itertools.chain(*times.values()), strict=True)))
        print(f"     {what}: {statistics.median(pace):,.0f} ns", flush=True)
        for name, copies in times.items():
            for own in copies:
                relative = list(map(operator.truediv, own, pace))
                levels[name].append(statistics.median(relative[:half]))
                changes[name].append(statistics.median(relative[half:]) / levels[name][-1])
        # A restart can take minutes, so each gives the figures so far.
        for name, limit in {"standby": 1.005, **dict.fromkeys(others, math.inf)}.items():
            compare(f"{name} / bare", levels[name], levels["bare"], limit)
        compare("after an attach / before", changes["standby"], changes["bare"], 1.01)


def opencl_standby(platform: str) -> None:
    standby(f"steps with ranges on {platform}", ONE_CORE + worker("opencl_worker", platform, "steps"))
    # A queue can be given profiling only when it is made, so the driver's own cost of that stays.
    timed = Variant(ONE_CORE + worker("opencl_worker", platform, "timed-queue"))
    standby(
        f"empty kernels on {platform}", ONE_CORE + worker("opencl_worker", platform, "enqueue"), timed=timed
    )


def always_on(what: str, command: list[str]) -> None:
    """Two processes differ by more than the limit, so the windows are compared with the time between them.

    The median turn lies between windows, and all that the mean adds is charged to the windows, noise included.
    They come twelve times as often as in the figure. The benchmarks of standing by measure the time between.
    """
    every = Variant(command, True, flags=("--every", "5s", "--duration", "1s"))
    turns = take_turns({"every": every}, 1, seconds=40)["every"]
    lost = (statistics.mean(turns) / statistics.median(turns) - 1) / 12
    report(f"{what}, --every 60s --duration 1s / between windows", 1 + lost, 1.01)


def flight_recorder(what: str, command: list[str]) -> None:
    variants = {"traced": Variant(command, True), "kept": Variant(command, True, flags=("--keep", "2s"))}
    times = take_turns(variants, 40, restarts=3, seconds=4)
    report(f"{what}, --keep / traced", paired(times, lambda t: t["kept"] / t["traced"]), 1.05, times)


def torch_step() -> None:
    nsys = shutil.which("nsys") or max(glob.glob("/opt/nvidia/nsight-compute/*/host/target-linux-x64/nsys"))
    variants = {
        "bare": Variant([*TRAIN, "turns"]),
        "no-stacks": Variant([*TRAIN, "turns"], True, flags=NO_STACKS),
        "traced": Variant([*TRAIN, "turns"], True),
        # The cheapest settings of each that still trace the GPU.
        "nsys": Variant([nsys, "profile", "-t", "cuda", "-s", "none", "--cpuctxsw=none", *TRAIN, "turns"]),
        "torch.profiler": Variant([*TRAIN, "turns", "--torch-profiler"]),
    }
    times = take_turns(variants, 30, copies=7)
    slowdown = {
        name: paired({"it": times[name], "bare": times["bare"]}, lambda t: t["it"] / t["bare"])
        for name in times
    }
    print(
        "     slowdown of a training step:",
        ", ".join(f"{name} {ratio:.3f}" for name, ratio in slowdown.items()),
    )
    report(
        "training step, traced / without stacks", paired(times, lambda t: t["traced"] / t["no-stacks"]), 1.05
    )
    report("training step, traced / nsys", paired(times, lambda t: t["traced"] / t["nsys"]), 1, times)
    report(
        "training step, traced / torch.profiler",
        paired(times, lambda t: t["traced"] / t["torch.profiler"]),
        1,
    )


BENCHMARKS = {
    "set-arg": set_arg,
    "enqueue": lambda: enqueue("Portable", ONE_CORE, 1.2),
    "ranges": ranges,
    "standby": lambda: opencl_standby("Portable"),
    "always-on": lambda: always_on("steps", ONE_CORE + worker("opencl_worker", "Portable", "steps")),
    "keep": lambda: flight_recorder("steps", ONE_CORE + worker("opencl_worker", "Portable", "steps")),
    "nvidia-standby": lambda: opencl_standby("NVIDIA"),
    "cuda-standby": lambda: standby("CUDA launch", ONE_CORE + worker("cuda_worker")),
    "cuda-always-on": lambda: always_on("CUDA launch", worker("cuda_worker")),
    "torch-standby": lambda: standby("training step", [*TRAIN, "turns", "--one-core"], restarts=2),
    "torch-always-on": lambda: always_on("training step", [*TRAIN, "turns"]),
    "torch-keep": lambda: flight_recorder("training step", [*TRAIN, "turns"]),
    "nvidia-enqueue": lambda: enqueue("NVIDIA", [], 1.1),
    "cuda-launch": cuda_launch,
    "torch-step": torch_step,
}

if __name__ == "__main__":
    for benchmark in sys.argv[1:] or ["set-arg", "enqueue", "ranges", "standby"]:
        BENCHMARKS[benchmark]()

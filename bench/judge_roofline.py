"""Scores the default roofline against Nsight Compute, on an NVIDIA GPU. Needs ncu, and each program's framework.

It keeps the recordings in FOLDER, and with --score-only reads them again on any machine. Tune on transformer, decoding and
sparse, and only then look at the others.
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from exact import NCU, counters_of
from networks import NETWORKS
from sampled import network
from turns import RAFTER, analyze, query, report

SECONDS = "4"
FLAGS: dict[str, list[str]] = {"default": [], "traced": ["--counters", "off"], "pc": ["--pc-sampling"]}
# The metrics of exact counters that count the work under each of the sampled roofs.
ARITHMETIC = {
    "fp64": ["vector_fp64_ops"],
    "fp32": ["vector_fp32_ops"],
    "fp16": ["vector_fp16_ops"],
    "matrix_fp16": ["matrix_fp16_ops", "matrix_bf16_ops"],
    "matrix_fp32": ["matrix_fp32_ops"],
    "matrix_fp64": ["matrix_fp64_ops"],
}
TRAFFIC = {"dram": "dram_bytes", "l2": "l1_l2_bytes"}
# Bytes are counted in a run of one pass. To replay a kernel, Nsight Compute restores its memory, which changes what L2 holds.
EXACT_RUNS = {
    "ncu-work": [name for names in ARITHMETIC.values() for name in names],
    "ncu-bytes": [*TRAFFIC.values(), "l2_bytes", "dram_read_bytes", "dram_write_bytes"],
}
# Between two kernels, Nsight Compute lets data go from L2 to DRAM uncounted. This run counts a whole step in one range.
WHOLE_STEP = "ncu-step"
VARIANTS = ["bare", *FLAGS, *EXACT_RUNS, WHOLE_STEP]
# Bytes that use less of their roof than this share of the limit's do not matter to the limit.
MINOR = 0.25
# Two roofs that are this near are both right as the limit.
TIE = 0.85


@dataclass
class Kernel:
    name: str
    # In one step.
    launches: int
    share: float
    mean_ns: float
    place: Any
    # For one dispatch, by metric.
    truth: dict[str, float]
    has_work: bool
    ceilings: dict[str, float]

    def work(self) -> dict[str, float]:
        return {roof: sum(self.truth[name] for name in names) for roof, names in ARITHMETIC.items()}

    def exact(self, key: str) -> float:
        return sum(self.work().values()) if key == "flops" else self.truth[key]

    def loads(self) -> dict[str, float]:
        amounts = {**self.work(), **{roof: self.truth[key] for roof, key in TRAFFIC.items()}}
        return {roof: amounts[roof] / self.ceilings[roof] for roof in amounts if self.ceilings.get(roof)}

    def has_right_limit(self) -> bool:
        loads = self.loads()
        return loads.get(self.place.get("limit"), -1) >= TIE * max(loads.values())

    def has_right_flops(self) -> bool:
        exact, work = self.exact("flops"), self.work()
        if not self.place.get("gflops"):
            return exact == 0
        parts = {roof: self.place[f"{roof}_flops"] or 0 for roof in ("fp64", "fp32", "fp16")}
        parts[self.place["matrix_roof"]] = self.place["matrix_flops"] or 0
        same_precision = max(parts, key=parts.__getitem__) == max(work, key=work.__getitem__)
        return same_precision and bool(abs(self.place["flops"] - exact) <= 0.15 * exact)

    def has_right_bytes(self, roof: str, key: str) -> bool:
        estimate, exact = self.place.get(key), self.truth[key]
        if estimate is None:
            return False
        most = max(estimate, exact) / self.ceilings[roof] if self.ceilings.get(roof) else float("inf")
        return bool(abs(estimate - exact) <= 0.1 * exact or most < MINOR * max(self.loads().values()))


def joined(capture: Path) -> list[Kernel]:
    """The kernels that Nsight Compute ran too. A library that tunes itself may choose others."""
    sampled = analyze(capture, "-b", "roofline")
    ceilings = {row["roof"]: row["value"] for row in sampled.get("ceilings", [])}

    def counted(run: str) -> dict[str, tuple[int, dict[str, float]]]:
        flags = ["-n", "per_kernel", "--max-stat-num", "1000", "-b", *EXACT_RUNS[run]]
        return {
            row["name"]: (row["count"], {name: row["metrics"][name]["value"] for name in EXACT_RUNS[run]})
            for row in analyze(capture.with_name(f"{run}.csv"), *flags)["kernels"]
        }

    work, traffic = counted("ncu-work"), counted("ncu-bytes")
    opcodes = "SELECT kernel FROM kernel_opcodes GROUP BY 1 HAVING count(*) FILTER (opcode SIMILAR TO 'H(FMA2.*|ADD2|MUL2)') = 0"
    without_fp16 = {name for (name,) in csv.reader(query(capture, opcodes).splitlines())}
    kernels = []
    for row in (row for row in sampled["kernels"] if row["name"] in traffic):
        name = row["name"]
        launches, truth = traffic[name]
        # A run that was cut short has the mean of other launches.
        has_work = work.get(name, (0,))[0] == launches
        truth |= work[name][1] if has_work else dict.fromkeys(EXACT_RUNS["ncu-work"], 0.0)
        # Nsight Compute counts the loading of a constant as an FP16 FMA.
        if name in without_fp16:
            truth["vector_fp16_ops"] = 0
        place = row.get("roofline", {})
        kernels.append(
            Kernel(name, launches, row["share_pct"] / 100, row["mean_ns"], place, truth, has_work, ceilings)
        )
    return kernels


def score(kernels: list[Kernel]) -> list[tuple[str, float, float]]:
    """Each figure is a share that misses, with the most that it may be."""

    def share(among: list[Kernel], misses: Callable[[Kernel], bool]) -> float:
        return sum(one.share for one in among if misses(one)) / sum(one.share for one in among)

    with_work = [one for one in kernels if one.has_work]
    unplaced = share(with_work, lambda one: not (one.has_right_flops() and one.has_right_limit()))
    wrong_bytes = share(kernels, lambda one: not all(map(one.has_right_bytes, TRAFFIC, TRAFFIC.values())))
    without_writes = ["dram_read_bytes", "l1_l2_bytes"]
    wrong_reads = share(kernels, lambda one: not all(map(one.has_right_bytes, TRAFFIC, without_writes)))
    figures = [
        ("time whose operations Nsight Compute lacks", 1 - sum(one.share for one in with_work), 0.1),
        ("time whose bytes Nsight Compute lacks", 1 - sum(one.share for one in kernels), 0.1),
        ("time without the right FLOPs, precision and limit", unplaced, 0.1),
        ("time with the wrong DRAM or L2 bytes", wrong_bytes, 0.1),
        ("the same without DRAM writes", wrong_reads, 0.1),
    ]
    for key in ("flops", *TRAFFIC.values(), "l2_bytes", "dram_read_bytes"):
        barred = [one for one in (with_work if key == "flops" else kernels) if one.place.get(key) is not None]
        held = sum(one.place[f"{key}_low"] <= one.exact(key) <= one.place[f"{key}_high"] for one in barred)
        figures.append(
            (f"of {len(barred)} kernels, the bar misses the true {key}", 1 - held / max(len(barred), 1), 0.05)
        )
    return figures


def score_whole_step(capture: Path, kernels: list[Kernel]) -> list[tuple[str, float, float]]:
    keys = [*TRAFFIC.values(), "dram_write_bytes"]
    (whole,) = analyze(capture.with_name(f"{WHOLE_STEP}.csv"), "-n", "per_kernel", "-b", *keys)["kernels"]
    steps = kernels[0].place["launches"] / kernels[0].launches
    places = [row["roofline"] for row in analyze(capture, "-b", "roofline")["kernels"] if "roofline" in row]
    figures = []
    for key in keys:
        exact = whole["metrics"][key]["value"]
        sampled = sum((place[key] or 0) * place["launches"] for place in places) / steps
        alone = sum(one.truth[key] * one.launches for one in kernels)
        print(
            f"  a step's {key}: {exact / 1e6:.1f} MB; sampled {sampled / exact:.3f} of that, kernel by kernel {alone / exact:.3f}"
        )
        if key in TRAFFIC.values():
            figures.append((f"error of a step's {key}", abs(sampled / exact - 1), 0.1))
    return figures


def describe(one: Kernel) -> str:
    ratios = [
        f"{key} {one.place[key] / one.exact(key):.2f}"
        if one.place.get(key) and one.exact(key)
        else f"{key} -"
        for key in ("flops", *TRAFFIC.values())
    ]
    loads = one.loads()
    return (
        f"  {one.share:4.0%} {one.mean_ns / 1000:7.1f} us  {'  '.join(ratios)}  from {one.place.get('flops_source')}, "
        f"{one.place.get('gflops_text')}, limit {one.place.get('limit')} for {max(loads, key=loads.__getitem__)}: "
        f"{one.name[:60]}"
    )


def step_ns(*command: str | Path) -> float:
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=200).stdout
    return float(json.loads(printed.splitlines()[-1])["step_ns"])


def record(name: str, folder: Path, variants: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    program, times = [*network(name), SECONDS], {}
    for variant in (variant for variant in variants if not variant.startswith("ncu")):
        shutil.rmtree(folder / variant, ignore_errors=True)
        # The window leaves out the kernels that only set the program up.
        profile = [RAFTER, "profile", "-q", "--start-paused", "-o", str(folder / variant)]
        times[variant] = step_ns(*([*profile, *FLAGS[variant], "--"] if variant in FLAGS else []), *program)
        (folder / "times.json").write_text(json.dumps(times))
    # Child processes are left alone: under Nsight Compute, XLA's compiling can crash and hang.
    settings = "--profile-from-start off --print-kernel-base mangled --target-processes application-only"
    for run in (run for run in EXACT_RUNS if run in variants):
        flags = ["--log-file", str(folder / f"{run}.csv"), "--metrics", counters_of("-b", *EXACT_RUNS[run])]
        step_ns(*NCU, *settings.split(), *flags, *network(name), "0")
    if WHOLE_STEP in variants:
        flags = [
            "--log-file",
            str(folder / f"{WHOLE_STEP}.csv"),
            "--metrics",
            counters_of("-b", *EXACT_RUNS["ncu-bytes"]),
        ]
        settings = "--replay-mode app-range --target-processes application-only --print-units base"
        step_ns(*NCU, *settings.split(), *flags, *network(name), "0")


def costs(folder: Path) -> list[tuple[str, float, float]]:
    times = json.loads((folder / "times.json").read_text())
    busy = float(
        query(
            folder / "default",
            "SELECT sum(end_ns - start_ns) / (max(end_ns) - min(start_ns)) FROM dispatches",
        )
    )
    baseline, most = ("bare", 1.05) if busy > 0.9 else ("traced", 1.03)
    print(f"  kernels run for {busy:.0%} of the time; each cost is from one run, so repeat a near miss")
    return [
        (f"step, {variant} / {baseline}", times[variant] / times[baseline], most)
        for variant in ("default", "pc")
        if {variant, baseline} <= set(times)
    ]


def judge(name: str, folder: Path) -> bool:
    figures = costs(folder)
    for variant in (variant for variant in ("default", "pc") if (folder / variant).exists()):
        kernels = joined(folder / variant)
        print(
            f"{name}, {variant}; losses: {query(folder / variant, 'SELECT kind, reason FROM losses') or 'none'}"
        )
        print(*map(describe, kernels[:8]), sep="\n")
        scores = score(kernels) + score_whole_step(folder / variant, kernels)
        figures += [(f"{variant}, {what}", value, most) for what, value, most in scores]
    for what, value, most in figures:
        report(f"{name}, {what}", value, most)
    return all(value <= most for _, value, most in figures)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("programs", nargs="+", choices=NETWORKS)
    parser.add_argument("--score-only", action="store_true")
    parser.add_argument(
        "--record",
        nargs="+",
        choices=VARIANTS,
        default=VARIANTS,
        help="make only these runs, and score later",
    )
    options = parser.parse_args()
    met = True
    for name in options.programs:
        try:
            if not options.score_only:
                record(name, options.folder / name, options.record)
            if options.record == VARIANTS:
                met &= judge(name, options.folder / name)
        except subprocess.SubprocessError as error:
            # The other programs are still worth the GPU's time.
            print(f"MISS {name}: {error}", flush=True)
            met = False
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

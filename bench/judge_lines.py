"""Scores PC samples on an NVIDIA GPU: against Nsight Compute, and on the planted faults. Needs ncu and nvdisasm.

It keeps the recordings in FOLDER, and with --score-only reads them again on any machine.
"""

import argparse
import collections
import csv
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from turns import BUILD, RAFTER, analyze, query, report

SOURCES = Path(__file__).resolve().parents[1] / "examples" / "faults"
# The examples whose fault is one line, and a part of that line.
FAULTS = {
    "uncoalesced_access": "matrix[along_rows",
    "accidental_fp64": "Constant(0.999)",
    "divergence": "is_hard ? turns",
    "register_spills": "0.5f * window[i]",
    "low_occupancy": "data[i] *= 2",
    "unused_matrix_units": "sum += __half2float",
}
EXAMPLES = (*FAULTS, "bank_conflicts")
# Nsight Compute's source page shortens the names of some reasons.
REASONS = {
    "dispatch": "dispatch_stall",
    "imc": "imc_miss",
    "lg": "lg_throttle",
    "long_sb": "long_scoreboard",
    "math": "math_pipe_throttle",
    "mio": "mio_throttle",
    "no_inst": "no_instructions",
    "short_sb": "short_scoreboard",
    "sleep": "sleeping",
    "tex": "tex_throttle",
}
Tally = collections.Counter[str]


def timed(*command: str | Path) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=120)
    return time.monotonic() - start


def record(name: str, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    program, profile = BUILD / "examples" / "faults" / name, [RAFTER, "profile", "-q", "-o"]
    seconds = {
        "bare": timed(program),
        "default": timed(*profile, folder / "default", "--", program),
        "pc": timed(*profile, folder / "pc", "--pc-sampling", "--", program),
        "exact and pc": timed(
            *profile, folder / "exact", "--pc-sampling", "--counters", "exact", "--", program
        ),
    }
    settings = (
        "--clock-control none --cache-control none --section SourceCounters --import-source yes -s 5 -c 1"
    )
    seconds["ncu, one launch"] = timed("ncu", *settings.split(), "-o", folder / "ncu", program)
    page = ["--page", "source", "--print-source", "cuda,sass", "--csv"]
    (folder / "ncu.csv").write_bytes(
        subprocess.check_output(["ncu", "--import", folder / "ncu.ncu-rep", *page])
    )
    (folder / "seconds.json").write_text(json.dumps(seconds))


def theirs(export: Path) -> tuple[Tally, Tally]:
    """The samples by line and by reason.

    An inlined instruction may be listed under its line in the header, and again under the line that calls it.
    """
    instructions: dict[str, tuple[str, dict[str, str]]] = {}
    file, line, header = "", "", []
    for row in csv.reader(export.read_text().splitlines()):
        if row[:1] == ["File Path"]:
            file = Path(row[1]).name
        elif row[:1] == ["Line No"]:
            header = row
        elif row and row[0].isdigit():
            line = f"{file}:{row[0]}"
        elif row[2:] and row[2].startswith("0x") and not (row[2] in instructions and file.endswith(".cu")):
            instructions[row[2]] = line, dict(zip(header, row, strict=True))
    lines, reasons = Tally(), Tally()
    for line, cells in instructions.values():
        lines[line] += int(cells["# Samples"])
        for column in (column for column in cells if column.startswith("stall_") and " " not in column):
            reason = column.removeprefix("stall_")
            reasons[REASONS.get(reason, reason)] += int(cells[column])
    return lines, reasons


def ours(capture: Path) -> tuple[Tally, Tally]:
    """Like Nsight Compute, by the innermost line."""
    lines, reasons = Tally(), Tally()
    rows = query(capture, "SELECT file, line, vendor_stall, samples FROM pc_samples")
    for file, line, reason, samples in csv.reader(rows.splitlines()):
        lines[f"{Path(file).name}:{line}"] += int(samples)
        reasons[reason] += int(samples)
    return lines, reasons


def points_apart(one: Tally, other: Tally) -> float:
    if not (one.total() and other.total()):
        return 100
    for key, _ in other.most_common(3):
        print(
            f"  {key}: {one[key] / one.total():.0%}, and {other[key] / other.total():.0%} in Nsight Compute"
        )
    return max(100 * abs(one[key] / one.total() - other[key] / other.total()) for key in one | other)


def judge(name: str, folder: Path) -> list[tuple[str, float, float]]:
    seconds = json.loads((folder / "seconds.json").read_text())
    print(f"{name}:", ", ".join(f"{what} {value:.1f} s" for what, value in seconds.items()))
    for variant in ("pc", "exact"):
        print(
            f"  losses with {variant}: {query(folder / variant, 'SELECT kind, reason FROM losses') or 'none'}"
        )
    has_roofline = any(row.get("roofline", {}).get("limit") for row in analyze(folder / "default")["kernels"])
    figures = [("the short program has no default roofline", float(not has_roofline), 0.0)]
    if name in FAULTS:
        source = (SOURCES / f"{name}.cu").read_text().splitlines()
        line = next(number for number, text in enumerate(source, 1) if FAULTS[name] in text)
        first = [row["line"] for row in analyze(folder / "pc").get("kernel_lines", [])][:1]
        findings = analyze(folder / "exact")["findings"]
        named = [one["evidence"].get("line") for one in findings if one["rule"] == name.replace("_", "-")]
        figures.append((f"line {line} is not first, but {first}", first != [line], 0))
        figures.append((f"the finding does not name line {line}, but {named}", named != [line], 0))
    tallies = zip(("lines", "stalls"), ours(folder / "pc"), theirs(folder / "ncu.csv"), strict=True)
    figures += [
        (f"{what}, points from Nsight Compute", points_apart(one, other), 10) for what, one, other in tallies
    ]
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("examples", nargs="*", default=EXAMPLES)
    parser.add_argument("--score-only", action="store_true")
    options = parser.parse_args()
    met = True
    for name in options.examples:
        try:
            if not options.score_only:
                record(name, options.folder / name)
            for what, value, most in judge(name, options.folder / name):
                report(f"{name}, {what}", value, most)
                met &= value <= most
        except subprocess.SubprocessError as error:
            print(f"MISS {name}: {error}", flush=True)
            met = False
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

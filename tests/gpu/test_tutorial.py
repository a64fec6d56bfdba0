"""The two walks of docs/tutorial.md: each finding comes up, and `analyze` confirms each fix."""

import sys

from harness import BUILD, ROOT, analyze, profile, rafter

DIFFUSE = BUILD / "examples" / "tutorial" / "diffuse"
CLASSIFY = ROOT / "examples" / "tutorial" / "classify.py"


def walk(folder, *command, flags=()):
    """Prints what the tutorial's reader sees."""
    capture, result = profile(folder, *command, flags=flags, roof=True)
    print(*command, result.stdout, result.stderr, sep="\n")
    return capture, result.stdout


def rules(capture):
    return [finding["rule"] for finding in analyze(capture)["findings"]]


def compared(before, after):
    print(rafter("analyze", before, after).stdout)
    return analyze(before, after)


def run_change_pct(before, after):
    return compared(before, after)["captures"][1]["run_change_pct"]


def test_the_cuda_program(tmp_path):
    (slow, first), (resident, _), (rows, last) = (
        walk(tmp_path, DIFFUSE, *fixes) for fixes in ([], ["resident"], ["resident", "rows"])
    )
    counted, _ = walk(tmp_path, DIFFUSE, "resident", flags=["--counters", "exact"])
    assert rules(slow)[0] == "pageable-copies" and run_change_pct(slow, resident) < -50
    assert rules(counted)[0] == "uncoalesced-access"
    assert [row["verdict"] for row in compared(resident, rows)["comparison"]] == ["faster"]
    assert first == last


def test_the_pytorch_model(tmp_path):
    steps = {"pageable-copies": "resident", "unused-matrix-units": "bf16", "launch-bound": "fused"}
    fixes = list(steps.values())
    captures = [
        walk(tmp_path, sys.executable, CLASSIFY, *fixes[:done], flags=["--range", "training"])[0]
        for done in range(len(fixes) + 1)
    ]
    for rule, before, after in zip(steps, captures, captures[1:], strict=False):
        assert rule in rules(before) and run_change_pct(before, after) < -5

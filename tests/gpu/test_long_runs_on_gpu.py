"""Attaching, recording at intervals and the flight recorder, with PyTorch on the real CUDA driver."""

import contextlib
import os
import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import RAFTER, ROOT, analyze, loss_kinds, profile, query, rafter, scalar

ATTACHES = int(os.environ.get("RAFTER_SOAK_ATTACHES", 200))
THREADS = ROOT / "tests" / "programs" / "torch_threads.py"
ADDING_LINE = 1 + [line.endswith("adding line.") for line in THREADS.read_text().splitlines()].index(True)
STANDBY = [RAFTER, "profile", "-q", "--standby"]
NO_COUNTERS = ["--counters", "off"]
# What any capture lacks that begins in the middle of a CUDA program.
EXPECTED_LOSSES = {
    "earlier-memory",
    "earlier-graphs",
    "unlinked-work",
    "unseen-annotations",
    "no-tensors",
    "lasting-overhead",
}
TRAINING = """import itertools, select, sys, time, torch
model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(4))).cuda()
optimizer, batch = torch.optim.SGD(model.parameters(), 1e-6), torch.randn(4096, 2048, device="cuda")
def step():
    optimizer.zero_grad()
    model(batch).sum().backward()
    optimizer.step()
    torch.cuda.synchronize()
step()
"""
UNTIL_INPUT_ENDS = "print('ready', flush=True)\nwhile not select.select([0], [], [], 0)[0]: step()\n"


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process.pid
            process.communicate(timeout=30)
            assert process.returncode == 0
        finally:
            process.kill()


def script(folder, text):
    (folder / "train.py").write_text(TRAINING + text)
    return sys.executable, folder / "train.py"


@pytest.mark.parametrize("prefix", [[*STANDBY, "--"], []], ids=["standby", "ptrace"])
def test_an_attach_gives_steps_lines_operators_and_counters(tmp_path, prefix):
    with running(*prefix, *script(tmp_path, UNTIL_INPUT_ENDS)) as pid:
        for name, length in ("steps", ["--steps", 20]), ("seconds", ["--duration", "3s"]):
            print(rafter("attach", pid, *length, "-o", tmp_path / name).stderr)
    assert analyze(tmp_path / "steps")["step_summary"][0]["count"] >= 18
    report = analyze(tmp_path / "seconds")
    assert report["source_lines"][0]["line"] == 6
    assert {"aten::addmm", "aten::mm"} <= {row["name"] for row in report["operators"]}
    assert report["kernels"][0]["roofline"]["limit"] == "fp32"
    assert loss_kinds(tmp_path / "seconds") <= EXPECTED_LOSSES


@pytest.mark.parametrize(
    ("prefix", "flags"), [([*STANDBY, *NO_COUNTERS, "--"], []), ([], NO_COUNTERS)], ids=["standby", "ptrace"]
)
def test_graphs_and_threads_survive_random_attaches(tmp_path, prefix, flags):
    chance = random.Random(1)
    captures = [tmp_path / str(number) for number in range(ATTACHES)]
    with running(*prefix, sys.executable, THREADS) as pid:
        for number, capture in enumerate(captures):
            time.sleep(chance.uniform(0, 0.03))
            command = [
                RAFTER,
                "attach",
                str(pid),
                "-q",
                *flags,
                "--duration",
                f"{chance.randint(20, 60)}ms",
                "-o",
            ]
            if number % 20 == 19:
                with subprocess.Popen([*command, tmp_path / f"killed-{number}"]) as client:
                    time.sleep(chance.uniform(0, 0.2))
                    client.kill()
            while error := subprocess.run([*command, capture], capture_output=True, text=True).stderr:
                assert "already being recorded" in error

    def outcome(capture):
        kinds = "SELECT count(*) > count(graph_id) AND count(graph_id) > 0, coalesce(min(latency_ns), 1) > 0 FROM dispatches"
        return *query(capture, kinds)[0], *sorted(loss_kinds(capture) - EXPECTED_LOSSES)

    with ThreadPoolExecutor() as pool:
        outcomes = Counter(pool.map(outcome, captures))
    print(outcomes)
    # The shortest windows may close before each thread has had a turn.
    assert set(outcomes) <= {(True, True), (False, True)} and outcomes[True, True] > ATTACHES / 2
    assert {row["line"]: row["kernels"] for row in analyze(captures[-1])["source_lines"]}[ADDING_LINE] > 0


def test_windows_show_when_the_steps_became_slower(tmp_path):
    loop = "for pause in 0, 0.02:\n end = time.monotonic() + 4\n while time.monotonic() < end: step(); time.sleep(pause)\n"
    flags = ["--every", "1s", "--duration", "300ms", "--counters", "off"]
    capture, result = profile(tmp_path, *script(tmp_path, loop), flags=flags)
    print(result.stderr)
    *_, last = trend = analyze(capture)["step_trend"]
    assert len(trend) >= 6 and last["duration_ns"] - min(row["duration_ns"] or 1e9 for row in trend) > 19e6
    assert loss_kinds(capture) <= EXPECTED_LOSSES


def test_the_flight_recorder_names_a_hung_kernel_and_its_line(tmp_path):
    loop = "for _ in range(100): step()\ntorch.cuda._sleep(8_000_000_000)\ntorch.cuda.synchronize()\n"
    capture, _ = profile(tmp_path, *script(tmp_path, loop), flags=["--keep", "1s", "--hang-after", "2s"])
    saved = max((capture / "saved").glob("*-hang"))
    finding = analyze(saved)["findings"][0]
    print(finding["message"])
    assert (
        finding["rule"] == "hang"
        and "spin_kernel" in finding["message"]
        and "train.py:11" in finding["message"]
    )
    assert scalar(saved, "SELECT count(*) FROM dispatches") > 100

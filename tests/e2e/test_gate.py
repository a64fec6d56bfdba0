"""`analyze --fail-above`. bench/gate_rates.py measures its rates over many more seeds."""

import json
import os
import statistics

import pytest
from harness import analyze, profile, program, rafter, reference_data
from pytest import approx
from synthetic_runs import KERNELS, write_run

STEPS = "ProfilerStep#{}"
EXACT = {"jitter": 0, "drift": 0}
MARKED_OR_NOT = pytest.mark.parametrize("marker", [None, STEPS], ids=["unmarked", "steps"])


@pytest.fixture
def gate(tmp_path):
    def judge(status, *flags, both=None, seed=0, **changes):
        old = write_run(tmp_path / "old.json", f"old {seed}", **(both or {}))
        new = write_run(tmp_path / "new.json", f"new {seed}", **{**(both or {}), **changes})
        return rafter("analyze", old, new, "--fail-above", 5, *flags, status=status).stderr

    return judge


def trace(path, *events):
    """Each is a category, a name, a start, a length and perhaps a correlation id."""
    rows = [
        {
            "ph": "X",
            "cat": category,
            "name": name,
            "pid": 0,
            "tid": 7,
            "ts": start,
            "dur": length,
            "args": {"correlation": link[0]} if link else {},
        }
        for category, name, start, length, *link in events
    ]
    path.write_text(json.dumps({"traceEvents": rows}))
    return path


@MARKED_OR_NOT
@pytest.mark.parametrize(
    "change",
    [
        {"copy": 240},
        {"gap": 50},
        {"repeats": 10},
        {"slower": {"norm": 10}, "rename": {"norm": "norm_v2"}},
        {"slower": {"all": 1.1}},
    ],
    ids=str,
)
def test_a_slower_whole_fails(gate, marker, change):
    said = gate(1, both={"marker": marker}, **change)
    assert "each step" in said
    assert "rename" not in change or "Most of that is in norm_v2" in said


@MARKED_OR_NOT
def test_runs_that_differ_by_chance_pass(gate, marker):
    for seed in range(5):
        assert gate(0, both={"marker": marker}, seed=seed) == ""


def test_a_kernel_must_matter_unless_it_is_chosen(gate):
    change = {"slower": {"gemm": 0.3, "step": 2}}
    gate(0, **change)
    assert "step is" in gate(1, "-k", "step", **change)


def test_a_kernel_that_matters_fails_even_where_waiting_hides_it(gate):
    assert "softmax is" in gate(1, both={"gap": 5000}, slower={"softmax": 1.15})
    assert "all kernels" in gate(1, both={"gap": 5000}, slower={"norm": 10}, rename={"norm": "norm_v2"})


def test_one_slow_launch_is_noise_and_one_long_gap_is_not(tmp_path):
    def loop(name, us=100, slow_us=100, pause_us=0):
        starts = [1000 + 10_000 * n + (pause_us if n > 50 else 0) for n in range(100)]
        return trace(
            tmp_path / name, *[("kernel", "k", at, slow_us if n == 7 else us) for n, at in enumerate(starts)]
        )

    for flags in ([], ["-k", "k"]):
        report = analyze(loop("old"), loop("new", slow_us=2100), "--fail-above", 5, *flags)
        assert (report["comparison"][0]["change_pct"], report["gate"][0]["change_pct"]) == (20, 0)
    # Nor does one in the baseline hide that all the others became slower.
    pair = loop("old", slow_us=600), loop("new", us=110, slow_us=110)
    assert "k is 10.0% longer" in rafter("analyze", *pair, "--fail-above", 5, status=1).stderr
    rafter("analyze", loop("old"), loop("new", pause_us=100_000), "--fail-above", 5, status=1)


def test_copies_before_the_first_kernel_count(tmp_path):
    def upload(name, us):
        return trace(tmp_path / name, ("gpu_memcpy", "Memcpy HtoD", 10, us), ("kernel", "k", 20 + us, 100))

    assert (
        "150.0% longer"
        in rafter("analyze", upload("a", 100), upload("b", 400), "--fail-above", 5, status=1).stderr
    )


def test_more_turns_of_an_unmarked_loop_are_a_slower_run(gate):
    assert "the run with" in gate(1, steps=90)


def test_less_work_is_no_gain(gate, tmp_path):
    runs = [
        trace(tmp_path / str(n), *[("kernel", "k", 20 * at, 10) for at in range(1, n + 1)]) for n in (100, 90)
    ]
    assert (
        "cut short: k ran 90 times, not 100" in rafter("analyze", *runs, "--fail-above", 5, status=2).stderr
    )
    assert "it made 30 steps and the baseline 60" in gate(2, steps=30)
    assert "cut short" in gate(2, steps=30, rename={"norm": "norm_v2"})
    gate(0, rename={"norm": "fused", "add": "fused"}, slower={"norm": 0.5})


@pytest.mark.parametrize("marker", [STEPS, "Optimizer.step#AdamW.step"])
def test_runs_of_different_lengths_compare_by_step(gate, tmp_path, marker):
    gate(0, both={"marker": marker}, steps=120)
    gate(1, both={"marker": marker, **EXACT}, steps=30, gap=15)
    step_us = sum(us for _, us in KERNELS) + 60 + 8 * 6
    old, new = analyze(tmp_path / "old.json", tmp_path / "new.json")["captures"]
    assert (old["step_ns"], new["step_change_pct"]) == approx((1000 * step_us, 100 * 80 / step_us), rel=1e-3)


def test_a_step_lasts_until_its_kernels_end_and_warm_up_is_left_out(tmp_path):
    """The host launches every step in 10 us, long before the device runs it."""
    events, end = [], 1000
    for step, us in enumerate([9000, 500, 500, 500]):
        at = 100 + 10 * step
        events += [
            ("user_annotation", STEPS.format(step), at, 10),
            ("cuda_runtime", "cudaLaunchKernel", at + 1, 2, step + 1),
        ]
        events.append(("kernel", "k", end, us, step + 1))
        end += us
    path = trace(tmp_path / "t.json", *events, ("user_annotation", STEPS.format(4), 140, 1))
    assert analyze(path, path)["captures"][0]["step_ns"] == 500_000


def training(path, kernels_us, gaps_us=(), evaluation_gap_us=10, marked=True):
    """One kernel a step, and then 20 kernels of evaluation."""
    events, at = [], 1000
    for step, us in enumerate(kernels_us):
        events.append(("kernel", "gemm", at, us))
        at += us + 10 + (gaps_us[step] if step < len(gaps_us) else 0)
        if marked:
            events.append(("user_annotation", "Optimizer.step#SGD.step", at - 4, 2))
    events += [("kernel", "eval", at + n * (100 + evaluation_gap_us), 100) for n in range(20)]
    return trace(path, *events)


@pytest.mark.parametrize(
    ("change", "status", "said"),
    [
        ({"gaps_us": [10_000] * 45}, 1, "each step"),
        ({"evaluation_gap_us": 50_000}, 1, "the work after them"),
        ({"kernels_us": [1000] * 3}, 2, "cut short"),
    ],
    ids=["a long slow start", "a slow evaluation", "few steps"],
)
def test_steady_steps_excuse_nothing_else(tmp_path, change, status, said):
    usual = {"kernels_us": [1000] * 100}
    old, new = training(tmp_path / "old", **usual), training(tmp_path / "new", **{**usual, **change})
    assert said in rafter("analyze", old, new, "--fail-above", 5, status=status).stderr


def test_a_chosen_kernel_that_is_far_slower_never_passes(tmp_path):
    def run_of(name, kernels_us):
        return training(tmp_path / name, kernels_us, marked=False)

    gate = ["-k", "gemm", "--fail-above", 5]
    old = run_of("old", [1000] * 100), run_of("old2", [1010] * 100)
    noisy = rafter("analyze", run_of("new", [3000] * 100), "--baseline", *old, *gate, status=2)
    assert "198.5% longer" in noisy.stderr
    some = rafter("analyze", old[0], run_of("some", [1000] * 85 + [10_000] * 15), *gate, status=None)
    assert some.returncode != 0 and "135.0% longer" in some.stderr


def test_a_crashed_or_lossy_run_is_refused_on_either_side(tmp_path):
    scenarios = program("opencl_scenarios")
    whole, _ = profile(tmp_path, scenarios, "launches")
    # A sanitized build would otherwise catch the signal.
    env = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":handle_segv=0"}
    crashed, _ = profile(tmp_path, "sh", "-c", f"{scenarios} launches; kill -SEGV $$", status=None, env=env)
    for pair in [(whole, crashed), (crashed, whole)]:
        assert (
            "status 139 (Segmentation fault)" in rafter("analyze", *pair, "--fail-above", 5, status=2).stderr
        )
    old = write_run(tmp_path / "old.json", 0)
    (tmp_path / "cut.json").write_text(old.read_text()[:-200])
    assert (
        "missing (truncated"
        in rafter("analyze", old, tmp_path / "cut.json", "--fail-above", 5, status=2).stderr
    )


def test_several_runs_on_a_side_give_the_spread_between_runs(tmp_path):
    def side(name, *paces):
        return [trace(tmp_path / f"{name}{n}", ("kernel", "k", 10, us)) for n, us in enumerate(paces)]

    old = side("old", 900, 1000, 1100)
    [whole, _] = analyze(*side("new", 980, 1080, 1180), "--baseline", *old, "--fail-above", 5)["gate"]
    assert (whole["change_pct"], whole["verdict"]) == (8, "within noise")
    assert (
        whole["baseline_spread_ns"]
        == whole["spread_ns"]
        == approx(1000 * statistics.stdev([900, 1000, 1100]))
    )
    # Student's t for 4 degrees of freedom, times the standard error of the difference.
    assert whole["noise_pct"] == approx(3.747 * 10 * (2 / 3) ** 0.5)
    old = side("old", 995, 1000, 1005)
    rafter("analyze", *side("new", 1075, 1080, 1085), "--baseline", *old, "--fail-above", 5, status=1)
    result = rafter(
        "analyze", *side("new", 1000, 1000, 4000), "--baseline", *old, "--fail-above", 5, status=2
    )
    assert "chance could move it" in result.stderr


@pytest.mark.parametrize("name", ["hta_2rank", "tl_h100_bert.json.gz", "hta_alexnet.json.gz"])
def test_a_real_trace_passes_against_itself(name):
    path = reference_data("traces", "kineto", name)
    assert analyze(path, path, "--fail-above", 0)["gate"][0]["change_pct"] == 0

"""Needs an NVIDIA GPU, PyTorch and clpeak. Run by scripts/gpu-check."""

import json
import os
import sys
import time

import harness
import pytest
from cuda_expectations import MB, SCALE, check_basics, check_graph, check_stall
from harness import ROOT, analyze, kernel_counts, losses, program, query, rafter, run, scalar

TRAIN = [sys.executable, ROOT / "bench" / "train.py"]
SCENARIOS = program("cuda_scenarios")
# Another build of the scenarios, such as one with an older toolkit.
BUILDS = [SCENARIOS, *filter(None, [os.environ.get("RAFTER_OTHER_SCENARIOS")])]


def profile(*arguments, flags=(), **options):
    """Tracing alone. test_sampled.py has the default."""
    return harness.profile(*arguments, flags=["--counters", "off", *flags], **options)


def kinds(capture):
    return {kind for kind, _, _ in losses(capture)}


@pytest.mark.parametrize("scenarios", BUILDS)
def test_known_work(tmp_path, scenarios):
    capture, result = profile(tmp_path, scenarios, "basics", "graph")
    print(result.stderr)
    check_basics(capture)
    check_graph(capture)
    assert losses(capture) == []
    assert kernel_counts(capture) == {SCALE: 3, "spin(long)": 1, "quick()": 12}
    report = analyze(capture)
    assert [(row["name"], row["kernels"]) for row in report["ranges"]] == [("replay", 12)]
    assert 96 * MB <= report["devices"][0]["peak_memory_bytes"] < 97 * MB
    assert query(capture, "SELECT vendor, arch LIKE 'sm_%', memory_bytes > 1e9 FROM devices") == [
        ("NVIDIA", 1, 1)
    ]
    # One clock: the kernel starts after its launch, and ends before the wait for it does.
    assert scalar(capture, "SELECT min(latency_ns) FROM dispatches") > 0
    slack = """SELECT c.end_ns - d.end_ns FROM calls c, dispatches d
               WHERE name = 'cudaDeviceSynchronize' AND kernel = 'spin(long)'"""
    assert 0 < scalar(capture, slack) < 200_000


@pytest.mark.parametrize("scenarios", BUILDS)
def test_unified_memory_migrates_both_ways(tmp_path, scenarios):
    capture, _ = profile(tmp_path, scenarios, "managed")
    assert losses(capture) == []
    moved = query(
        capture, "SELECT direction, sum(bytes) FROM transfers WHERE kind = 'migrate' GROUP BY 1 ORDER BY 1"
    )
    assert moved == [("d2h", 2 * MB), ("h2d", 2 * MB)]


@pytest.mark.parametrize(("ending", "status"), [("kill", 137), ("abort", 134), ("_exit", 0)])
def test_abrupt_end_keeps_the_kernels(tmp_path, ending, status):
    capture, _ = profile(tmp_path, SCENARIOS, "basics", "nap", ending, status=status)
    check_basics(capture)
    assert kinds(capture) == {"abrupt-exit"}


@pytest.mark.parametrize("scenarios", BUILDS)
@pytest.mark.parametrize("ending", [["sleep", "kill"], []])
def test_hung_kernel_is_named_and_the_rest_kept(tmp_path, scenarios, ending):
    check_stall(profile(tmp_path, scenarios, "stall", *ending, status=None)[0])


def test_exit_during_a_graph_is_not_delayed(tmp_path):
    command = [SCENARIOS, "stalled-graph", "nap", "nap"]
    start = time.perf_counter()
    run(*command)
    bare = time.perf_counter() - start
    capture, _ = profile(tmp_path, *command)
    traced = analyze(capture)["wall_ns"] / 1e9
    finished = "spin(long)" in kernel_counts(capture)
    print(f"bare {bare:.2f} s, traced {traced:.2f} s; the 2.5 s kernel finished: {finished}")
    assert traced < bare + 1 and finished != ("unfinished" in kinds(capture))


def test_hung_kernel_in_a_graph_is_named(tmp_path):
    capture, _ = profile(tmp_path, SCENARIOS, "stalled-graph", "nap", "nap", "kill", status=None)
    assert kernel_counts(capture) == {"quick()": 2}
    assert ("unfinished", 1, "spin(long) was launched but never seen to finish") in losses(capture)


def test_kernels_before_a_hung_one_need_no_forced_flush(tmp_path):
    capture, _ = profile(tmp_path, SCENARIOS, "long", "nap", "kill", status=137)
    assert (kernel_counts(capture), kinds(capture)) == ({"quick()": 5}, {"abrupt-exit", "unfinished"})


def test_long_kernel_keeps_its_time(tmp_path):
    capture, _ = profile(tmp_path, SCENARIOS, "long", "sync")
    assert losses(capture) == []
    assert kernel_counts(capture) == {"quick()": 7, "spin(long)": 1}
    assert scalar(capture, "SELECT max(end_ns - start_ns) FROM dispatches") == pytest.approx(2.5e9, rel=1e-3)


def test_memory_from_before_the_first_traced_call_leaves_the_device_its_name(tmp_path):
    capture, _ = profile(tmp_path, SCENARIOS, "variable", "nap", "graph")
    assert query(capture, "SELECT name LIKE 'NVIDIA%', arch LIKE 'sm_%' FROM devices") == [(1, 1)]


def test_profiler_start_and_stop(tmp_path):
    capture, _ = profile(tmp_path, SCENARIOS, "window", flags=["--start-paused"])
    assert (kernel_counts(capture), losses(capture)) == ({"spin(long)": 1, "quick()": 7}, [])


def test_threads_reset_and_all_calls(tmp_path):
    capture, _ = profile(tmp_path, SCENARIOS, "threads", "reset", "graph", flags=["--all-calls"])
    assert (kernel_counts(capture), losses(capture)) == ({"quick()": 160_012}, [])
    assert scalar(capture, "SELECT count(DISTINCT queue_id) FROM dispatches WHERE graph_id IS NULL") == 8
    assert scalar(capture, "SELECT count(*) FROM calls WHERE name = 'cudaGetLastError'") == 3


def test_pytorch_counts_equal_its_own_profilers(tmp_path):
    expected = json.loads(run(*TRAIN, 10, "--torch-profiler").stdout)
    capture, result = profile(tmp_path, *TRAIN, 10, flags=["--range", "measured"])
    print(result.stderr, sum(expected.values()), "kernels of", len(expected), "names")
    assert losses(capture) == []
    # The two demanglers space their output differently.
    squeezed = [
        {name.replace(" ", ""): count for name, count in each.items()}
        for each in (kernel_counts(capture), expected)
    ]
    assert squeezed[0] == squeezed[1]

    capture, result = profile(tmp_path, *TRAIN, 10, "--torch-profiler")
    assert json.loads(result.stdout) == expected
    assert kinds(capture) == {"other-profiler"}
    assert sum(kernel_counts(capture).values()) > 500


def test_gpu_time_per_pytorch_operator(tmp_path):
    capture, result = profile(tmp_path, *TRAIN, 5, "--emit-nvtx", flags=["--range", "measured"])
    print(result.stderr)
    report = analyze(capture)
    operators = {row["name"]: row for row in report["range_totals"]}
    assert operators["aten::addmm"]["self_gpu_ns"] > 0
    assert sum(row["self_gpu_ns"] for row in operators.values()) == sum(
        row["total_ns"] for row in report["kernels"]
    )
    assert (
        sum(row["count"] for row in analyze(capture, "--range", "aten::mm")["kernels"])
        == operators["aten::mm"]["kernels"]
    )


def test_clpeak(tmp_path):
    capture, result = profile(tmp_path, "clpeak", "--kernel-latency")
    print(result.stdout, result.stderr)
    on_gpu = "SELECT count(*) FROM dispatches JOIN devices USING (device_id) WHERE vendor LIKE 'NVIDIA%'"
    assert (scalar(capture, on_gpu), losses(capture)) == (20_002, [])
    assert scalar(capture, "SELECT min(latency_ns) FROM dispatches") > 0
    overrun = """SELECT max(d.end_ns - c.end_ns) FROM dispatches d
                 ASOF JOIN (FROM calls WHERE name = 'clFinish') c ON d.call_id < c.call_id"""
    assert scalar(capture, overrun) <= 0


def on_nvidia_opencl(tmp_path, *scenarios):
    command = ["timeout", "15", program("opencl_scenarios"), *scenarios]
    return profile(tmp_path, *command, env={"OPENCL_PLATFORM": "NVIDIA"}, status=None)


def test_opencl_program_cannot_tell(tmp_path):
    bare = run(program("opencl_scenarios"), "observe", "_exit", env={"OPENCL_PLATFORM": "NVIDIA"})
    assert on_nvidia_opencl(tmp_path, "observe", "_exit")[1].stdout == bare.stdout


def test_opencl_waits_survive_a_kill(tmp_path):
    capture, _ = on_nvidia_opencl(tmp_path, "poll", "read", "event", "callback", "kill")
    assert (kernel_counts(capture), losses(capture)) == ({"add": 44}, [])


def test_doctor():
    checks = json.loads(rafter("doctor", "--format", "json").stdout)
    assert [check["check"] for check in checks if check["status"] == "ok"] == [
        "annotations",
        "cuda",
        "opencl",
    ]

"""Exact counters on a real NVIDIA GPU. Needs PyTorch and ncu. Run by scripts/gpu-check."""

import importlib
import sys

import pytest
from counter_expectations import (
    COMPARED,
    FP32,
    FP64,
    GROWING,
    TRIAD,
    check_against_nsight_compute,
    check_known_work,
    check_product,
)
from fake_gpu import figures, quality
from harness import ROOT, analyze, kernel_counts, losses, profile, program, run, scalar
from pytest import approx

sys.path.append(str(ROOT / "bench"))
bench = importlib.import_module("exact")

KNOWN = program("cuda_known_work")
PRODUCT = """
import torch
torch.backends.cuda.matmul.allow_tf32 = False
a, b = (torch.ones(shape, dtype=torch.{}).cuda() for shape in [(2048, 1024), (1024, 4096)])
for _ in range(20):
    a @ b
torch.cuda.synchronize()
"""
GRAPH = """
import torch
a, b = (torch.ones(shape).cuda() for shape in [(2048, 1024), (1024, 4096)])
with torch.cuda.stream(torch.cuda.Stream()):
    a @ b
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    a @ b
for _ in range(20):
    graph.replay()
torch.cuda.synchronize()
"""


def counted(folder, *command, flags):
    capture, result = profile(folder, *command, flags=flags.split())
    print(flags, result.stderr, sep="\n")
    assert losses(capture) == []
    return capture, result


@pytest.fixture(scope="module")
def spread(tmp_path_factory):
    return counted(
        tmp_path_factory.mktemp("spread"), KNOWN, 60, flags="-b roofline speed_of_light instructions"
    )[0]


def test_known_work_in_one_run(spread):
    check_known_work(spread)
    assert set(kernel_counts(spread).values()) == {60}
    assert "growing" in quality(spread)["uneven-work"]["message"] and "partly-covered" not in quality(spread)


def test_counting_leaves_the_statistics_as_a_plain_trace_has_them(spread, tmp_path):
    plain = profile(tmp_path, KNOWN, 60)[0]
    medians = [{row["name"]: row["median_ns"] for row in analyze(it)["kernels"]} for it in (spread, plain)]
    print(medians)
    assert all(medians[0][name] == approx(medians[1][name], rel=0.05) for name in (TRIAD, FP32, FP64))
    totals = [{row["name"]: row["total_ns"] for row in analyze(it)["kernels"]} for it in (spread, plain)]
    if totals[0][GROWING] is None:
        assert "untimed-dispatches" in quality(spread)
        del totals[0][GROWING], totals[1][GROWING]
    assert totals[0] == approx(totals[1], rel=0.05, abs=20_000)


def test_against_nsight_compute(spread, tmp_path):
    names = bench.counters_of("-b", *COMPARED) + ",gpu__time_duration.sum"
    run(
        *bench.NCU,
        "--metrics",
        names,
        "-k",
        "regex:triad|chain",
        "--log-file",
        tmp_path / "ncu.csv",
        KNOWN,
        2,
    )
    check_against_nsight_compute(spread, tmp_path / "ncu.csv")


@pytest.mark.parametrize("replay", ["kernel", "application"])
def test_replay_covers_a_single_launch(tmp_path, replay):
    capture, _ = counted(
        tmp_path,
        KNOWN,
        1,
        flags=f"-b vector_fp32_ops vector_fp64_ops dram_bytes l2_hit_rate --replay {replay}",
    )
    check_known_work(capture)
    assert figures(capture, "vector_fp32_ops")[GROWING] == [2 * 1000 * 256]
    assert 0 <= figures(capture, "l2_hit_rate")[TRIAD][0] <= 100
    assert scalar(capture, "SELECT count(*) FROM dispatches") == 5


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_matrix_product_gives_2mnk(tmp_path, precision):
    capture, _ = counted(tmp_path, sys.executable, "-c", PRODUCT.format(precision), flags="--roof-only")
    check_product(capture)


def test_every_kernel_of_a_transformer_is_covered(tmp_path):
    capture, _ = counted(tmp_path, *bench.training(bench.STEPS), flags="--roof-only --start-paused")
    assert kernel_counts(capture) and bench.kernels_without_flops(capture) == []


def test_the_kernels_of_a_graph_have_the_counters_of_their_warm_up(tmp_path):
    flags = ["-b", "flops", "--replay", "kernel"]
    capture, _ = profile(tmp_path, sys.executable, "-c", GRAPH, flags=flags)
    first = scalar(capture, "SELECT min(dispatch_id) FROM dispatches WHERE graph_id IS NOT NULL")
    [flops] = next(iter(figures(capture, "flops", flags=["-d", f"> {first}"]).values()))
    assert flops == approx(2 * 2048 * 1024 * 4096, rel=0.01)


def test_a_graph_is_captured_and_replayed_beside_counting(tmp_path):
    capture, _ = profile(tmp_path, program("cuda_scenarios"), "basics", "graph", flags=["-b", "instructions"])
    assert kernel_counts(capture)["quick()"] == 12
    assert {kind for kind, _, _ in losses(capture)} == {"not-counted"}

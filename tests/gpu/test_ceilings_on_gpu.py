"""The CUDA ceilings against a copy, cuBLAS and the peak at the observed clock."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from harness import rafter, run

# FMAs that a multiprocessor starts in a cycle.
LANES = {(7, 5): (64, 2), (8, 0): (64, 32), (9, 0): (128, 64), (10, 0): (128, 64)}


@pytest.fixture(scope="module")
def ceilings(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    env = {"XDG_CACHE_HOME": cache, "CUDA_CACHE_PATH": cache}
    clocks = []
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(rafter, "ceilings", "--device", 0, "--format", "json", env=env)
        while not result.done():
            clocks.append(
                int(run("nvidia-smi", "--query-gpu=clocks.sm", "--format=csv,noheader,nounits").stdout)
            )
    rates = {row["roof"]: row["value"] for row in json.loads(result.result().stdout)}
    print(rates, clocks)
    return rates | {"GHz": max(clocks) / 1000}


def best_ns(work):
    times = []
    for _ in range(10):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record(), work(), end.record(), end.synchronize()
        times.append(1e6 * start.elapsed_time(end))
    return min(times)


def test_vector_peaks(ceilings):
    units = torch.cuda.get_device_properties(0).multi_processor_count
    for roof, lanes in zip(
        ("fp32", "fp64"), LANES.get(torch.cuda.get_device_capability(), (128, 2)), strict=True
    ):
        share = ceilings[roof] / (2 * lanes * units * ceilings["GHz"])
        print(f"{roof}: {share:.1%} of the peak")
        assert 0.95 <= share <= 1.01


def test_copy(ceilings):
    source, target = torch.ones(2, 1 << 29, device="cuda")
    share = ceilings["dram"] / (2 * source.nbytes / best_ns(lambda: target.copy_(source)))
    print(f"dram: {share:.1%} of a copy")
    assert share >= 0.95 and ceilings["dram"] < ceilings["l2"] < ceilings["l1"]


def test_cublas(ceilings):
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    share = ceilings["matrix_bf16"] / (2 * 8192**3 / best_ns(lambda: matrix @ matrix))
    print(f"matrix_bf16: {share:.1%} of cuBLAS")
    assert 0.9 <= share <= 1.8

"""Sampled counters on an NVIDIA GPU. Needs PyTorch and ncu; bench/sampled.py has the slower figures."""

import importlib
import sys

import pytest
from harness import ROOT, analyze, losses, profile, program, query

sys.path.append(str(ROOT / "bench"))
bench = importlib.import_module("sampled")

SIDE = 8192
NARROW_PRODUCT = """
import time, torch
a, b = (torch.ones({side}, {side}, device="cuda").to(torch.{dtype}) for _ in range(2))
one = torch.ones((), device="cuda")
end = time.monotonic() + 6
while time.monotonic() < end:
    for _ in range(20):
        {product}
    torch.cuda.synchronize()
"""
CUPY_KERNELS = """
import time, cupy
packed = cupy.RawKernel('''#include <cuda_fp16.h>
extern "C" __global__ void packed(__half2* data) {
  __half2 value = data[threadIdx.x], factor = data[256];
  #pragma unroll 256
  for (int step = 0; step < 4096; ++step) value = __hfma2(value, factor, factor);
  data[threadIdx.x] = value;
}''', "packed")
data, ones = cupy.zeros(512, cupy.float32), cupy.ones(1 << 26)
end = time.monotonic() + 4
while time.monotonic() < end:
    packed((4096,), (256,), (data,))
    ones + ones
    cupy.cuda.Device().synchronize()
"""


def test_plain_profile_places_every_kernel(tmp_path):
    capture, result = profile(tmp_path, program("known_work"), 6)
    properties = dict(query(capture, "SELECT name, value FROM device_properties"))
    series = query(
        capture, "SELECT name, unit, count(*), avg(value), max(value) FROM samples GROUP BY ALL ORDER BY 1"
    )
    print(result.stderr, properties, *series, sep="\n")
    assert "no_sampling" not in properties and "untraced_processes" not in properties
    assert int(properties.get("mismatched_bursts", 0)) <= 1 and losses(capture) == []
    places = {kernel["name"]: kernel["roofline"] for kernel in analyze(capture)["kernels"]}
    assert {name: place["limit"] for name, place in places.items()} == {
        "triad": "dram",
        "fp32_chain": "fp32",
        "fp64_chain": "fp64",
    }
    assert all(place["sm_active_pct"] > 90 and 40 < place["pct_of_roof"] < 105 for place in places.values())
    assert {"power", "sm_clock", "power_throttled", "sm_active"} <= {row[0] for row in series}


@pytest.mark.parametrize(
    ("dtype", "product", "roof"),
    [
        ("float8_e4m3fn", "torch._scaled_mm(a, b.T, one, one, out_dtype=torch.bfloat16)", "matrix_fp8"),
        ("int8", "torch._int_mm(a, b.T)", "matrix_int8"),
    ],
)
def test_a_product_in_8_bits_is_within_its_bound(tmp_path, dtype, product, roof):
    script = NARROW_PRODUCT.format(side=SIDE, dtype=dtype, product=product)
    kernel = analyze(profile(tmp_path, sys.executable, "-c", script)[0])["kernels"][0]
    place = kernel["roofline"]
    print(kernel["name"], place["flops"] / (2 * SIDE**3), "of 2MNK")
    assert place["matrix_roof"] == roof and place["flops_high"] >= 2 * SIDE**3


def misses(figures):
    for figure in figures:
        bench.report(*figure)
    return [what for what, value, most in figures if value > most]


def test_known_work(tmp_path):
    assert misses(bench.known_work(tmp_path)) == []


def test_short_kernels_have_their_true_dram_bytes(tmp_path):
    assert misses(bench.short_kernels(tmp_path)) == []


def test_the_time_that_tracing_adds_is_taken_out(tmp_path):
    figures = bench.tracing_time(tmp_path)
    assert len(figures) == 11 and misses(figures) == []


@pytest.mark.parametrize(
    ("script", "limit"),
    [
        ("import cupy; a = cupy.ones(1 << 26); step = lambda: float((a + a)[0])", "dram"),
        ("import torch; a = torch.ones(4096, 4096).cuda(); step = lambda: (a @ a)[0, 0].item()", "fp32"),
    ],
    ids=["CuPy", "PyTorch"],
)
def test_a_script_with_kernels_for_a_third_of_a_second_has_a_roofline(tmp_path, script, limit):
    loop = "import time\nstep(); end = time.monotonic() + 0.3\nwhile time.monotonic() < end: step()"
    report = analyze(profile(tmp_path, sys.executable, "-c", f"{script}\n{loop}")[0])
    assert report["kernels"][0].get("roofline", {}).get("limit") == limit, report["quality"]


def test_packed_fp16_and_fp64_additions_have_their_true_operations(tmp_path):
    capture, result = profile(tmp_path, sys.executable, "-c", CUPY_KERNELS)
    print(result.stderr)
    places = {kernel["name"]: kernel["roofline"] for kernel in analyze(capture)["kernels"]}
    packed, add = places["packed"], places["cupy_add__float64_float64_float64"]
    assert (packed["fp16_flops"], packed["limit"]) == (pytest.approx(4 * 4096 << 20, rel=0.05), "fp16")
    assert (add["fp64_flops"], add["limit"]) == (pytest.approx(1 << 26, rel=0.05), "dram")
    assert all(
        place["flops"] == pytest.approx(place["fp16_flops"] + place["fp64_flops"], rel=0.01)
        and place["gflops"]
        for place in (packed, add)
    )

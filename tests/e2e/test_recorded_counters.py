"""Metrics and findings on counters that an H200 gave."""

import tarfile

import pytest
from counter_expectations import (
    FAULTS,
    check_against_nsight_compute,
    check_known_work,
    check_product,
    check_twins,
)
from fake_gpu import quality
from harness import FIXTURES, analyze, rafter


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("h200")
    with tarfile.open(FIXTURES / "counters" / "h200.tar.xz") as archive:
        archive.extractall(folder)
    return folder


def test_known_work(recorded):
    check_known_work(recorded / "known_work")


def test_rates_equal_nsight_computes_although_tracing_slows_the_triad(recorded):
    check_against_nsight_compute(recorded / "known_work", recorded / "known_work.ncu.csv")
    assert quality(recorded / "known_work")["slowed-by-tracing"]["count"] == 60
    kernels = analyze(recorded / "known_work")["kernels"]
    untraced = analyze(recorded / "known_work.ncu.csv")["kernels"][0]
    as_traced = 100 * kernels[0]["total_ns"] / sum(one["total_ns"] or 0 for one in kernels)
    assert abs(kernels[0]["share_pct"] - untraced["share_pct"]) < abs(as_traced - untraced["share_pct"]) / 2


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_matrix_product_gives_2mnk(recorded, precision):
    check_product(recorded / f"product_{precision}")


@pytest.mark.parametrize("name", FAULTS)
def test_planted_and_repaired(recorded, name):
    check_twins(name, recorded / name, recorded / f"{name}.repaired")


def test_a_bound_allows_for_less_traffic_in_the_cache(recorded):
    """The kernel is at 27% of the L2 roof, and its repair saves more than the other 73%."""
    before, after = (analyze(recorded / name) for name in ("diffuse", "diffuse.repaired"))
    [bound] = [one["gain_ns"] for one in before["findings"] if one["rule"] == "limiting-roof"]
    spent = before["kernels"][0]["total_ns"]
    assert 0.8 * spent < spent - after["kernels"][0]["total_ns"] < bound < spent


def test_no_kernel_is_active_for_more_than_its_time(recorded):
    place = analyze(recorded / "diffuse")["kernels"][0]["roofline"]
    assert 85 < place["sm_active_pct_low"] < place["sm_active_pct"] < place["sm_active_pct_high"]
    assert place["sm_active_pct_high"] == pytest.approx(100)


@pytest.mark.parametrize(("precision", "most"), [("fp8", 1.02), ("int8", 1.55)])
def test_a_sampled_product_in_8_bits_is_within_its_bound(recorded, precision, most):
    place = analyze(recorded / f"product_{precision}.sampled")["kernels"][0]["roofline"]
    assert place["matrix_roof"] == f"matrix_{precision}" and 1 <= place["flops"] / (2 * 8192**3) < most


def test_uneven_work_that_was_given_up_early_has_its_true_total(recorded):
    traced, counted = (
        {row["name"]: row["total_ns"] for row in analyze(recorded / name)["kernels"]}
        for name in ("known_work.traced", "known_work.given_up")
    )
    assert counted == pytest.approx(traced, rel=0.02, abs=10_000)


def test_uneven_work_that_was_given_up_early_has_its_true_median_and_spread(recorded):
    traced, counted = (
        next(row for row in analyze(recorded / name)["kernels"] if row["name"].startswith("growing"))
        for name in ("known_work.traced", "known_work.given_up")
    )
    for key in ("median_ns", "p95_ns", "stddev_ns"):
        assert counted[key] == pytest.approx(traced[key], rel=0.01), key


def test_a_first_launch_does_not_time_the_unlike_ones_that_were_counted(recorded):
    traced, counted = (
        {row["name"].partition("(")[0]: row for row in analyze(recorded / name)["kernels"]}
        for name in ("known_work.traced", "known_work")
    )
    growing = counted.pop("growing")
    assert (growing["count"], growing["total_ns"], growing["mean_ns"]) == (60, None, None)
    assert quality(recorded / "known_work")["untimed-dispatches"]["count"] == 58
    for name, row in counted.items():
        assert row["total_ns"] == pytest.approx(traced[name]["total_ns"], rel=0.02, abs=10_000)


def test_a_trace_against_counters_compares_only_what_both_have(recorded):
    pair = recorded / "known_work.traced", recorded / "known_work"
    assert analyze(*pair)["captures"][1]["kernel_change_pct"] is None
    text = rafter("analyze", *pair).stdout
    assert "Metrics of" not in text and "no exact counters to compare [capture 0]" in text
    assert "growing" in rafter("analyze", *pair, "--fail-above", 50, status=2).stderr


def test_kernels_merged_by_a_short_name_are_not_judged(recorded):
    """One does only FP32 and the other only FP64."""
    report = analyze(recorded / "known_work", "--kernel-verbose", 1)
    assert "accidental-fp64" not in {finding["rule"] for finding in report["findings"]}
    assert any(
        row["rule"] == "accidental-fp64" and "merges" in row["reason"] for row in report["skipped_rules"]
    )


def test_copies_of_one_reading_do_not_make_noise_a_change(recorded):
    report = analyze(recorded / "divergence", recorded / "divergence.repaired")
    verdicts = {row["metric"]: row["verdict"] for row in report["metric_changes"]}
    assert (verdicts["l1_hit_rate"], verdicts["active_threads"]) == ("within spread", "higher")

"""`--counters sampled` from end to end, on a stand-in for CUPTI and NVML that replays an H200's samples."""

import collections
import gzip
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
import uuid

import perfetto
import pytest
from damage import check_that_damage_is_named, keeping_segments
from harness import (
    BUILD,
    COLLECTOR,
    FIXTURES,
    RAFTER,
    analyze,
    losses,
    profile,
    program,
    query,
    rafter,
    run,
    scalar,
    unsanitized,
)

RECORDING = FIXTURES / "sampling" / "transformer.txt.gz"
SAMPLER = COLLECTOR.with_name("rafter-sampler")
# The program then ends when the stand-in has given this many bursts, or has refused.
BURSTS = 8


class Machine:
    def __init__(self, folder, quirks="", bursts=BURSTS, gpus=None):
        self.folder = folder
        self.program = program("sampled_program")
        for name in ("libcuda.so.1", "libnvidia-ml.so.1", "libcupti.so"):
            (folder / name).symlink_to(BUILD / "tests" / "programs" / "libstand_in_gpu.so")
        (folder / "log").touch()
        self.env = {
            "LD_LIBRARY_PATH": folder,
            "RAFTER_CUPTI": folder / "libcupti.so",
            "STAND_IN": quirks,
            "STAND_IN_RUN": RECORDING,
            "STAND_IN_UUID": gpus or uuid.uuid4().hex[:31],
            "STAND_IN_LOG": folder / "log",
            "STAND_IN_UNTIL": folder / "enough",
            "STAND_IN_BURSTS": bursts,
        }

    def profile(self, seconds=0, gpus=(1,), flags=()):
        self.capture, self.result = profile(
            self.folder, self.program, seconds, *gpus, flags=["--no-roof", *flags], env=self.env
        )
        assert not self.logged("misuse")
        self.report = analyze(self.capture)
        return self

    def start(self, ready=None):
        """In the background, and until it is ready: by default, until the first burst is on disk."""
        self.capture = self.folder / "capture"
        env = {**os.environ, **{name: str(value) for name, value in self.env.items()}}
        command = [RAFTER, "profile", "-q", "--no-roof", "-o", self.capture, "--", self.program, "0", "1"]
        process = subprocess.Popen(command, env=env)
        wait_for(ready or (lambda: len(self.logged("burst")) >= 3))
        return process

    def end_program(self):
        (self.folder / "enough").touch()

    def logged(self, word):
        lines = [line.split() for line in (self.folder / "log").read_text().splitlines()]
        return [tuple(line[1:]) for line in lines if line[:1] == [word]]

    def said(self, kind):
        return " ".join(caveat["message"] for caveat in self.report["quality"] if caveat["kind"] == kind)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def exact_counts():
    """Nsight Compute's mean counts for each kernel, by its launches in a step and their total time."""
    lines = [line.split() for line in gzip.decompress(RECORDING.read_bytes()).decode().splitlines()]
    exact = [[int(count) for count in line[1:]] for line in lines if line[0] == "exact"]
    kernels = collections.defaultdict(list)
    for at, line in enumerate(line for line in lines if line[0] == "kernel"):
        kernels[line[3]].append([int(line[2]), *exact[at % len(exact)]])
    means = [[sum(column) / len(rows) for column in zip(*rows, strict=True)] for rows in kernels.values()]
    names = ("read", "written", "l2_sectors", "fma_instructions", "tensor_cycles")
    return {round(mean[0], 3): dict(zip(names, mean[1:], strict=True)) for mean in means}


def shares_that_match(report):
    """Of the time with an estimate within 5% of the exact count, and of the kernels whose bars hold it."""
    exact = exact_counts()
    near, held = [], []
    for key, scale, name in [
        ("l2_bytes", 32, "l2_sectors"),
        *[(n, 1, n) for n in ("fma_instructions", "tensor_cycles")],
    ]:
        pairs = [(kernel, exact[round(kernel["mean_ns"], 3)][name] * scale) for kernel in report["kernels"]]
        pairs = [(kernel["share_pct"], kernel["roofline"], count) for kernel, count in pairs]
        pairs = [pair for pair in pairs if pair[1][key] is not None]
        near.append(
            sum(share for share, of, count in pairs if abs(of[key] - count) <= 0.05 * count + 50) / 100
        )
        held.append(
            sum(of[f"{key}_low"] <= count <= of[f"{key}_high"] for _, of, count in pairs) / len(exact)
        )
    return min(near), min(held)


def placed(report):
    return [kernel["roofline"] for kernel in report["kernels"] if kernel.get("roofline", {}).get("limit")]


@pytest.fixture(scope="module")
def transformer(tmp_path_factory):
    # Another process must be listed twice, a second apart.
    machine = Machine(tmp_path_factory.mktemp("sampled"), "hot crowded", bursts=5)
    return machine.profile(2.5)


def one_long_kernel(folder, seconds, quirks=""):
    machine = Machine(folder, f"long-kernel {quirks}", bursts=0)
    del machine.env["STAND_IN_UNTIL"]
    return machine.profile(seconds)


@pytest.fixture(scope="module")
def long_kernel(tmp_path_factory):
    return one_long_kernel(tmp_path_factory.mktemp("long"), 2)


def test_it_is_the_default_and_matches_exact_counts(transformer):
    near, held = shares_that_match(transformer.report)
    assert near > 0.9 and held > 0.9
    assert "Roofline, sampled" in transformer.result.stderr
    assert "64 FLOP for an FMA-pipe instruction" in transformer.said("sampled")
    assert {place["basis"] for place in placed(transformer.report)} == {"sampled"}


def test_only_the_gpu_that_ran_kernels_is_sampled_and_it_is_let_go(transformer):
    assert set(transformer.logged("burst")) == {("1", "2000")}
    assert transformer.logged("enable") == transformer.logged("disable")
    assert not transformer.said("no-counters")


def test_a_matrix_product_of_known_size(transformer):
    """2048 tokens, from 512 features to 2048. Its 9.5 µs are 47% of the 1,070 TFLOP/s of 132 SMs at 1.98 GHz."""
    kernel = next(
        one for one in transformer.report["kernels"] if one["name"].startswith("nvjet_sm90_tst_256x128")
    )
    place, flops = kernel["roofline"], 2 * 2048 * 512 * 2048
    assert place["flops"] == pytest.approx(flops, rel=0.02)
    assert place["flops_low"] < flops < place["flops_high"] < 1.2 * flops
    assert (place["flops_bound"], place["limit"], place["gflops_text"][0]) == ("matrix", "matrix_fp16", "≤")
    least_ns = flops / (132 * 1.98 * 4096)
    assert place["pct_of_roof"] == pytest.approx(100 * least_ns / kernel["mean_ns"], rel=0.02)
    assert place["saving_ns"] == pytest.approx(kernel["total_ns"] - kernel["count"] * least_ns, rel=0.02)


def with_operators(capture, copy):
    """The recording has no operators, so the products of its model are put in by their places in a step."""
    shutil.copytree(capture, copy)
    listed = json.loads((copy / "parts" / "0.json").read_text())
    products = f"read_csv('{RECORDING.with_name('transformer_products.csv')}')"
    placed_calls = f"""(SELECT * EXCLUDE operator_call_id, dispatch_id // 445 * 1000 + call AS operator_call_id
                        FROM dispatches LEFT JOIN {products} ON position = dispatch_id % 445)"""
    tables = {
        "dispatches": f"SELECT * EXCLUDE (position, call, name, shapes, types) FROM {placed_calls} ORDER BY 1",
        "operator_calls": f"""FROM operator_calls UNION ALL BY NAME SELECT DISTINCT operator_call_id, process_id,
                              name, shapes, types FROM {placed_calls} WHERE call IS NOT NULL""",
    }
    for table, sql in tables.items():
        [file] = [one for one in listed["files"] if one["table"] == table]
        rows = subprocess.check_output([RAFTER, "query", capture, sql, "--format", "parquet"])
        (copy / table / file["name"]).write_bytes(rows)
        file.update(bytes=len(rows), rows=scalar(capture, f"SELECT count(*) FROM ({sql})"))
    (copy / "parts" / "0.json").write_text(json.dumps(listed))
    return copy


def test_shapes_give_the_operations_that_nsight_compute_counted(transformer, tmp_path):
    report = analyze(with_operators(transformer.capture, tmp_path / "shaped"))
    exact = exact_counts()
    products = [one for one in report["kernels"] if one["name"].startswith("nvjet")]
    assert len(products) >= 4
    for kernel in products:
        place = kernel["roofline"]
        assert (place["flops_source"], place["flops_bound"]) == ("shapes", "tight")
        cycles = exact[round(kernel["mean_ns"], 3)]["tensor_cycles"]
        assert place["flops"] == pytest.approx(1024 * cycles, rel=0.15)
    known = next(one["roofline"] for one in products if one["name"].startswith("nvjet_sm90_tst_256x128"))
    assert known["flops"] == 2 * 2048 * 512 * 2048 and known["gflops_text"][0] != "≤"
    # Their reductions and conversions get none of that work.
    assert all(
        one["roofline"]["flops_source"] != "shapes" for one in report["kernels"] if "Reduce" in one["name"]
    )


def test_the_same_cycles_are_other_work_in_other_formats(tmp_path):
    """An H200 does twice the 16-bit rate in 8 bits and half of it in TF32, and has no FP4."""
    kernels = {
        "nvjet_sm90_qqtst_256x128": ("matrix_fp8", 2),
        "_Z4gemmI4TileIN7cutlass12float_e2m1_tEEEvv": ("matrix_fp8", 2),
        "sm90_xmma_gemm_i8i32_i8i32_i32_tn": ("matrix_int8", 2),
        "sm90_xmma_gemm_f32f32_tf32f32_f32_tn": ("matrix_fp32", 0.5),
    }
    recording = gzip.decompress(RECORDING.read_bytes()).decode()
    products = sorted(set(re.findall(r"nvjet\w+", recording)))[: len(kernels)]
    for product, name in zip(products, kernels, strict=True):
        recording = recording.replace(f" {product}\n", f" {name}\n")
    machine = Machine(tmp_path, bursts=5)
    machine.env["STAND_IN_RUN"] = tmp_path / "renamed.txt.gz"
    machine.env["STAND_IN_RUN"].write_bytes(gzip.compress(recording.encode()))
    capture = machine.profile().capture

    # A shortened name hides its format, and must give the same figures.
    for flags in ([], ["--kernel-verbose", 1]):
        report = analyze(capture, "-b", "roofline", *flags)
        ceilings = {row["roof"]: row["value"] for row in report["ceilings"]}
        assert "matrix_fp4" not in ceilings
        for name, (roof, speedup) in kernels.items():
            part = "gemm" if name.startswith("_Z") else name
            [place] = [
                one["roofline"]
                for one in report["kernels"]
                if one["name"].removeprefix("void ").startswith(part)
            ]
            assert place["matrix_roof"] == roof and place["limit"] in (roof, "dram")
            assert place["matrix_flops"] == pytest.approx(speedup * 1024 * place["tensor_cycles"])
            assert ceilings[roof] == pytest.approx(speedup * 132 * 1.98 * 4096)
    assert "Matrix FP8" in rafter("analyze", capture, "--format", "svg", "-k", "qqtst").stdout


def test_the_optimiser_is_bound_by_memory_and_has_no_rate_of_arithmetic(transformer):
    kernel = max(transformer.report["kernels"], key=lambda one: one["mean_ns"])
    place, exact = kernel["roofline"], exact_counts()[round(kernel["mean_ns"], 3)]
    assert place["dram_bytes"] == pytest.approx(exact["read"] + exact["written"], rel=0.05)
    assert (place["limit"], place["flops_bound"], place["gflops"]) == ("dram", "upper", None)
    assert place["gflops_text"] == f"FMA pipe {place['fma_pipe_pct']:.0f}%"
    assert "address arithmetic" in place["unavailable"]["gflops"]
    assert place["pct_of_roof"] == pytest.approx(
        100 * place["dram_bytes"] / kernel["mean_ns"] / 4814, rel=0.01
    )


def test_tensor_cycles_of_a_kernel_without_matrices_only_raise_the_error_bar(transformer):
    place = next(
        one["roofline"]
        for one in transformer.report["kernels"]
        if "layer_norm" in one["name"] and one["roofline"]["tensor_cycles"] > 50_000
    )
    assert place["flops"] == pytest.approx(64 * place["fma_instructions"])
    assert place["flops_high"] > place["flops"] + 1024 * place["tensor_cycles"]


def test_a_range_has_the_work_of_its_kernels(transformer):
    [step] = transformer.report["sampled_ranges"]
    total = sum(
        kernel["roofline"]["dram_bytes"] * kernel["count"]
        for kernel in transformer.report["kernels"]
        if kernel["roofline"]["dram_bytes"]
    )
    assert (step["range"], step["dram_bytes"]) == ("step", pytest.approx(total, rel=0.02))


def test_a_filter_keeps_the_estimates_of_dispatches_that_were_not_sampled(transformer):
    first_step = analyze(transformer.capture, "-d", "0:444")
    whole = {kernel["name"]: kernel["roofline"] for kernel in transformer.report["kernels"]}
    assert sum(kernel["count"] for kernel in first_step["kernels"]) == 445
    for kernel in first_step["kernels"][:10]:
        assert kernel["roofline"]["l2_bytes"] == pytest.approx(whole[kernel["name"]]["l2_bytes"], rel=0.05)


def test_the_picture_says_that_it_is_sampled(transformer):
    for flags in (["--format", "svg"], ["--all"]):
        assert "estimated from sampled counters" in rafter("analyze", transformer.capture, *flags).stdout


def test_samples_over_time(transformer):
    rows = query(
        transformer.capture, "SELECT name, unit, max(value) FROM samples WHERE device_id = 0 GROUP BY ALL"
    )
    peaks = {name: (value, unit) for name, unit, value in rows}
    assert [peaks[name] for name in ("power", "sm_clock", "gpu_busy")] == [
        (250.5, "W"),
        (1980, "MHz"),
        (21, "%"),
    ]
    assert 1000 < peaks["dram_read"][0] < 4814 and 0 < peaks["tensor_active"][0] < 100
    assert "heat lowered its clock for 100%" in transformer.said("throttled")
    assert "2 more processes" in transformer.said("shared-gpu")


def test_a_comparison_says_what_may_have_slowed_a_run(transformer):
    report = analyze(transformer.capture, transformer.capture, "-b", "roofline")
    assert {"throttled", "shared-gpu"} <= {caveat["kind"] for caveat in report["quality"]}
    rows = report["roofline_changes"]
    assert rows and all(row["pct_of_roof"] == row["baseline_pct_of_roof"] for row in rows)


def test_samples_become_tracks(long_kernel, tmp_path):
    for viewer in ("chrome", "perfetto"):
        rafter("export", long_kernel.capture, "--to", viewer, "-o", tmp_path / viewer)
    events = json.loads((tmp_path / "chrome").read_text())["traceEvents"]
    power = [event["args"].get("GPU 0 power, sampled (W)") for event in events if event["ph"] == "C"]
    assert max(filter(None, power)) == 250.5
    peak = "SELECT max(value) FROM counter JOIN counter_track t ON t.id = track_id WHERE name LIKE '%0 dram_read%'"
    assert perfetto.ask(tmp_path / "perfetto", peak=peak)["peak"] == pytest.approx(
        scalar(long_kernel.capture, "SELECT max(value) FROM samples WHERE name = 'dram_read'")
    )


def test_what_no_burst_caught_comes_with_the_command_that_would(tmp_path):
    machine = Machine(tmp_path, "one-short-burst", bursts=2).profile()
    assert "the estimates rest on the bursts before" in machine.said("sampling-stopped")
    assert "samples-lost" in {kind for kind, _, _ in losses(machine.capture)}
    missed = [
        one["roofline"] for one in machine.report["kernels"] if one["roofline"]["fma_instructions"] is None
    ]
    assert missed[0]["unavailable"]["flops"] == "no burst of samples caught it"
    assert missed[0]["settle_with"].startswith("rafter profile --counters exact --roof-only -k ")
    assert f"-- {machine.program} 0 1" in machine.said("needs-exact-counters")

    # The kernels that were missed widen a range's bar for matrix work as they do for its cycles.
    # The burst may fall anywhere in a step, and a range that was mostly missed has no figures.
    kernels = machine.report["kernels"]
    caught = [one for one in kernels if one["roofline"]["coverage_pct"] > 99]
    least_missed = [one for one in kernels if one["roofline"]["fma_instructions"] is None][-1]
    chosen = [word for one in [*caught, least_missed] for word in ("-k", one["rank"])]
    [step] = analyze(machine.capture, *chosen)["sampled_ranges"]
    assert step["coverage_pct"] < 100 and step["tensor_cycles_high"] > step["tensor_cycles"]
    assert step["matrix_flops_low"] <= 1024 * step["tensor_cycles_low"]
    assert step["matrix_flops_high"] == pytest.approx(1024 * step["tensor_cycles_high"])


def test_two_gpus_with_sets_that_rotate(tmp_path):
    machine = Machine(tmp_path, "small-passes", bursts=20).profile(gpus=(1, 2))
    assert {gpu for gpu, _ in machine.logged("burst")} == {"1", "2"}
    assert scalar(machine.capture, "SELECT count(DISTINCT counter) FROM sampled_counters") == 7
    assert min(shares_that_match(machine.report)) > 0.8


def test_each_kind_of_gpu_has_its_own_roofline(tmp_path):
    machine = Machine(tmp_path, "two-kinds", bursts=12).profile(gpus=(1, 2))
    assert "left out of the roofline" in machine.said("other-architecture")
    for device in (0, 1):
        report = analyze(machine.capture, "--device", device)
        assert placed(report) and "other-architecture" not in {one["kind"] for one in report["quality"]}


def test_a_kernel_that_runs_once_for_seconds(long_kernel):
    [kernel] = long_kernel.report["kernels"]
    place = kernel["roofline"]
    assert place["dram_bytes"] == pytest.approx(400 * kernel["total_ns"], rel=0.01)
    assert place["flops"] == pytest.approx(64 * 900 * kernel["total_ns"], rel=0.01)
    assert (place["limit"], place["flops_bound"]) == ("fp32", "tight") and 10 < place["coverage_pct"] < 90


def test_packed_fp16_is_not_taken_for_matrix_work(tmp_path):
    [kernel] = one_long_kernel(tmp_path, 1.5, "packed-fp16").report["kernels"]
    place = kernel["roofline"]
    assert place["flops"] is place["matrix_flops"] is place["gflops"] is place["matrix_roof"] is None
    assert "packed FP16" in place["unavailable"]["flops"]
    assert place["gflops_text"] == f"tensor pipe {place['tensor_pipe_pct']:.0f}%"
    assert place["tensor_pipe_pct"] == pytest.approx(place["fma_pipe_pct"], rel=0.01)
    assert place["limit"] in ("tensor_pipe", "fp32") and "--counters exact" in place["settle_with"]


def test_the_report_says_how_many_launches_were_sampled(transformer):
    seen = scalar(transformer.capture, "SELECT count(DISTINCT dispatch_id) FROM sampled_counters")
    launches = scalar(transformer.capture, "SELECT count(*) FROM dispatches")
    places = [kernel["roofline"] for kernel in transformer.report["kernels"]]
    assert sum(place["launches_seen"] for place in places) == seen < launches
    assert f"{seen} of the {launches} launches" in transformer.said("sampled")
    assert f"{places[0]['launches_seen']} of {places[0]['launches']}" in transformer.result.stderr


def test_a_kernel_far_from_its_roof_is_a_finding_in_the_summary(tmp_path, long_kernel):
    machine = one_long_kernel(tmp_path, 1.5, "slow product no-tensor")
    [kernel] = machine.report["kernels"]
    [finding] = [one for one in machine.report["findings"] if one["rule"] == "limiting-roof"]
    # 90 instructions a nanosecond, where 132 SMs at 1.98 GHz could do four in each cycle.
    saving_ns = kernel["total_ns"] * (1 - 90 / (4 * 132 * 1.98))
    assert kernel["roofline"]["saving_ns"] == pytest.approx(saving_ns, rel=0.01)
    assert saving_ns < finding["gain_ns"] == pytest.approx(kernel["roofline"]["saving_high_ns"], rel=0.001)
    assert finding["evidence"]["basis"] == "sampled"
    assert "of its nearest roof, FMA pipe. Sampled: between" in " ".join(machine.result.stderr.split())
    assert "limiting-roof" not in {one["rule"] for one in long_kernel.report["findings"]}
    # So little work in the FMA pipe could all be addresses.
    assert "unused-matrix-units" not in {one["rule"] for one in machine.report["findings"]}


def test_a_matrix_product_on_the_fma_pipe_is_a_finding(tmp_path):
    report = one_long_kernel(tmp_path, 1.5, "product no-tensor").report
    [finding] = [one for one in report["findings"] if one["rule"] == "unused-matrix-units"]
    # The matrix units would be 19 times as fast, but its 400 GB/s of DRAM traffic would remain.
    [kernel] = report["kernels"]
    assert kernel["roofline"]["dram_bytes"] == pytest.approx(400 * kernel["total_ns"], rel=0.01)
    least_ns = kernel["roofline"]["dram_bytes_low"] / 4814
    assert finding["gain_ns"] == pytest.approx(kernel["total_ns"] - least_ns, rel=0.001)
    assert kernel["total_ns"] * (1 - 400 / 4814) < finding["gain_ns"] < kernel["total_ns"]
    assert finding["evidence"]["basis"] == "sampled"


@pytest.mark.parametrize("quirks", ["product", "no-tensor"], ids=["tensor pipe in use", "no product by name"])
def test_other_busy_kernels_get_no_matrix_advice(tmp_path, quirks):
    report = one_long_kernel(tmp_path, 1.5, quirks).report
    assert report["kernels"][0]["roofline"]["limit"] == "fp32"
    assert "unused-matrix-units" not in {one["rule"] for one in report["findings"]}


@pytest.mark.parametrize("quirk", ["no-restart", "six-counters", "other-clock", "overflow", "two-rounds"])
def test_it_works_round(tmp_path, quirk):
    machine = Machine(tmp_path, quirk, bursts=5).profile()
    assert shares_that_match(machine.report)[0] > 0.5
    failed = [
        reason for kind, _, reason in losses(machine.capture) if "a burst of counter samples failed" in reason
    ]
    assert len(losses(machine.capture)) == len(failed) == (quirk in ("no-restart", "overflow"))


@pytest.mark.parametrize(
    ("quirk", "reason"),
    [
        ("denied", "NVreg_RestrictProfilingToAdminUsers=0"),
        ("busy", "DCGM"),
        ("virtual", "cannot sample on this virtual GPU"),
        ("crash", "the sampler died of signal 9"),
        ("hang", "before the sampler was ready"),
        ("freeze", "was stuck, and was killed"),
        ("foreign", "do not match the trace"),
    ],
)
def test_a_failure_leaves_a_plain_trace_and_one_line(tmp_path, quirk, reason):
    machine = Machine(tmp_path, quirk, bursts=2).profile()
    assert reason in machine.said("no-counters")
    assert machine.result.stderr.count("no-counters") == 1
    assert len(machine.report["kernels"]) == 45 and not placed(machine.report)
    assert losses(machine.capture) == []


def test_the_counters_are_given_up_before_the_programs_call_proceeds(tmp_path):
    machine = Machine(tmp_path, "counts-last", bursts=2).profile()
    assert "the program uses the GPU's counters itself" in machine.said("sampling-stopped")
    assert placed(machine.report) and losses(machine.capture) == []


@pytest.mark.parametrize(
    ("quirk", "reason", "sessions"),
    [
        ("counts-first", "the program uses the GPU's counters itself", 1),
        ("old-cupti", "libcupti.so is older than the CUPTI of CUDA 12.6", 0),
    ],
)
def test_it_never_takes_the_counters(tmp_path, quirk, reason, sessions):
    machine, samples = Machine(tmp_path, quirk), tmp_path / "capture" / "segments" / "0" / "sampler.dat"
    recorder = machine.start(lambda: samples.exists() and reason.encode() in samples.read_bytes())
    machine.end_program()
    assert recorder.wait() == 0
    machine.report = analyze(machine.capture)
    assert reason in machine.said("no-counters") and len(machine.logged("enable")) == sessions


def test_it_lets_go_for_a_turn_of_pc_sampling_and_then_goes_on(tmp_path):
    machine = Machine(tmp_path, bursts=0)
    recorder = machine.start(lambda: machine.logged("burst"))

    def takes(holder, name):
        try:
            holder.bind(f"\0{name}{machine.env['STAND_IN_UUID']}1")
        except OSError:
            return False
        return True

    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as turn:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as counters:
                assert takes(turn, "rafter-pc-turn-")
                wait_for(lambda: takes(counters, "rafter-sampling-"))
                sessions, bursts = machine.logged("enable"), len(machine.logged("burst"))
                time.sleep(0.3)
                assert machine.logged("enable") == machine.logged("disable") == sessions
        wait_for(lambda: len(machine.logged("burst")) > bursts)
    finally:
        machine.end_program()
    assert recorder.wait() == 0 and not machine.logged("misuse")
    assert "sampling-stopped" not in {one["kind"] for one in analyze(machine.capture)["quality"]}


@pytest.mark.parametrize("guess", ["1", "2"], ids=["right GPU", "wrong GPU"])
def test_the_sampler_is_ready_before_a_compiled_cuda_program_starts(tmp_path, guess):
    machine = Machine(tmp_path, "needs-head-start", bursts=2)
    run("objcopy", "--add-section", f".nv_fatbin={__file__}", machine.program, tmp_path / "compiled")
    machine.program = tmp_path / "compiled"
    machine.env["CUDA_VISIBLE_DEVICES"] = guess
    machine.env["STAND_IN_BURSTS"] = 6
    machine.profile()
    assert machine.logged("enable")[0][0] == guess and placed(machine.report)
    assert sorted(machine.logged("enable")) == sorted(machine.logged("disable"))
    assert not machine.said("no-counters") and not machine.said("mismatched-bursts")


@pytest.mark.parametrize("guess", ["1", "1,2", "2,1"], ids=["only GPU", "right GPU", "wrong GPU"])
def test_any_other_program_waits_as_it_starts_cuda_and_only_its_own_gpu_is_sampled(tmp_path, guess):
    machine = Machine(tmp_path, "starts-cuda", bursts=6)
    machine.env["CUDA_VISIBLE_DEVICES"] = guess
    machine.profile()
    assert set(machine.logged("enable")) == {("1",)} and placed(machine.report)
    assert machine.logged("enable") == machine.logged("disable")
    assert not machine.said("no-counters") and not machine.said("mismatched-bursts")


def test_a_second_rank_on_the_gpu_says_so_and_a_killed_recorder_keeps_its_samples(tmp_path):
    (tmp_path / "second").mkdir()
    first = Machine(tmp_path, bursts=0)
    second = Machine(tmp_path / "second", gpus=first.env["STAND_IN_UUID"])
    del second.env["STAND_IN_UNTIL"]
    recorder = first.start()
    try:
        assert "another rank" in second.profile(1).said("no-counters")
        assert not second.logged("enable")
    finally:
        recorder.send_signal(signal.SIGKILL)
        recorder.wait()
        first.end_program()
    wait_for(lambda: first.logged("enable") == first.logged("disable"))
    assert placed(analyze(first.capture))

    samples = first.capture / "segments" / "0" / "sampler.dat"
    wait_for(lambda: time.time() - samples.stat().st_mtime > 0.2)
    samples.write_bytes(samples.read_bytes()[:-3])
    assert placed(analyze(first.capture))
    assert "samples-lost" in {kind for kind, _, _ in losses(first.capture)}


@pytest.mark.parametrize(("quirk", "name"), [("", "sampler.dat"), ("crash", "sampler-end.dat")])
def test_a_damaged_file_of_the_sampler_is_named(tmp_path, quirk, name):
    machine, capture = Machine(tmp_path, quirk, bursts=1), tmp_path / "capture"
    command = keeping_segments(capture, machine.program, 0, 1)
    rafter("profile", "-q", "-o", capture, "--", *command, env=machine.env)
    check_that_damage_is_named(capture, capture / "segments" / "0" / name)


def test_no_sampler_starts_when_it_is_off_or_without_cuda(tmp_path):
    machine = Machine(tmp_path)
    del machine.env["STAND_IN_UNTIL"]
    machine.profile(0.5, flags=["--counters", "off"])
    assert scalar(machine.capture, "SELECT count(*) FROM samples") == 0 and not machine.said("no-counters")

    example = BUILD / "examples" / "heat"
    capture, result = profile(tmp_path, example, flags=["--no-roof"], env=machine.env)
    assert result.stderr.count("no hardware counters") == 1
    assert losses(capture) == [] and not machine.logged("enable")


@unsanitized("sanitizers refuse CUPTI's RTLD_DEEPBIND")
def test_every_chip_has_its_counters_in_sets_of_one_pass():
    """With the real CUPTI, whose host API needs no GPU."""
    chips = [chip for chip in run(program("cupti_counters")).stdout.split() if not chip.startswith("GV")]
    sets = collections.defaultdict(dict)
    for chip, number, quantity, _ in map(str.split, run(SAMPLER, "--sets", *chips).stdout.splitlines()):
        sets[chip][quantity] = number
    for chip in chips:
        wanted = {"fma_instructions", "fp64_cycles", "tensor_cycles", "l2_sectors", "sm_active_ns"}
        # The chips of Jetson and Spark share the host's memory, and have no counters for it.
        wanted |= set() if chip.endswith("B") else {"dram_read_bytes", "dram_write_bytes"}
        assert wanted <= set(sets[chip]), chip
    assert set(sets["GH100"].values()) == {"0"}

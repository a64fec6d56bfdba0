"""Steps, on constructed traces whose right answer is known, on real traces, and on recordings."""

import gzip
import json
import random
import sys
from collections import Counter
from itertools import pairwise

import pytest
from harness import analyze, profile, query, rafter, reference_data
from python_program import PythonProgram

US = 1000
PARTS = ["compute_ns", "exposed_communication_ns", "transfer_ns", "idle_ns"]
READ_BACK = "DtoH (Device -> Pinned)"


class Trainer(PythonProgram):
    def run(self, *names, length=100):
        for name in names:
            self.launch(length, name)

    def forward(self, layers=3):
        self.copy(50, 1 << 20)
        self.run("embed", *["gemm", "norm"] * layers, "loss")

    def backward(self, layers=3):
        with self.span("cpu_op", "autograd::engine::evaluate_function: MmBackward0"):
            for name in ["loss_backward", *["norm_backward", "gemm_backward"] * layers]:
                with self.span("cpu_op", "aten::mm"):
                    self.run(name)

    def update(self, marked=True):
        with self.span("user_annotation", "Optimizer.step#Adam.step" if marked else "update"):
            self.run("adam")

    def token(self, product="gemv", length=20):
        self.run("embed", length=5)
        for _ in range(6):
            self.run("norm", product, "attention", product, length=length)
        self.run("argmax", length=5)
        self.copy(3, 8, READ_BACK)
        self.wait()
        self.host(40)


def steps_of(*arguments):
    """The report and its one summary. Every step's parts add up, and each starts where the last one ends."""
    report = analyze(*arguments)
    steps = report["steps"]
    assert all(sum(step[part] for part in PARTS) == step["end_ns"] - step["start_ns"] for step in steps)
    assert all(step[part] >= 0 for step in steps for part in PARTS)
    assert all(a["end_ns"] == b["start_ns"] for a, b in pairwise(steps))
    [summary] = report["step_summary"]
    return report, summary


def notes(report):
    return {note["kind"]: note["text"] for note in report["step_notes"]}


def phases(report):
    return Counter(step["phase"] for step in report["steps"])


def test_a_steps_work_is_what_it_launched_though_the_host_runs_far_ahead(tmp_path):
    program = Trainer()
    for step in range(12):
        with program.span("user_annotation", f"ProfilerStep#{step}"):
            program.copy(200, 1 << 20)
            program.run("work", length=5000 if step < 2 else 1000)
            program.run("ncclDevKernel_AllReduce", length=300)
            # This one is hidden behind the kernel that computes.
            link = program.call("cudaLaunchKernel", 2)
            program.event(
                "kernel",
                "ncclDevKernel_AllGather",
                program.free - 900,
                400,
                correlation=link,
                device=0,
                stream=2,
            )
    report, summary = steps_of(program.save(tmp_path))
    assert [step["warmup"] for step in report["steps"]] == [1, 1] + [0] * 10
    for step in report["steps"][2:]:
        assert [step[key] for key in ["kernels", *PARTS]] == [3, 1000 * US, 300 * US, 200 * US, 0]
    assert (summary["source"], summary["count"], summary["median_ns"]) == ("profiler", 10, 1500 * US)
    assert notes(report)["headline"] == (
        "12 steps, 10 after warm-up: 1.5 ms each. Computing 67%, exposed communication 20%, copying 13%."
    )


def test_work_from_before_the_recording_is_in_no_step(tmp_path):
    program = Trainer()
    for start in range(1100, 5100, 1000):
        program.event("kernel", "work", start, 1000, correlation=10**6 + start, device=0, stream=1)
    program.free = 5100
    with program.span("user_annotation", "ProfilerStep#7"):
        program.host(300)
        program.run(*["work"] * 6, length=1000)
        program.wait()
    [step] = steps_of(program.save(tmp_path))[0]["steps"]
    assert (step["kernels"], step["compute_ns"], step["idle_ns"]) == (6, 6000 * US, 1 * US)


def test_a_backlog_that_the_trace_omits_is_in_no_step():
    report = analyze(reference_data("traces", "kineto", "tl_vllm_decode_graph.json.gz"))
    # The trace's work runs from 8,371 to 19,114 microseconds after its range opens.
    [step], [replay] = report["steps"], report["replay"]
    assert step["duration_ns"] == replay["measured_ns"] == pytest.approx(10_743 * US, abs=2 * US)
    assert step["compute_ns"] > 0.98 * step["duration_ns"]
    [device] = report["devices"]
    assert device["wall_ns"] == pytest.approx(10_743 * US, abs=2 * US) and device["busy_pct"] > 99


@pytest.mark.parametrize("call, delay, idling", [(3000, 5, "waiting for the host"), (60, 900, "work queued")])
def test_work_is_queued_only_once_a_long_launch_returns(tmp_path, call, delay, idling):
    program = Trainer()
    for step in range(12):
        with program.span("user_annotation", f"ProfilerStep#{step}"):
            link = program.call("cudaGraphLaunch", call)
            program.event("kernel", "work", program.now + delay, 2000, correlation=link, device=0, stream=1)
            program.free = program.now + delay + 2000
            program.wait()
    report, _ = steps_of(program.save(tmp_path))
    assert idling in notes(report)["headline"]
    assert {step["idle_ns"] for step in report["steps"]} == {(call + delay + 1) * US}


def batch(program, name, length):
    with program.span("user_annotation", name):
        program.run("layers", length=length)
        program.wait()


PREFILL, DECODE = "execute_context_1(512)_generation_0(0)", "execute_context_0(0)_generation_8(8)"


def test_a_wait_for_requests_is_in_no_step_and_has_no_gain_in_one(tmp_path):
    program = Trainer()
    for _ in range(3):
        batch(program, PREFILL, 30_000)
        for _ in range(10):
            batch(program, DECODE, 10_000)
        program.host(2_000_000)
    report, _ = steps_of(program.save(tmp_path))
    assert {(step["phase"], step["duration_ns"] // US) for step in report["steps"]} == {
        ("prefill", 30_003),
        ("decode", 10_003),
        ("other", 2_000_000),
    }
    assert "2 waits between steps" in notes(report)["phases"]
    [gap] = [finding for finding in report["findings"] if finding["rule"] == "idle-gap"]
    assert gap["step_gain_ns"] is None and "steady steps" in gap["step_gain_reason"]


@pytest.mark.parametrize("every, waits, step_us", [(1, 0, 201_003), (4, 2, 1003)])
def test_a_wait_before_every_step_is_part_of_it(tmp_path, every, waits, step_us):
    program = Trainer()
    for step in range(12):
        program.host(0 if step % every else 200_000)
        batch(program, "step", 1000)
    report, summary = steps_of(program.save(tmp_path))
    assert (phases(report)["other"], summary["median_ns"]) == (waits, step_us * US)


def test_prefills_that_warm_up_are_counted(tmp_path):
    program = Trainer()
    for step in range(12):
        batch(program, PREFILL, 9000 if step < 2 else 3000)
    report, _ = steps_of(program.save(tmp_path))
    assert notes(report)["headline"].startswith("12 prefill steps, 10 after warm-up")


@pytest.mark.parametrize("body, steps", [("token", 12), ("training", 12), ("micro-batch", 1), ("forward", 1)])
def test_one_range_yields_to_a_loop_of_whole_steps(tmp_path, body, steps):
    program = Trainer()
    with program.span("user_annotation", "ProfilerStep#0"):
        for _ in range(12):
            if body == "token":
                program.token()
                continue
            program.forward()
            if body != "forward":
                program.backward()
                program.copy(3, 8, READ_BACK)
            if body == "training":
                program.update(marked=False)
    report, summary = steps_of(program.save(tmp_path))
    assert (summary["source"], len(report["steps"])) == ("loop" if steps > 1 else "profiler", steps)


@pytest.mark.parametrize("marked", [True, False])
def test_micro_batches_make_one_step_and_evaluation_none(tmp_path, marked):
    program = Trainer()
    program.run("fill", "fill", "random")
    for step in range(20):
        for _ in range(4):
            program.forward()
            program.backward()
        program.update(marked)
        for _ in range(9 if step % 5 == 4 else 0):
            program.forward()
        program.wait()
    report, summary = steps_of(program.save(tmp_path))
    assert summary["source"] == ("optimizer" if marked else "loop")
    assert phases(report) == {"training": 20, "evaluation": 4}
    steady = [step for step in report["steps"] if step["phase"] == "training" and not step["warmup"]]
    assert {(step["kernels"], step["compute_ns"]) for step in steady} == {(61, 6100 * US)}
    assert (summary["count"], summary["micro_batches"], report["slow_steps"]) == (len(steady), 4, [])
    assert [step["kernels"] for step in report["steps"] if step["step"] is None] == [72] * 4


def test_the_profilers_steps_are_joined_where_each_is_a_micro_batch(tmp_path):
    program = Trainer()
    for batch in range(21):
        with program.span("user_annotation", f"ProfilerStep#{batch}"):
            program.forward()
            if batch < 18:
                program.backward()
            if batch < 18 and batch % 3 == 2:
                program.update()
    report, summary = steps_of(program.save(tmp_path))
    assert phases(report) == {"training": 6, "evaluation": 3}
    assert (summary["micro_batches"], summary["median_ns"]) == (3, (3 * 1550 + 100) * US)


def test_two_optimizers_of_one_class_make_one_step(tmp_path):
    program = Trainer()
    for _ in range(10):
        for layers in 2, 5:
            program.forward(layers)
            program.backward(layers)
            program.update()
    report, _ = steps_of(program.save(tmp_path))
    assert [step["kernels"] for step in report["steps"]] == [12 + 24] * 10


def test_tokens_are_the_steps_of_generation_and_prefills_are_apart(tmp_path):
    program = Trainer()
    for _ in range(4):
        program.token("gemm", 400)
        for _ in range(15):
            program.token()
    report, summary = steps_of(program.save(tmp_path))
    assert [step["phase"] for step in report["steps"]] == (["prefill"] + ["decode"] * 15) * 4
    assert (summary["phase"], summary["count"], summary["compute_ns"]) == ("decode", 60, 490 * US)
    assert report["slow_steps"] == [] and "3 prefill steps" in notes(report)["phases"]


def test_part_of_a_step_has_its_layers_and_says_so(tmp_path):
    program = Trainer()
    layer = ["norm", "qkv", "attention", "project", "norm", "up", "gelu", "down"]
    program.run(*(layer * 14)[3:-2])
    report, summary = steps_of(program.save(tmp_path))
    assert (summary["source"], summary["median_ns"]) == ("part", 800 * US)
    assert "part of a step" in notes(report)["source"]


def test_where_nothing_repeats_there_are_no_steps(tmp_path):
    chance = random.Random(1)
    for kinds, launches in (3, 300), (12, 300), (150, 300), (5, 2000):
        program = Trainer()
        program.run(*(f"kernel_{chance.randrange(kinds)}" for _ in range(launches)))
        report = analyze(program.save(tmp_path))
        assert (report["steps"], report["step_summary"], list(notes(report))) == ([], [], ["none"])


def test_slow_steps_have_their_causes_and_start_up_is_no_finding(tmp_path):
    program = Trainer()
    for step in range(40):
        with program.span("user_annotation", "iteration"):
            program.run("first", length=1000)
            program.wait()
            if step == 0:
                program.host(900_000, "compile")
            if step == 11:
                program.host(3000, "save checkpoint")
            if step == 22:
                program.run("rebuild_lists", length=5000)
            program.run("second", length=1000)
            program.wait()
    path = program.save(tmp_path)
    report, summary = steps_of(path, "--step", "iter*")
    assert (summary["source"], summary["count"], report["findings"]) == ("named", 39, [])
    assert "'compile'" in notes(report)["start_up"]
    assert [(slow["step"], slow["excess_ns"] // 10**6) for slow in report["slow_steps"]] == [(22, 5), (11, 3)]
    causes = [slow["cause"] for slow in report["slow_steps"]]
    assert (
        "'rebuild_lists', which a usual step does not run" in causes[0] and "'save checkpoint'" in causes[1]
    )
    assert "no range or mark named 'epoch'" in rafter("analyze", path, "--step", "epoch", status=2).stderr

    exported = tmp_path / "exported.json"
    rafter("export", path, "--step", "iteration", "-o", exported)
    slices = [
        event for event in json.loads(exported.read_text())["traceEvents"] if event.get("cat") == "step"
    ]
    assert [each["args"]["idle_ns"] for each in slices] == [step["idle_ns"] for step in report["steps"]]
    assert query(exported, "SELECT count(*) FROM ranges") == query(path, "SELECT count(*) FROM ranges")


def test_a_compilers_trials_of_its_kernels_are_start_up(tmp_path):
    program = Trainer()
    for _ in range(2):
        for name in "gemm", "norm":
            program.host(3_000_000, "compile")
            for _ in range(150):
                program.run("clear_cache", length=10)
                program.run(name)
            program.wait()
    for _ in range(200):
        program.run("embed", "gemm", "norm", "loss")
    report, summary = steps_of(program.save(tmp_path))
    assert summary["median_ns"] == 400 * US and summary["count"] >= 198
    assert summary["startup_ns"] > 9_000_000 * US
    assert report["findings"] == []


@pytest.mark.parametrize("work_after, rules", [(10, []), (50_000, ["idle-gap"])])
def test_a_last_look_at_the_result_is_no_finding_but_further_work_is(tmp_path, work_after, rules):
    program = Trainer()
    for _ in range(40):
        with program.span("user_annotation", "step"):
            program.run("first", "second", length=2000)
            program.wait()
    program.host(200_000, "load a module")
    program.run("mean", length=work_after)
    program.wait()
    report, _ = steps_of(program.save(tmp_path))
    assert [finding["rule"] for finding in report["findings"]] == rules


def test_mfu_is_of_the_dense_peak_or_from_the_flags(tmp_path):
    program = Trainer()
    shapes = {"Input Dims": [[4096, 2048], [2048, 1024]], "Input type": ["c10::BFloat16"] * 2}
    for step in range(6):
        with program.span("user_annotation", f"ProfilerStep#{step}"):
            for _ in range(3):
                with program.span("cpu_op", "aten::mm", **shapes):
                    program.run("gemm", "split_k_reduce", length=50)
    path = program.save(tmp_path)
    flops = 3 * 2 * 4096 * 2048 * 1024
    _, unknown = steps_of(path)
    assert (unknown["flops"], unknown["mfu_pct"]) == (flops, None)
    assert "--peak-flops" in unknown["unavailable"]["mfu_pct"]
    assert steps_of(path, "--step-flops", "3e9", "--peak-flops", "1e14")[1]["mfu_pct"] == pytest.approx(10)
    path.write_text(
        path.read_text().replace('"GPU"', '"NVIDIA A100-SXM4-80GB"').replace('Sms": 100', 'Sms": 108')
    )
    assert steps_of(path)[1]["mfu_pct"] == pytest.approx(100 * flops / 300e-6 / 312e12)
    rafter("analyze", path, "--step-flops", "0", status=2)


def test_each_rank_of_a_real_job_has_the_kernels_that_its_ranges_launched():
    folder = reference_data("traces", "kineto", "hta_2rank")
    report = analyze(folder)
    for rank in 0, 1:
        events = json.loads(gzip.decompress((folder / f"rank-{rank}.json.gz").read_bytes()))["traceEvents"]
        kind = lambda event: event.get("cat", "").lower()  # noqa: E731
        linked = {event["args"]["correlation"] for event in events if kind(event) == "kernel"}
        calls = [e["ts"] for e in events if "runtime" in kind(e) and e["args"]["correlation"] in linked]
        ranges = sorted((e["ts"], e["dur"]) for e in events if e["name"].startswith("ProfilerStep#"))
        steps = [step for step in report["steps"] if step["rank"] == rank]
        assert [step["kernels"] for step in steps] == [sum(a <= t < a + n for t in calls) for a, n in ranges]
        assert [step["duration_ns"] for step in steps] == pytest.approx([n * US for _, n in ranges], rel=0.01)


def test_the_first_screen_is_short_and_says_where_the_rest_is():
    trace = reference_data("nvidia", "transformer.kineto.json.gz")
    screen, whole = (rafter("analyze", trace, *flags).stdout for flags in ([], ["--all"]))
    assert len(screen.splitlines()) <= 40 < len(whole.splitlines())
    assert screen.splitlines()[1].startswith("2 steps") and "% MFU. Computing" in screen.splitlines()[1]
    assert "--all" in screen and "Launch latency" in whole and "Launch latency" not in screen


SOLVER = """\
import numpy as np, pyopencl as cl
context = cl.create_some_context(interactive=False)
queue, data = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 64)
code = "".join(f"kernel void {name}(global int* x) {{ x[0] = 1; }}" for name in ("start", "flux", "advance"))
built, host = cl.Program(context, code).build(), np.zeros(16, np.int32)
start, flux, advance = built.start, built.flux, built.advance
cl.enqueue_copy(queue, data, host)
start(queue, (1,), None, data)
for _ in range(30):
    for stage in range(3):
        flux(queue, (1,), None, data)
    advance(queue, (1,), None, data)
cl.enqueue_copy(queue, host, data)
"""


def test_the_loop_of_a_recorded_program_is_found(tmp_path):
    source = tmp_path / "solver.py"
    source.write_text(SOLVER)
    capture, result = profile(tmp_path, sys.executable, source)
    report, summary = steps_of(capture)
    assert [step["kernels"] for step in report["steps"]] == [4] * 30
    ends = query(capture, "SELECT end_ns FROM dispatches WHERE kernel = 'advance' ORDER BY 1")
    assert [(step["end_ns"],) for step in report["steps"]] == ends
    assert summary["source"] == "loop" and "\n30 steps" in result.stderr

"""Predictions from the trace of a simulated program, against a simulation of the repaired program."""

import contextlib
import gzip
import json
import sys
from pathlib import Path

import pytest
from harness import analyze, profile, query, rafter, reference_data
from simulated_gpu import Machine, all_reduce

TRANSFORMER = Path(__file__).parents[1] / "fixtures" / "import" / "transformer.kineto.json.gz"
MB = 1 << 20


def needless_sync(gpu, repaired):
    for _ in range(5):
        gpu.host(200)
        gpu.launch("solve", 300)
        if not repaired:
            gpu.wait()


def launch_bound(gpu, repaired):
    for _ in range(1 if repaired else 50):
        gpu.host(30)
        gpu.launch("small", 50 * 5 if repaired else 5)


def idle_gap(gpu, repaired):
    if not repaired:
        with gpu.inside("load"):
            gpu.host(5000)
    gpu.launch("train", 3000)
    gpu.host(50)


def rare_idle_gap(gpu, repaired, number):
    """Evenly spaced samples of so long a run would miss the pauses, or take too many of them."""
    if number % 100 == 71 and not repaired:
        with gpu.inside("save"):
            gpu.host(300_000)
    for _ in range(100):
        gpu.launch("layer", 60)
    gpu.wait()


def allocation_in_loop(gpu, repaired):
    gpu.host(400)
    if not repaired:
        gpu.call("Malloc", gpu.now + 300)
    gpu.launch("work", 600)
    if not repaired:
        gpu.wait("Free", us=150)


def tiny_copies(gpu, repaired):
    for _ in range(1 if repaired else 100):
        gpu.host(3)
        gpu.copy("HtoD (Pinned -> Device)", 64, 2)
    gpu.launch("work", 300)
    gpu.wait()


def pageable_copies(gpu, repaired):
    """Pinning gains more than the copies take, since the host no longer waits for the device."""
    gpu.host(3000)
    if repaired:
        gpu.copy("HtoD (Pinned -> Device)", 16 * MB, 16 * MB / 25e3)
    else:
        gpu.copy("HtoD (Pageable -> Device)", 16 * MB, 1500)
    gpu.host(2000)
    gpu.launch("work", 4500)


def transfers_not_overlapped(gpu, repaired):
    gpu.copy("HtoD (Pinned -> Device)", 16 * MB, 700, queue=9 if repaired else 7)
    gpu.launch("work", 1000)


def small_grid(gpu, repaired):
    """The host then sets the pace, so most of the bound is not to be had."""
    gpu.host(1200)
    gpu.launch("narrow", 200 if repaired else 2000, blocks=100 if repaired else 10)


def near(predicted, simulated, step):
    return predicted == pytest.approx(simulated, rel=0.05, abs=0.01 * step)


def check_finding(report, rule, faulty, twin):
    [finding] = [one for one in report["findings"] if one["rule"] == rule]
    assert near(finding["step_gain_ns"], faulty.step_ns() - twin.step_ns(), faulty.step_ns()), finding
    [replay] = report["replay"]
    assert replay["replayed_ns"] == pytest.approx(faulty.step_ns(), rel=0.02)
    for table in ("critical_path", "critical_lines", "critical_operators"):
        assert sum(row["step_ns"] for row in report[table]) == pytest.approx(replay["replayed_ns"], abs=100)
    return finding


@pytest.mark.parametrize(
    "program",
    [
        needless_sync,
        launch_bound,
        idle_gap,
        allocation_in_loop,
        tiny_copies,
        pageable_copies,
        transfers_not_overlapped,
        small_grid,
    ],
)
def test_the_gain_of_a_finding_is_that_of_its_repair(program, tmp_path):
    faulty, twin = (
        Machine().run(lambda gpu, _, fixed=fixed: program(gpu, fixed), 40) for fixed in (False, True)
    )
    report = analyze(faulty.save(tmp_path / "trace.json"))
    finding = check_finding(report, program.__name__.replace("_", "-"), faulty, twin)
    gains = [one["step_gain_ns"] for one in report["findings"] if one["step_gain_ns"] is not None]
    assert gains == sorted(gains, reverse=True)
    if program is pageable_copies:
        assert finding["evidence"]["copy_ns"] < faulty.step_ends[-1] * 1000 - twin.step_ends[-1] * 1000
        assert finding["gain_ns"] >= faulty.step_ends[-1] * 1000 - twin.step_ends[-1] * 1000


@pytest.mark.parametrize("name", [None, "load batch {}"])
def test_gaps_in_numbered_ranges_have_one_cause(name, tmp_path):
    def step(gpu, number, us):
        with gpu.inside(name.format(number)) if name else contextlib.nullcontext():
            gpu.host(us)
        gpu.launch("train", 3000)
        gpu.wait()

    faulty, twin = (Machine().run(lambda gpu, number, us=us: step(gpu, number, us)) for us in (5000, 0))
    finding = check_finding(analyze(faulty.save(tmp_path / "trace.json")), "idle-gap", faulty, twin)
    assert finding["evidence"]["range"] == (name or "ProfilerStep#{}").format("*")


def test_a_stall_is_not_credited_with_the_launches_of_its_line(tmp_path):
    def step(gpu, stall_us):
        with gpu.inside("model.py(10): forward", "python_function"):
            for layer in range(20):
                gpu.host(150 + stall_us * (layer == 10))
                gpu.launch("layer", 20)

    faulty, twin = (Machine().run(lambda gpu, _, us=us: step(gpu, us)) for us in (4000, 0))
    finding = check_finding(analyze(faulty.save(tmp_path / "trace.json")), "idle-gap", faulty, twin)
    assert finding["evidence"]["line"] == 10


def test_a_sample_of_a_long_run_keeps_its_rare_slow_steps(tmp_path):
    faulty, twin = (
        Machine().run(lambda gpu, number, fixed=fixed: rare_idle_gap(gpu, fixed, number), 500)
        for fixed in (False, True)
    )
    report = analyze(faulty.save(tmp_path / "trace.json"))
    check_finding(report, "idle-gap", faulty, twin)
    assert report["replay"][0]["steps"] < 400


def training(gpu, speed):
    """Autograd's thread launches the backward pass, and all-reduces run beside it on a queue of their own."""
    for name in ("forward",) * 10:
        gpu.host(20)
        gpu.launch(name, 200 / speed.get(name, 1))
    gpu.thread = 2
    for _ in range(4):
        for _ in range(5):
            gpu.host(40)
            gpu.launch("backward", 200 / speed.get("backward", 1))
        gpu.wait_for_queue(20, 7)
        gpu.launch("ncclDevKernel_AllReduce", 700 / speed.get("nccl", 1), queue=20)
    gpu.thread = 1
    gpu.wait_for_queue(7, 20)
    gpu.host(100)
    gpu.launch("update", 300)
    gpu.copy("DtoH (Device -> Pageable)", 4, 2)
    gpu.wait("StreamSynchronize", gpu.free[7])


def full_queue(gpu, speed):
    """Launches block, and the queue is too short to hide all of the host's work."""
    gpu.host(60_000)
    for _ in range(1500):
        gpu.launch("layer", 50 / speed.get("layer", 1))


def one_step_behind(gpu, speed):
    """As a server does, the host waits for the step before the one that it has just launched."""
    before = gpu.free.get(7, 0)
    gpu.host(600)
    for _ in range(4):
        gpu.launch("decode", 250 / speed.get("decode", 1))
    gpu.wait("EventSynchronize", before)


@pytest.mark.parametrize(
    "program, steps, questions",
    [
        (training, 12, [("forward", 2), ("forward", 50), ("backward", 4), ("nccl", 2), ("nccl", 0.5)]),
        (full_queue, 8, [("layer", 2), ("layer", 0.5)]),
        (one_step_behind, 30, [("decode", 1.25), ("decode", 10)]),
    ],
)
def test_what_if_a_kernel_were_faster(program, steps, questions, tmp_path):
    def run(speed):
        return Machine().run(lambda gpu, _: program(gpu, speed), steps)

    now = run({})
    flags = [f"--what-if=kernel:{name}={factor}x" for name, factor in questions]
    rows = analyze(now.save(tmp_path / "trace.json"), *flags)["what_if"]
    for (name, factor), row in zip(questions, rows, strict=True):
        assert near(row["step_gain_ns"], now.step_ns() - run({name: factor}).step_ns(), now.step_ns()), row


def test_work_from_before_the_trace_is_no_part_of_its_only_step(tmp_path):
    gpu = Machine(jitter=0)
    for name in "abcdefgh":
        gpu.launch(name, 1000)
    gpu.events = [event for event in gpu.events if event["cat"] == "kernel"]
    for event in gpu.events:
        event["args"]["correlation"] += 1000
    gpu.run(lambda gpu, _: [gpu.launch(name, 1000) for name in "abcdefgh"], 1)
    [row] = analyze(gpu.save(tmp_path / "trace.json"), "--what-if=kernel:a=2")["what_if"]
    assert (row["step_ns"], row["step_gain_ns"]) == pytest.approx((7_508_000, 500_000), abs=10_000)


def test_steps_of_the_backlog_still_count_for_the_mean():
    report = analyze(reference_data("traces", "nsys_sqlite", "h100_2gpu_1s.sqlite.gz"))
    # Its first 15 steps were launched before the trace began, and one of the others is six times as slow.
    steady = [step["duration_ns"] for step in report["steps"] if step["rank"] == 0 and not step["warmup"]]
    assert report["replay"][0]["measured_ns"] == pytest.approx(sum(steady) / len(steady), rel=0.02)


def test_the_critical_path_leaves_out_what_is_hidden(tmp_path):
    gpu = Machine(jitter=0).run(lambda gpu, _: training(gpu, {}), 12)
    path = gpu.save(tmp_path / "trace.json")
    report = analyze(path, "--what-if", "kernel:forward=2", "--what-if", "kernel:update=gone")
    on_device = {
        row["name"]: row["step_ns"] / 1000
        for row in report["critical_path"]
        if row["part"] in ("compute", "communication")
    }
    # Only the last of the four all-reduces is not hidden by the backward pass.
    assert on_device == {"backward": 4000, "forward": 2000, "ncclDevKernel_AllReduce": 700, "update": 300}
    segments = report["critical_segments"]
    assert {row["queue_id"] for row in segments} == {None, 7, 20}
    assert all(one["end_ns"] <= after["start_ns"] for one, after in zip(segments, segments[1:], strict=False))
    assert [row["step_gain_ns"] / 1000 for row in report["what_if"]] == pytest.approx(
        [1000, 300, 1300], abs=10
    )
    text = rafter("analyze", path, "--what-if", "kernel:update").stdout
    assert "2x as fast" in text and "gone" in text and "150" in text


def test_ranks_wait_for_the_slowest(tmp_path):
    def run(speed):
        ranks = [Machine(rank) for rank in range(2)]
        for number in range(12):
            with contextlib.ExitStack() as stack:
                for gpu in ranks:
                    stack.enter_context(gpu.inside(f"ProfilerStep#{number}"))
                for name, us, gpu in zip(("first", "last"), (2000, 3000), ranks, strict=True):
                    gpu.launch(name, us / speed.get(name, 1))
                all_reduce(ranks, 400)
                for gpu in ranks:
                    gpu.wait()
            ranks[0].end_step()
        return ranks

    ranks = run({})
    for gpu in ranks:
        gpu.save(tmp_path / f"rank{gpu.rank}.json", len(ranks))
    rows = analyze(tmp_path, "--what-if=kernel:first=2", "--what-if=kernel:last=2")["what_if"]
    step = ranks[0].step_ns()
    for row, speed in zip(rows, ({"first": 2}, {"last": 2}, {"first": 2, "last": 2}), strict=True):
        assert near(row["step_gain_ns"], step - run(speed)[0].step_ns(), step), row


def model(gpu, speed):
    """Each line calls an operator, which works on the host and then launches a kernel."""
    for line, operator, host, device in [(10, "aten::mm", 30, 400)] * 3 + [(20, "aten::add", 40, 5)] * 30:
        factor = speed.get(line, 1) * speed.get(operator, 1)
        if factor == float("inf"):
            continue
        with (
            gpu.inside(f"/app/model.py({line}): layer{line}", "python_function"),
            gpu.inside(operator, "cpu_op"),
        ):
            gpu.host(host / factor)
            gpu.launch(operator.removeprefix("aten::") + "_kernel", device / factor)
    gpu.wait()


def test_what_if_an_operator_or_a_line_were_gone_and_tracing_too(tmp_path):
    def run(speed, traced=0):
        return Machine(traced=traced).run(lambda gpu, _: model(gpu, speed), 12)

    bare, traced = run({}), run({}, traced=32)
    questions = {
        "operator:mm=2x": {"aten::mm": 2},
        "operator:aten::add=gone": {"aten::add": float("inf")},
        "line:model.py:10=gone": {10: float("inf")},
        "line:model.py:20=gone": {20: float("inf")},
    }
    report = analyze(traced.save(tmp_path / "trace.json"), *(f"--what-if={word}" for word in questions))
    [replay] = report["replay"]
    assert replay["measured_ns"] > 1.5 * bare.step_ns()
    assert replay["untraced_ns"] == pytest.approx(bare.step_ns(), rel=0.03)
    for speed, row in zip(questions.values(), report["what_if"], strict=False):
        assert near(row["step_gain_ns"], bare.step_ns() - run(speed).step_ns(), bare.step_ns()), row
    assert report["critical_lines"][0]["location"] == "model.py:20"
    assert report["critical_operators"][0]["operator"] == "aten::add"


def test_a_real_step_is_replayed_as_it_was_measured():
    report = analyze(TRANSFORMER, "--what-if", "kernel:*=gone", "--what-if", "kernel:*=0.01")
    [replay] = report["replay"]
    assert replay["replayed_ns"] == pytest.approx(replay["measured_ns"], rel=0.02)
    events = json.loads(gzip.decompress(TRANSFORMER.read_bytes()))["traceEvents"]
    kernels_ns = 1000 * sum(event["dur"] for event in events if event.get("cat") == "kernel") / 2
    # The step is bound by its host until the kernels take a hundred times as long.
    gone, slow = report["what_if"]
    assert gone["step_ns"] > 2 * kernels_ns
    assert 100 * kernels_ns < slow["step_ns"] < 100 * kernels_ns + replay["untraced_ns"] / 2


TWO_QUEUES = """\
import time
import pyopencl as cl
context = cl.create_some_context(interactive=False)
queues, data = [cl.CommandQueue(context) for _ in range(2)], cl.Buffer(context, cl.mem_flags.READ_WRITE, 64)
source = "kernel void produce(global int* x) { x[0] = 1; } kernel void consume(global int* x) { x[1] = x[0]; }"
program = cl.Program(context, source).build()
produce, consume = program.produce, program.consume
for _ in range(30):
    made = produce(queues[0], (1,), None, data)
    queues[0].flush()
    time.sleep(0.01)
    consume(queues[1], (1,), None, data, wait_for=[made]).wait()
"""


def test_a_wait_list_counts_even_where_it_held_nothing_up(tmp_path):
    source = tmp_path / "queues.py"
    source.write_text(TWO_QUEUES)
    capture, _ = profile(tmp_path, sys.executable, source)
    assert query(
        capture,
        """SELECT name, kernel, count(*) FROM awaits JOIN calls USING (call_id)
           JOIN dispatches ON dispatches.call_id = awaited_call_id GROUP BY ALL ORDER BY ALL""",
    ) == [("clEnqueueNDRangeKernel", "produce", 30), ("clWaitForEvents", "consume", 30)]
    # Kernels a million times as long dwarf the machine's noise. One follows the other, so their times add up.
    rows = analyze(capture, "--what-if=kernel:produce=1e-6", "--what-if=kernel:consume=1e-6")["what_if"]
    produce, consume, both = (row["step_ns"] for row in rows)
    assert both == pytest.approx(produce + consume, abs=0.2 * min(produce, consume))


def test_no_gain_is_invented(tmp_path):
    once = Machine()
    for name in ("first", "second", "third"):
        once.launch(name, 1000)
        once.host(90_000)
    report = analyze(once.save(tmp_path / "once.json"))
    assert report["findings"] and not report["critical_path"]
    for finding in report["findings"]:
        assert finding["step_gain_ns"] is None and "no steps" in finding["step_gain_reason"]

    loop = Machine().run(lambda gpu, _: idle_gap(gpu, False)).save(tmp_path / "loop.json")
    for path, word, complaint in [
        (tmp_path / "once.json", "kernel:first", "no steps"),
        (loop, "train=2x", "is not like kernel:"),
        (loop, "kernel:train=0", "how many times as fast"),
        (loop, "kernel:it's", "no kernel matches"),
        (loop, "operator:mm", "has no operators"),
        (loop, "line:a.py:1", "has no stacks"),
    ]:
        assert complaint in rafter("analyze", path, "--what-if", word, status=2).stderr

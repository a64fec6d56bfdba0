"""Standing by and between windows, a CUDA program has no CUPTI attached. The stand-in aborts if that is done unsafely."""

import time

import pytest
from attached import INTERPRETER, Program, eventually
from fake_gpu import APP, needs_cupti
from harness import BUILD, RAFTER, SANITIZED, analyze, kernel_counts, loss_kinds, outside_tool, query, scalar

pytestmark = needs_cupti

PROFILE = [RAFTER, "profile", "-q", "--counters", "off"]
STANDBY = [*PROFILE, "--standby", "--"]
STEPPER = BUILD / "bench" / "libsingle_step.so"
ALLOCATE = "gpu.fake_allocate(ctypes.c_uint64({0} << 20), ctypes.c_size_t({0}))"


def test_cupti_is_attached_only_while_recording(tmp_path):
    with Program.python(tmp_path, prefix=STANDBY) as server:
        assert server.ask("launch('before');" + ALLOCATE.format(100)) == "detached"
        for size in 1, 2:
            capture = tmp_path / str(size)
            with server.attached(capture):
                assert server.ask("launch('inside');" + ALLOCATE.format(size)) == "attached"
            server.await_detach()
            assert (kernel_counts(capture), loss_kinds(capture)) == ({"inside": 1}, {"earlier-memory"})
            # The first capture's allocation may have been freed unseen.
            assert query(capture, "SELECT bytes, end_ns FROM allocations") == [(size, None)]


def test_windows_of_one_capture_keep_their_launches_apart(tmp_path):
    """The stand-in numbers its calls from 1 again after each cuptiFinalize."""
    capture = tmp_path / "capture"
    flags = ["--every", "1500ms", "--duration", "700ms", "-o", capture, "--"]
    with Program.python(tmp_path, prefix=[*PROFILE, *flags]) as program:
        for number in 1, 2:
            program.await_detach()
            eventually(lambda: program.ask("") == "attached")
            time.sleep(0.1)
            program.ask(f"[launch('k{number}') for _ in range(5)];" + ALLOCATE.format(number))
    assert kernel_counts(capture) == {"k1": 5, "k2": 5}
    joined = "SELECT count(DISTINCT call_id), max(latency_ns) < 500e6, min(latency_ns) >= 0 FROM dispatches"
    assert query(capture, joined) == [(10, True, True)]
    ends = "SELECT bytes, end_ns < (SELECT max(start_ns) FROM windows) FROM allocations ORDER BY bytes"
    assert query(capture, ends) == [(1, True), (2, None)]
    assert loss_kinds(capture) == {"earlier-memory"}


def test_a_graph_from_before_is_charged_to_its_replay(tmp_path):
    with Program.python(tmp_path, "with capture(): launch('old')", prefix=STANDBY) as server:
        with server.attached(tmp_path / "capture"):
            server.ask("gpu.fake_graph(0, None)")
    assert kernel_counts(tmp_path / "capture") == {"old": 1}
    assert "earlier-graphs" in loss_kinds(tmp_path / "capture")
    assert scalar(
        tmp_path / "capture", "SELECT d.stack_id = c.stack_id FROM dispatches d JOIN calls c USING (call_id)"
    )
    assert analyze(tmp_path / "capture")["source_lines"]


def test_a_program_that_never_waits_is_left_too_but_not_during_a_capture(tmp_path):
    with Program.python(tmp_path, prefix=STANDBY) as server:
        server.ask("gpu.fake_capture(True)")
        with server.attached(tmp_path / "capture"):
            server.ask("launch('captured')")
        time.sleep(2.2)
        assert server.ask("launch('captured')") == "attached"
        server.ask("gpu.fake_capture(False)")
        server.await_detach("launch('k')")


@pytest.mark.parametrize(
    ("first", "env", "kinds"),
    [
        ("graph('g')", {"FAKE_CUPTI_VERSION": 23}, {"lasting-overhead"}),
        ("from cupti_client import *; own = Profiler(); own.subscribe()", {}, set()),
    ],
    ids=["before CUDA 12.6", "the program's own client"],
)
def test_cupti_stays_where_finalizing_is_unsafe(tmp_path, first, env, kinds):
    with Program.python(tmp_path, first, prefix=STANDBY, env=env) as server:
        for name in "first", "second":
            with server.attached(tmp_path / name):
                server.ask(f"launch('{name}')")
            assert server.ask("launch('between'); synchronize(0)") == "attached"
            assert kernel_counts(tmp_path / name) == {name: 1}
            assert loss_kinds(tmp_path / name) == {"earlier-memory", *kinds}


def test_cupti_is_never_finalized_under_a_graph_that_it_traced(tmp_path):
    """On an H200 with CUDA 13.0, that made the graph's later replays fail."""
    with Program.python(tmp_path, "with capture(): launch('old')", prefix=STANDBY) as server:
        for name in "first", "second":
            with server.attached(tmp_path / name):
                server.ask("gpu.fake_graph(0, None)")
            time.sleep(0.3)
            assert server.ask("gpu.fake_graph(0, None); synchronize(0)") == "attached"
            assert kernel_counts(tmp_path / name) == {"old": 1}
            assert "lasting-overhead" in loss_kinds(tmp_path / name)


@pytest.mark.skipif(not STEPPER.exists() or SANITIZED, reason="needs x86-64, and no sanitizer")
@pytest.mark.parametrize(
    "last", ["", "graph('g'); gpu.fake_capture(True)"], ids=["plain", "in a graph's capture"]
)
def test_operators_take_no_more_instructions_after_an_attach(tmp_path, last):
    setup = f"""import torch; ones = torch.ones(8, 8, requires_grad=True); stepper = ctypes.CDLL("{STEPPER}")
work = ctypes.CFUNCTYPE(None)(lambda: torch.autograd.grad((ones * ones + ones).relu().sum(), ones) and None)
def instructions():
    for _ in range(5000): work()
    return min(stepper.count_instructions(work) for _ in range(5))"""
    command = [outside_tool("pytorch", "bin/python"), APP[-1], setup, INTERPRETER]
    with Program(tmp_path, *STANDBY, *command) as server:
        before = int(server.ask("print(instructions(), end=' ')").split()[0])
        with server.attached(tmp_path / "capture"):
            server.ask(f"launch('k'); work(); {last}")
        # The collector has then left, and does not see the capture end.
        time.sleep(0.3)
        server.ask("gpu.fake_capture(False)" if last else "synchronize(0)")
        # Observing them would treble the count, and a disabled callback adds 3%.
        assert int(server.ask("print(instructions(), end=' ')").split()[0]) < 1.01 * before

"""Host samples, against the delays that programs measure for themselves."""

import json
import os
from collections import Counter

import pytest
from harness import losses, outside_tool, profile, program, query, scalar
from stack_tables import PROGRAMS, PYTHONS, frames_in, marked_lines, python, read_stacks

LIBRARY = program("libopencl_library.so")
POINTS = 0.05
# There the sampler runs only while the program does not.
ONE_CORE = ["taskset", "-c", min(os.sched_getaffinity(0))]


def sampled(capture, key):
    """The time of the main thread's samples, summed by what `key` makes of their frames and state."""
    frames_of = read_stacks(capture)
    sql = """SELECT stack_id, state, sum(s.end_ns - s.start_ns) FROM host_samples s
             JOIN processes USING (process_id) WHERE thread_id = pid GROUP BY ALL"""
    times = Counter()
    for stack, state, time in query(capture, sql):
        times[key(frames_of(stack), state)] += time
    return times


def check_shares(times, measured):
    whole = sum(measured.values())
    assert {key: times[key] / whole for key in measured} == pytest.approx(
        {key: time / whole for key, time in measured.items()}, abs=POINTS
    )


@pytest.mark.parametrize("name", ["host_delays", "host_delays_unoptimised"])
def test_a_native_program_has_its_delays_by_line_and_state(tmp_path, name):
    """The program also fails if a system call is interrupted, or one of its descriptors is taken."""
    capture, result = profile(tmp_path, program(name))
    at = marked_lines("host_delays.cpp")
    keys = [(at["first"], "native"), (at["second"], "io"), (at["third"], "blocked"), (at["fourth"], "native")]

    def line_in_main(frames, state):
        own = frames_in(frames, "host_delays.cpp")
        return own and own[-1].line or None, state

    check_shares(
        sampled(capture, line_in_main), dict(zip(keys, map(int, result.stdout.split()), strict=True))
    )
    gaps = "SELECT start_ns - lag(end_ns) OVER (PARTITION BY thread_id ORDER BY start_ns) AS gap FROM host_samples"
    assert query(capture, f"SELECT DISTINCT gap FROM ({gaps}) WHERE gap IS NOT NULL") == [(0,)]
    assert scalar(capture, "SELECT count(*) FROM host_samples WHERE state = 'compile'") > 0
    assert losses(capture) == []


@pytest.mark.parametrize(
    ("version", "launcher"), [*((version, []) for version in PYTHONS), ("3.14", ONE_CORE)]
)
def test_a_python_program_has_its_delays_by_function_and_state(tmp_path, version, launcher):
    (tmp_path / "slow_module.py").write_text("import time\ntime.sleep(0.025)\n")
    capture, result = profile(
        tmp_path, *launcher, python(version), PROGRAMS / "python_delays.py", LIBRARY, tmp_path
    )

    def delay(frames, state):
        own = frames_in(frames, "python_delays.py")
        return own[-2].function if len(own) > 1 else None, state

    measured = {(name, name.removeprefix("in_")): time for name, time in json.loads(result.stdout).items()}
    check_shares(sampled(capture, delay), measured)


def test_a_loop_that_calls_nothing_is_unknown_code_after_the_last_call(tmp_path):
    capture, _ = profile(tmp_path, program("stack_scenarios"), "loop")

    def place(frames, state):
        return [frame.line for frame in frames_in(frames, "stack_scenarios.cpp")] == [line] and (
            frames[0],
            state,
        )

    line = marked_lines("stack_scenarios.cpp")["before_loop"]
    [(most, _)] = Counter({key: time for key, time in sampled(capture, place).items() if key}).most_common(1)
    assert most == (("native", None, None, None, None, 0), "native")


def test_the_main_thread_is_sampled_though_another_launches(tmp_path):
    script = tmp_path / "app.py"
    script.write_text(
        "import ctypes, sys, threading, time\n"
        "worker = threading.Thread(target=ctypes.CDLL(sys.argv[1]).launch, args=[1])\n"
        "worker.start(); worker.join()\n"
        "time.sleep(0.5)\n"
    )
    capture, _ = profile(tmp_path, python("3.12"), script, LIBRARY)
    times = sampled(
        capture, lambda frames, state: (*(one.line for one in frames_in(frames, "app.py")), state)
    )
    assert times[4, "blocked"] > 0.25e9


def test_waiting_for_a_dataloader_is_told_apart(tmp_path):
    script = tmp_path / "app.py"
    script.write_text(
        "import ctypes, sys, time, torch\n"
        "class Slow(list):\n"
        "    def __getitem__(self, index): return time.sleep(0.1) or index\n"
        "launch = ctypes.CDLL(sys.argv[1]).launch\n"
        "launch(1)\n"
        "for batch in torch.utils.data.DataLoader(Slow(range(8)), num_workers=1):\n"
        "    launch(1)\n"
    )
    capture, _ = profile(tmp_path, outside_tool("pytorch", "bin/python"), script, LIBRARY)
    times = sampled(
        capture, lambda frames, state: (*(one.line for one in frames_in(frames, "app.py")), state)
    )
    assert times[6, "dataloader"] > 0.4e9


def test_sampling_survives_code_and_threads_that_come_and_go(tmp_path):
    script = tmp_path / "app.py"
    script.write_text(
        "import ctypes, sys, threading\n"
        "launch = ctypes.CDLL(sys.argv[1]).launch\n"
        "def deep(n): return deep(n - 1) if n else eval(compile('1', 'made.py', 'eval'))\n"
        "def work():\n"
        "    launch(1)\n"
        "    for n in range(100): deep(9 * n)\n"
        "launch(1)\n"
        "for _ in range(50):\n"
        "    thread = threading.Thread(target=work); thread.start(); work(); thread.join()\n"
    )
    capture, _ = profile(tmp_path, python("3.13"), script, LIBRARY)
    names = "SELECT DISTINCT function FROM frames WHERE file LIKE '%/app.py'"
    assert {"deep", "work"} <= {name for (name,) in query(capture, names)} <= {"<module>", "deep", "work"}


def test_nothing_is_sampled_outside_the_window(tmp_path):
    capture, _ = profile(tmp_path, program("stack_scenarios"), "step", flags=["--start-paused"])
    assert scalar(capture, "SELECT count(*) FROM host_samples") == 0

"""The stacks of calls, against what the programs themselves know."""

import json
import os
import shutil
import subprocess
import time

import pytest
from harness import COLLECTOR, RAFTER, losses, profile, program, query, run, scalar, unsanitized
from rocm_machine import Machine
from stack_tables import PROGRAMS, PYTHONS, frames_in, marked_lines, python, read_stacks

SOURCE = "stack_scenarios.cpp"
AT = marked_lines(SOURCE)
SCENARIOS = program("stack_scenarios")
LIBRARY = program("libopencl_library.so")


def places(frames):
    return [(frame.function, frame.line, frame.inlined) for frame in frames_in(frames, SOURCE)]


def functions_by_size(capture):
    frames_of = read_stacks(capture)
    sql = "SELECT bytes, stack_id FROM allocations WHERE bytes <> 4096 ORDER BY start_ns"
    return [(size, [frame.function for frame in frames_of(stack)]) for size, stack in query(capture, sql)]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def check_step(capture):
    frames_of = read_stacks(capture)

    def found(source):
        return places(frames_of(scalar(capture, f"SELECT stack_id FROM {source}")))

    main = ("main", AT["step"], 0)
    launch = [("solver::inlined()", AT["launch"], 1), ("solver::step()", AT["inlined"], 0), main]
    assert found("dispatches") == found("calls WHERE name = 'clEnqueueNDRangeKernel'") == launch
    assert found("transfers") == [("solver::step()", AT["copy"], 0), main]
    assert found("calls WHERE name = 'clFinish'") == [("solver::step()", AT["wait"], 0), main]
    assert found("allocations WHERE bytes = 1234") == [("solver::step()", AT["allocation"], 0), main]


@pytest.mark.parametrize("name", ["stack_scenarios", "stack_scenarios_unoptimised"])
def test_launches_copies_waits_and_allocations_have_their_lines(tmp_path, name):
    capture, _ = profile(tmp_path, program(name), "step")
    check_step(capture)
    assert losses(capture) == []
    assert scalar(capture, "SELECT count(*) FROM frames WHERE library LIKE '%librafter-%'") == 0
    assert query(capture, "SELECT DISTINCT file FROM frames WHERE function = 'main'") == [
        (str(PROGRAMS / SOURCE),)
    ]


def test_frames_and_stacks_are_stored_once_for_all_processes(tmp_path):
    capture, _ = profile(tmp_path, "sh", "-c", f"{SCENARIOS} step; {SCENARIOS} step")
    assert query(capture, "SELECT count(*), count(DISTINCT stack_id) FROM dispatches") == [(2, 1)]
    for table, key in (("frames", "frame_id"), ("stacks", "stack_id")):
        distinct = f"(SELECT DISTINCT * EXCLUDE ({key}) FROM {table})"
        assert scalar(capture, f"SELECT count(*) FROM {distinct}") == scalar(
            capture, f"SELECT count(*) FROM {table}"
        )


@pytest.mark.parametrize("name", ["stack_scenarios", "stack_scenarios_unoptimised"])
def test_a_cached_stack_is_never_another_one(tmp_path, name):
    """The walks pass through frames of varying size, realigned frames and exception handlers."""
    found = functions_by_size(profile(tmp_path, program(name), "walk")[0])
    assert len(found) == 4000
    for path, functions in found:
        expected = ["walk_at_random()"]
        while expected[-1] != "walk0":
            path, digit = divmod(path, 5)
            expected.append(f"walk{digit}")
        assert [name for name in functions[::-1] if (name or "").startswith("walk")] == expected
        assert functions[-1] == "_start"


@pytest.mark.parametrize("preloaded", [True, False])
def test_a_library_loaded_where_another_was_has_its_own_names(tmp_path, preloaded):
    names = ["first", "other", "first"]
    command = [SCENARIOS, "plugins", *(program(f"libstack_plugin_{name}.so") for name in names)]
    if preloaded:
        capture, result = profile(tmp_path, *command)
    else:
        result = run(*command, env={"OPENCL_LAYERS": COLLECTOR}, cwd=tmp_path)
        [capture] = tmp_path.iterdir()
        wait_until(lambda: list(capture.glob("parts/*.json")))
    assert len(set(result.stdout.split())) == 1, "the loader did not reuse the address"
    found = [functions[functions.index("allocate") + 1] for _, functions in functions_by_size(capture)]
    assert found == names


def test_a_forked_child_has_old_and_new_stacks(tmp_path):
    capture, _ = profile(tmp_path, SCENARIOS, "fork")
    found = [functions[functions.index("allocate") + 1] for _, functions in functions_by_size(capture)]
    assert found == ["fork_and_allocate()", "fork_and_allocate()", "in_child()"]
    assert scalar(capture, "SELECT count(DISTINCT process_id) FROM allocations") == 2


@unsanitized("the sanitizer warns of swapcontext")
def test_fibers_and_threads_have_their_own_stacks(tmp_path):
    found = functions_by_size(profile(tmp_path, SCENARIOS, "elsewhere")[0])
    assert [functions[functions.index("allocate") + 1] for _, functions in found] == [
        "in_fiber()",
        "in_thread()",
    ]
    assert not any("main" in functions for _, functions in found)


def test_without_debug_information_frames_have_symbols(tmp_path):
    run("strip", "--strip-debug", SCENARIOS, "-o", tmp_path / "app")
    capture, _ = profile(tmp_path, tmp_path / "app", "step")
    frames = read_stacks(capture)(scalar(capture, "SELECT stack_id FROM transfers"))
    own = [(frame.function, frame.file, frame.line) for frame in frames if frame.library == f"{tmp_path}/app"]
    assert own == [("solver::step()", None, None), ("main", None, None), ("_start", None, None)]


def test_debug_information_in_a_file_of_its_own_is_used(tmp_path):
    run("objcopy", "--only-keep-debug", SCENARIOS, tmp_path / "app.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={tmp_path}/app.debug", SCENARIOS, tmp_path / "app")
    check_step(profile(tmp_path, tmp_path / "app", "step")[0])


def test_a_killed_program_keeps_its_stacks(tmp_path):
    check_step(profile(tmp_path, SCENARIOS, "killed", status=137)[0])


def test_symbols_outlive_the_recorder_and_the_program_file(tmp_path):
    app = shutil.copy(SCENARIOS, tmp_path / "app")
    capture = tmp_path / "capture"
    command = [RAFTER, "profile", "-q", "-o", capture, "--", app, "waits"]
    resolved = f"SELECT count(*) FROM frames WHERE line = {AT['allocation']} AND function = 'solver::step()'"
    with subprocess.Popen(command, stdin=subprocess.PIPE) as recorder:
        wait_until(lambda: list(capture.glob("segments/*/symbols")) and scalar(capture, resolved))
        recorder.kill()
    os.remove(app)
    check_step(capture)


def test_a_program_whose_file_is_gone_is_reported(tmp_path):
    app = shutil.copy(SCENARIOS, tmp_path / "app")
    capture, _ = profile(tmp_path, "sh", "-c", f"exec 3<{app}; rm {app}; exec /proc/self/fd/3 step")
    [(kind, _, reason)] = losses(capture)
    assert kind == "no-symbols" and str(app) in reason


def test_fortran_frames_have_their_names_and_lines(tmp_path):
    source, at = PROGRAMS / "stack_solver.f90", marked_lines("stack_solver.f90")
    run("gfortran", "-O2", "-g", source, LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", "-o", "heat", cwd=tmp_path)
    capture, _ = profile(tmp_path, tmp_path / "heat")
    frames = frames_in(read_stacks(capture)(scalar(capture, "SELECT stack_id FROM dispatches")), source.name)
    expected = [("flux", at["launch"]), ("advance", at["flux"]), ("heat", at["advance"])]
    assert [(frame.function, frame.line) for frame in frames[:3]] == expected


@pytest.mark.parametrize("version", PYTHONS)
def test_python_frames_equal_those_that_python_sees(tmp_path, version):
    capture, result = profile(tmp_path, python(version), PROGRAMS / "python_stacks.py", LIBRARY)
    told = json.loads(result.stdout)
    assert told["reused"] > 0 or version.endswith("t")
    frames_of = read_stacks(capture)
    stacks = [
        frames_of(stack) for (stack,) in query(capture, "SELECT stack_id FROM dispatches ORDER BY global_x")
    ]
    assert [[list(frame[1:4]) for frame in stack if frame.language == "python"] for stack in stacks] == told[
        "stacks"
    ]

    mixed = [stack for stack in stacks if any(frame.function == "from_native" for frame in stack)]
    assert len(mixed) == 4
    for stack in mixed:
        names = [frame.function.split(".")[-1] for frame in stack if frame.function]
        order = [
            "launch",
            "ffi_call",
            "launch",
            "from_native",
            "call_back",
            "ffi_call",
            "__matmul__",
            "everything",
        ]
        assert [name for name in names if name in order] == order
    assert scalar(capture, "SELECT count(*) FROM frames WHERE function LIKE '%PyEval%'") == 0
    assert losses(capture) == []


def test_pyopencl_calls_have_the_lines_of_the_script(tmp_path):
    script = tmp_path / "solve.py"
    script.write_text(
        "import numpy, pyopencl, pyopencl.array\n"
        "queue = pyopencl.CommandQueue(pyopencl.create_some_context(False))\n"
        "field = pyopencl.array.to_device(queue, numpy.ones(64, 'f'))\n"
        "doubled = field * 2\n"
        "doubled.get()\n"
    )
    capture, _ = profile(tmp_path, "/usr/bin/python3", script, env={"XDG_CACHE_HOME": tmp_path})
    frames_of = read_stacks(capture)
    for table, lines in (("dispatches", [4]), ("transfers", [3, 5]), ("allocations", [3, 4])):
        stacks = query(capture, f"SELECT stack_id FROM {table} ORDER BY start_ns")
        assert [frames_in(frames_of(stack), script.name)[0].line for (stack,) in stacks] == lines


def test_an_unknown_python_is_reported_and_native_frames_stay(tmp_path):
    (tmp_path / "next.c").write_text('const char* Py_GetVersion(void) { return "3.99.0 (main)"; }')
    run("cc", "-shared", "-fPIC", tmp_path / "next.c", "-o", tmp_path / "next.so")
    capture, _ = profile(tmp_path, "sh", "-c", f"LD_PRELOAD=$LD_PRELOAD:{tmp_path}/next.so {SCENARIOS} step")
    check_step(capture)
    [(kind, _, reason)] = losses(capture)
    assert kind == "no-stacks" and "3.99.0" in reason


def test_hip_calls_are_reported_to_have_no_stacks(tmp_path):
    machine = Machine(tmp_path)
    del machine.env["RAFTER_STACKS"]
    capture = machine.play("launch('a')", "copy(8)")
    assert [(kind, count) for kind, count, _ in losses(capture)] == [("no-stacks", 2)]
    assert losses(machine.play("launch('a')", flags="--stacks off")) == []


def test_stacks_off_records_none(tmp_path):
    capture, _ = profile(tmp_path, SCENARIOS, "step", flags=["--stacks", "off"])
    assert query(capture, "SELECT count(*), count(stack_id) FROM dispatches") == [(1, 0)]
    for table in ("frames", "stacks", "host_samples", "losses"):
        assert scalar(capture, f"SELECT count(*) FROM {table}") == 0


def test_the_collector_brings_no_unwinder_into_the_program():
    assert "unwind" not in run("nm", "--dynamic", COLLECTOR).stdout.lower()

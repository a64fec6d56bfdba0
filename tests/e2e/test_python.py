"""The Python package, as the build leaves it."""

import json
import os
import sys
from textwrap import dedent

import fake_gpu
import pytest
from harness import (
    BUILD,
    analyze,
    kernel_counts,
    loss_kinds,
    losses,
    outside_tool,
    program,
    query,
    rafter,
    run,
    scalar,
)
from python_program import training

PATH = {"PYTHONPATH": BUILD / "python"}
# Loaded only with the package, a sanitizer would free what the C library had allocated.
if runtime := os.environ.get("RAFTER_SANITIZER_RUNTIME"):
    PATH["LD_PRELOAD"] = runtime
OPENCL = f"import ctypes; launch = ctypes.CDLL({str(program('libopencl_library.so'))!r}).launch\n"


def script(folder, text, launcher=(), python=None, before="", env=(), **options):
    (folder / "script.py").write_text("import rafter; " + before.replace("\n", ";") + dedent(text))
    python = python or sys.executable
    return run(*launcher, python, "script.py", cwd=folder, env={**PATH, **dict(env)}, **options)


def with_frames(folder, text):
    return script(folder, text, python=outside_tool("notebook", "bin/python"))


@pytest.fixture
def trace(tmp_path):
    path = tmp_path / "-a 'trace'.json"
    path.write_text(json.dumps({"traceEvents": training().events}))
    return path


ANNOTATED = """
    import asyncio, inspect, pickle, weakref
    @rafter.range("function")
    def double(x, *, times=2):
        "Its text."
        return x * times
    class Model:
        @rafter.range("method")
        def forward(self, x):
            return double(x)
    @rafter.range("generator")
    def numbers():
        yield 1
        return 2
    @rafter.range("slow")
    async def slow(other_has_begun, has_ended):
        await other_has_begun.wait()
        has_ended.set()
    async def late(has_begun, other_has_ended):
        with rafter.range("late"):
            has_begun.set()
            await other_has_ended.wait()
    async def both():
        events = asyncio.Event(), asyncio.Event()
        await asyncio.gather(slow(*events), late(*events))
    with rafter.range("outer é"):
        assert Model().forward(2) == 4 and double(1, times=5) == 5
        rafter.mark("here")
        try:
            double(None)
        except TypeError:
            rafter.step()
    assert list(numbers()) == [1]
    asyncio.run(both())
    assert pickle.loads(pickle.dumps(double)) is double is weakref.ref(double)()
    assert (double.__name__, double.__doc__, str(inspect.signature(double))) == ("double", "Its text.", "(x, *, times=2)")
"""


def test_annotations_do_nothing_without_a_profiler(tmp_path):
    result = script(tmp_path, ANNOTATED + "    import sys; print('pandas' in sys.modules)")
    assert (result.stdout, result.stderr) == ("False\n", "")


def test_annotations_are_recorded(tmp_path):
    script(tmp_path, ANNOTATED, launcher=[sys.executable, "-m", "rafter", "profile", "-o", "capture", "--"])
    capture = tmp_path / "capture"
    tree = "SELECT r.name, p.name FROM ranges r LEFT JOIN ranges p ON p.range_id = r.parent_id ORDER BY r.start_ns"
    assert query(capture, tree)[:6] == [
        ("outer é", None),
        ("method", "outer é"),
        ("function", "method"),
        ("function", "outer é"),
        ("function", "outer é"),
        ("generator", None),
    ]
    # The two tasks overlap: neither lies inside the other.
    for edge in ("start_ns", "end_ns"):
        assert query(capture, f"SELECT name FROM ranges ORDER BY {edge}")[-2:] == [("slow",), ("late",)]
    assert query(capture, "SELECT name FROM marks ORDER BY time_ns") == [("here",), ("step",)]
    assert losses(capture) == []


def test_calls_of_one_coroutine_keep_their_own_ends(tmp_path):
    text = """
        @rafter.range("request")
        def request():
            yield
        with rafter.profile("capture"):
            first, second = request(), request()
            next(first), next(second), list(first), rafter.mark("between"), list(second)
    """
    script(tmp_path, text)
    ends_early = "SELECT end_ns <= (SELECT time_ns FROM marks) FROM ranges ORDER BY start_ns"
    assert query(tmp_path / "capture", ends_early) == [(1,), (0,)]


def test_a_child_that_is_forked_after_a_block_leaves_nothing(tmp_path):
    text = """
        import os
        with rafter.profile("capture"):
            pass
        if os.fork() == 0:
            list(rafter.range("worker")(lambda: (yield))())
            os._exit(0)
        os.wait()
    """
    assert script(tmp_path, text).stderr == ""
    assert sorted(path.name for path in tmp_path.iterdir()) == ["capture", "script.py"]


def test_the_command_leaves_the_program_its_signals(tmp_path):
    command = "grep", "SigIgn", "/proc/self/status"
    through = run(sys.executable, "-m", "rafter", "profile", "-q", "-o", tmp_path, "--", *command, env=PATH)
    assert through.stdout == run(*command).stdout


def test_tables_and_objects(tmp_path, trace):
    result = with_frames(
        tmp_path,
        f"""
        import json, warnings
        warnings.simplefilter("error")
        capture = rafter.open({trace.name!r})
        kernels = capture.table("kernels")
        assert (list(kernels["name"]), list(kernels["count"]), kernels["total_ns"][0]) == (["gemm"], [11], 11_000_000)
        assert len(capture.table("dispatches")) == 11
        assert len(capture.table("transfers")) == 0 and "bytes" in capture.table("transfers")
        exact = capture.query('''SELECT sum(n) AS "a ""sum" FROM (VALUES (1, (1::BIGINT << 62) + 1), (2, NULL)) t(g, n)
                                 GROUP BY g ORDER BY g; -- more than a float holds''')['a "sum']
        assert int(exact[0]) == 2**62 + 1 and exact.isna()[1]
        assert list(capture.query("SELECT kernel FROM dispatches WHERE false")) == ["kernel"]
        for refused, reason in (lambda: capture.query("SELECT nothing"), "nothing"), (lambda: capture.table("x"), "no table"), (lambda: rafter.open("gone"), "gone"):
            try:
                refused()
                assert False, reason
            except rafter.RafterError as error:
                assert reason in str(error), error
        same = rafter.compare(capture, capture.path)
        assert len(same.table("captures")) == 2 and not same.findings
        assert vars(capture.steps[0]) == capture.report["steps"][0]
        assert vars(capture.findings[0]) == capture.report["findings"][0]
        print(json.dumps([[f.rule for f in capture.findings], [s.duration_ns for s in capture.steps]]))
        """,
    )
    report = analyze(trace)
    rules, steps = json.loads(result.stdout)
    assert rules == [finding["rule"] for finding in report["findings"]] != []
    assert steps == [step["duration_ns"] for step in report["steps"]]


def test_a_loss_is_a_warning(tmp_path, trace):
    (tmp_path / "cut.json").write_text(trace.read_text()[:-2000])
    result = script(tmp_path, "\nrafter.open('cut.json')")
    assert f"LossWarning: {tmp_path}/cut.json: truncated" in result.stderr


def test_steps_that_are_not_listed_are_a_warning(tmp_path):
    text = """
        capture = rafter.Capture("long")
        capture.report = {"step_summary": [{"unlisted_count": 3}, {"unlisted_count": 4}], "steps": []}
        capture.steps
    """
    assert f"script.py:4: LossWarning: {tmp_path}/long: the last 7 steps" in script(tmp_path, text).stderr


BLOCKS = """
    import os
    before = dict(os.environ)
    with rafter.range("began earlier"):
        for name, count in ("first", 3), ("second", 5):
            with rafter.profile(name) as run, rafter.range(name):
                for _ in range(count):
                    launch(8)  # line 8
            launch(8)
    assert dict(os.environ) == before and run.report["kernels"][0]["count"] == 5
"""


@pytest.mark.parametrize("standby", [False, True])
def test_each_block_is_a_whole_capture(tmp_path, standby):
    launcher = [BUILD / "bin" / "rafter", "profile", "--standby", "--"] if standby else []
    script(tmp_path, BLOCKS, before=OPENCL + ("launch(8)" if standby else "pass"), launcher=launcher)
    for name, count in ("first", 3), ("second", 5):
        report = analyze(tmp_path / name)
        assert [(row["line"], row["kernels"]) for row in report["source_lines"] if row["kernels"]] == [
            (8, count)
        ]
        assert query(tmp_path / name, "SELECT name FROM ranges") == [(name,)]
        assert scalar(tmp_path / name, "SELECT count(name) FROM devices") == 1
        assert losses(tmp_path / name) == []


def test_a_look_inside_the_block_does_not_cut_its_report_short(tmp_path):
    text = """
        with rafter.profile("capture") as run:
            launch(8), run.report, launch(8)
        assert run.report["kernels"][0]["count"] == 2
    """
    assert "LossWarning" in script(tmp_path, text, before=OPENCL + "pass").stderr


def test_opencl_that_began_earlier_is_a_loss(tmp_path):
    script(tmp_path, "\nwith rafter.profile('capture'): launch(8)", before=OPENCL + "launch(8)")
    assert loss_kinds(tmp_path / "capture") == {"opencl-unavailable"}


def test_an_error_ends_the_block_and_a_used_folder_is_refused(tmp_path):
    text = """
        try:
            with rafter.profile("capture"):
                rafter.mark("kept")
                1 / 0
        except ZeroDivisionError:
            with rafter.profile("capture"):
                print("ran")
    """
    result = script(tmp_path, text, status=1)
    assert result.stdout == "" and "RafterError" in result.stderr and "capture" in result.stderr
    assert query(tmp_path / "capture", "SELECT name FROM marks") == [("kept",)]


@fake_gpu.needs_cupti
def test_cuda_is_joined_late_and_left_free_for_another_profiler(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(fake_gpu.LIBRARY)
    steps = """
        import rafter
        from cupti_client import Profiler
        ctypes.CDLL("libcuda.so.1")
        launch("before")
        for name in "first", "second":
            with rafter.profile(name):
                launch(name), launch("both")
            with Profiler():
                launch("between")
    """
    env = {**fake_gpu.ENV, **PATH, "LD_LIBRARY_PATH": tmp_path, "FAKE_START": "later"}
    assert run(*fake_gpu.APP, dedent(steps), env=env, cwd=tmp_path).stdout.split() == ["1", "1"]
    for name in "first", "second":
        assert kernel_counts(tmp_path / name) == {name: 1, "both": 1}
        assert losses(tmp_path / name) == []


def test_in_a_jupyter_kernel(tmp_path):
    cells = [
        "import rafter\n" + OPENCL,
        "%%rafter cell\nkept = 7\nfor _ in range(kept):\n    launch(8)",
        "Out[2].table('kernels')['count'].tolist(), kept",
    ]
    result = with_frames(
        tmp_path,
        f"""
        import json
        from jupyter_client import KernelManager
        manager = KernelManager(transport="ipc", ip="kernel")
        manager.start_kernel()
        client, shown = manager.client(), []
        client.start_channels()
        client.wait_for_ready()
        for cell in {cells!r}:
            reply = client.execute_interactive(cell, output_hook=lambda it: shown.append(it["content"].get("data")))
            assert reply["content"]["status"] == "ok", reply["content"]["evalue"]
        manager.shutdown_kernel()
        print(json.dumps([data for data in shown if data]))
        """,
    )
    report, values = json.loads(result.stdout)
    assert values["text/plain"] == "([7], 7)"
    assert report["text/html"].startswith("<iframe sandbox") and "&lt;script" in report["text/html"]
    assert report["text/plain"].strip() == rafter("analyze", tmp_path / "cell").stdout.strip()
    [line] = [row for row in analyze(tmp_path / "cell")["source_lines"] if row["kernels"]]
    assert (line["line"], line["kernels"]) == (3, 7)

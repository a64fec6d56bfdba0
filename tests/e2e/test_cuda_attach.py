"""`rafter attach` on CUDA programs that were started without Rafter."""

import ctypes
import itertools
import os
import signal
import tempfile
from pathlib import Path

import pytest
from attached import INTERPRETER, Program, eventually, needs_target
from harness import (
    COLLECTOR,
    RAFTER,
    ROOT,
    analyze,
    kernel_counts,
    loss_kinds,
    losses,
    program,
    query,
    run,
    unsanitized,
)

pytestmark = [
    needs_target,
    unsanitized("attach refuses a program under a sanitizer"),
]

UNKNOWN = {"earlier-memory", "unseen-annotations"}
STEPS = {"LD_PRELOAD": str(program("libptrace_steps.so"))}
READ, RESTART_SYSCALL, CLOCK_NANOSLEEP = "0", "219", "230"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def system_call(target):
    return Path(f"/proc/{target.pid}/syscall").read_text().split()[0]


def blocked(folder, scenario="blocked"):
    target = Program.native(folder, scenario)
    eventually(lambda: system_call(target) != "running")
    return target


@pytest.mark.parametrize("env", [{}, {"REPLAYS_GRAPHS": 1}], ids=["captures", "replays"])
def test_a_busy_program_is_recorded_again_and_again(tmp_path, env):
    source = (ROOT / "tests" / "programs" / "attach_threads.cpp").read_text().splitlines()
    [line] = [number for number, text in enumerate(source, 1) if text.endswith("// the launch")]
    with Program.native(tmp_path, "threads", env=env) as target:
        for count in 3, 5:
            assert target.ask(100) == ("attached" if env and count == 5 else "detached")
            capture = tmp_path / str(count)
            with target.attached(capture):
                assert target.ask(count) == "attached"
            if not env:
                target.await_detach(0)
            assert kernel_counts(capture)["asked"] == count and "rafter analyze" in target.summary
            assert loss_kinds(capture) - {"earlier-graphs", "unlinked-work", "lasting-overhead"} == UNKNOWN
            assert line in {row["line"] for row in analyze(capture)["source_lines"] if row["kernels"]}
            assert query(capture, "SELECT name FROM devices") == [("Fake GPU",)]


def test_a_python_server_with_workers(tmp_path):
    """One worker runs CUDA of its own, one is forked and so cannot, and one comes too late."""
    start = f"""
import subprocess
def worker():
    started = subprocess.Popen([*sys.orig_argv[:3], {INTERPRETER!r}], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    started.stdout.readline()
    return started
def ask(started, line):
    started.stdin.write(line + b"\\n"), started.stdin.flush(), started.stdout.readline()
end, keep = os.pipe()
if os.fork() == 0:
    ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))
    os.close(keep), os.read(end, 1), os._exit(0)
first = worker()
"""
    with Program.python(tmp_path, start) as server:
        with server.attached(tmp_path / "one"):
            server.ask("launch('server'); ask(first, b'launch(\"worker\")'); second = worker()")
        with server.attached(tmp_path / "two"):
            server.ask("ask(first, b'launch(\"worker\")'); ask(second, b'launch(\"new\")')")
    assert kernel_counts(tmp_path / "one") == {"server": 1, "worker": 1}
    assert [
        reason
        for kind, _, reason in losses(tmp_path / "one")
        if kind not in UNKNOWN and "started after" in reason
    ]
    assert (kernel_counts(tmp_path / "two"), loss_kinds(tmp_path / "two")) == (
        {"worker": 1, "new": 1},
        UNKNOWN,
    )
    lines = [row for row in analyze(tmp_path / "two")["source_lines"] if row["kernels"]]
    assert [(Path(row["file"]).name, row["function"], row["kernels"]) for row in lines] == [
        ("cuda_app.py", "launch", 2)
    ]


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ("blocked", "intact, result 0, signals 0"),
        ("spinning", "intact, result 0, signals 1"),
        ("sleep", "result -1, signals 1"),
        ("epoll", "result 1"),
    ],
)
def test_the_borrowed_thread_notices_nothing(tmp_path, scenario, expected):
    with Program.native(tmp_path, scenario) as target:
        assert target.attach_briefly(tmp_path / "capture") == ("", 0)
        if scenario == "sleep":
            # It sleeps for the rest of its time, and has not begun again.
            assert system_call(target) == RESTART_SYSCALL
        if "signals 1" in expected:
            os.kill(target.pid, signal.SIGUSR1)
        assert target.last_words() == expected


@pytest.mark.parametrize("scenario", ["blocked", "sleep"])
def test_attach_may_be_killed_after_any_step(tmp_path, scenario):
    entered = set()
    for step in itertools.count(1):
        with blocked(tmp_path, scenario) as target:
            _, status = target.attach_briefly(tmp_path / str(step), env={**STEPS, "STOP_AT_STEP": str(step)})
            eventually(lambda: system_call(target) in (READ, RESTART_SYSCALL, CLOCK_NANOSLEEP))
            entered.add((status, len(os.listdir(f"/proc/{target.pid}/task")) > 1 or target.has_collector()))
            if scenario == "sleep":
                os.kill(target.pid, signal.SIGUSR1)
            assert target.last_words() in ("intact, result 0, signals 0", "result -1, signals 1")
        if status == 0:
            break
    assert entered == {(-signal.SIGKILL, False), (-signal.SIGKILL, True), (0, True)}


@pytest.mark.parametrize("step", [1, 5, 10])
def test_a_signal_that_comes_meanwhile_interrupts_the_system_call(tmp_path, step):
    """Before the thread stops, as it is about to run the entry code, and while it has its signals blocked."""
    with blocked(tmp_path) as target:
        target.attach_briefly(tmp_path / "capture", env={**STEPS, "SIGNAL_AT_STEP": str(step)})
        assert target.last_words() == "intact, result -4, signals 1"


def test_attach_or_its_recorder_may_be_killed_while_recording(tmp_path):
    with Program.python(tmp_path) as target:
        with target.attached(tmp_path / "killed", signal.SIGKILL):
            target.ask("launch('first')")
        eventually(lambda: not (tmp_path / "killed" / "segments").exists())
        assert kernel_counts(tmp_path / "killed") == {"first": 1}
        target.await_detach()
        with target.attached(tmp_path / "both", signal.SIGKILL):
            attach = target.attach.pid
            # It would otherwise see its recorder go, and end by itself.
            os.kill(attach, signal.SIGSTOP)
            os.kill(int(Path(f"/proc/{attach}/task/{attach}/children").read_text()), signal.SIGKILL)
        target.await_detach("launch('unseen'); synchronize(0)")
        with target.attached(tmp_path / "next", stop=None):
            target.ask("launch('last')")
            target.last_words()
    assert (kernel_counts(tmp_path / "next"), loss_kinds(tmp_path / "next")) == ({"last": 1}, UNKNOWN)


def test_a_profiler_that_the_program_starts_meanwhile_works(tmp_path):
    start = f"""
from cupti_client import Profiler
ctypes.CDLL(os.environ["RAFTER_CUPTI"], ctypes.RTLD_GLOBAL)
linked = ctypes.CDLL({str(program("liblinked_profiler.so"))!r})
Profiler.__getattr__ = lambda self, name: getattr(linked, name)
own = Profiler()
"""
    with Program.python(tmp_path, start) as target, target.attached(tmp_path / "capture"):
        target.ask("launch('before'); own.subscribe(); own.__enter__(); launch('inside')")
        assert target.ask("own.__exit__(); launch('after')") == "1"
    assert kernel_counts(tmp_path / "capture") == {"before": 1, "after": 1}
    assert "other-profiler" in loss_kinds(tmp_path / "capture")


def test_a_thread_inside_the_c_library_is_never_borrowed(tmp_path):
    with blocked(tmp_path, "in-loader") as first, blocked(tmp_path, "in-handler") as second:
        attempts = {target: target.start_attach(tmp_path / "capture") for target in (first, second)}
        for target, attach in attempts.items():
            assert "holds no lock" in attach.communicate()[1] and attach.returncode == 2
            assert not target.has_collector() and target.last_words() == "result 0"


def test_refusals_that_leave_the_program_untouched(tmp_path):
    capture = tmp_path / "capture"
    with Program.native(tmp_path, "seccomp") as target:
        assert "seccomp filter" in target.refusal(capture) and not target.has_collector()
    with Program.native(
        tmp_path, "blocked", prefix=[RAFTER, "profile", "-qo", tmp_path / "whole", "--counters", "off", "--"]
    ) as target:
        assert "started by `rafter profile`" in target.refusal(capture)
    with blocked(tmp_path) as target:
        os.kill(target.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, target.pid, os.WSTOPPED)
        assert "stopped" in target.refusal(capture)
        os.kill(target.pid, signal.SIGCONT)
        assert "whole" in target.attach_briefly(tmp_path / "whole")[0]
        seize = 0x4206
        assert ctypes.CDLL(None).ptrace(seize, target.pid, None, None) == 0
        assert f"process {os.getpid()} is tracing it" in target.refusal(capture)
        assert not target.has_collector()
        target.process.stdin.close()
        target.process.stdin = None


@pytest.mark.parametrize(
    ("first", "env", "reason"),
    [
        ("from cupti_client import *; own = Profiler(); own.subscribe()", {}, "another profiler"),
        ("", {"FAKE_QUIRKS": "never-started"}, "has not started it"),
        ("", {"FAKE_CUPTI_VERSION": 18}, "older than"),
    ],
)
def test_refusals_by_the_collector(tmp_path, first, env, reason):
    with Program.python(tmp_path, first, env=env) as target:
        assert reason in target.refusal(tmp_path / "capture")
        assert target.ask("launch('k'); synchronize(0)") == ("attached" if first else "detached")


def test_only_one_attach_at_a_time(tmp_path):
    with Program.python(tmp_path) as target, target.attached(tmp_path / "first"):
        assert "already being recorded" in target.refusal(tmp_path / "second")
        target.ask("launch('k')")
    assert kernel_counts(tmp_path / "first") == {"k": 1}


@needs_root
def test_another_container(tmp_path):
    if run("unshare", "--mount", "true", status=None).returncode:
        pytest.skip("namespaces are not allowed here")
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', COLLECTOR.parent]
    with Program.native(tmp_path, "blocked", prefix=hide) as target:
        assert "cannot see Rafter's files" in target.refusal(tmp_path / "capture")


@needs_root
def test_root_may_attach_and_other_users_may_not():
    owner, other = [{"user": number, "group": number, "extra_groups": []} for number in (65534, 65533)]
    if run("setpriv", "--reuid=65534", "--clear-groups", "test", "-x", RAFTER, status=None).returncode:
        pytest.skip("other users cannot read the build")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        with Program.native(folder, "threads", **owner) as target:
            assert "belongs to user 65534" in target.refusal(folder / "capture", **other)
            assert not target.has_collector()
            with target.attached(folder / "capture"):
                target.ask(2)
        assert kernel_counts(folder / "capture")["asked"] == 2
        assert {path.stat().st_uid for path in (folder / "capture").rglob("*")} == {65534}

"""However a process is built, started or limited, it runs unharmed, and is recorded or reported."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import RAFTER, ROOT, analyze, losses, profile, query, rafter, run, scalar, unsanitized

NVTX = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"
needs_nvtx = pytest.mark.skipif(
    not (NVTX / "nvtx3" / "nvToolsExtPayload.h").exists(), reason="NVIDIA's NVTX headers are not installed"
)
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")


def compiled(folder, name, *flags):
    source = ROOT / "tests" / "programs" / f"{name}.c"
    run("gcc", f"-I{ROOT}/include", f"-I{NVTX}", source, "-o", folder / name, *flags, "-ldl", "-pthread")
    return folder / name


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("app"), "process_scenarios")


def counts(capture):
    return dict(query(capture, "SELECT name, count(*) FROM ranges GROUP BY name"))


def the_loss(capture):
    [(kind, count, reason)] = losses(capture)
    assert (kind, count) == ("unrecorded-process", 1)
    return reason


@pytest.mark.parametrize(
    ("name", "flag"),
    [("process_scenarios", "-static-pie"), pytest.param("nvtx_payloads", "-static", marks=needs_nvtx)],
)
def test_a_static_program_runs_and_is_reported(tmp_path, name, flag):
    capture, result = profile(tmp_path, compiled(tmp_path, name, flag), "plain")
    assert the_loss(capture).startswith(f"{name} is not recorded, because it is statically linked")
    assert "statically linked" in result.stderr


def test_a_child_whose_environment_is_cleared_by_a_bare_system_call_is_reported(tmp_path):
    """Go starts its children so."""
    (tmp_path / "launcher.c").write_text(
        "#include <sys/syscall.h>\n#include <unistd.h>\n"
        "int main(int count, char** words) { return syscall(SYS_execve, words[1], words + 1, words + count); }"
    )
    run("gcc", tmp_path / "launcher.c", "-o", tmp_path / "launcher")
    script = "import ctypes, sys, time; ctypes.CDLL(sys.argv[1]); time.sleep(1)"
    hidden, _ = profile(tmp_path, tmp_path / "launcher", sys.executable, "-c", script, "libOpenCL.so.1")
    assert "its launcher cleared its environment" in the_loss(hidden)
    without_gpu, _ = profile(tmp_path, tmp_path / "launcher", sys.executable, "-c", script, "libm.so.6")
    assert losses(without_gpu) == []


@unsanitized("GCC's and Clang's runtimes cannot share a process")
def test_address_sanitizer_with_options_of_its_own(tmp_path):
    sanitized = compiled(tmp_path, "process_scenarios", "-fsanitize=address")
    capture, _ = profile(tmp_path, "env", "ASAN_OPTIONS=detect_leaks=0", sanitized, "plain")
    assert (counts(capture), losses(capture)) == ({"work": 10}, [])


def test_annotations_in_a_signal_handler(tmp_path, app):
    capture, result = profile(tmp_path, app, "interrupted", flags=["-q"])
    made, signals = map(int, result.stdout.split())
    assert (counts(capture), losses(capture)) == ({"work": made, "handler": signals}, [])
    inside = "SELECT count(*) FROM marks JOIN ranges USING (range_id) WHERE ranges.name = 'handler'"
    assert scalar(capture, inside) == signals


@pytest.mark.parametrize("api", ["-DWITH_HEADER", pytest.param("-DWITH_NVTX", marks=needs_nvtx)])
@pytest.mark.parametrize(
    ("launcher", "flags"), [([], []), (["env", "RANK=0", "WORLD_SIZE=1"], ["--range", "window"])]
)
@unsanitized("the sanitizer allocates")
def test_a_first_annotation_in_a_signal_handler_allocates_nothing(tmp_path, api, launcher, flags):
    app = compiled(tmp_path, "first_in_handler", api)
    run(app)
    capture, _ = profile(tmp_path, *launcher, app, flags=flags)
    assert (counts(capture), losses(capture)) == (
        {"window": 3, "a range with a name that is not short": 3},
        [],
    )


def test_a_signal_handler_that_jumps_out_of_an_annotation(tmp_path, app):
    capture, _ = profile(tmp_path, app, "jumps", flags=["-q"])
    assert counts(capture) == {"before": 1, "work": 100}


@pytest.mark.parametrize("when", ["lock-first", "lock-later"])
@unsanitized("the sanitizer's shadow memory is too large to lock")
def test_mlockall_leaves_the_unused_pool_alone(tmp_path, app, when):
    if run(app, when, status=None).returncode:
        pytest.skip("this user may not lock its memory")
    capture, result = profile(tmp_path, app, when, flags=["-q"])
    assert int(result.stdout) < 8000, "kilobytes, for 2 MB of records"
    assert (counts(capture), losses(capture)) == ({"work": 50_000}, [])


def test_rafter_ends_as_the_program_did(tmp_path):
    command = [RAFTER, "profile", "-q", "--", "env", "--default-signal", "sh", "-c"]
    for script, status in [("kill -INT $$", -signal.SIGINT), ("exit 130", 130)]:
        assert subprocess.run([*command, script], cwd=tmp_path, check=False).returncode == status
    assert len(list(tmp_path.glob("*/parts/0.json"))) == 2


def test_ctrl_c_stops_a_shell_loop(tmp_path):
    loop = f"for run in 1 2; do {RAFTER} profile -q -o $run -- sh -c 'echo; exec sleep 30'; done"
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(["env", "--default-signal", "bash", "-c", loop], **options) as shell:
        shell.stdout.readline()
        os.killpg(shell.pid, signal.SIGINT)
        assert shell.wait() == -signal.SIGINT
    assert [path.name for path in tmp_path.iterdir()] == ["1"]


def test_a_cleared_environment_is_followed_with_its_settings(tmp_path, app):
    command = ["env", "-i", app, "named", "wanted", "other"]
    capture, _ = profile(tmp_path, *command, flags=["-q", "--range", "wanted"])
    assert (counts(capture), losses(capture)) == ({"wanted": 1}, [])


def test_every_way_to_start_a_child_is_followed(tmp_path, app):
    capture, _ = profile(tmp_path, app, "spawns", flags=["-q"])
    assert (counts(capture), losses(capture)) == ({"work": 12 * 10}, [])


@unsanitized("the sanitizer needs its own options")
def test_a_childs_own_lists_are_kept(tmp_path):
    own = ["LD_PRELOAD=libm.so.6", "OPENCL_LAYERS=mine.so", "ASAN_OPTIONS=a=1", "B=2"]
    _, result = profile(tmp_path, "env", "-i", *own, shutil.which("env"), flags=["-q"])
    seen = dict(line.split("=", 1) for line in result.stdout.splitlines())
    assert [Path(item).name for item in seen["LD_PRELOAD"].split(":")] == [
        "libm.so.6",
        "librafter-preload.so",
    ]
    assert seen["OPENCL_LAYERS"].endswith("librafter-collect.so:mine.so")
    assert (seen["ASAN_OPTIONS"].endswith(":a=1"), seen["B"], "HOME" in seen) == (True, "2", False)


def test_another_tools_injection_path_is_kept_and_reported(tmp_path):
    name = "CUDA_INJECTION64_PATH"
    capture, result = profile(tmp_path, "env", f"{name}=other.so", "printenv", name, flags=["-q"])
    assert (result.stdout, "another tool" in the_loss(capture)) == ("other.so\n", True)


@pytest.mark.parametrize("launcher", [[], ["env"]], ids=["the command", "a child"])
@pytest.mark.parametrize(
    ("command", "is_lost"),
    [
        (["docker", "run", "--gpus=all", "image"], True),
        (["docker", "ps"], False),
        (["ssh", "node", "python train.py"], True),
        (["ssh", "node", "git-upload-pack 'code.git'"], False),
    ],
)
def test_a_command_that_runs_elsewhere_is_reported(tmp_path, launcher, command, is_lost):
    (tmp_path / command[0]).symlink_to("/bin/echo")
    capture, _ = profile(tmp_path, *launcher, tmp_path / command[0], *command[1:], flags=["-q"])
    assert "another host" in the_loss(capture) if is_lost else losses(capture) == []


@unsanitized("the sanitizer's shadow memory does not fit")
def test_an_address_space_smaller_than_the_pool(tmp_path, app):
    capture, _ = profile(tmp_path, "prlimit", "--as=120000000", app, "plain", flags=["-q"])
    assert (counts(capture), losses(capture)) == ({"work": 10}, [])


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ("no-room", "Cannot allocate memory"),
        ("no-descriptors", "Too many open files"),
        pytest.param("other-user-no-room", "Cannot allocate memory", marks=needs_root),
    ],
)
def test_a_process_without_a_pool_is_reported(tmp_path, app, scenario, cause):
    capture, _ = profile(tmp_path, app, scenario, flags=["-q"])
    assert (counts(capture), cause in the_loss(capture)) == ({"parent": 1}, True)


@needs_root
def test_a_process_that_drops_root(tmp_path, app):
    capture, _ = profile(tmp_path, app, "other-user", flags=["-q"])
    assert (counts(capture), losses(capture)) == ({"parent": 1, "work": 10}, [])


def test_a_child_that_first_records_after_the_command(tmp_path, app):
    os.mkfifo(tmp_path / "go")
    script = f"(read line <go; exec {app} plain) >/dev/null 2>&1 &"
    capture, result = profile(tmp_path, "sh", "-c", script, cwd=tmp_path)
    before = losses(capture)
    (tmp_path / "go").write_text("\n")
    assert [row[:2] for row in before] == [("incomplete", 1)] and "still running" in result.stderr
    deadline = time.monotonic() + 120
    while len(list(capture.glob("parts/*.json"))) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert (counts(capture), losses(capture)) == ({"work": 10}, [])


def test_a_part_that_was_removed_whole(tmp_path, app):
    capture, _ = profile(tmp_path, "sh", "-c", f"{app} plain; RAFTER_RECORDER=gone {app} plain", flags=["-q"])
    while (capture / "segments").exists():
        time.sleep(0.1)
    rafter("import", capture, shutil.copytree(capture, tmp_path / "copy"), "-o", tmp_path / "merged")
    for folder, left in [(capture, 10), (tmp_path / "merged", 20)]:
        for path in [*folder.glob("*/1-*.parquet"), folder / "parts" / "1.json", *folder.glob("log-1.txt")]:
            path.unlink()
        [(kind, _, reason)] = losses(folder)
        assert (counts(folder), kind, "1.json is missing" in reason) == ({"work": left}, "damaged-file", True)


def test_more_live_children_than_descriptors(tmp_path, app):
    capture = tmp_path / "capture"
    run("prlimit", "--nofile=1024:1024", RAFTER, "profile", "-q", "-o", capture, "--", app, "crowd", 1500)
    assert (counts(capture), losses(capture)) == ({"parent": 1, "work": 15_000}, [])


def test_a_rank_that_leaves_by_underscore_exit_has_not_died(tmp_path, app):
    script = f"export WORLD_SIZE=2; RANK=0 {app} plain; RANK=1 {app} quick-exit"
    capture, _ = profile(tmp_path, "sh", "-c", script, flags=["-q"])
    assert losses(capture) == []


@pytest.fixture(scope="module")
def in_domain(tmp_path_factory):
    """Makes a range in the domain `dom` for each name."""
    program = compiled(tmp_path_factory.mktemp("domain"), "process_scenarios", '-DRAFTER_DOMAIN="dom"')
    return [program, "named", "layer", "layer:2", "cuda:0", "work", "layer", "work", "work", "layer:2"]


@pytest.fixture(scope="module")
def everything(tmp_path_factory, in_domain):
    return profile(tmp_path_factory.mktemp("everything"), *in_domain, flags=["-q"])[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dom:work", {"work": 3}),
        ("dom:w*:2", {"work": 2}),
        ("cuda:0", {"cuda:0": 1}),
        ("dom:layer:2", {"layer:2": 2}),
        ("layer:2-", {"layer": 1}),
        ("layer:2:2", {"layer:2": 1}),
    ],
)
def test_range_means_the_same_in_profile_and_analyze(tmp_path, in_domain, everything, text, expected):
    capture, _ = profile(tmp_path, *in_domain, flags=["-q", "--range", text])
    assert (counts(capture), losses(capture)) == (expected, [])
    assert {row["name"]: row["count"] for row in analyze(everything, "--range", text)["ranges"]} == expected


def test_a_range_that_was_taken_both_ways_is_reported(tmp_path, app):
    capture, _ = profile(tmp_path, app, "named", "a", "a:1", "a", flags=["-q", "--range", "a:1"])
    assert (counts(capture), losses(capture)[0][0]) == ({"a": 1, "a:1": 1}, "ambiguous-range")


@needs_nvtx
def test_nvtx_payloads(tmp_path):
    capture, _ = profile(tmp_path, compiled(tmp_path, "nvtx_payloads"), flags=["-q"])
    assert losses(capture) == []
    rows = query(capture, "SELECT name, parent_id, payload FROM ranges ORDER BY start_ns")
    assert [(name, parent, json.loads(payload)) for name, parent, payload in rows] == [
        ("init", None, {"communicator": 0xFEDCBA9876543210, "ranks": 8, "rank": -1}),
        ("all_reduce", None, {"Message size [bytes]": 4096, "operation": "Max"}),
        ("numbered", None, {"value": -7}),
        ("handed over", None, {"value": "done"}),
    ]
    layouts, counter, long = query(capture, "SELECT name, value, payload FROM marks ORDER BY time_ns")
    assert (layouts[0], counter) == ('from "payload"', ("numbered", -7, None))
    assert json.loads(layouts[2]) == {
        "title": 'from "payload"',
        "stale": None,
        "label": "abc",
        "points": [{"tag": 1, "1": 0.5}, {"tag": 2, "1": -1.5}],
        "values": [-1, 2, -3],
        "ratio": 0.25,
    }
    assert json.loads(long[2])["(cut short)"] and set(json.loads(long[2])["value"]) == {0}


@unsanitized("the sanitizer looks up its functions with dlsym")
def test_a_preloaded_wrapper_of_dlsym_does_not_make_exec_call_itself(tmp_path):
    wrapper = compiled(tmp_path, "dlsym_wrapper", "-shared", "-fPIC")
    _, result = profile(tmp_path, "sh", "-c", "env echo started", env={"LD_PRELOAD": wrapper})
    assert result.stdout == "started\n"


def test_a_program_still_inherits_an_ignored_sigchld_and_keeps_its_status(tmp_path):
    script = "import signal, sys; sys.exit(7 if signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN else 1)"
    profile(
        tmp_path,
        sys.executable,
        "-c",
        script,
        status=7,
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
    )

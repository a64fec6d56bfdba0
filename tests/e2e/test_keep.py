"""`profile --keep` and `save`, against the program's own count of its steps."""

import os
import shutil
import sys

import fake_gpu
import pytest
from harness import RAFTER, analyze, loss_kinds, losses, program, query, rafter, scalar
from jobs import ALL_REDUCE, MPIRUN, ON_THIS_HOST, caveats, either_way, mpi_program
from long_runs import LINES, long_run, running, step_numbers, wait_for

NO_SLOW_STEPS = "--slow-step 1e9"


def save(run):
    return run.folder / rafter("save", "-q", "run", cwd=run.folder).stdout.strip()


def assert_whole_stretch(capture, last):
    """It has every step from some later one up to at least `last`, with its kernels and their lines."""
    numbers = step_numbers(capture)
    assert numbers == list(range(numbers[0], numbers[-1] + 1)) and 0 < numbers[0] < last <= numbers[-1]
    report = analyze(capture)
    kernels = scalar(capture, "SELECT count(*) FROM dispatches")
    assert abs(kernels - 2 * len(numbers)) <= 4
    assert sum(row["kernels"] for row in report["source_lines"] if row["line"]) >= kernels - 2
    assert report["step_summary"][0]["marker"] == "step"
    assert query(capture, "SELECT bytes FROM allocations") == [(4096,)]
    return report


def hang_of(capture):
    report = analyze(capture)
    assert report["findings"][0]["rule"] == "hang"
    return report["findings"][0]["message"], report["hang"]


def test_the_latest_stretch_is_saved_on_request_and_at_the_end(tmp_path):
    with long_run(tmp_path, f"-o run --keep 600ms {NO_SLOW_STEPS}", "step") as run:
        run.go_on(20, seconds=2)
        before = run.steps()
        first = save(run)
        refused = rafter("attach", run.process.pid, "-o", tmp_path / "attached", status=2)
        run.go_on(20, seconds=1)
        # The ring has a slice and its head for each sixth of the stretch, and a few more.
        assert len(list(run.capture.glob("segments/0/0*"))) <= 2 * 10
        run.end()
    assert "rafter save" in refused.stderr
    report = assert_whole_stretch(first, before - 1)
    assert (losses(first), report["saved_for"], report["exit_status"]) == ([], "request", None)
    assert report["wall_ns"] >= 600e6 and "hang" not in report
    assert assert_whole_stretch(run.capture, run.steps() - 1)["exit_status"] == 0
    assert losses(run.capture) == [] and step_numbers(run.capture)[0] > step_numbers(first)[0]
    assert "has ended" in rafter("save", run.capture, status=2).stderr
    assert "not the folder" in rafter("save", first, status=2).stderr


def test_the_stretch_survives_a_kill_of_program_and_recorder(tmp_path):
    with long_run(tmp_path, f"-o run --keep 600ms {NO_SLOW_STEPS}", "step") as run:
        run.go_on(20, seconds=1.5)
        before = run.steps()
        # The recorder has then copied all that came before.
        shutil.rmtree(save(run))
        run.kill()
    assert_whole_stretch(run.capture, before - 1)
    assert "incomplete" in loss_kinds(run.capture)


def test_the_size_is_bounded_and_old_processes_go(tmp_path):
    marks = "import ctypes; mark = ctypes.CDLL(None).roctxMarkA\nfor n in range({}): mark(b'%d' % n * 9)"
    script = '"$0" -c "$1"; "$0" -c "$2"; sleep 0.3; cat run/segments/0/[0-9]* | wc -c'
    flags = ["-q", "--no-roof", "-o", "run", "--keep", "1h", "--keep-size", 1]
    command = ["sh", "-c", script, sys.executable, marks.format(100_000), marks.format(100_000)]
    assert int(rafter("profile", *flags, "--", *command, cwd=tmp_path).stdout) <= 1 << 20
    assert "--keep-size" in (tmp_path / "run" / "log.txt").read_text()
    newest = "SELECT arg_max(name, time_ns) FROM marks"
    assert (scalar(tmp_path / "run", newest), losses(tmp_path / "run")) == ("99999" * 9, [])

    command = [
        "sh",
        "-c",
        '"$0" -c "$1"; sleep 0.5; "$0" -c "$2"',
        sys.executable,
        marks.format(1),
        marks.format(2),
    ]
    rafter("profile", "-q", "--no-roof", "-o", "short", "--keep", "100ms", "--", *command, cwd=tmp_path)
    assert (scalar(tmp_path / "short", "SELECT count(*) FROM processes"), losses(tmp_path / "short")) == (
        1,
        [],
    )


@pytest.mark.parametrize("marker", [["step"], []])
def test_a_slow_step_is_saved(tmp_path, marker):
    with long_run(tmp_path, "-o run --keep 60s", *marker) as run:
        run.go_on(40)
        run.tell("slow")
        longest = "SELECT max(end_ns - start_ns) FROM dispatches"
        [saved, *_] = wait_for(
            lambda: [one for one in run.saved("slow-step") if scalar(one, longest) >= 1.5e9]
        )
    report = analyze(saved)
    assert max(step["duration_ns"] for step in report["slow_steps"]) >= 1.5e9
    assert "and not the usual" in caveats(report)["kept"]


def test_a_hang_names_its_kernel_even_after_the_stretch_has_moved_on(tmp_path):
    with long_run(tmp_path, f"-o run --keep 300ms --hang-after 1s {NO_SLOW_STEPS}", "step") as run:
        run.go_on(20, seconds=0.6)
        run.tell("hang")
        stuck = "SELECT count(*) FROM in_flight WHERE name = 'blocked'"
        [saved] = wait_for(lambda: [one for one in run.saved("hang") if scalar(one, stuck)])
        run.go_on(0, seconds=1)
        late, steps = save(run), run.steps()
    # The kernels that were launched just before it have ended, though the program never asked.
    message, rows = hang_of(saved)
    expected = [("kernel", "blocked", LINES["stuck"]), ("call", "clFinish", LINES["finish"])]
    assert [(row["kind"], row["name"], row["line"]) for row in rows] == expected
    assert "'blocked'" in message and f"long_run.cpp:{LINES['stuck']}" in message
    assert all(row["duration_ns"] >= 0.8e9 for row in rows)
    assert step_numbers(saved)[-2:] == [steps - 1, steps]

    assert scalar(late, "SELECT count(*) FROM calls") == 0
    message, rows = hang_of(late)
    assert [(row["kind"], row["name"], row["line"]) for row in rows] == expected
    assert all(row["from_ns"] < 0 for row in rows)


def job(tmp_path, way, flags):
    mpi_program()
    launcher = [*MPIRUN, *ON_THIS_HOST, "--mca", "mpi_yield_when_idle", 1, "-np", 3]
    flags = ["-q", *flags.split(), *NO_SLOW_STEPS.split()]
    return running(tmp_path, either_way(way, "run", launcher, [program("long_run_mpi"), "step"], flags))


@pytest.mark.parametrize(("way", "trouble"), [("inside", "hang"), ("around", "sleep")])
def test_a_job_says_which_rank_is_not_in_the_collective(tmp_path, way, trouble):
    parts = 3 if way == "inside" else 1
    with job(tmp_path, way, "--keep 1s --hang-after 2s") as run:
        run.go_on(5)
        healthy = save(run)
        run.tell(trouble, rank=1)
        last = lambda one: len(step_numbers(one, 1)) and step_numbers(one, 1)[-1] == run.steps(1)  # noqa: E731
        saved = wait_for(lambda: [one for one in run.saved("hang", parts) if last(one)])[-1]
        steps = run.steps(1)
    assert losses(healthy) == [] and all(step_numbers(healthy, rank) for rank in range(3))
    message, rows = hang_of(saved)
    assert message.startswith(
        f"Rank 1 is not in MPI_Allreduce (collective {steps} of world), where ranks 0, 2 wait."
    )
    own = (
        [("blocked", LINES["stuck"]), ("clFinish", LINES["finish"])]
        if trouble == "hang"
        else [(None, LINES["sleep"])]
    )
    expected = [(1, *place, 1) for place in own] + [
        (rank, "MPI_Allreduce", LINES["reduce"], 0) for rank in (0, 2)
    ]
    assert [(row["rank"], row["name"], row["line"], row["absent"]) for row in rows] == expected


def members(tmp_path, flags, command, env=()):
    """Two ranks, of which neither is stopped when the other ends."""
    script = 'for rank in 0 1; do RANK=$rank "$@" & done; wait'
    profiler = [RAFTER, "profile", "-q", "--counters", "off", "-o", "run", *flags.split(), "--"]
    return running(tmp_path, ["sh", "-c", script, "sh", *profiler, *command], {"WORLD_SIZE": 2, **dict(env)})


CUDA_RANK = f"""
import signal, time
rank = int(os.environ["RANK"])
def step():
    launch("gemm")
    synchronize(0)
    time.sleep(0.01)
step()
open(f"ready.{{rank}}", "w")
while not os.path.exists("trouble"):
    step()
if rank == 0 and Path("trouble").read_text() == "hang":
    launch({ALL_REDUCE!r}, ns=-1)
elif rank == 0:
    while True:
        step()
elif Path("trouble").read_text() == "crash":
    os.kill(os.getpid(), signal.SIGKILL)
signal.pause()
"""


@fake_gpu.needs_cupti
@pytest.mark.parametrize("trouble", ["hang", "crash"])
def test_one_cuda_ranks_trouble_saves_all(tmp_path, trouble):
    flags = f"--keep 1s {NO_SLOW_STEPS} --hang-after {'2s' if trouble == 'hang' else '1h'}"
    with members(tmp_path, flags, [*fake_gpu.APP, CUDA_RANK], fake_gpu.ENV) as run:
        wait_for(lambda: len(list(tmp_path.glob("ready.*"))) == 2)
        (tmp_path / "draft").write_text(trouble)
        (tmp_path / "draft").rename(tmp_path / "trouble")
        waits = "SELECT count(*) FROM in_flight WHERE name LIKE 'nccl%'"
        saved = wait_for(
            lambda: [one for one in run.saved(trouble, 2) if trouble == "crash" or scalar(one, waits)]
        )[-1]
    # CUPTI may still hold every kernel of a rank that is killed so early.
    table = "dispatches" if trouble == "hang" else "calls"
    ranks = f"SELECT DISTINCT rank FROM {table} JOIN processes USING (process_id) ORDER BY 1"
    assert query(saved, ranks) == [(0,), (1,)]
    if trouble == "hang":
        assert hang_of(saved)[0].startswith("Rank 1 is not in the kernel 'ncclDevKernel_AllReduce")
    else:
        assert "rank 1 was killed or crashed" in caveats(analyze(saved))["kept"]
        assert "rank-died" in loss_kinds(saved) and "rank-unfinished" not in loss_kinds(saved)


def assert_first_and_latest(folder, least):
    names = os.listdir(folder / "run" / "saved")
    numbers = sorted(int(name.removesuffix("-hang")) for name in names)
    assert numbers == [1, *range(numbers[-1] - 2, numbers[-1] + 1)] and numbers[-1] >= least


@fake_gpu.needs_cupti
def test_only_the_first_and_the_latest_captures_of_a_cause_stay(tmp_path):
    stalls = """
import time
for number in range(1, 7):
    launch("k")
    synchronize(0)
    while not list(Path("run/saved").glob(f"{number}-*")):
        time.sleep(0.01)
"""
    flags = ["-q", "--no-roof", "-o", "run", "--keep", "1s", "--hang-after", "150ms"]
    rafter("profile", *flags, "--", *fake_gpu.APP, stalls, cwd=tmp_path, env=fake_gpu.ENV)
    assert_first_and_latest(tmp_path, 6)


@fake_gpu.needs_cupti
def test_a_capture_that_is_removed_while_it_gets_tables_stays_away(tmp_path):
    stalls = """
import contextlib, ctypes, signal, time
def stall(number):
    launch("k")
    synchronize(0)
    while not list(Path("run/saved").glob(f"{number}-*")):
        time.sleep(0.01)
def stop_reader_of(folder):
    for child in Path(f"/proc/{os.getppid()}/task/{os.getppid()}/children").read_text().split():
        with contextlib.suppress(OSError):
            if any(folder in os.readlink(file) for file in Path(f"/proc/{child}/fd").iterdir()):
                os.kill(int(child), signal.SIGSTOP)
                return int(child)
mark = ctypes.CDLL(None).roctxMarkA
for _ in range(600_000):
    mark(b"slows the tables")
stall(1)
stall(2)
while not (maker := stop_reader_of("2-hang/segments")) and not os.path.exists("run/saved/2-hang/parts"):
    time.sleep(0.001)
for number in 3, 4, 5:
    stall(number)
while os.path.exists("run/saved/2-hang"):
    time.sleep(0.01)
if maker:
    os.kill(maker, signal.SIGCONT)
"""
    flags = ["-q", "--no-roof", "-o", "run", "--keep", "1h", "--hang-after", "150ms"]
    rafter("profile", *flags, "--", *fake_gpu.APP, stalls, cwd=tmp_path, env=fake_gpu.ENV)
    assert_first_and_latest(tmp_path, 5)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--hang-after 1s", "need --keep"),
        ("--keep 0", "above zero"),
        ("--keep 1s --standby", "do not apply"),
        ("--keep 1s --counters sampled", "no hardware counters"),
        ("--keep 1s --slow-step 1", "above 1"),
        ("--keep 1s --keep-size 0", "at least 1"),
    ],
)
def test_flags_that_do_not_fit(tmp_path, flags, reason):
    assert reason in rafter("profile", *flags.split(), "--", "true", status=2, cwd=tmp_path).stderr

"""The whole CUDA collector, fed what CUPTI gave for `cuda_scenarios basics graph stall` on an H200."""

import pytest
from cuda_expectations import SCALE, check_basics, check_graph, check_stall
from harness import FIXTURES, kernel_counts, losses, profile, program, query, scalar

RECORDINGS = sorted((FIXTURES / "cupti").glob("*.txt"))
BEFORE_THE_STALL = {SCALE: 3, "spin(long)": 1, "quick()": 17}


@pytest.fixture(params=RECORDINGS, ids=lambda path: path.stem)
def replay(request, tmp_path):
    def to_ending(ending, **options):
        capture, _ = profile(tmp_path, program("cupti_replay"), request.param, ending, **options)
        return capture, {kind for kind, _, _ in losses(capture)}

    return to_ending


def test_at_exit(replay):
    capture, kinds = replay("exit")
    check_basics(capture)
    check_graph(capture)
    check_stall(capture)
    assert kinds == {"unfinished"}
    assert scalar(capture, "SELECT count(*) FROM calls WHERE name = 'cudaGetLastError'") == 0
    # CUPTI's zero is the same for a kernel that spills.
    assert scalar(capture, "SELECT count(scratch_bytes) FROM dispatches") == 0


def test_calls_work_and_allocations_have_stacks(replay):
    capture, _ = replay("exit")
    for rows in (
        "calls",
        "dispatches",
        "transfers WHERE call_id IS NOT NULL",
        "allocations WHERE bytes >= 1e6",
    ):
        assert query(capture, f"SELECT DISTINCT stack_id IS NOT NULL FROM {rows}") == [(1,)], rows


def test_all_calls(replay):
    capture, _ = replay("exit", flags=["--all-calls"])
    assert scalar(capture, "SELECT count(*) FROM calls WHERE name = 'cudaGetLastError'") == 3


def test_a_kill_keeps_the_kernels_in_a_buffer_that_cupti_holds_back(replay):
    capture, kinds = replay("kill", status=137)
    check_basics(capture)
    assert (kernel_counts(capture), kinds) == (BEFORE_THE_STALL, {"abrupt-exit", "unfinished"})


def test_a_stall_that_hides_other_streams_forces_a_flush(replay):
    capture, kinds = replay("stall", status=137)
    check_stall(capture)
    assert kernel_counts(capture) == {**BEFORE_THE_STALL, "beside()": 3}
    assert "forced-flush" in kinds


def test_gives_way_to_the_programs_own_profiler(replay):
    capture, kinds = replay("other-profiler")
    check_basics(capture)
    assert "other-profiler" in kinds


def test_a_record_from_before_the_first_call_returns_leaves_the_device_its_name(tmp_path):
    (tmp_path / "libcuda.so.1").symlink_to(program("libfake_cuda_timer.so"))
    command = program("cupti_replay"), RECORDINGS[-1], "exit", "early-records"
    env = {"LD_LIBRARY_PATH": tmp_path, "FAKE_CUDA_ARCH": 90, "FAKE_CUDA_FOLDER": tmp_path}
    capture, _ = profile(tmp_path, *command, env=env)
    check_basics(capture)
    assert query(capture, "SELECT name, arch FROM devices") == [("Stand-in", "sm_90")]


def test_a_killed_process_that_made_no_cuda_call_lost_nothing(tmp_path):
    """NVIDIA's OpenCL driver loads the CUDA collector too."""
    assert losses(profile(tmp_path, program("cupti_replay"), "/dev/null", "kill", status=137)[0]) == []

"""Exact counters on NVIDIA, through the real collector, on a stand-in GPU whose kernels do known work."""

import csv
import os
import pty
import subprocess
from collections import defaultdict

import pytest
from fake_gpu import APP, ENV, TWO_PASSES, figures, needs_cupti, play, quality
from harness import (
    FIXTURES,
    RAFTER,
    analyze,
    kernel_counts,
    loss_kinds,
    losses,
    profile,
    program,
    query,
    rafter,
    scalar,
)

pytestmark = needs_cupti

FLOPS = "vector_fp32_ops"
LOOP = "for _ in range(8): launch('a', 2); launch('b', 5)"


def counted(capture):
    return [row[0] for row in query(capture, "SELECT DISTINCT dispatch_id FROM counters ORDER BY 1")]


def test_everything_by_default_with_the_roofline_first(tmp_path):
    steps = "for _ in range(60): launch('_Z5triadv', 3)", "for _ in range(14): launch('brief', 7)"
    capture, result = play(tmp_path, *steps, flags="--counters exact")
    assert losses(capture) == [] and "rafter: counter" not in result.stderr
    assert kernel_counts(capture) == {"triad()": 60, "brief": 14}
    assert figures(capture, "flops", "dram_bytes", "flop_rate", "compute_utilization") == {
        "triad()": [6000, 12000, pytest.approx(0.2), pytest.approx(1)],
        "brief": [14000, 28000, pytest.approx(0.2), None],
    }
    assert all(row["roofline"]["limit"] for row in analyze(capture)["kernels"])
    partly = quality(capture)["partly-covered"]
    assert partly["count"] == 1 and "brief (" in partly["message"] and "--replay kernel" in partly["message"]
    assert (
        scalar(capture, "SELECT max(dispatch_id) FROM dispatches WHERE disturbed AND kernel = 'triad()'") < 45
    )


def test_disturbed_durations_stay_out_of_the_statistics(tmp_path):
    capture, _ = play(tmp_path, "for _ in range(9): launch('a', 2)")
    sql = "SELECT end_ns - start_ns = 20000, registers, count(*) FROM dispatches GROUP BY 1, 2, disturbed ORDER BY 1"
    assert query(capture, sql) == [(0, 64, 2), (1, 64, 7)]
    [kernel] = analyze(capture)["kernels"]
    assert [kernel[key] for key in ("count", "total_ns", "mean_ns", "max_ns")] == [9, 180_000, 20_000, 20_000]
    assert quality(capture)["disturbed"]["count"] == 2
    # On the counted dispatch too, a rate is of the undisturbed duration.
    assert figures(capture, "dram_read_bandwidth", flags=["-d", "1"]) == {"a": [pytest.approx(0.4)]}


def test_the_total_of_growing_work_uses_the_counted_times(tmp_path):
    capture, _ = play(tmp_path, "for turn in range(12): launch('a', 2**turn)", flags="-b dram_bytes")
    assert analyze(capture)["kernels"][0]["total_ns"] == pytest.approx(10_000 * (2**12 - 1), rel=0.001)


def test_the_transformers_instructions_are_those_recorded(tmp_path):
    capture, _ = play(tmp_path, "for _ in range(12): transformer_step()", flags="-b roofline instructions")
    recorded = defaultdict(list)
    for row in csv.DictReader((FIXTURES / "cupti" / "transformer_step.csv").open()):
        recorded[f"k{row['kernel']}"].append(int(row["instructions"]))
    means = {name: sum(all) / len(all) for name, all in recorded.items()}
    assert figures(capture, "instructions", "flops", flags=["-d", "> 444"]) == {
        name: pytest.approx([mean, 2 * mean], rel=0.02) for name, mean in means.items()
    }
    assert quality(capture).keys() <= {
        "disturbed",
        "shared-counters",
        "uncovered-dispatches",
        "theoretical-ceiling",
    }


def test_sizes_tell_launches_of_one_shape_apart(tmp_path):
    capture, _ = play(tmp_path, "for _ in range(6): launch('a', 1, size=10); launch('a', 9, size=90)")
    assert figures(capture, FLOPS) == {"a": [10_000]} and "uneven-work" not in quality(capture)


def test_a_dispatch_of_another_duration_takes_no_counters(tmp_path):
    capture, _ = play(tmp_path, "for work in [2] * 6 + [20]: launch('a', work)")
    assert figures(capture, FLOPS, "dram_read_bandwidth") == {"a": [4000, pytest.approx(0.4)]}
    assert [quality(capture)["uncovered-dispatches"][key] for key in ("count", "is_loss")] == [1, True]


GROWING = "for i in range(1, 9): launch('a', 2 ** i)"
INTENSITY = ["--metric", "ratio=vector_fp32_ops / dram_read_bytes"]


def test_passes_that_disagree_are_never_combined(tmp_path):
    capture, _ = play(tmp_path, GROWING)
    assert figures(capture, "ratio", flags=INTENSITY) == {"a": [None]}
    assert "--replay" in quality(capture)["uneven-work"]["message"]


@pytest.mark.parametrize("replay", ["kernel", "application"])
def test_replay_covers_uneven_and_single_launches(tmp_path, replay):
    flags = f"{TWO_PASSES} l2_hit_rate --replay {replay}"
    capture, _ = play(
        tmp_path, GROWING, "launch('once', 3)", flags=flags, quirks="may-replay" * (replay == "kernel")
    )
    assert losses(capture) == [] and counted(capture) == list(range(9))
    assert figures(capture, FLOPS, "ratio", "l2_hit_rate", flags=INTENSITY) == {
        "a": pytest.approx([2000 * 510 / 8, 0.5, 1]),
        "once": pytest.approx([6000, 0.5, 1]),
    }
    assert quality(capture).keys() == ({"disturbed"} if replay == "kernel" else set())
    assert not (capture / "replay").exists()


def test_a_polling_kernels_patched_pass_is_repeated(tmp_path):
    for flags in (TWO_PASSES, TWO_PASSES + " --replay application"):
        capture, _ = play(tmp_path, LOOP, flags=flags, quirks="polls")
        assert figures(capture, "ratio", flags=INTENSITY) == {"a": [0.5], "b": [0.5]}


@pytest.mark.parametrize(("join", "value"), [("grid", None), ("kernel", 0.5)])
def test_join_type_says_whether_shapes_must_match(tmp_path, join, value):
    flags = f"{TWO_PASSES} --replay application --join-type {join}"
    capture, _ = play(tmp_path, "launch('a', grid=1 + run_number()); launch('b')", flags=flags)
    assert figures(capture, "ratio", flags=INTENSITY) == {"a": [value], "b": [0.5]}
    assert ("unmatched-dispatch" in loss_kinds(capture)) == (join == "grid")


def test_runs_that_do_other_work_or_fail_are_reported(tmp_path):
    flags = f"{TWO_PASSES} --replay application"
    capture, _ = play(tmp_path, "launch('a', 2 ** run_number())", flags=flags)
    assert (figures(capture, FLOPS), loss_kinds(capture)) == ({"a": [None]}, {"uneven-work"})
    (tmp_path / "runs").unlink()
    capture, _ = play(tmp_path, "launch('a')", "sys.exit(3 * (run_number() == 2))", flags=flags, status=3)
    assert (figures(capture, "dram_read_bytes"), loss_kinds(capture)) == ({"a": [4000]}, {"failed-pass"})


@pytest.mark.parametrize(
    ("flags", "dispatches"),
    [
        ("-d 3:5 9", [3, 4, 5, 9]),
        ("--nth 2 '> 7'", [2, 3, 14, 15]),
        ("-k b --nth 1:2", [1, 3]),
        ("--skip-kernel b* --share 1", list(range(0, 16, 2))),
        ("-k nothing", []),
    ],
)
def test_selection(tmp_path, flags, dispatches):
    capture, _ = play(tmp_path, LOOP, flags=f"-b dram__bytes_read.sum {flags}")
    assert counted(capture) == dispatches
    assert loss_kinds(capture) == (set() if dispatches else {"no-counters"})


def test_only_the_range_is_counted(tmp_path):
    nvtx = "ctypes.CDLL(None).roctxRangePushA(b'here')"
    capture, _ = play(tmp_path, "launch('before')", nvtx, LOOP, flags=f"{TWO_PASSES} --range here")
    assert figures(capture, FLOPS) == {"a": [4000], "b": [10_000]}
    assert "profiler-kernel" not in quality(capture)


def test_collectives_graphs_and_captures_never_meet_the_counters(tmp_path):
    """The stand-in aborts where a GPU would hang, or a capture would be invalidated."""
    capture, _ = play(
        tmp_path,
        "launch('ncclDevKernel_AllReduce', blocks=True)",
        "for _ in range(4): launch('beside')",
        "release()",
        "for _ in range(6): launch('a'); graph('node'); launch('ncclDevKernel_AllReduce')",
        "launch('c'); launch('c')",
        "with capture(): launch('c'); launch('c')",
        "launch('c'); launch('c')",
    )
    assert {name: row[0] for name, row in figures(capture, FLOPS).items() if row[0]} == {"a": 2000, "c": 2000}
    assert [(kind, count) for kind, count, _ in losses(capture)] == [("not-counted", 6), ("not-counted", 7)]
    assert "beside (0 of" in quality(capture)["partly-covered"]["message"]


def test_a_kernel_in_a_graph_has_the_counters_of_its_warm_up(tmp_path):
    """Each kernel of the stand-in's graphs does one unit of work in 1 us, on a grid of 1."""
    warm_up = "launch('same', ns=1000); launch('longer', 50); launch('wider', grid=2, ns=1000)"
    ambiguous = "launch('either', 1, size=1, ns=1000); launch('either', 2, size=2, ns=1000)"
    replays = "for name in ['same', 'longer', 'wider', 'either'] * 3: graph(name)"
    capture, _ = play(
        tmp_path, warm_up, ambiguous, replays, flags=f"{TWO_PASSES} --replay kernel", quirks="may-replay"
    )
    rows = analyze(capture, "-b", FLOPS, "-d", "> 4", "-n", "per_kernel")["kernels"]
    assert {row["name"]: row.get("metrics", {}).get(FLOPS, {}).get("value") for row in rows} == {
        "same": 2000,
        "longer": None,
        "wider": None,
        "either": None,
    }


def test_collectives_are_counted_on_request(tmp_path):
    capture, _ = play(
        tmp_path, "for _ in range(4): launch('nccl')", flags=f"{TWO_PASSES} --count-collectives"
    )
    assert figures(capture, FLOPS) == {"nccl": [2000]}


def test_threads_and_devices_keep_their_own_counts(tmp_path):
    steps = (
        "import threading",
        "def loop(n): [launch(f'k{n}', n + 1, device=n % 2) for _ in range(300)]",
        "threads = [threading.Thread(target=loop, args=[n]) for n in range(4)]",
        "for t in threads: t.start()",
        "for t in threads: t.join()",
        "for n in range(4): loop(n)",
    )
    capture, _ = play(tmp_path, *steps, devices=2)
    assert figures(capture, FLOPS) == {f"k{n}": [2000 * (n + 1)] for n in range(4)} and losses(capture) == []


@pytest.mark.parametrize(
    ("ending", "status"), [("synchronize(0)", 137), ("reset(0)", 137), ("sys.exit()", 0)]
)
def test_an_open_window_is_read_before_the_end(tmp_path, ending, status):
    steps = "for _ in range(3): launch('a')", ending, "import time; time.sleep(0.4); os.kill(os.getpid(), 9)"
    assert figures(play(tmp_path, *steps, status=status)[0], FLOPS) == {"a": [2000]}


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"fail": "cuptiProfilerGetCounterAvailability=35"}, "NVreg_RestrictProfilingToAdminUsers=0"),
        ({"fail": "cuptiRangeProfilerEnable=35"}, "NVreg_RestrictProfilingToAdminUsers=0"),
        ({"fail": "cuptiRangeProfilerSetConfig=26"}, "dcgmi profile --pause"),
        ({"fail": "cuptiRangeProfilerStart=999"}, "in cuptiRangeProfilerStart"),
        ({"fail": "cuptiProfilerInitialize=999", "quirks": "virtual"}, "virtual GPU"),
        ({"chip": "GX999"}, "in cuptiProfilerHostInitialize"),
        ({"capability": 70}, "no definitions for sm_70"),
    ],
)
def test_without_counters_there_is_a_cause_and_a_trace(tmp_path, settings, remedy):
    capture, result = play(tmp_path, LOOP, **settings)
    [(kind, _, reason)] = losses(capture)
    assert kind == "no-counters" and remedy in reason and "not counted" in result.stderr
    assert [(row["count"], row["total_ns"]) for row in analyze(capture)["kernels"]] == [
        (8, 400_000),
        (8, 160_000),
    ]
    assert quality(capture).keys() == {"no-counters"}


def test_a_request_cut_short_counts_nothing(tmp_path):
    capture, _ = play(
        tmp_path, LOOP, launcher=["sh", "-c", 'RAFTER_COUNTERS=${RAFTER_COUNTERS%??} "$@"', "sh"]
    )
    [(kind, _, reason)] = losses(capture)
    assert kind == "no-counters" and "RAFTER_COUNTERS was changed" in reason
    assert counted(capture) == [] and kernel_counts(capture) == {"a": 8, "b": 8}


def test_an_old_cupti_still_traces(tmp_path):
    command = program("cupti_replay"), FIXTURES / "cupti" / "h200_cuda12.txt", "exit"
    capture, _ = profile(tmp_path, *command, flags=["--roof-only"], env=ENV)
    assert kernel_counts(capture) == kernel_counts(profile(tmp_path, *command)[0])
    assert any("12.6" in reason for _, _, reason in losses(capture))


@pytest.mark.parametrize("quirk", ["one-config", "no-user-replay", "keeps-records", "hidden-kernel"])
def test_a_cupti_that_behaves_otherwise_gives_the_same_figures(tmp_path, quirk):
    capture, _ = play(tmp_path, LOOP, quirks=quirk)
    assert (kernel_counts(capture), figures(capture, FLOPS)) == (
        {"a": 8, "b": 8},
        {"a": [4000], "b": [10_000]},
    )
    assert loss_kinds(capture) == ({"failed-pass"} if quirk == "hidden-kernel" else set())


@pytest.mark.parametrize(("quirk", "sessions"), [("", 1), ("copies-config", 5)])
def test_passes_share_a_session_where_cupti_allows(tmp_path, quirk, sessions):
    steps = "for _ in range(30): launch('a')", "synchronize(0); print(gpu.fake_sessions())"
    capture, result = play(
        tmp_path, *steps, flags="-b matrix_fp16_ops matrix_bf16_ops dram_bytes", quirks=quirk
    )
    assert figures(capture, "dram_bytes", "matrix_bf16_ops") == {"a": [4000, 0]}
    assert (int(result.stdout), loss_kinds(capture)) == (sessions, {"failed-pass"} if quirk else set())


def test_a_pass_that_keeps_failing_is_given_up(tmp_path):
    capture, _ = play(tmp_path, "for _ in range(40): launch('a')", fail="cuptiRangeProfilerDecodeData=999")
    assert [(kind, count) for kind, count, _ in losses(capture)] == [("failed-pass", 3)]


def test_an_unknown_counter_is_named_and_the_rest_collected(tmp_path):
    capture, _ = play(tmp_path, LOOP, flags=f"{TWO_PASSES} dram__bytes_red.sum")
    assert losses(capture) == [
        ("missing-counter", None, "CUPTI has no counter dram__bytes_red.sum for the GH100")
    ]
    assert figures(capture, FLOPS) == {"a": [4000], "b": [10_000]}


@pytest.mark.parametrize("quiet", [[], ["-q"]])
def test_a_terminal_shows_the_passes(tmp_path, quiet):
    ours, theirs = pty.openpty()
    steps = "import time", "for _ in range(4): launch('a'); synchronize(0); time.sleep(0.15)"
    command = [RAFTER, "profile", *quiet, "-o", tmp_path / "c", *TWO_PASSES.split(), "--", *APP, *steps]
    subprocess.run(command, stderr=theirs, env={**os.environ, **ENV}, check=True)
    os.write(theirs, b"end")
    assert (b"1 of 2 counter passes [##########..........]" in os.read(ours, 1 << 16)) == (not quiet)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-k 0", "part of the name"),
        ("-b l2_hit_rat", "l2_hit_rate"),
        ("--nth 0", "from 1"),
        ("-d 5:2", "range like 3:9"),
        ("--share 2", "at most 1"),
        ("--share nan", "at most 1"),
        ("--spatial-multiplexing 2 2 8", "index from 0"),
        ("--spatial-multiplexing --replay kernel", "one of them"),
        ("--dry-run --roof-only --arch sm_70", "sm_90"),
    ],
)
def test_bad_usage_runs_nothing(tmp_path, flags, cause):
    result = rafter("profile", *flags.split(), "--", "touch", "ran", status=2, cwd=tmp_path, env=ENV)
    assert cause in result.stderr and len(result.stderr.splitlines()) <= 2 and list(tmp_path.iterdir()) == []


def launches(count, name, size, ns, work):
    return f"for _ in range({count}): launch({name!r}, work={work}, size={size}, ns={ns}, grid=1000 * {size})"


def test_a_place_on_the_roofline_comes_from_one_set_of_dispatches(tmp_path):
    common, rare = launches(30, "k", 1, 30_000, 100), launches(4, "k", 2, 1_000_000, 1e6)
    alone, mixed = (
        analyze(play(tmp_path, *steps, flags="--roof-only")[0])["kernels"][0]["roofline"]
        for steps in ([common], [common, rare])
    )
    assert mixed == alone and (mixed["dispatches"], mixed["gpu_ns"]) == (30, 900_000)


def test_counting_does_not_skew_the_mean_of_mixed_work(tmp_path):
    steps = launches(30, "k", 1, 30_000, 100), launches(90, "k", 2, 330_000, 100)
    report = analyze(play(tmp_path, *steps, flags="--roof-only")[0])
    assert (report["kernels"][0]["mean_ns"], report["kernels"][0]["total_ns"]) == (255_000, 30_600_000)
    assert 0 < max(finding["gain_ns"] for finding in report["findings"]) <= 30_600_000


def test_a_finding_says_when_little_of_the_kernel_was_counted(tmp_path):
    steps = launches(30, "k", 1, 30_000, 100), launches(30, "k", 2, 330_000, 1e7)
    [finding] = analyze(play(tmp_path, *steps, flags="--roof-only -d 0:29")[0])["findings"]
    assert finding["evidence"]["coverage_pct"] == pytest.approx(100 * 30 / 360)
    assert "Only 8.3% of its time was counted" in finding["message"] and finding["gain_ns"] <= 10_800_000

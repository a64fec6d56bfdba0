"""The report of a long run, against what its generator planted and against a report of every event."""

import json
import shutil

import pytest
from browser import served
from harness import BUILD, analyze, rafter, run, scalar
from synthetic_runs import write_run

# Those that add up every event, with the columns that are estimated.
EXACT = {
    "devices": [],
    "kernels": ["median_ns", "p95_ns"],
    "kernel_callers": [],
    "calls": [],
    "transfers": [],
    "operators": [],
    "module_classes": [],
    "ranges": [],
    "range_totals": [],
    "launch_latency": ["median_ns", "p95_ns"],
    "step_summary": [],
    "step_phases": [],
    "steps": [],
    "slow_steps": [],
}


def generate(folder, events, *variant):
    return json.loads(run(BUILD / "bench" / "run_generator", folder, events, *variant).stdout)


def analyze_on_disk(capture):
    return json.loads(rafter("analyze", capture, "--format", "json", env={"RAFTER_SPILL_MB": "0"}).stdout)


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    capture = tmp_path_factory.mktemp("long") / "capture"
    return capture, generate(capture, 2_200_000), analyze(capture)


def caveats(report):
    return {caveat["kind"]: caveat["message"] for caveat in report["quality"]}


def notes(report):
    return {note["kind"]: note["text"] for note in report["step_notes"]}


def assert_alike(summed, plain, tables=EXACT):
    assert "long-run" in caveats(summed) and "long-run" not in caveats(plain)
    for table in tables:
        assert len(summed[table]) == len(plain[table]), table
        for ours, theirs in zip(summed[table], plain[table], strict=True):
            for key, value in theirs.items():
                if key in EXACT[table]:
                    assert ours[key] == pytest.approx(value, rel=0.006), (table, key)
                elif isinstance(value, float):
                    assert ours[key] == pytest.approx(value), (table, key)
                else:
                    assert ours[key] == value, (table, key, theirs)


def test_totals_are_exact_and_the_planted_faults_are_found(long_run):
    _, truth, report = long_run
    totals = {row["name"]: {"count": row["count"], "total_ns": row["total_ns"]} for row in report["kernels"]}
    assert totals == truth["kernels"]
    [summary] = report["step_summary"]
    assert summary["count"] + summary["warmup_count"] == truth["steps"]

    [slow] = report["slow_steps"]
    assert slow["step"] == truth["slow_step"]
    assert "garbage" in slow["cause"] and "train.py:47" in slow["cause"]
    assert "flash_attention" in notes(report)["trend"]
    usual = report["step_trend"][0]["duration_ns"]
    onset = next(row for row in report["step_trend"] if row["duration_ns"] > 1.2 * usual)
    assert onset["from_ns"] == pytest.approx(
        report["steps"][truth["first_late_step"]]["from_ns"], abs=report["wall_ns"] / 20
    )

    [finding] = [one for one in report["findings"] if one["rule"] == "data-loading"]
    assert "train.py:40" in finding["message"]
    assert finding["gain_ns"] == pytest.approx(truth["loading_ns"], rel=0.05)
    assert "% of the run" in finding["message"]
    [line] = [row for row in report["source_lines"] if row["location"] == "train.py:40"]
    assert line["idle_ns"] == pytest.approx(truth["loading_ns"], rel=0.05)
    assert {"findings", "source_lines", "kernels"} <= {row["table"] for row in report["estimates"]}


@pytest.mark.parametrize(
    "filters, tables",
    [
        ([], EXACT),
        (["-k", "gemm", "--range", "layer3"], ["kernels", "calls", "operators", "ranges", "devices"]),
        (["--from", "15s", "--to", "20s"], ["kernels", "calls", "transfers", "ranges", "devices"]),
    ],
)
def test_totals_agree_with_the_report_of_every_event(long_run, filters, tables):
    capture, _, report = long_run
    summed = analyze(capture, *filters) if filters else report
    assert_alike(summed, analyze(capture, "--detail", "events", *filters), tables)


def test_damaged_totals_are_made_again_from_the_tables(long_run, tmp_path):
    capture, _, report = long_run
    copy = shutil.copytree(capture, tmp_path / "copy")
    totals = copy / "summaries" / "0.totals"
    stored = totals.read_bytes()
    totals.write_bytes(stored.replace(b"flash_attention", b"flash_attentiom"))
    assert totals.read_bytes() != stored
    again = analyze(copy)
    for table in ["devices", "kernel_callers", "ranges", "operators", "steps"]:
        assert again[table] == report[table], table


def test_totals_do_not_count_a_file_that_is_gone(long_run, tmp_path):
    copy = shutil.copytree(long_run[0], tmp_path / "copy")
    max((copy / "dispatches").iterdir()).unlink()
    report = analyze(copy, "--detail", "summaries")
    assert sum(row["count"] for row in report["kernels"]) == scalar(copy, "SELECT count(*) FROM dispatches")
    assert "damaged-file" in caveats(report)


def test_steps_are_sampled_when_there_are_too_many_to_keep(tmp_path):
    trace = write_run(tmp_path / "trace.json", seed=1, steps=21_000, marker="ProfilerStep#{}")
    rafter("import", trace, "-o", tmp_path / "capture")
    summed = analyze(tmp_path / "capture", "--detail", "summaries")
    plain = analyze(tmp_path / "capture")
    [ours], [theirs] = summed["step_summary"], plain["step_summary"]
    for key in ["count", "warmup_count", "mean_ns", "compute_ns", "idle_ns"]:
        assert ours[key] == theirs[key], key
    assert ours["median_ns"] == pytest.approx(theirs["median_ns"], rel=0.002)
    assert summed["steps"] == plain["steps"][:1024]
    assert ours["unlisted_count"] == 21_000 - 1024
    assert "step_summary" in {row["table"] for row in summed["estimates"]}


def test_numbered_kernels_share_a_row(tmp_path):
    truth = generate(tmp_path / "capture", 60_000, "kernels")
    report = analyze(tmp_path / "capture")
    [row] = report["kernels"]
    assert row["name"] == "kernel_*"
    for key in ["count", "total_ns"]:
        assert row[key] == sum(kernel[key] for kernel in truth["kernels"].values())
    assert sum(line["gpu_ns"] for line in report["source_lines"]) == row["total_ns"]
    assert "kernel_*" in caveats(report)["grouped-kernels"]


def annotated(path, names):
    """A trace with a range of 2 us around a kernel of 1 us for each name, which both have."""
    events = []
    for at, name in enumerate(names):
        place = {"ph": "X", "pid": 0, "tid": 1, "ts": 10 * at}
        link = {"correlation": at + 1, "device": 0, "stream": 7}
        events += [
            {**place, "cat": "user_annotation", "name": name, "dur": 2},
            {**place, "cat": "cuda_runtime", "name": "cudaLaunchKernel", "dur": 1, "args": link},
            {**place, "cat": "kernel", "name": name, "dur": 1, "ts": 10 * at + 3, "tid": 7, "args": link},
        ]
    path.write_text(json.dumps({"traceEvents": events}))
    return path


def test_a_counter_is_grouped_but_layers_and_variants_are_not(tmp_path):
    recurring = [f"layer{at}" for at in range(40)] + ["gemm<64>", "gemm<128>"]
    report = analyze(annotated(tmp_path / "few.json", recurring * 30 + [f"step {at}" for at in range(1200)]))
    assert {row["name"]: row["count"] for row in report["range_totals"]} == {
        **dict.fromkeys(recurring, 30),
        "step *": 1200,
    }
    assert "step *" in caveats(report)["grouped-ranges"]
    assert len(report["kernels"]) == 1242


def test_names_with_no_pattern_are_summed_in_one_row(tmp_path):
    letters = str.maketrans("0123456789", "abcdefghij")
    names = ["common"] * 50 + [str(at).translate(letters) for at in range(25_000)] + ["common"] * 50
    report = analyze(annotated(tmp_path / "many.json", names))
    for table, rest, ns in [
        ("kernels", "(other kernels)", "total_ns"),
        ("ranges", "(other ranges)", "gpu_ns"),
    ]:
        rows = {row["name"]: row for row in report[table]}
        assert len(rows) <= 20_000 and rows[rest]["count"] > 5000
        assert rows["common"]["count"] == 100
        assert sum(row["count"] for row in rows.values()) == len(names)
        assert sum(row[ns] for row in rows.values()) == 1000 * len(names)
        assert rest in caveats(report)[f"grouped-{table}"]


def test_a_kernels_page_has_the_histogram_of_all_its_runs(long_run):
    capture, truth, report = long_run
    with served(capture) as server:
        [table] = server.ask("kernel", rank=1)["report"]["tables"]
    bins = [[cell[0] for cell in row["cells"]] for row in table["rows"]]
    assert {one[0] for one in bins} == {1}
    assert sum(one[3] for one in bins) == truth["kernels"][report["kernels"][1]["name"]]["count"]


def test_a_trace_that_is_read_in_slices_loses_no_kernel(tmp_path):
    count, trace = 600_000, tmp_path / "trace.json"
    kernel = '{"ph":"X","cat":"kernel","name":"k%d","pid":0,"tid":7,"ts":%d,"dur":%d,"args":{"device":0,"stream":7}}'
    events = ",".join(kernel % (at % 3, 1000 + 10 * at, 1 + at % 3) for at in range(count))
    trace.write_text(f'{{"schemaVersion":1,"traceEvents":[{events}]}}')
    kernels = analyze(trace, "--detail", "summaries")["kernels"]
    assert {row["name"]: (row["count"], row["total_ns"]) for row in kernels} == {
        f"k{at}": (count // 3, count // 3 * 1000 * (1 + at)) for at in range(3)
    }


def test_allocations_that_go_to_disk_have_their_known_peak(tmp_path):
    """Blocks of 1 to 7 KiB follow each other, and each is freed as the next is made."""
    generate(tmp_path / "run", 20_000, "allocations", 8)
    report = analyze_on_disk(tmp_path / "run")
    [device] = report["devices"]
    assert (device["peak_memory_bytes"], device["final_memory_bytes"]) == (7168, 0)
    assert [row["peak_bytes"] for row in report["memory_peaks"]] == [7168]
    assert [(row["blocks"], row["bytes_at_peak"]) for row in report["memory_owners"]] == [(1, 7168)]


def test_host_samples_that_go_to_disk_give_the_same_report(tmp_path):
    truth = generate(tmp_path / "run", 20_000, "host_samples", 40)
    report = analyze_on_disk(tmp_path / "run")
    [line] = [row for row in report["source_lines"] if row["location"] == "train.py:40"]
    # The first step's wait comes before any work, and so is no gap.
    assert line["idle_ns"] == pytest.approx(truth["loading_ns"] * (1 - 1 / truth["steps"]), rel=0.01)
    in_memory = analyze(tmp_path / "run")
    assert (report["source_lines"], report["findings"]) == (in_memory["source_lines"], in_memory["findings"])

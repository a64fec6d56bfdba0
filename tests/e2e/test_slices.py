"""A long run's tables are made a stretch at a time, while it goes on."""

import json
import shutil
from collections import Counter

import pytest
from fake_gpu import ENV, needs_cupti
from harness import (
    RAFTER,
    ROOT,
    analyze,
    loss_kinds,
    losses,
    outside_tool,
    program,
    query,
    rafter,
    run,
    scalar,
)
from long_runs import running, wait_for
from stack_tables import read_stacks

OPERATOR = "LEFT JOIN (SELECT * EXCLUDE process_id FROM operator_calls) USING (operator_call_id)"
# Stacks and the calls of operators are numbered in the order of their first use, which may differ.
TABLES = {
    "dispatches": f"SELECT stack_id, * EXCLUDE (stack_id, operator_call_id) FROM dispatches {OPERATOR}",
    **{
        name: f"SELECT stack_id, * EXCLUDE stack_id FROM {name}"
        for name in ("calls", "transfers", "allocations", "tensors", "host_samples")
    },
    **{
        name: f"SELECT NULL AS stack, * FROM {name}"
        for name in ("ranges", "marks", "awaits", "windows", "threads", "processes", "losses")
    },
    "operator_calls": "SELECT NULL AS stack, * EXCLUDE operator_call_id FROM operator_calls",
}


def at_once_and_in_stretches(folder, command, records, flags=(), **options):
    """Two captures from the same segments. A file in the place of `parts` makes the recorder keep those."""
    whole, sliced = folder / "whole", folder / "sliced"
    blocked = ["sh", "-c", f'touch {whole}/parts; exec "$@"', "sh", *command]
    rafter("profile", "-q", "--counters", "off", *flags, "-o", whole, "--", *blocked, cwd=folder, **options)
    (whole / "parts").unlink()
    shutil.copytree(whole, sliced)
    run(program("convert_segments"), sliced, records)
    return whole, sliced


def rows_of(capture, sql):
    frames = read_stacks(capture)
    return Counter((tuple(frames(stack)), *rest) for stack, *rest in query(capture, sql))


def assert_same_rows(whole, sliced, tables=TABLES):
    for table, sql in tables.items():
        assert rows_of(sliced, sql) == rows_of(whole, sql), table


@needs_cupti
@pytest.mark.parametrize("scenario", ["last_batch", "backward_thread", "padding"])
def test_operators_and_forward_lines_are_the_same_in_stretches(tmp_path, scenario):
    command = [outside_tool("pytorch", "bin/python"), ROOT / "tests/e2e/torch_app.py", scenario]
    whole, sliced = at_once_and_in_stretches(tmp_path, command, 500, env=ENV)
    assert scalar(whole, "SELECT count(*) FROM dispatches") > 1000
    # A late burst can show that a launch's shapes may change unseen. A stretch is written before that is known.
    inputs = "operator_call_id, shapes, types, arguments"
    tables = {
        "dispatches": f"SELECT stack_id, * EXCLUDE (stack_id, {inputs}) FROM dispatches {OPERATOR}",
        "operator_calls": f"SELECT NULL AS stack, * EXCLUDE ({inputs}) FROM operator_calls",
    }
    assert_same_rows(whole, sliced, TABLES | tables)
    known = (
        f"SELECT dispatch_id, shapes, types, arguments FROM dispatches {OPERATOR} WHERE shapes IS NOT NULL"
    )
    assert set(query(whole, known)) <= set(query(sliced, known))
    if scenario == "last_batch":
        # Each step has four such products. The 21st has 30 rows, and the others 40.
        products = f"SELECT shapes FROM dispatches {OPERATOR} WHERE name = 'aten::addmm' ORDER BY dispatch_id"
        rows = [shapes and json.loads(shapes)[1][0] for (shapes,) in query(sliced, products)]
        assert len(rows) == 4 * 29
        assert all(count in (None, 30 if at // 4 == 20 else 40) for at, count in enumerate(rows))


def test_ranges_and_windows_are_the_same_in_stretches(tmp_path):
    scenarios = ["everything", "started", "pause", "ticks", "resume", "threads", "misuse"]
    whole, sliced = at_once_and_in_stretches(tmp_path, [program("annotations"), *scenarios], 1)
    parents = "SELECT p.name, count(*) FROM ranges r LEFT JOIN ranges p ON r.parent_id = p.range_id WHERE r.name = 'tick'"
    assert dict(query(whole, f"{parents} GROUP BY 1")) == {"nested": 15, None: 30}
    assert_same_rows(whole, sliced)


def test_kernels_and_buffers_are_the_same_in_stretches(tmp_path):
    command = [program("opencl_scenarios"), "launches", "sleep", "transfers", "threads", "ranges", "timed"]
    whole, sliced = at_once_and_in_stretches(tmp_path, command, 1)
    # The device's clock is fitted to fewer readings, which may move its work by some microseconds.
    work = "SELECT stack_id, call_id, range_id, queue_id, {} FROM {}"
    tables = {
        "dispatches": work.format("kernel", "dispatches"),
        "transfers": work.format("bytes", "transfers"),
    }
    assert_same_rows(whole, sliced, TABLES | tables)
    # While NTP slews the host's clock, each fit has its own rate, within 500 ppm of the device's, and rounds.
    for table in tables:
        durations = f"SELECT end_ns - start_ns FROM {table} ORDER BY call_id"
        for (ours,), (theirs,) in zip(query(sliced, durations), query(whole, durations), strict=True):
            assert abs(ours - theirs) <= 2 + theirs / 1000
    assert scalar(sliced, "SELECT min(latency_ns) FROM dispatches") >= 0


def test_calls_before_the_recorder_noticed_the_process_have_the_same_times_in_stretches(tmp_path):
    late = ["sh", "-c", 'kill -STOP $PPID; (sleep 0.9; kill -CONT $PPID) & exec "$@"', "sh"]
    command = [*late, program("opencl_scenarios"), "launches", "sleep", *["threads"] * 4, "sleep"]
    whole, sliced = at_once_and_in_stretches(tmp_path, command, 1)
    first = "SELECT name, start_ns, end_ns FROM calls ORDER BY call_id LIMIT 1000"
    assert query(sliced, first) == query(whole, first)


def flood(folder):
    """Makes ranges until there is a file `enough`, and then waits for the file `end`."""
    return running(folder, [RAFTER, "profile", "-q", "-o", "run", "--", program("annotations"), "flood"])


def flooded(folder):
    wait_for(lambda: (folder / "run/summaries/0.totals").exists())
    (folder / "enough").touch()
    return int(wait_for(lambda: (folder / "count").exists() and (folder / "count").read_text()))


def test_a_long_run_has_tables_before_it_ends_and_can_be_read_meanwhile(tmp_path):
    with flood(tmp_path) as long:
        count = flooded(tmp_path)
        requests = "SELECT count(*), count(DISTINCT range_id), count(DISTINCT parent_id) FROM ranges WHERE name = 'request'"
        wait_for(lambda: query(long.capture, requests) == [(count, count, 1)])
        assert (long.capture / "segments/0/tail.rows").exists()
        assert loss_kinds(long.capture) == {"incomplete", "open-range"}
        running_totals = {row["name"]: row["count"] for row in analyze(long.capture)["range_totals"]}
        long.end()
    assert running_totals == {"flood": 1, "request": count}
    assert query(long.capture, requests) == [(count, count, 1)]
    assert losses(long.capture) == [] and not (long.capture / "segments").exists()
    assert {row["name"]: row["count"] for row in analyze(long.capture)["range_totals"]} == running_totals
    listed = json.loads((long.capture / "parts/0.json").read_text())["files"]
    assert {f"{file['table']}/{file['name']}" for file in listed} == {
        str(path.relative_to(long.capture)) for path in long.capture.glob("*/*.parquet")
    }


def test_a_kill_after_some_slices_loses_nothing(tmp_path):
    with flood(tmp_path) as long:
        count = flooded(tmp_path)
        requests = "SELECT count(*) FROM ranges WHERE name = 'request'"
        wait_for(lambda: scalar(long.capture, requests) == count)
        long.kill()
    assert scalar(long.capture, requests) == count
    assert "incomplete" in loss_kinds(long.capture)

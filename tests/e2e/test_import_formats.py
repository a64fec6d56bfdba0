"""Each format, on our own small files. fixtures/import/README.md tells the run that they hold."""

import gzip
import json
import shutil

import pytest
from harness import query, rafter, scalar
from samples import KERNELS, KERNELS_SQL, SAMPLES, database, sample

WHOLE_RUNS = [
    "rocprofv3",
    "rocprofv3.json",
    "rocpd.sql",
    "rpd.sql",
    "rocprof_v1.json",
    "nsys.sql",
    "kineto.json",
]
HITS = "SELECT dispatch_id, counter, value FROM counters ORDER BY ALL"


@pytest.mark.parametrize("name", [*WHOLE_RUNS, "rocprof_v2.json"])
def test_work_belongs_to_the_call_and_range_that_launched_it(name, tmp_path):
    rows = query(
        sample(name, tmp_path),
        """SELECT w.name, w.start_ns, w.end_ns, latency_ns, c.thread_id, c.end_ns, r.name, parent.name
           FROM (SELECT kernel AS name, * FROM dispatches UNION ALL BY NAME
                 SELECT kind || ' ' || direction AS name, * FROM transfers) w
           JOIN calls c USING (call_id, process_id) LEFT JOIN ranges r ON r.range_id = w.range_id
           LEFT JOIN ranges parent ON parent.range_id = r.parent_id ORDER BY 2""",
    )
    assert rows == [
        ("copy h2d", 5_000_013_000, 5_000_018_000, None, 70, 5_000_019_000, "load", "step"),
        (*KERNELS[0], 9000, 70, 5_000_022_000, "step", None),
        (*KERNELS[1], 2000, 70, 5_000_092_000, None, None),
    ]


@pytest.mark.parametrize("name", [*WHOLE_RUNS, "rocprof_v1.csv", "nsys_gpu_trace.csv"])
def test_shape_and_gpu_number(name, tmp_path):
    gpu = None if name in ("rpd.sql", "rocprof_v1.csv") else 1
    rows = query(
        sample(name, tmp_path),
        "SELECT kernel, start_ns, end_ns, grid_x, block_x, global_x, queue_id, ordinal, device_id "
        "FROM dispatches JOIN devices USING (device_id) ORDER BY dispatch_id",
    )
    assert rows == [(*KERNELS[0], 4, 64, 256, 1, gpu, gpu or 0), (*KERNELS[1], 1, 32, 32, 1, gpu, gpu or 0)]


@pytest.mark.parametrize("name", [*WHOLE_RUNS[1:], "nsys_gpu_trace.csv"])
def test_gzipped_under_any_name(name, tmp_path):
    packed = tmp_path / "what is this?#%41"
    packed.write_bytes(gzip.compress(sample(name, tmp_path).read_bytes()))
    assert query(packed, "SELECT bytes, (SELECT count(*) FROM dispatches) FROM transfers") == [(4096, 2)]


@pytest.mark.parametrize("name", ["rocprofv3", "rocprofv3.json", "rocpd.sql"])
def test_instances_of_a_counter_are_summed(name, tmp_path):
    source = sample(name, tmp_path)
    assert query(source, HITS) == [(1, "TCC_HIT", 1234.5), (2, "TCC_HIT", 7)]
    assert query(
        source,
        "SELECT arch, value, (SELECT count(*) FROM losses) FROM devices JOIN device_properties p "
        "USING (device_id) WHERE p.name = 'cu_per_gpu' AND device_id = 1",
    ) == [("gfx942", "304", 0)]


def test_numbered_counter_columns_are_instances():
    assert query(
        SAMPLES / "rocprof_v1.csv",
        "SELECT counter, instance, value FROM counters WHERE dispatch_id = 1 ORDER BY 2",
    ) == [("TCC_HIT", 0, 1200.5), ("TCC_HIT", 1, 34)]


def test_rocprof_v2_trace_folder_has_no_markers_among_its_kernels():
    assert query(
        SAMPLES / "rocprof_v2", "SELECT kernel, start_ns, end_ns, latency_ns FROM dispatches ORDER BY 2"
    ) == [
        (*KERNELS[0], 9000),
        (*KERNELS[1], 2000),
    ]


@pytest.mark.parametrize("name", ["rocprofv3.json", "kineto.json", "rocprof_v1.json"])
def test_json_with_sorted_keys_in_utf16(name, tmp_path):
    copy = tmp_path / name
    copy.write_text(json.dumps(json.loads((SAMPLES / name).read_text()), sort_keys=True, indent=3), "utf-16")
    sql = "SELECT kernel, start_ns, end_ns, latency_ns, device_id, grid_x FROM dispatches ORDER BY 2"
    assert query(copy, sql) == [(*KERNELS[0], 9000, 1, 4), (*KERNELS[1], 2000, 1, 1)]


def test_merged_rocpd_has_a_process_for_each_guid(tmp_path):
    first = (SAMPLES / "rocpd.sql").read_text()
    second = first.replace("_0a1b", "_ffff").replace("(1, 55, 7,", "(1, 55, 8,").split("CREATE VIEW")[0]
    assert query(
        database(tmp_path / "merged.db", first + second),
        "SELECT pid, count(DISTINCT dispatch_id), count(DISTINCT call_id), max(device_id) "
        "FROM dispatches JOIN processes USING (process_id) GROUP BY pid ORDER BY pid",
    ) == [(7, 2, 2, 1), (8, 2, 2, 1)]


def test_rocpd_with_times_and_places_in_tables_of_their_own(tmp_path):
    script = (
        (SAMPLES / "rocpd.sql").read_text()
        + """
        CREATE TABLE rocpd_track_0a1b AS SELECT 1 AS id, 1 AS pid, 2 AS tid, 3 AS agent_id, 1 AS queue_id;
        CREATE TABLE rocpd_timestamp_0a1b AS
          SELECT dispatch_id AS id, start AS value FROM rocpd_kernel_dispatch_0a1b
          UNION SELECT -dispatch_id, end FROM rocpd_kernel_dispatch_0a1b;
        DROP TABLE rocpd_kernel_dispatch_0a1b;
        CREATE TABLE rocpd_kernel_dispatch_0a1b (track_id, kernel_id, dispatch_id, start_id, end_id);
        INSERT INTO rocpd_kernel_dispatch_0a1b VALUES (1, 1, 1, 1, -1), (1, 2, 2, 2, -2);"""
    )
    assert (
        query(
            database(tmp_path / "new.db", script), KERNELS_SQL.replace("ORDER", "WHERE device_id = 1 ORDER")
        )
        == KERNELS
    )


def test_counter_passes_are_joined_and_time_is_counted_once(tmp_path):
    rows = (SAMPLES / "rocprofv3/7_counter_collection.csv").read_text()
    for number, text in enumerate([rows, rows.replace("TCC_HIT", "TCC_MISS"), rows], 1):
        folder = tmp_path / f"pmc_{number}" / "node1"
        folder.mkdir(parents=True)
        (folder / f"{number}_counter_collection.csv").write_text(text.replace(",7,70,", f",{number},70,"))
    assert query(tmp_path, KERNELS_SQL) == KERNELS
    assert query(tmp_path, HITS) == [
        (1, "TCC_HIT", 1234.5),
        (1, "TCC_MISS", 1234.5),
        (2, "TCC_HIT", 7),
        (2, "TCC_MISS", 7),
    ]
    assert query(tmp_path, "SELECT count(*) FROM processes UNION ALL SELECT count(*) FROM devices") == [
        (1,),
        (1,),
    ]


def test_counter_passes_are_matched_by_launch_shape(tmp_path):
    heading = (
        "Dispatch_Id,Agent_Id,Process_Id,Grid_Size,Workgroup_Size,Kernel_Name,Counter_Name,Counter_Value\n"
    )
    for number, (counter, grids) in enumerate([("A", [64, 128]), ("B", [128, 64, 256])], 1):
        rows = [f"{at},1,{number},{grid},64,k,{counter},{grid}\n" for at, grid in enumerate(grids, 1)]
        (tmp_path / f"pmc_{number}").mkdir()
        (tmp_path / f"pmc_{number}" / "1_counter_collection.csv").write_text(heading + "".join(rows))
    sql = "SELECT global_x, counter, value FROM counters JOIN dispatches USING (dispatch_id) ORDER BY ALL"
    assert query(tmp_path, sql) == [(64, "A", 64), (64, "B", 64), (128, "A", 128), (128, "B", 128)]
    assert scalar(tmp_path, "SELECT count FROM losses WHERE kind = 'unmatched-dispatch'") == 1


def test_one_run_in_two_formats_is_read_once_and_a_stranger_is_reported(tmp_path):
    shutil.copytree(SAMPLES / "rocprofv3", tmp_path, dirs_exist_ok=True)
    shutil.copy(SAMPLES / "rocprofv3.json", tmp_path / "7_results.json")
    assert query(tmp_path, KERNELS_SQL) == KERNELS
    assert scalar(tmp_path, "SELECT count(*) FROM losses") == 0
    (tmp_path / "8_results.json").touch()
    assert "8_results.json" in rafter("analyze", tmp_path).stderr


def test_ncu_raw_page_is_in_base_units():
    source = SAMPLES / "ncu_raw.csv"
    assert query(
        source,
        "SELECT end_ns - start_ns, grid_x, block_x, registers, name, arch, compute_units "
        "FROM dispatches JOIN devices USING (device_id) WHERE dispatch_id = 1",
    ) == [(234_848, 262_144, 256, 16, "NVIDIA H200", "sm_90", 132)]
    counters = dict(query(source, "SELECT counter, value FROM counters WHERE dispatch_id = 1"))
    assert counters["dram__bytes_read.sum"] == pytest.approx(2 * 4 * 2**26, rel=0.001)
    assert counters["dram__bytes.sum.per_second"] == pytest.approx(3.38e12, rel=0.002)
    assert counters["smsp__inst_executed.sum"] == 56_623_104
    assert query(source, "SELECT kind FROM losses") == [("no-timeline",)]


def test_ncu_details_page_takes_the_names_of_the_raw_page():
    assert dict(query(SAMPLES / "ncu_details.csv", "SELECT counter, value FROM counters")) == pytest.approx(
        {
            "gpu__time_duration.sum": 234_850,
            "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed": 70.22,
            "dram__bytes.sum.per_second": 3.38e12,
            "smsp__inst_executed.sum": 56_623_104,
        }
    )


def test_nsys_graphs_recorded_whole_are_reported(tmp_path):
    script = (SAMPLES / "nsys.sql").read_text() + "CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS SELECT 1;"
    assert "--cuda-graph-trace=node" in rafter("analyze", database(tmp_path / "graphs.sqlite", script)).stderr


def test_plain_chrome_trace_in_its_unclosed_array_form(tmp_path):
    events = [
        {"ph": "M", "name": "thread_name", "pid": "app", "tid": "io", "args": {"name": "reader"}},
        {"ph": "B", "name": 'out"er é😀', "pid": "app", "tid": "io", "ts": 0},
        {"ph": "X", "name": "inner", "pid": "app", "tid": "io", "ts": 1.0005, "dur": 2e0},
        {"ph": "i", "name": "tick", "pid": "app", "tid": "io", "ts": 2},
        {"ph": "C", "name": "queue", "pid": "app", "tid": "io", "ts": 4, "args": {"depth": 3}},
        {"ph": "b", "name": "request", "id": "0x1", "pid": "app", "ts": 4},
        {"ph": "E", "pid": "app", "tid": "io", "ts": 5},
        {"ph": "e", "id": "0x1", "pid": "app", "ts": 9},
    ]
    trace = tmp_path / "trace"
    trace.write_text("[" + "".join(json.dumps(event) + ",\n" for event in events))
    assert query(
        trace,
        "SELECT r.name, start_ns, end_ns, (parent_id IS NOT NULL)::INT, t.name FROM ranges r "
        "LEFT JOIN threads t USING (thread_id) ORDER BY 2",
    ) == [
        ('out"er é😀', 0, 5000, 0, "reader"),
        ("inner", 1001, 3001, 1, "reader"),
        ("request", 4000, 9000, 0, None),
    ]
    assert query(
        trace, "SELECT m.name, value, r.name FROM marks m JOIN ranges r USING (range_id) ORDER BY time_ns"
    ) == [
        ("tick", None, "inner"),
        ("queue depth", 3, 'out"er é😀'),
    ]
    assert scalar(trace, "SELECT count(*) FROM losses") == 0


def test_import_joins_sources_and_keeps_ids_unique(tmp_path):
    other = tmp_path / "rank1.json"
    other.write_text((SAMPLES / "kineto.json").read_text().replace('"rank": 0', '"rank": 1'))
    capture = tmp_path / "capture"
    rafter("import", SAMPLES / "kineto.json", other, *(SAMPLES / "rocprofv3").iterdir(), "-o", capture)
    assert query(
        capture,
        "SELECT count(DISTINCT dispatch_id), count(DISTINCT call_id), count(DISTINCT d.range_id), "
        "count(DISTINCT device_id), count(DISTINCT rank), count(*) "
        "FROM dispatches d JOIN calls USING (call_id, process_id) JOIN processes USING (process_id)",
    ) == [(6, 6, 3, 3, 2, 6)]
    assert "never overwrites" in rafter("import", other, "-o", capture, status=2).stderr


def test_failed_import_leaves_nothing(tmp_path):
    rafter("import", SAMPLES / "kineto.json", SAMPLES / "README.md", "-o", tmp_path / "capture", status=2)
    assert not list(tmp_path.iterdir())


def test_csv_converted_from_rocpd_has_a_process_for_each_guid(tmp_path):
    for kind in ("hip_api_trace", "memory_copy_trace"):
        header, *rows = (SAMPLES / f"rocprofv3/7_{kind}.csv").read_text().splitlines()
        lines = [f"Guid,{header}", *(f"{guid},{row}" for guid in ("0-a", "0-b") for row in rows)]
        (tmp_path / f"out_{kind}.csv").write_text("\n".join(lines))
    assert query(tmp_path, "SELECT count(DISTINCT process_id), count(DISTINCT call_id) FROM transfers") == [
        (2, 2)
    ]


def test_allocations_are_paired_with_their_release(tmp_path):
    def memory(ts, size, device_type=1):
        args = {"Device Type": device_type, "Device Id": 1, "Addr": 4096, "Bytes": size}
        return {"ph": "i", "name": "[memory]", "pid": 7, "tid": 70, "ts": ts, "args": args}

    trace = tmp_path / "trace.json"
    trace.write_text(json.dumps([memory(2, 64), memory(3, 8, 0), memory(4, -64), memory(5, 32)]))
    shutil.copy(SAMPLES / "rocprofv3/7_agent_info.csv", tmp_path)
    (tmp_path / "7_memory_allocation_trace.csv").write_text(
        "Operation,Agent_Id,Allocation_Size,Address,Start_Timestamp,End_Timestamp\n"
        "MEMORY_ALLOCATION_ALLOCATE,Agent 3,64,0x7fa0,2000,2001\n"
        "MEMORY_ALLOCATION_ALLOCATE,Agent 0,8,0x7fb0,3000,3001\n"
        "MEMORY_ALLOCATION_FREE,,0,0x7fa0,4000,4001\n"
        "MEMORY_ALLOCATION_ALLOCATE,Agent 3,32,0x7fa0,5000,5001\n"
    )
    sql = "SELECT device_id, bytes, start_ns, end_ns FROM allocations ORDER BY start_ns"
    from_pytorch = query(trace, sql)
    trace.unlink()
    assert from_pytorch == query(tmp_path, sql) == [(1, 64, 2000, 4000), (1, 32, 5000, None)]


def test_what_rafter_wrote_into_a_folder_is_not_read_with_it(tmp_path):
    for cycle in ("first.json", "second.json"):
        shutil.copy(SAMPLES / "kineto.json", tmp_path / cycle)
    rafter("import", tmp_path, "-o", tmp_path / "capture")
    rafter("export", tmp_path, "-o", tmp_path / "all.json")
    assert query(tmp_path, "SELECT count(*), count(DISTINCT device_id) FROM dispatches") == [(4, 1)]
    assert scalar(tmp_path, "SELECT reason FROM losses").endswith("left out: all.json")


def test_tables_read_in_place_equal_those_written_to_parquet(tmp_path):
    values = [0.5, -1e300, 1e300, 0.0, -2.25]
    events = [
        {
            "ph": "C",
            "name": f"n{n % 9001}",
            "cat": "c" * (n % 2),
            "pid": 1,
            "tid": -(3 ** (n // 7000)),
            "ts": n,
        }
        | {"args": {"value": values[n % 5]}}
        for n in range(270_000)
    ]
    trace = tmp_path / "trace.json"
    trace.write_text(json.dumps(events))
    rafter("import", trace, "-o", tmp_path / "capture")
    sql = "SELECT count(*), sum(hash(marks) % 99991), last(time_ns ORDER BY time_ns) FROM marks"
    assert query(trace, sql) == query(tmp_path / "capture", sql)
    assert query(trace, "SELECT time_ns FROM marks LIMIT 1 OFFSET 269999") == [(269_999_000,)]


def test_kernels_are_stored_by_queue_and_time_with_their_own_columns(tmp_path):
    given = [("c", 2, 30), ("a", 1, 20), ("d", 2, 40), ("b", 2, 10), ("e", 1, 5)]
    events = [
        {
            "ph": "X",
            "cat": "kernel",
            "name": name,
            "pid": 0,
            "tid": queue,
            "ts": start,
            "dur": ord(name) / 100,
            "args": {"device": 0, "stream": queue},
        }
        for name, queue, start in given
    ]
    (tmp_path / "trace.json").write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
    rafter("import", tmp_path / "trace.json", "-o", tmp_path / "capture")
    stored = query(tmp_path / "capture", "SELECT kernel, end_ns - start_ns FROM dispatches")
    assert stored == [(name, 10 * ord(name)) for name in "eabcd"]

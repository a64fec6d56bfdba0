"""Input past a limit of docs/limits.md is refused in little time and memory. Input within them is read."""

import gzip
import json
import os

import pytest
from harness import FIXTURES, RAFTER, SANITIZED, query, rafter, run
from samples import KERNELS, KERNELS_SQL, SAMPLES, database
from workloads import WORKLOAD

MIB = 1 << 20
HEADER = b"gpu-id,KernelName,BeginNs,EndNs\n"
# Thread stacks count as data, and a sanitizer's shadow memory would too.
CAPS = ["prlimit", "--cpu=20", f"--data={(700 + 16 * os.cpu_count()) * MIB}"]


def capped(*arguments, **options):
    return run(*([] if SANITIZED else CAPS), RAFTER, *arguments, **options)


def refusal(*arguments):
    message = capped(*arguments, status=2).stderr
    assert len(message.splitlines()) <= 2 and len(message) < 2500
    return message


def rows(path, sql):
    return [tuple(row.values()) for row in json.loads(capped("query", path, sql, "--format", "json").stdout)]


def saved(folder, content, name="input"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def events(*extras):
    return json.dumps([{"ph": "X", "name": "n", "pid": 1, "ts": 1, "dur": 1, **extra} for extra in extras])


@pytest.mark.parametrize(
    ("start", "filling"),
    [
        (HEADER, b"0,k,1,2\n"),
        (HEADER, b"\n"),
        (b'{"traceEvents": [', b" "),
        (b'{"traceEvents": [{"args": ', b"["),
        (b"SQLite format 3\0", b"\0"),
    ],
)
def test_a_gzip_bomb(start, filling, tmp_path):
    ten_gigabytes = gzip.compress(filling * (MIB // len(filling))) * 10_000
    assert "250 times its size" in refusal("analyze", saved(tmp_path, gzip.compress(start) + ten_gigabytes))


@pytest.mark.parametrize("start", [HEADER + b'0,"', b'{"traceEvents": [{"name": "'])
def test_a_value_that_never_ends(start, tmp_path):
    os.truncate(path := saved(tmp_path, start + b"k" * 100), 100_000 * MIB)
    assert "longer than 256 MiB" in refusal("analyze", path)


PAST_A_LIMIT = {
    "over 65536 cells": lambda: HEADER + b"0,k,1,2" + b"," * (100 * MIB),
    "line 1: over 65536 cells": lambda: HEADER.strip() + b",c" * (4 * MIB) + b"\n",
    "longer than 1 MiB": lambda: events({"name": "n" * (MIB + 1)}),
    "over 100000 processes": lambda: '{"rocprofiler-sdk-tool": [' + "{}," * MIB,
    "over 100000 devices": lambda: HEADER + b"".join(b"%d,k,1,2\n" % gpu for gpu in range(100_001)),
}


@pytest.mark.parametrize("cause", PAST_A_LIMIT)
def test_a_trace_past_a_limit(cause, tmp_path):
    assert cause in refusal("analyze", saved(tmp_path, PAST_A_LIMIT[cause]()))


def test_the_longest_name_and_the_deepest_json_are_read(tmp_path):
    text = events({"name": "n" * MIB, "cat": "kernel", "args": "here"}).replace(
        '"here"', "[" * MIB + "]" * MIB
    )
    assert rows(saved(tmp_path, text), "SELECT length(kernel) FROM dispatches") == [(MIB,)]
    assert "nnn" in capped("analyze", tmp_path / "input").stdout


def test_the_widest_rows_of_unquoted_commas_are_read(tmp_path):
    path = saved(tmp_path, HEADER + (b"0,k<" + b"1," * 65_000 + b"1>,1,2\n") * 50)
    assert rows(path, "SELECT length(kernel), count(*) FROM dispatches GROUP BY 1") == [(130_004, 50)]


def test_a_name_that_would_demangle_to_terabytes_stays_mangled(tmp_path):
    def nested(depth):
        return "_Z1k1pIiiE" + "".join(
            f"S_IS{at}_S{at}_E" for at in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:depth]
        )

    path = saved(tmp_path, HEADER + f"0,{nested(1)},1,2\n0,{nested(36)},3,4\n".encode())
    names = [name for name, *_ in rows(path, KERNELS_SQL)]
    assert names == ["k(p<int, int>, p<p<int, int>, p<int, int> >)", nested(36)]


def test_many_calls_with_one_correlation_id(tmp_path):
    launches = [
        {"cat": category, "ts": 10 * number + delay, "args": {"correlation": 7}}
        for number in range(100_000)
        for category, delay in [("cuda_runtime", 1), ("kernel", 4)]
    ]
    sql = "SELECT latency_ns, count(DISTINCT call_id) FROM dispatches GROUP BY 1"
    assert rows(saved(tmp_path, events(*launches)), sql) == [(3000, 100_000)]


def test_a_database_cannot_pass_off_an_endless_view_as_a_table(tmp_path):
    script = """CREATE VIEW CUPTI_ACTIVITY_KIND_MEMSET AS
                  WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) AS start FROM r;
                PRAGMA writable_schema = ON; UPDATE sqlite_master SET type = 'table' WHERE type = 'view';"""
    path = database(tmp_path / "db", (SAMPLES / "nsys.sql").read_text() + script)
    assert rows(path, KERNELS_SQL) == KERNELS
    assert query(path, "SELECT kind FROM losses") == [("truncated",)]


def terms(formulas):
    return "[terms]\n" + "".join(f't{number:05} = "{formula}"\n' for number, formula in enumerate(formulas))


DEFINITIONS = {
    "larger than 4 MiB": "#" * (4 * MIB + 1),
    "a key may have 16 parts": "a." * MIB + "a = 1",
    "nested value depth": "a = " + "[" * MIB,
    "may have 10000 entries": terms(["1"] * 10_001),
    "may have 2000 characters": terms(["(" * 2001]),
    "the limit is 50": terms(["1", *(f"t{number:05}" for number in range(9000))]),
    "over 4000 steps": terms([*(f"{'-' * 1990}t{number + 1:05}" for number in range(49)), "1"]),
    "4000 steps": terms(["abs(" * 100 + "SQ_WAVES / duration_ns" + ")" * 100]),
}


@pytest.mark.parametrize("cause", DEFINITIONS)
def test_definitions_past_a_limit(cause, tmp_path):
    saved(tmp_path, DEFINITIONS[cause], "mine.toml")
    assert cause in refusal("analyze", WORKLOAD, "--config-dir", tmp_path)


def test_sums_inside_sums_are_each_taken_once(tmp_path):
    path = saved(tmp_path, "gpu-id,KernelName,BeginNs,EndNs,C_A[0],C_A[1]\n0,k,1,2,1,1\n")
    formula = "sum(C_A[i] * " * 40 + "1" + ")" * 40
    report = json.loads(capped("analyze", path, "--format", "json", "--metric", f"x={formula}").stdout)
    assert report["kernels"][0]["metrics"]["x"]["value"] == 2**40


def test_a_long_result_is_one_array_or_pages_of_text():
    capture = FIXTURES / "captures" / "v1" / "finished"
    for rows in 0, 10_000, 20_001:
        sql = f"SELECT * FROM range({rows})"
        assert query(capture, sql) == [(row,) for row in range(rows)]
        words = rafter("query", capture, sql).stdout.replace(",", "").split()
        assert [word for word in words if word != "range"] == [str(row) for row in range(rows)]

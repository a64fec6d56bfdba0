"""Where each fuzzer starts: the tests' own sample files, and the words in its parser's source."""

import gzip
import json
import re
import sqlite3
import struct
import sys
import zlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from segment_seeds import segments

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "tests/fixtures/import"
FAULTS = ROOT / "tests/fixtures/faults"
sys.path.append(str(ROOT / "tests/e2e"))
from jax_files import jax_json, xplane  # noqa: E402


@dataclass
class Target:
    parser: str
    sources: str
    seeds: list

    def dictionary(self):
        sources = list((ROOT / "src").rglob(self.sources)) if self.sources else []
        assert sources or not self.sources, f"no source is named {self.sources}"
        words = {word for path in sources for word in re.findall(r'"([ !#-\[\]-~]{1,40})"', path.read_text())}
        return "".join(f'"{word}"\n' for word in sorted(words))


def files(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(SAMPLES.glob(pattern))]


def together(contents):
    return b"".join(b"\f%s\n%s" % (name.encode(), content) for name, content in contents.items())


def folder(path):
    return together({file.name: file.read_bytes() for file in sorted(path.iterdir())})


def database(script):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript("PRAGMA page_size = 512;" + script.decode())
        return connection.serialize()


def sampler_entry(kind, name=b"", text=b"", burst=b""):
    texts = b"".join(struct.pack("<I", len(words)) + words for words in (b"gpu", name, text))
    payload = struct.pack("<I", kind) + texts + struct.pack("<qqd", 1, 2, 3) + burst
    return struct.pack("<QQ", 0, len(payload)) + payload


def samples(step_ns):
    """Properties, a reading, a loss, and a burst that is busy while the kernels of side_files.cpp run."""
    edges = range(10**6, 10**6 + 65 * step_ns, step_ns)
    busy = [step_ns * (edge % 50_000 < 30_000) for edge in edges[:-1]]
    burst = struct.pack("<I65q", 65, *edges) + struct.pack("<I64f", 64, *busy) * 8
    properties = sampler_entry(2, b"cu_per_gpu", b"8") + sampler_entry(2, b"max_sclk", b"1000")
    others = sampler_entry(3, b"power", b"W") + sampler_entry(4, b"samples-lost", b"why")
    return properties + others + sampler_entry(1, burst=burst)


DEFINITIONS = b"""lacks = ["X*"]
renames = {OLD_ = "NEW_"}
terms = {hits = "HIT[i]", total = "sum(hits) + OLD_A@B"}
metrics.rate = {formula = "total / duration_ns", peak = "$clock", unit = "%", meaning = "m", title = "t"}
counts.each = {formula = "hits * 2", unit = "u", meaning = "m"}
panels.1 = {name = "p", title = "P", default = true}
tables."1.1" = {title = "T", rows = ["rate"], columns = ["Avg", "Peak"]}
tables."1.2" = {title = "U", instances = {Hits = "each"}}
roofs.dram = {kind = "memory", work = "total", peak = "peak(rate)"}
checks.high = {value = "rate", limit = "1", message = '''too high'''}  # a.comment
"""
FORMULAS = [
    b"100 * A@B / (duration_ns - $clock) + `a b`[3] * -1.5e3",
    b"first(X, unavailable('why'), pct_of_peak(rate), peak(rate))",
    b"sum(abs(hits - mean(hits)) / max(HIT[i])) + ceil(min(A, total))",
]
MANIFEST = {
    **dict.fromkeys(["format", "rafter_version", "rafter_commit", "created", "host"], "text"),
    **dict.fromkeys(["format_version", "start_ns", "end_ns", "exit_status"], 1),
    "command": ["app"],
    "devices": [{"name": "n", "api": "a", "driver": "d"}],
}
PART = {"files": [{"table": "calls", "name": "0.parquet", "rows": 1, "bytes": 2}]}
PLAIN_EVENTS = [
    {"ph": phase, "name": "n\u00e9", "cat": "c", "pid": 1, "tid": "t", "id": 1, "ts": at, "args": {"v": 1}}
    for at, phase in enumerate("MBXbiCeE")
]
MEMORY = {"Device Type": 1, "Device Id": 0, "Bytes": -8, "Addr": 16, "Total Allocated": 64}
MEMORY_EVENTS = [{"ph": "i", "name": "[memory]", "pid": 1, "ts": at, "args": MEMORY} for at in (1, 2)]
PYTHON_EVENTS = [
    {"ph": "X", "cat": category, "name": name, "pid": 7, "tid": 7, "ts": at, "dur": 99 - 2 * at, "args": more}
    for at, (category, name, more) in enumerate(
        [
            ("python_function", "train.py(1): <module>", {}),
            ("python_function", "nn.Module: Head_0", {"CallFrom": "train.py:24"}),
            ("python_function", "<built-in method item of Tensor object at 0x7f00>", {"CallFrom": "a.py:2"}),
            ("cpu_op", "aten::mm", {"Input Dims": [[4, 3], [3, 2]], "Input type": ["float", "float"]}),
            ("cuda_runtime", "cudaLaunchKernel", {"correlation": 1}),
            (
                "kernel",
                "ncclDevKernel",
                {"correlation": 1, "device": 0, "In msg nelems": 8, "dtype": "Float"},
            ),
        ],
        1,
    )
]
OWN_ROW = dict.fromkeys(["process_id", "device_id", "thread_id", "range_id", "start_ns", "count"], 1)
OWN_EXPORT = {
    "rafter": {"base_ns": 5, **{table: [OWN_ROW] for table in ["processes", "threads", "devices", "losses"]}},
    "traceEvents": [
        {"ph": phase, "cat": category, "name": "n", "ts": 1, "dur": 2, "args": OWN_ROW, "rafter": OWN_ROW}
        for phase, category in zip("XXXXiC", ["kernel", "transfer", "call", "range", "mark", ""], strict=True)
    ],
}


TALLY = ["nccl", 3, 2, 30, 10, 20, 50.0, [53, 1, 69, 1], 0]
SUMMARY = {
    **dict.fromkeys(["rank", "compute_ns", "communication_ns", "exposed_ns", "omitted_ranges"], 1),
    **dict.fromkeys(["kernels", "ranges", "range_kernels", "calls", "transfers"], [TALLY]),
    "process_ids": [7],
    "activity": {"start_ns": 5, "end_ns": 50, "compute": [10000, 0], "communication": [0, 5]},
    "collectives": [
        {
            **dict.fromkeys(["name", "operation", "group"], "all_reduce"),
            **dict.fromkeys(
                ["is_on_host", "is_blocking", "bytes_are_shares", "is_numbered", "is_sampled"], True
            ),
            **dict.fromkeys(["group_size", "count", "total_ns", "bytes"], 3),
            **{key: [1, 2, 4] for key in ("sequences", "starts", "durations", "sizes")},
        }
    ],
    "rounds": {
        **dict.fromkeys(["collective", "count", "start_ns", "end_ns", "step_ns"], 3),
        **{key: [1, 2, 4] for key in ("durations", "compute", "exposed")},
        "are_steps": True,
    },
    "lines": [{**dict.fromkeys(["kernel", "file", "function", "described"], "a"), "line": 1, "ns": 5}],
}
CLOCK_OFFSETS = struct.pack("<16q", 9, 5, 5, 0, 10**6, 0, 90, 1, 10**9, 500, 600, 1, 10**10, -90, 10**5, 1)
STORED_CEILINGS = b"gpu\t8\tdram\t90.5\t80\tmeasured\ncpu\t2\tit was busy\ngpu\t8\tfp32\t2e3\t1e3\tmeasured\n"
CACHED_CEILINGS = b"dram\t90.5\t80\t\nfp64\t\t\tthe device has none\nend\n"
COUNTING_REQUEST = b"2,sm_80,sm_90,1,x.sum,1,3,1,a%2Cb,1,c,1,3,9,1,1,2,0.25,1,2,1,%2Ftmp,1,1,2,8,"
MULTIPLEXED = b"""GPU_ID,GUID,Correlation_Id,Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,Counter_Name,Counter_Value
0,a,2,0,gemm,1000,2000,TCC_HIT_sum,30
0,a,9,1,gemm,3000,4000,TCC_MISS_sum,10
"""
OPERATOR_MARKERS = b"""Function,Thread_Id,Correlation_Id,GUID,Start_Timestamp,End_Timestamp
nn.Module.Net.forward:#1@train.py:50,7,1,a,100,900
nn.Module.Net.forward/aten::mm:#1@train.py:50/#1@net.py:35,7,2,a,200,800
"""
COMMANDS = [
    b"env HF_TOKEN=hf_0123456789abcdefghij app --api-key 'a b' -u me:word https://me:p@ss@example.invalid/?sig=x&y=1",
    b"""sh -c 'curl -H "Authorization: Bearer x"; app --set={\\"password\\": \\"x\\"} \\\n login $KEY'""",
]


PC_SAMPLES = b"""cupti\tlibcupti.so
function\tgpu\t12\t3\t_Z1kPf
pc\t16\tshort_scoreboard\t5
\fproblem\twhy
function\t12\t_Z1kPf
code\t16\tLDS R0, [R1]\ta.cu:3\tb.cu:4
"""


def varints(*values):
    """Small numbers, and texts after their lengths."""
    return b"".join(
        bytes([2 * len(one)]) + one if isinstance(one, bytes) else bytes([2 * one]) for one in values
    )


def timeline_sections():
    name = bytes(8)
    one_slice = varints(5, 1, 1, 0, 0, 0, 0) + name + varints(1)
    track = varints(0, 0, 0, 0, 1, 0) + name
    names = varints(1) + name + varints(b"gemm")
    return [
        b"\0" + varints(1, 1) + track + varints(1, 0) + one_slice + bytes(40),
        b"\1" + varints(1, 1, 0) + one_slice,
        b"\2" + varints(1) + bytes(80),
        b"\3" + struct.pack("<Q", len(names)) + zlib.compress(names),
    ]


def amd_workloads():
    machine = {"sysinfo.csv": (FAULTS / "amd-long-form/sysinfo.csv").read_bytes()}
    operators = {"results_pmc_perf_0.csv": MULTIPLEXED, "pmc_perf_0_marker_api_trace.csv": OPERATOR_MARKERS}
    sampled = {"ps_file_results.json": (SAMPLES / "pc_samples.json").read_bytes()}
    folders = [ROOT / "tests/fixtures/amd_workload", *sorted(FAULTS.glob("amd-*"))]
    return [*map(folder, folders), together(machine | operators), together(machine | sampled)]


def cubin():
    """An ELF file with one kernel, which calls itself."""
    names = b"\0.nv.callgraph\0.text.kernel\0"
    symbols = bytes(24) + struct.pack("<IBBHQQ", names.index(b"kernel"), 2, 0x10, 4, 0, 16)
    sections = [(0, 0, b""), (0, 3, names), (0, 2, symbols), (1, 1, struct.pack("<4i", 0, -1, 1, 1))]
    sections.append((names.index(b".text"), 1, bytes(16)))
    headers = body = b""
    for name, kind, contents in sections:
        headers += struct.pack("<IIQQQQIIQQ", name, kind, 0, 0, 64 + len(body), len(contents), 1, 0, 0, 0)
        body += contents
    fields = (2, 190, 1, 0, 0, 64 + len(body), 90, 64, 0, 0, 64, len(sections), 1)
    return struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", *fields) + body + headers


def as_json(*values):
    return [json.dumps(value).replace("}, {", "},\n{").encode() for value in values]


def targets():
    [table] = files("rocprof_v1.csv")
    resaved = [gzip.compress(table, mtime=0), table.decode().replace(",", ";").encode("utf-16")]
    chrome = files("kineto.json") + as_json(PLAIN_EVENTS, MEMORY_EVENTS, PYTHON_EVENTS, OWN_EXPORT)
    chrome += files("../faults/*.json")
    folders = [folder(SAMPLES / name) for name in ("rocprofv3", "rocprof_v2", "pc_samples")]
    rocpd = [*files("rocpd.sql"), b"".join(files("rocpd.sql", "rocpd_pc_samples.sql"))]
    nsys = [
        *files("nsys.sql", "../faults/nsys-*.sql"),
        (Path(__file__).parent / "nsys_code.sql").read_bytes(),
    ]
    return {
        "segment": Target("segment", "segments/*.cpp", segments()),
        "manifest": Target("manifest", "schema/manifest.cpp", as_json(MANIFEST, PART)),
        "summaries": Target(
            "summaries", "schema/rank_summary.cpp", as_json({"version": 2, "ranks": [SUMMARY]})
        ),
        "side_file_list": Target("side_file_list", "", [b"present\t4\npresent\t9\nclock-offsets\t0\n"]),
        "clock_offsets": Target("clock_offsets", "", [CLOCK_OFFSETS]),
        "samples": Target("samples", "sampled/side_file.h", [samples(5_000), samples(200_000)]),
        "stored_ceilings": Target("stored_ceilings", "", [STORED_CEILINGS]),
        "pc_samples": Target("pc_samples", "sampled/pc_files.cpp", [PC_SAMPLES]),
        "tail": Target("tail", "schema/schema.cpp", [varints(b"threads", 3, 1, b"main", 1, 1, 7, 0, 2)]),
        "timeline_index": Target("timeline_index", "", timeline_sections()),
        "kept_note": Target("kept_note", "", [b"hang\nno kernel ended\n60\n"]),
        "cached_ceilings": Target("cached_ceilings", "ceilings/cache_file.cpp", [CACHED_CEILINGS]),
        "counting_request": Target("counting_request", "", [COUNTING_REQUEST]),
        "cubin": Target("cubin", "cuda/cubin.cpp", [cubin()]),
        "command": Target("command", "base/secrets.cpp", COMMANDS),
        "formula": Target("formula", "metrics/resolve.cpp", FORMULAS),
        "definitions": Target("definitions", "metrics/*.cpp", [DEFINITIONS]),
        "table": Target("table", "import/table/*.cpp", files("rocprof_v1.csv", "ncu_*.csv") + resaved),
        "amd_workload": Target("files", "import/amd_workload/*.cpp", amd_workloads()),
        "chrome": Target("files", "import/chrome/*.cpp", chrome),
        "rocprof_chrome": Target("files", "import/chrome/rocprof*.cpp", files("rocprof_v?.json")),
        "rocprof_csv": Target("files", "import/rocprof/csv*.cpp", [table, *folders]),
        "rocprofv3_json": Target("files", "import/rocprof/*.cpp", files("rocprofv3.json", "pc_samples.json")),
        "rocprofv3_symbols": Target("launched_symbols", "launched_symbols.cpp", files("rocprofv3.json")),
        "rocprofv3_counters": Target(
            "counted_dispatches", "rocprof_run.cpp", files("rocprofv3/*_counter_collection.csv")
        ),
        "rocpd": Target("database", "import/rocprof/rocpd.cpp", rocpd),
        "amd_analysis": Target("database", "import/amd_workload/analysis*.cpp", files("analysis_*.sql")),
        "rocprof_v1_database": Target(
            "database", "import/rocprof/v1_database.cpp", files("rocprof_v1_*.sql")
        ),
        "nvprof_sqlite": Target("database", "import/nvprof/nvprof_sqlite.cpp", files("nvprof.sql")),
        "nvprof_csv": Target("files", "import/nvprof/nvprof_csv.cpp", files("nvprof_trace.csv")),
        "xplane": Target("files", "import/xprof/*.cpp", [xplane()]),
        "xprof_json": Target("files", "import/xprof/*.cpp", [gzip.decompress(jax_json())]),
        "rpd": Target("database", "import/rocprof/rpd.cpp", files("rpd.sql")),
        "ncu_csv": Target("files", "import/ncu/*.cpp", files("ncu_*.csv")),
        "nsys_csv": Target("files", "import/nsys/nsys_csv.cpp", files("nsys_*.csv")),
        "nsys_sqlite": Target("database", "import/nsys/*.cpp", nsys),
        "sqlite_pages": Target("files", "", [database(script) for script in files("rpd.sql")]),
    }

"""MPI calls under real Open MPI and MPICH, against sizes that are known from the programs' source."""

import os
import shutil
from typing import NamedTuple

import pytest
from harness import RAFTER, ROOT, analyze, losses, outside_tool, profile, query, run, unsanitized
from jobs import MPIRUN, ON_THIS_HOST

SOURCES = ROOT / "tests" / "programs" / "mpi"
LAUNCHERS = {
    "openmpi": [*MPIRUN, *ON_THIS_HOST],
    "mpich": ["mpirun.mpich", "-launcher", "fork", "-iface", "lo"],
}
COLUMNS = "name, operation, blocking, communicator, group_size, sequence, peer, tag, bytes"


class Mpi(NamedTuple):
    name: str
    folder: object

    def build(self, output, *words, compiler="mpicc"):
        run(f"{compiler}.{self.name}", "-g", *words, "-o", self.folder / output, cwd=self.folder)
        return self.folder / output

    def record(self, capture, ranks, *command, flags=()):
        profiler = [RAFTER, "profile", "-q", "--no-roof", "-o", capture, *flags, "--"]
        return run(*profiler, *LAUNCHERS[self.name], "-np", ranks, *command).stdout


@pytest.fixture(params=LAUNCHERS)
def mpi(request, tmp_path):
    if not shutil.which(f"mpicc.{request.param}") and not os.environ.get("CI"):
        pytest.skip(f"{request.param} is not installed")
    return Mpi(request.param, tmp_path)


def messages_of(capture, rank, columns=COLUMNS):
    sql = (
        f"SELECT {columns} FROM messages m JOIN processes USING (process_id) WHERE coalesce(rank, 0) = {rank}"
    )
    return query(capture, sql + " ORDER BY call_id, operation")


def expected_messages(mpi, rank):
    following, previous = (rank + 1) % 3, (rank + 2) % 3
    collectives = [
        *[("MPI_Allreduce", "all_reduce", None, 8000)] * 5,
        ("MPI_Bcast", "broadcast", 2, 28),
        ("MPI_Allgather", "all_gather", None, 20),
        ("MPI_Allgatherv", "all_gather", None, 4 * (rank + 1)),
        ("MPI_Gather", "gather", 1, 24),
        ("MPI_Scatter", "scatter", 1, 36),
        ("MPI_Alltoall", "all_to_all", None, 48),
        ("MPI_Alltoallv", "all_to_all", None, 24),
        ("MPI_Reduce_scatter", "reduce_scatter", None, 48),
        ("MPI_Reduce_scatter_block", "reduce_scatter", None, 48),
        ("MPI_Iallreduce", "all_reduce", None, 88),
        ("MPI_Reduce_c" if mpi.name == "mpich" else "MPI_Reduce", "reduce", 0, 24),
        ("MPI_Scan", "scan", None, 4),
    ]
    *first, reduce, scan = [
        (name, operation, int(name != "MPI_Iallreduce"), "world", 3, sequence, root, None, size)
        for sequence, (name, operation, root, size) in enumerate(collectives)
    ]

    def wait(name):
        return (name, "wait", 1, *[None] * 6)

    def message(name, operation, blocking, *rest):
        return (name, operation, blocking, "world", 3, None, *rest)

    persistent = [
        message("MPI_Startall", "recv", 0, previous, 6, 68),
        message("MPI_Startall", "send", 0, following, 6, 68),
        wait("MPI_Waitall"),
    ]
    return [
        *first,
        wait("MPI_Wait"),
        reduce,
        message("MPI_Isend", "send", 0, following, 40 + rank, 96),
        message("MPI_Recv", "recv", 1, previous, 40 + previous, 96),
        wait("MPI_Test"),
        message("MPI_Sendrecv", "send_recv", 1, following, 5, 52),
        message("MPI_Send", "send", 1, None, 0, 0),
        *persistent * 2,
        *[
            ("MPI_Barrier", "barrier", 1, pair, 2, 0, None, None, 0)
            for pair in ("1,2", "0,2")
            if str(rank) in pair
        ],
        scan,
    ]


def test_every_kind_of_call_beneath_a_programs_own_tool(mpi, tmp_path):
    tool = mpi.build("libtool.so", "-shared", "-fPIC", SOURCES / "tool.c")
    # Its references are bound at once, and are read-only afterwards.
    program = mpi.build("calls", "-fno-plt", "-Wl,-z,now", SOURCES / "calls.c", tool)
    capture = tmp_path / "job"
    printed = mpi.record(capture, 3, program)
    assert sorted(printed.splitlines()) == ["sum 3", *["tool saw 5"] * 3] and losses(capture) == []
    for rank in range(3):
        assert messages_of(capture, rank) == expected_messages(mpi, rank)
    assert query(
        capture, "SELECT count(*) FROM calls WHERE api = 'mpi' AND name IN ('MPI_Init', 'MPI_Finalize')"
    ) == [(6,)]
    source = (SOURCES / "calls.c").read_text().splitlines()
    sql = "SELECT DISTINCT line FROM messages JOIN stacks USING (stack_id) JOIN frames USING (frame_id) WHERE name = 'MPI_Bcast'"
    assert ["MPI_Bcast" in source[line - 1] for (line,) in query(capture, sql)] == [True]

    report = analyze(capture)
    totals = {(row["name"], row["group"]): row for row in report["collective_totals"]}
    row = totals["MPI_Allreduce", "world"]
    assert [row[key] for key in ("operation", "group_size", "count", "bytes")] == ["all_reduce", 3, 5, 40000]
    runs = "SELECT min(end_ns - start_ns), sum(end_ns - start_ns) FROM messages WHERE name = 'MPI_Allreduce' GROUP BY sequence"
    shortest, spent = map(sum, zip(*query(capture, runs), strict=True))
    assert row["bus_bandwidth"] == pytest.approx(40000 * 4 / 3 / shortest)
    assert row["waiting_ns"] == pytest.approx(spent / 3 - shortest, abs=1)
    assert [totals["MPI_Barrier", pair]["ranks"] for pair in ("1,2", "0,2")] == [2, 2]
    assert totals["MPI_Bcast", "world"]["waiting_ns"] is None
    assert totals["MPI_Isend", "world"]["bus_bandwidth"] is None
    assert analyze(capture, "--detail", "summaries")["collective_totals"] == report["collective_totals"]


@pytest.mark.parametrize("interface", ["mpi", "mpi_f08"])
def test_fortran(mpi, tmp_path, interface):
    program = mpi.build("calls", f"-DINTERFACE={interface}", SOURCES / "calls.F90", compiler="mpifort")
    mpi.record(tmp_path / "job", 1, program)
    assert messages_of(tmp_path / "job", 0, "operation, sequence, bytes") == [
        ("all_reduce", 0, 800),
        ("all_gather", 1, 24),
        ("barrier", 2, 0),
    ]


LATE = """
import ctypes, sys
assert not hasattr(ctypes.CDLL(None), "MPI_Init")
library = ctypes.CDLL(sys.argv[1], ctypes.RTLD_LOCAL)
library.run()
assert not hasattr(library, "MPI_Nothing")
"""


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_library_that_is_loaded_late_and_locally(mpi, tmp_path):
    library = mpi.build("libcalls.so", "-shared", "-fPIC", SOURCES / "calls.c")
    mpi.record(tmp_path / "job", 3, "/usr/bin/python3", "-c", LATE, library)
    assert messages_of(tmp_path / "job", 1) == expected_messages(mpi, 1)

    by_name = "import ctypes; m = ctypes.CDLL('libmpich.so.12'); m.MPI_Init(0, 0); m.MPI_Barrier(0x44000000); m.MPI_Finalize()"
    mpi.record(tmp_path / "named", 1, "/usr/bin/python3", "-c", by_name)
    assert messages_of(tmp_path / "named", 0, "name") == [("MPI_Barrier",)]
    mpi.record(tmp_path / "off", 1, "env", "RAFTER_MPI=off", "/usr/bin/python3", "-c", by_name)
    assert messages_of(tmp_path / "off", 0) == []


LATE_RANK = """
import time
from mpi4py import MPI
world, data = MPI.COMM_WORLD, bytearray(4096)
for step in range(20):
    if world.rank == 1:
        time.sleep(0.1)
    world.Allreduce(MPI.IN_PLACE, [data, MPI.INT])
"""


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_mpi4py_and_the_line_that_makes_a_rank_late(mpi, tmp_path):
    (tmp_path / "late.py").write_text(LATE_RANK)
    mpi.record(tmp_path / "job", 2, "/usr/bin/python3", tmp_path / "late.py")
    for detail in ("events", "summaries"):
        report = analyze(tmp_path / "job", "--detail", detail)
        [row] = report["collective_totals"]
        assert (row["operation"], row["count"], row["bytes"]) == ("all_reduce", 20, 20 * 4096)
        [evidence] = [finding["evidence"] for finding in report["findings"]]
        assert (evidence["rank"], evidence["file"], evidence["line"]) == (1, str(tmp_path / "late.py"), 7)


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
@unsanitized("the sanitizer misses a plain program's throw, and leaves the stack poisoned")
def test_an_error_handler_may_throw(mpi, tmp_path):
    throwing = mpi.build("throwing", "-DOMPI_SKIP_MPICXX", SOURCES / "throwing.cpp", compiler="mpicxx")
    assert mpi.record(tmp_path / "capture", 1, throwing) == "caught\n"
    assert ("MPI_Barrier",) in query(tmp_path / "capture", "SELECT name FROM calls")


def test_a_program_that_probes_for_mpi_and_an_unknown_one(tmp_path):
    run("gcc", SOURCES / "probe.c", "-o", tmp_path / "probe")
    capture, result = profile(tmp_path, tmp_path / "probe", flags=["-q"])
    assert result.stdout == "0 0 0\n" and losses(capture) == []

    library = tmp_path / "libmpi_other.so"
    run("gcc", "-DLIBRARY", "-shared", "-fPIC", SOURCES / "probe.c", "-o", library)
    run("gcc", SOURCES / "probe.c", "-Wl,--no-as-needed", library, "-o", tmp_path / "linked")
    capture, result = profile(tmp_path, tmp_path / "linked", flags=["-q"])
    [(kind, _, reason)] = losses(capture)
    assert (result.stdout, kind) == ("42 0 0\n", "untraced-mpi") and f"{library} has neither" in reason


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_calls_that_nsight_systems_traced(mpi, tmp_path):
    nsys = outside_tool("nsight-compute", "*/host/target-linux-*/nsys")
    flags = ["-t", "mpi", "-s", "none", "--cpuctxsw=none", "--export=sqlite", "-o", tmp_path / "run"]
    # Nsight Systems aborts a rank that a split leaves without a communicator.
    program = mpi.build("calls", "-DWITHOUT_GROUPS", SOURCES / "calls.c")
    run(nsys, "profile", *flags, *LAUNCHERS[mpi.name], "-np", 3, program)
    rows = messages_of(tmp_path / "run.sqlite", 1, "name, group_size, peer, bytes")
    assert rows[:5] == [("MPI_Allreduce", 3, None, None)] * 5
    assert [row for row in rows if row[0] in ("MPI_Recv", "MPI_Sendrecv")] == [
        ("MPI_Recv", 3, 0, 96),
        ("MPI_Sendrecv", 3, 2, 52),
    ]
    [row] = [
        row for row in analyze(tmp_path / "run.sqlite")["collectives"] if row["kernel"] == "MPI_Allreduce"
    ]
    assert (row["ranks"], row["matched"]) == (3, 5)

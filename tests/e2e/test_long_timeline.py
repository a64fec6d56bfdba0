"""The timeline of a capture that is too large for one block, against SQL over its tables."""

import shutil

import pytest
from browser import require_pages, served
from harness import BUILD, query, rafter, run, scalar
from python_program import PythonProgram
from test_view import TIMED, answers_in

EVENTS = 700_000
GAPS = """SELECT reached, start_ns FROM (
            SELECT start_ns, max(end_ns) OVER (ORDER BY start_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS reached
            FROM (SELECT start_ns, end_ns FROM dispatches UNION ALL SELECT start_ns, end_ns FROM transfers))
          WHERE start_ns > reached"""


def generated(folder, *names):
    run(BUILD / "bench" / "run_generator", folder, EVENTS, *names)
    return folder


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return generated(tmp_path_factory.mktemp("long") / "capture")


@pytest.fixture(scope="module")
def origin(capture):
    return scalar(capture, "SELECT start_ns FROM processes")


@pytest.fixture(scope="module")
def server(capture):
    with served(capture) as running:
        yield running


def of_kind(tile, *kinds):
    return [one for one in tile["slices"] if tile["names"][one[3]]["kind"] in kinds]


def timed(tile):
    return of_kind(tile, "range", "call", "kernel", "transfer")


def stretch(server, start, end, **more):
    return server.ask("tile", **{"from": start, "to": end, "steps": 1000, **more})


def block_boundary(capture, origin, table="dispatches", column="dispatch_id"):
    return scalar(capture, f"SELECT start_ns FROM {table} WHERE {column} = 131072") - origin


def test_a_capture_that_is_read_whole_has_no_index(tmp_path):
    program = PythonProgram()
    for _ in range(5000):
        program.launch(10, "work")
    rafter("import", program.save(tmp_path), "-o", tmp_path / "capture")
    assert scalar(tmp_path / "capture", "SELECT count(*) FROM dispatches") == 5000
    assert not (tmp_path / "capture" / "timeline").exists()


@pytest.mark.parametrize("steps", [1, 50, 4096])
def test_the_whole_run_keeps_every_event_and_all_its_time(server, capture, steps):
    assert len(list((capture / "timeline").iterdir())) >= 3
    outline = server.ask("outline")
    tile = stretch(server, 0, outline["end"], steps=steps)
    [(count, total)] = query(capture, f"SELECT count(*), sum(end_ns - start_ns) FROM ({TIMED})")
    assert sum(one[4] for one in timed(tile)) == outline["events"] == count
    assert sum(one[5] for one in timed(tile)) == total
    idle = scalar(capture, f"SELECT sum(start_ns - reached) FROM ({GAPS})")
    assert sum(one[5] for one in of_kind(tile, "idle")) == pytest.approx(idle, rel=0.02)
    assert len(tile["slices"]) <= 12_000


def test_where_blocks_meet_every_event_and_gap_is_exact(server, capture, origin):
    middle = block_boundary(capture, origin)
    start, end = middle - 20_000_000, middle + 20_000_000
    tile = server.ask("events", **{"from": start, "to": end})

    def near(rows, first, last):
        sql = f"SELECT {first} - {origin} AS a, {last} - {origin} AS b FROM ({rows}) WHERE b >= {start} AND a <= {end}"
        return sorted(query(capture, sql))

    assert sorted((one[1], one[2]) for one in timed(tile)) == near(TIMED, "start_ns", "end_ns")
    assert [(one[1], one[2]) for one in of_kind(tile, "idle")] == near(GAPS, "reached", "start_ns")


def test_a_range_lies_as_deep_as_it_is_nested_in_any_block(tmp_path):
    """Ranges are written when they end, so those around the end of a block are in a later one."""
    rows = [f'{{"ph":"X","name":"all","pid":1,"tid":1,"ts":0,"dur":{100 * 61_000}}}']
    for step in range(61_000):
        for name, start, length in [("step", 1, 90), *(("layer", at, 20) for at in (10, 40, 70))]:
            rows.append(
                f'{{"ph":"X","name":"{name}","pid":1,"tid":1,"ts":{100 * step + start},"dur":{length}}}'
            )
            if name == "layer":
                rows.append(f'{{"ph":"X","name":"op","pid":1,"tid":1,"ts":{100 * step + start + 1},"dur":9}}')
    (tmp_path / "trace.json").write_text('{"traceEvents":[' + ",".join(rows) + "]}")
    depths = {"all": 0, "step": 1, "layer": 2, "op": 3}
    with served(tmp_path / "trace.json") as server:
        assert [track["lanes"] for track in server.ask("outline")["tracks"]] == [4]
        for block in (1, 2, 3):
            middle = block * 131072 // 7 * 100_000
            for margin in (1_000_000, 3_000_000_000):
                tile = stretch(server, middle - margin, middle + margin)
                assert {(tile["names"][one[3]]["full"], one[0]) for one in tile["slices"]} == set(
                    depths.items()
                )


def test_the_longest_gaps_are_the_longest(server, capture, origin):
    longest = server.ask("gaps")["slices"]
    expected = query(
        capture, f"SELECT start_ns - reached AS ns, reached FROM ({GAPS}) ORDER BY ns DESC LIMIT 20"
    )
    assert [one[5] for one in longest] == [ns for ns, _ in expected]
    assert longest[0][1] == expected[0][1] - origin
    pieces = server.ask("event", lane=longest[0][0], at=longest[0][6])["cards"]["pieces"]
    assert "train.py:47" in next(text for section, _, text, *_ in pieces if section == "cause")


def test_search_counts_across_blocks_and_a_card_finds_its_call(server, capture, origin):
    middle = block_boundary(capture, origin)
    launches = query(
        capture,
        f"""SELECT d.start_ns - {origin}, c.start_ns - {origin} FROM dispatches d JOIN calls c USING (call_id)
            WHERE kernel = 'flash_attention' ORDER BY 1""",
    )
    number = sum(start <= middle for start, _ in launches)
    for backwards, expected in [(0, number + 1), (1, number)]:
        answer = server.ask("search", search="flash_att", time=middle, lane=2**31, backwards=backwards)
        [found] = answer["found"]["slices"]
        assert (answer["matches"], answer["number"]) == (len(launches), expected)
        card = server.ask("event", lane=found[0], at=found[6])
        assert tuple(one[1] for one in card["tile"]["slices"]) == launches[expected - 1]
        assert ["fact", "Operator", "aten::_flash_attention_forward"] in [
            piece[:3] for piece in card["cards"]["pieces"]
        ]
    assert server.ask("search", search="flash_att", time=2**60)["number"] == 1

    # One event in the whole run marks the slice that holds it.
    start = scalar(capture, "SELECT start_ns FROM ranges WHERE name = 'ProfilerStep#1234'") - origin
    tile = stretch(server, 0, server.ask("outline")["end"], search="ProfilerStep#1234")
    assert any(one[8] and one[1] <= start <= one[2] for one in tile["slices"])
    assert sum(one[8] for one in tile["slices"]) < 50


def test_the_arrow_keys_cross_from_block_to_block(server, capture, origin):
    starts = query(
        capture, f"SELECT start_ns - {origin} FROM dispatches WHERE dispatch_id IN (131071, 131072)"
    )
    (before,), (after,) = sorted(starts)
    [lane] = {one[0] for one in of_kind(stretch(server, before, after), "kernel")}
    assert server.ask("neighbour", lane=lane, at=before)["slices"][0][1] == after
    assert server.ask("neighbour", lane=lane, at=after, backwards=1)["slices"][0][1] == before


def test_a_missing_or_damaged_index_changes_nothing(server, capture, tmp_path):
    def answers(of):
        end = of.ask("outline")["end"]
        tiles = [stretch(of, 0, end // part, search="gemm") for part in (1, 10, 1000)]
        return [of.ask("outline"), of.ask("gaps"), *tiles]

    copy = shutil.copytree(capture, tmp_path / "copy")
    absent, cut, flipped, *_ = sorted((copy / "timeline").iterdir(), key=lambda path: -path.stat().st_size)
    absent.unlink()
    cut.write_bytes(cut.read_bytes()[:-100])
    content = bytearray(flipped.read_bytes())
    for at in range(0, len(content) // 2, 100):
        content[at] ^= 1
    flipped.write_bytes(content)
    before = {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    with served(copy) as damaged:
        assert answers(damaged) == answers(server)
    assert {path: path.stat().st_mtime_ns for path in copy.rglob("*")} == before


def test_a_filter_on_a_long_run_keeps_what_it_chooses(capture, origin):
    with served(capture, "--from", "100ms") as server:
        outline = server.ask("outline")
        tile = stretch(server, 0, outline["end"])
    count = scalar(capture, f"SELECT count(*) FROM ({TIMED}) WHERE end_ns > {origin} + 1e8")
    assert sum(one[4] for one in timed(tile)) == outline["events"] == count


def test_a_file_is_bounded_whatever_the_names(tmp_path):
    require_pages()
    capture = generated(tmp_path / "capture", "kernels")
    page = rafter("analyze", capture, "--format", "html").stdout
    assert len(page) < 15e6
    answers = answers_in(page)
    assert sum(one[4] for one in timed(answers["tile 0"])) == scalar(
        capture, f"SELECT count(*) FROM ({TIMED})"
    )
    assert all(f"{one[0]}_{one[6]}" in answers["cards 0"]["cards"] for one in answers["gaps 0"]["slices"])
    with served(capture) as server:
        assert server.ask("search", search="kernel_200000")["matches"] == 1

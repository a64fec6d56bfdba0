"""The ranks page in headless Chromium. Any console error fails a test."""

from fake_gpu import needs_cupti, play
from harness import FIXTURES
from jobs import write_ranks
from test_multiplexing import LAUNCHER
from test_pages import assert_in_terminal, browser, chromium, pages  # noqa: F401

# The colour at these shares of the map's width and of its rows' height.
PIXEL = """const [canvas, x, y] = arguments, scale = canvas.width / canvas.clientWidth;
const place = [70 + x * (canvas.clientWidth - 78), 22 + y * (canvas.clientHeight - 30)].map(at => at * scale);
return [...canvas.getContext('2d').getImageData(...place, 1, 1).data].slice(0, 3)"""
UP = "\ue013"
COMPUTING, COMMUNICATING = [0x00, 0x72, 0xB2], [0xE6, 0x9F, 0x00]


def test_the_heat_map_shows_who_is_waited_for(browser, pages, tmp_path):  # noqa: F811
    traces = write_ranks(
        tmp_path / "traces", 4, 5, lambda rank, step: (300 if step else 10_000) * (3 if rank == 2 else 1)
    )
    browser.open(pages(traces) + "#ranks")
    for table in ("ranks", "rank_kernels", "collectives"):
        assert_in_terminal([row[2 if table == "collectives" else 1 :] for row in browser.rows(table)], traces)
    assert "Rank 2 computes" in browser.one(".findings").text
    assert browser.one(".findings a[href^='#ranks']")
    assert "▶ straggler" in browser.one("[data-card=heat] .legend").text
    canvas = browser.one("[data-card=heat] canvas")
    browser.settle()
    for x, colours in [
        (0.1, [COMPUTING] * 4),
        (0.7, [COMMUNICATING, COMMUNICATING, COMPUTING, COMMUNICATING]),
    ]:
        assert [
            browser.driver.execute_script(PIXEL, canvas, x, (row + 0.5) / 4) for row in range(4)
        ] == colours
    browser.mouse().move_to_element_with_offset(canvas, 200, 20).perform()
    told = browser.one("[data-card=heat] [aria-live]")
    assert told.text.startswith("Rank 2 at") and "100% computing" in told.text
    canvas.send_keys(UP)
    assert told.text.startswith("Rank 1 at") and "100% exposed communication" in told.text


def test_a_single_process_says_so(browser, pages):  # noqa: F811
    browser.open(pages(FIXTURES / "import" / "kineto.json") + "#ranks")
    assert "fewer than two ranks" in browser.one("main").text


def test_it_says_why_nothing_is_judged(browser, tmp_path):  # noqa: F811
    traces = write_ranks(tmp_path / "traces", 2, 1, lambda rank, _: 10_000 * (1 + 2 * rank))
    path = traces / "rank-1.json"
    path.write_text(path.read_text().replace('"update"', '"clip"'))
    with browser.served(traces, "-k", "gemm", "clip") as server:
        browser.open(server.url + "#ranks")
        assert "filters leave out some work" in browser.one("[data-card=Stragglers]").text
        excess = {row[0]: row[5] for row in browser.rows("rank_kernels")}
        assert excess == {"gemm": "50.0%", "clip": "n/a"}


@needs_cupti
def test_ranks_with_exact_counters_are_not_called_too_few(browser, tmp_path):  # noqa: F811
    capture, _ = play(tmp_path, "for _ in range(5): launch('a', 3)", launcher=LAUNCHER)
    with browser.served(capture) as server:
        browser.open(server.url + "#ranks")
        assert "exact counting delays each" in browser.one(".state").text

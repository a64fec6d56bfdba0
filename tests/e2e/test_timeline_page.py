"""The timeline in a browser: from a finding to its evidence to the code. Any console error fails a test."""

import csv
import io
import re
from xml.etree import ElementTree

import pytest
from browser import served
from harness import BUILD, analyze, profile, query, rafter, scalar
from python_program import training
from test_findings_traces import PAGEABLE, US, Program
from test_pages import TRACE, assert_in_terminal, browser, chromium, pages  # noqa: F401
from test_recorded_counters import recorded  # noqa: F401

# ruff: noqa: F811

LEFT, UP, RIGHT, DOWN, ENTER, SHIFT = "\ue012", "\ue013", "\ue014", "\ue015", "\ue007", "\ue008"
# Where a time lies in a track's first row, from the middle of the canvas.
PLACE = """const [title, time] = arguments, canvas = document.querySelector("canvas");
const [box, [from, to]] = [canvas.getBoundingClientRect(), canvas.dataset.view.split(" ").map(Number)];
const track = [...document.querySelectorAll(".track")].find(one => one.title.includes("\\n" + title)).getBoundingClientRect();
return [track.right + (box.right - track.right) * (time - from) / (to - from) - box.x - box.width / 2,
        track.top + 12 - box.y - box.height / 2].map(Math.round)"""


def view_of(browser):
    return [int(time) for time in browser.one("canvas").get_attribute("data-view").split()]


def point_at(browser, track, time):
    x, y = browser.driver.execute_script(PLACE, track, time)
    return browser.mouse().move_to_element_with_offset(browser.one("canvas"), x, y)


def choose(browser, track, time):
    point_at(browser, track, time).click().perform()
    browser.settle()


def card(browser, rows="facts"):
    return dict(
        zip(*(browser.texts(f"[data-card=event] .{rows} {part}") for part in ("dt", "dd")), strict=True)
    )


def subject(browser):
    browser.settle()
    return browser.texts(".subject")[0]


def search(browser, text):
    """Types over what is there, and gives the count."""
    browser.driver.execute_script("arguments[0].value = ''", browser.one("[type=search]"))
    browser.type("[type=search]", text + ENTER)
    return browser.until(lambda: browser.texts("#matches")[0])


def titles(browser):
    return browser.texts(".track span")


@pytest.fixture
def trained(tmp_path):
    """Each step lasts 5,802 us. Its kernel runs from 4,802 us into it, for 1,000 us."""
    return training().save(tmp_path)


def test_from_a_finding_to_its_gap_to_the_code(browser, pages, trained):
    finding = analyze(trained)["findings"][0]
    start, end = finding["evidence"]["from_ns"], finding["evidence"]["to_ns"]
    browser.open(pages(trained))
    browser.click(".findings a[href^='#timeline']")
    first, last = view_of(browser)
    assert first < start < end < last and last - first < 2 * (end - start)
    assert finding["message"] in browser.one("[data-card=finding]").text

    choose(browser, "queue 1", (start + end) // 2)
    assert subject(browser) == "idle: 4.80 ms"
    causes = card(browser, "times")
    assert causes["3.00 ms"].endswith("at data.py:41 augment") and causes["1.80 ms"].endswith(
        "at train.py:23"
    )
    assert card(browser)["Host mostly in"] == "load"
    browser.click("[data-card=event] .times a")
    assert "#code" in browser.driver.current_url and "line=41" in browser.driver.current_url

    browser.driver.back()
    assert subject(browser) == "idle: 4.80 ms" and view_of(browser) == [first, last]
    choose(browser, "code", start + 2000 * US)
    assert subject(browser) == "data.py:41 augment: 3.00 ms"

    browser.click("[data-card=gaps] .place button")
    first, last = view_of(browser)
    assert subject(browser) == "idle: 4.80 ms" and 4802 * US < last - first < 2 * 4802 * US


def test_a_kernels_finding_leads_to_its_dispatch_and_its_metrics(browser, pages, recorded):
    capture = recorded / "diffuse"
    finding = next(one for one in analyze(capture)["findings"] if "kernel" in one["evidence"])
    kernel = finding["evidence"]["kernel"]
    browser.open(pages(capture))
    browser.click(f".findings a[href^='#timeline'][href*='finding={finding['rule']}'][href*='search=']")
    mark = browser.until(lambda: re.search(r"mark=(\d+)_(\d+)", browser.driver.current_url))
    start, end = map(int, mark.groups())
    durations = query(capture, "SELECT kernel, end_ns - start_ns FROM dispatches ORDER BY start_ns")
    assert end - start == next(ns for name, ns in durations if name == kernel)
    browser.settle()
    first, last = view_of(browser)
    assert first < start < end < last and last - first < 4 * (end - start)
    assert finding["message"] in browser.one("[data-card=finding]").text

    browser.driver.back()
    browser.click(f".findings a[href^='#kernels'][href*='finding={finding['rule']}']")
    assert browser.texts(".full-name") == [kernel] and finding["message"] in browser.one("main").text
    assert browser.one("tr.marked") and "No counters" not in browser.one("main").text


def test_cards_name_the_operator_range_line_and_kernels(browser, pages, trained):
    browser.open(pages(trained) + "#timeline")
    assert search(browser, "gemm") == "1 of 11"
    assert subject(browser) == "gemm: 1.00 ms"
    expected = {"Operator": "aten::mm", "Inputs": "fp32 64x32, 32x16", "Line": "model.py:8 forward"}
    assert card(browser).items() >= {**expected, "In range": "aten::mm", "Grid": "1000 × 1 × 1"}.items()
    assert browser.texts(".frames .user dt") == ["model.py:8", "train.py:24"]

    assert search(browser, "aten::mm") == "2 of 11"
    browser.until(lambda: subject(browser).startswith("aten::mm"))
    assert card(browser, "times") == {"1.00 ms": "gemm"} and card(browser)["Inputs"] == expected["Inputs"]
    browser.click("[data-card=event] .times a")
    assert browser.texts(".full-name") == ["gemm"]


@pytest.fixture
def crowded(tmp_path):
    """A copy that starts 50 ms after its call, with 60 rows of ranges between their tracks."""
    program = Program()
    for depth in range(60):
        program.event("user_annotation", f"level {depth}", 900 + depth, 80_000 - 2 * depth)
    program.launch(50_000)
    program.copy(2000, 10**7, PAGEABLE)
    return program.save(tmp_path)


def test_a_copy_and_its_call_fit_on_one_screen(browser, pages, crowded):
    browser.open(pages(crowded) + "#timeline")
    search(browser, "copy h2d")
    assert subject(browser) == "copy h2d: 2.00 ms"
    assert (
        card(browser).items()
        >= {"Bytes": "10.00 MB", "Bandwidth": "5.00 GB/s", "Host memory": "pageable"}.items()
    )
    assert not any(title.startswith("calls") for title in titles(browser))

    browser.click(".follow")
    first, last = view_of(browser)
    assert subject(browser).startswith("cudaMemcpyAsync") and first <= 102 * US and last >= 52_102 * US
    assert [title.split()[0] for title in titles(browser)] == ["queue", "ranges:", "calls:"]
    scrolled = browser.one(".frame").get_property("scrollTop")
    browser.driver.refresh()
    browser.until(lambda: browser.one(".frame").get_property("scrollTop") == scrolled > 0)
    assert subject(browser).startswith("cudaMemcpyAsync")

    # The queue is scrolled away again, and is saved all the same.
    browser.click(".pin[aria-pressed=true]")
    assert "queue 1" not in titles(browser)
    for old in browser.downloads.iterdir():
        old.unlink()
    saved = browser.saved("[aria-label='Save Timeline as CSV']", "timeline.csv").decode()
    rows = list(csv.DictReader(io.StringIO(saved)))
    assert len(rows) == 60 + 4
    assert [(row["name"], row["busy_ns"]) for row in rows[:2]] == [
        ("work", "50000000"),
        ("copy h2d", "2000000"),
    ]

    browser.click("[aria-label^='Collapse ranges']")
    assert [title.split()[0] for title in titles(browser)] == ["queue", "ranges:", "calls:"]
    picture = ElementTree.fromstring(browser.saved("[aria-label='Save Timeline as SVG']", "timeline.svg"))
    assert all(
        text in " ".join(picture.itertext()) for text in ("Timeline", "trace.json", "queue 1", "API call")
    )
    search(browser, "level 59")
    assert subject(browser).startswith("level 59") and browser.all("[aria-label^='Collapse ranges']")


def test_search_finds_names_as_shown_and_goes_on_from_the_view(browser, pages):
    browser.open(pages(TRACE))
    shown = browser.texts("[data-card=kernels] td[data-key=name]")
    counts = [kernel["count"] for kernel in analyze(TRACE)["kernels"]]
    browser.type("body", "2")
    name, count = next(pair for pair in zip(shown, counts, strict=False) if "…" in pair[0])
    assert int(search(browser, f" {name} ").removeprefix("1 of ")) >= count
    assert search(browser, "no such name") == "No match"

    origin = scalar(TRACE, "SELECT min(start_ns) FROM ranges")
    starts = [
        start - origin
        for (start,) in query(
            TRACE, "SELECT start_ns FROM dispatches WHERE kernel LIKE '%GammaBeta%' ORDER BY 1"
        )
    ]
    browser.open(
        browser.driver.current_url.partition("#")[0]
        + f"#timeline?from={starts[2] - 50_000}&to={starts[2] - 1000}"
    )
    assert search(browser, "gammabeta") == f"3 of {len(starts)}"
    assert view_of(browser)[0] < starts[2] < view_of(browser)[1]
    browser.click("[aria-label='Previous match']")
    browser.until(lambda: browser.texts("#matches") == [f"2 of {len(starts)}"])
    assert browser.one(".follow").text.startswith("Launched by cudaLaunchKernel")

    # A kernel's page leads to its first run.
    browser.click("[data-card=event] .heading a")
    browser.click("[data-card=kernel] a[href^='#timeline']")
    browser.until(lambda: browser.texts("#matches") == [f"1 of {len(starts)}"])
    assert view_of(browser)[0] < starts[0] < view_of(browser)[1] < starts[0] + 10**6


def test_zooming_and_keeping_your_place(browser, pages):
    browser.open(pages(TRACE) + "#timeline")
    whole = view_of(browser)
    browser.mouse().move_to_element(browser.one("h2")).perform()
    browser.type("body", "wwww")
    start, end = zoomed = view_of(browser)
    assert end - start == pytest.approx((whole[1] - whole[0]) * 0.75**4, abs=3)
    browser.until(lambda: f"from={start}&to={end}" in browser.driver.current_url)
    browser.mouse().drag_and_drop_by_offset(browser.one("canvas"), 200, 0).perform()
    browser.until(lambda: f"from={start}&" not in browser.driver.current_url)
    assert view_of(browser)[0] < start
    browser.driver.back()
    browser.until(lambda: view_of(browser) == zoomed)

    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

    browser.mouse().scroll_from_origin(ScrollOrigin.from_element(browser.one("canvas")), 0, -300).perform()
    browser.until(lambda: view_of(browser)[1] - view_of(browser)[0] < (end - start) * 0.9)
    browser.type(".frame", "d" + DOWN * 3)
    place = view_of(browser), subject(browser)
    browser.type("body", "1")
    browser.driver.execute_script("scrollTo(0, 700)")
    browser.settle()
    browser.mouse().send_keys("2").perform()
    assert (view_of(browser), subject(browser)) == place
    browser.driver.refresh()
    browser.one(".subject")
    assert (view_of(browser), subject(browser)) == place
    browser.mouse().send_keys("1").perform()
    browser.until(lambda: browser.driver.execute_script("return scrollY") == 700)
    browser.driver.refresh()
    browser.until(lambda: browser.driver.execute_script("return scrollY") == 700)


def test_the_keyboard_and_a_narrow_window(browser, trained):
    with browser.served(trained) as server:
        browser.resize(700, 800)
        try:
            browser.open(server.url + "#timeline?pinned=none&collapsed=none")
            assert browser.driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")
            search(browser, "gemm")
            first = browser.texts("[data-card=event] .actions .note")
            assert first == ["Starts at 4.802000 ms"]
            browser.type(".frame", RIGHT)
            browser.until(
                lambda: browser.texts("[data-card=event] .actions .note") == ["Starts at 10.604000 ms"]
            )
            browser.settle()
            browser.type(".frame", ENTER)
            assert subject(browser).startswith("cudaLaunchKernel")
            browser.type(".frame", UP)
            assert subject(browser).startswith("aten::mm")
            browser.type(".frame", "p")
            assert titles(browser)[0].startswith("ranges")
        finally:
            browser.resize(1400, 900)


def test_steps_have_a_track_and_a_budget(browser, pages, tmp_path):
    program = Program()
    for step in range(12):
        start = program.now
        program.host(9000 if step == 7 else 1000)
        program.launch(3000)
        program.wait()
        program.event("user_annotation", f"ProfilerStep#{step}", start, program.now - start)
    trace = program.save(tmp_path)
    slow = max(analyze(trace)["steps"], key=lambda step: step["duration_ns"])
    browser.open(pages(trace) + "#timeline")
    assert titles(browser)[0] == "steps"
    browser.click("[data-card=slowest-steps] .place button")
    assert re.fullmatch(r"step 7\b.*: 12.00 ms", subject(browser))
    assert {part.strip(): time for part, time in card(browser, "parts").items()} == {
        "computing": "3.00 ms",
        "idle": "9.00 ms",
    }
    first, last = view_of(browser)
    assert first < slow["from_ns"] < slow["to_ns"] < last < first + 2 * slow["duration_ns"]

    browser.click("#path")
    on_gpu = next(part for part in analyze(trace)["critical_segments"] if part["device_id"] == 0)
    choose(browser, "critical path", (on_gpu["start_ns"] + on_gpu["end_ns"]) // 2)
    assert subject(browser) == "GPU: queue 1: 3.00 ms"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], "1.12 ms"),
        (["--decimal", 4], "1.1250 ms"),
        (["--decimal", 0], "1 ms"),
        (["--time-unit", "s"], "0.0011 s"),
    ],
)
def test_times_are_rounded_as_in_the_terminal(browser, tmp_path, flags, expected):
    program = Program()
    program.launch(1125)
    trace = program.save(tmp_path)
    assert expected in rafter("analyze", trace, "--table", "kernels", *flags).stdout
    rafter("analyze", trace, "-o", tmp_path / "r.html", *flags)
    browser.open((tmp_path / "r.html").as_uri() + "#timeline")
    search(browser, "work")
    assert subject(browser) == f"work: {expected}"


def test_filters_are_named_on_every_page(browser, pages):
    browser.open(pages(TRACE, "-k", "nvjet", "--from", "20ms"))
    assert "Not checked, because the filters leave out work" in browser.one("[data-card=Findings]").text
    for page in "1234567":
        browser.type("body", page)
        assert browser.texts("#narrowed code") == ["-k nvjet --from 20ms"]
    browser.type("body", "2")
    assert "idle" not in titles(browser) and "filters leave out work" in browser.one("[data-card=gaps]").text


def test_a_counter_a_span_and_a_stopped_server(browser, tmp_path):
    heat = profile(tmp_path, BUILD / "examples" / "heat")[0]
    [(name, last)] = query(
        heat, "SELECT name, arg_max(value, time_ns) FROM marks WHERE value NOTNULL GROUP BY 1"
    )
    with served(heat) as server:
        end = server.ask("outline")["end"]
        browser.open(server.url + f"#timeline?from={end - 1000}&to={end}")
        point_at(browser, name, end - 500).perform()
        assert browser.one(".tip").text == f"{name}: {last:,.0f}"

        browser.type("body", "0")
        point_at(browser, "calls", end // 10).key_down(SHIFT).click_and_hold().move_by_offset(
            650, 0
        ).release().key_up(SHIFT).perform()
        flags = browser.one("#span small").text.split()
        browser.settle()
        assert_in_terminal([row[2:] for row in browser.rows("devices")], heat, *flags)
        assert browser.all("#span [data-card=Findings]") and browser.all("#span [data-card=Quality]")
    browser.type("body", "w")
    assert "still running" in browser.one(".veil").text and browser.one("header .stopped").is_displayed()
    assert all("ERR_CONNECTION" in message for message in browser.complaints())


def test_a_file_finds_names_inside_merged_slices(browser, tmp_path):
    rows = "".join(
        f"{at},{'rare' if at == 70_001 else 'k'},0,{1000 + 100 * at},{1030 + 100 * at - (at == 70_001)}\n"
        for at in range(120_000)
    )
    (tmp_path / "results.csv").write_text("Index,KernelName,gpu-id,BeginNs,EndNs\n" + rows)
    rafter("analyze", tmp_path / "results.csv", "-o", tmp_path / "r.html", "--time-unit", "ns")
    browser.open((tmp_path / "r.html").as_uri() + "#timeline")
    assert search(browser, "rare") == "1 of 1"
    assert re.fullmatch(r"\d+ events, such as rare: busy for \d+ ns of \d+ ns", subject(browser))
    assert view_of(browser)[0] < 7_000_100 < view_of(browser)[1]

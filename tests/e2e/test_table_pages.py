"""Tables and charts in the browser: filtering, sorting, trees, saving, narrow windows and the keyboard."""
# ruff: noqa: F811

import base64
import csv
import io
import re
import struct
from contextlib import ExitStack
from xml.etree import ElementTree

import pytest
from browser import served
from harness import FIXTURES, analyze, rafter
from python_program import PythonProgram, training
from synthetic_runs import write_run
from test_pages import browser, chromium  # noqa: F401
from workloads import SCALE, WORKLOAD

SAMPLED = FIXTURES / "captures" / "v1" / "sampled"
ENTER, HOME, RIGHT, DOWN = "\ue007", "\ue011", "\ue014", "\ue015"


@pytest.fixture(scope="module")
def sampled():
    with served(SAMPLED) as server:
        yield server.url


def filter_by(browser, text):
    browser.driver.execute_script(
        "arguments[0].value = arguments[1]; arguments[0].dispatchEvent(new Event('input'))",
        browser.one("[type=search]"),
        text,
    )
    browser.settle()


def column(browser, card, key):
    return browser.texts(f"[data-card={card}] td[data-key={key}]")


def test_a_name_finds_its_row_however_it_was_shortened(browser, sampled):
    terminal = rafter("analyze", SAMPLED, "--table", "roofline", env={"COLUMNS": 110}).stdout
    brief = re.findall(r"^ +(\d+)  (\S.*?)  ", terminal, re.MULTILINE)
    browser.open(sampled + "#roofline")
    shown = list(zip(column(browser, "roofline", "rank"), column(browser, "roofline", "kernel"), strict=True))
    assert len(shown) == 10 and sum("…" in name for _, name in brief[:10]) > 5
    for rank, name in shown[:4] + brief[:10]:
        filter_by(browser, f" {name.upper()} ")
        assert rank in column(browser, "roofline", "rank"), name
    # Every row has these words in other columns.
    for word in "sampled", "DRAM":
        filter_by(browser, word)
        assert browser.rows("roofline") == []


def test_the_order_is_of_what_is_shown_and_outlasts_a_reload(browser, sampled):
    browser.open(sampled + "#roofline")
    browser.click("[data-card=roofline] [data-sort=gflops_text]")
    kernels = sorted(analyze(SAMPLED)["kernels"], key=lambda kernel: -(kernel["roofline"]["gflops"] or -1))
    assert column(browser, "roofline", "rank") == [str(kernel["rank"]) for kernel in kernels[:10]]

    browser.open(sampled)
    browser.click("[data-card=kernels] .more")
    browser.click("[data-card=kernels] [data-sort=name]")
    browser.open(browser.driver.current_url)
    initials = [name[:2].lower() for name in column(browser, "kernels", "name")]
    assert len(initials) == len(kernels) and initials == sorted(initials)


def test_a_deep_tree_keeps_indenting_and_unfolds(browser, tmp_path):
    program = PythonProgram()
    with ExitStack() as nest:
        for depth in range(20):
            nest.enter_context(program.span("user_annotation", f"level {depth}"))
            program.host(5)
        program.launch(100)
    with browser.served(program.save(tmp_path)) as server:
        browser.open(server.url)
        while browser.all(".fold[aria-expanded=false]"):
            browser.type(".fold[aria-expanded=false]", ENTER)
        browser.open(browser.driver.current_url)
        lefts = [name.rect["x"] for name in browser.all("[data-card=ranges] td a")]
        assert len(lefts) == 20 and lefts == sorted(set(lefts))
        browser.click(".fold")
        assert len(browser.rows("ranges")) == 1


def words_of(picture):
    return " ".join(" ".join(ElementTree.fromstring(picture).itertext()).split())


def test_a_picture_says_what_it_shows(browser, sampled):
    for old in browser.downloads.iterdir():
        old.unlink()
    browser.open(sampled + "#roofline")
    words = words_of(browser.saved("[data-card=plot] [aria-label$='as SVG']", "roofline-sampled.svg"))
    for part in "Roofline, sampled", "Operations per byte of DRAM", "upper bound", "estimated from samples":
        assert part in words
    assert "CSV" not in words

    png = browser.saved("[data-card=roofline] [aria-label$='as PNG']", "kernels-sampled.png")
    card = browser.one("[data-card=roofline]").rect
    assert struct.unpack(">I", png[16:20])[0] >= 2 * card["width"] - 2
    colours = browser.driver.execute_async_script(COLOURS, base64.b64encode(png).decode())
    assert colours > 50

    with browser.served(WORKLOAD) as server:
        browser.open(f"{server.url}#kernels?kernel={SCALE}")
        words = words_of(browser.saved("[aria-label='Save Speed of light as SVG']", "speed-of-light.svg"))
        assert SCALE in words and "GFLOP/s" in words and "below 50% of peak" in words


# How many colours a PNG has. A blank one has one.
COLOURS = """const [data, done] = arguments, image = new Image();
image.onload = () => {
  const context = new OffscreenCanvas(image.width, image.height).getContext('2d');
  context.drawImage(image, 0, 0);
  done(new Set(new Uint32Array(context.getImageData(0, 0, image.width, image.height).data.buffer)).size);
};
image.src = 'data:image/png;base64,' + data"""

# The cards with a chart or a table that lack a way to save, and the texts that are tiny or cut off.
FAULTS = """const cards = [...document.querySelectorAll('section.card:has(svg, canvas, table, .bars)')];
const isBad = text => {
  const [own, chart] = [text, text.closest('svg')].map(one => one.getBoundingClientRect());
  return own.width > 0 && (own.height < 10 || own.left < chart.left - 1 || own.right > chart.right + 1);
};
return [
  ...cards.filter(card => card.querySelectorAll('.saves button').length !== 3).map(card => card.dataset.card),
  ...[...document.querySelectorAll('svg text')].filter(isBad).map(text => text.textContent),
  ...(document.documentElement.scrollWidth > innerWidth ? ['the page scrolls sideways'] : [])]"""


def test_every_chart_can_be_saved_and_read_in_a_narrow_window(browser, tmp_path):
    size = browser.driver.get_window_size()
    browser.resize(700, 800)
    try:
        with browser.served(training().save(tmp_path), WORKLOAD) as server:
            for page in "overview?capture=0", "code?capture=0", "kernels", "roofline", "compare":
                browser.open(f"{server.url}#{page}")
                assert browser.all("svg text, .bars") and browser.driver.execute_script(FAULTS) == [], page
    finally:
        browser.driver.set_window_size(size["width"], size["height"])


def test_the_overview_leads_with_the_steps(browser, tmp_path):
    trace = write_run(tmp_path / "run.json", 1, steps=12, marker="ProfilerStep#{}", jitter=0, drift=0)
    with browser.served(trace) as server:
        browser.open(server.url)
        assert browser.all("section")[0].get_attribute("data-card") == "budget"
        # Seven kernels of 708 us and a copy of 60 us, each after a gap of 6 us.
        assert browser.texts("[data-card=budget] b") == ["816.00 us"]
        assert browser.texts("[data-card=budget] li") == [
            "computing708.00 us",
            "copying60.00 us",
            "idle48.00 us",
        ]
        saved = browser.saved("[data-card=step_chart] [aria-label$='as CSV']", "time-of-each-step.csv")
        assert len(list(csv.DictReader(io.StringIO(saved.decode())))) == 12

        browser.type("[data-card=step_chart] svg", HOME + RIGHT * 3)
        assert browser.one("[data-card=step_chart] [aria-live]").text.startswith("Step 3: 816.00 us")
        browser.type("[data-card=step_chart] svg", ENTER)
        step = analyze(trace)["steps"][3]
        assert f"#timeline?mark={step['from_ns']}_{step['to_ns']}" in browser.driver.current_url


def test_the_overview_predicts_what_a_faster_kernel_would_gain(browser, tmp_path):
    program = PythonProgram()
    for step in range(12):
        with program.span("user_annotation", f"ProfilerStep#{step}"):
            program.launch(8000, "gemm")
            program.launch(2000, "norm")
            program.wait()
    with browser.served(program.save(tmp_path)) as server:
        browser.open(server.url + "#kernels?kernel=norm")
        browser.click("a[href^='#overview?if']")
        assert column(browser, "what_if", "step_gain_ns") == ["1.00 ms", "2.00 ms"]
        browser.click("[name=if] [value='kernel:0']")
        browser.click("[name=were] [value='4x']")
        assert column(browser, "what_if", "step_gain_ns") == ["6.00 ms"]
        assert column(browser, "critical_path", "name")[:2] == ["gemm", "norm"]


def test_the_flame_graph_follows_the_keys_and_back_undoes_a_zoom(browser, tmp_path):
    with browser.served(training().save(tmp_path)) as server:
        browser.open(server.url + "#code?weight=idle")
        whole = len(browser.all(".flame g"))
        browser.type(".flame", DOWN + DOWN + ENTER)
        assert browser.texts("[data-card=source] h2") == ["data.py"]
        browser.driver.refresh()
        browser.settle()
        assert 0 < len(browser.all(".flame g")) < whole
        browser.driver.back()
        browser.until(lambda: len(browser.all(".flame g")) == whole)

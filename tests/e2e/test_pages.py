"""The pages in headless Chromium, beside the terminal. Any console error fails a test."""

import contextlib
import csv
import io
import itertools
from xml.etree import ElementTree

import pytest
from browser import Browser, require_pages, served
from harness import BUILD, FIXTURES, analyze, profile, query, rafter, reference_data, scalar
from test_sampling import Machine
from workloads import GEMM, SCALE, WORKLOAD, copy_of, edit, set_cells

TRACE = FIXTURES / "import" / "transformer.kineto.json.gz"
HOSTILE = "=</script><!--<img src=x onerror=\"document.title='run'\">'&amp;"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    require_pages()
    running = Browser(tmp_path_factory.mktemp("downloads"))
    yield running
    running.driver.quit()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.complaints() == []


@pytest.fixture(params=["served", "file"])
def pages(request, tmp_path, browser):
    """Gives the address of the pages of some captures."""
    with contextlib.ExitStack() as stack:

        def address(*arguments):
            if request.param == "served":
                return stack.enter_context(browser.served(*arguments)).url
            rafter("analyze", *arguments, "--format", "html", "-o", tmp_path / "report.html")
            return (tmp_path / "report.html").as_uri()

        yield address
        browser.driver.get("about:blank")


@pytest.fixture(scope="module")
def heat(tmp_path_factory):
    return profile(tmp_path_factory.mktemp("heat"), BUILD / "examples" / "heat")[0]


def assert_in_terminal(rows, *arguments):
    """Each row's figures are those of a line of the terminal's report, in order."""
    lines = [
        " ".join(line.split())
        for line in rafter("analyze", *arguments, "--all", env={"COLUMNS": 150}).stdout.splitlines()
    ]
    assert rows
    for row in rows:
        figures = " ".join(cell for cell in row if cell)
        assert any(figures in line for line in lines), figures


@pytest.mark.parametrize("kind", ["opencl", "amd", "pytorch"])
def test_every_page_shows_the_terminals_figures(browser, pages, heat, kind):
    capture = {"opencl": heat, "amd": WORKLOAD, "pytorch": TRACE}[kind]
    kernels = analyze(capture)["kernels"]
    browser.open(pages(capture, capture))
    for table in ["kernels"] + ([] if kind == "amd" else ["devices", "transfers"]):
        assert_in_terminal(
            [row[-6:] if table == "kernels" else row[2:] for row in browser.rows(table)], capture
        )

    browser.click("nav a[href^='#timeline']")
    tables = "calls dispatches transfers ranges".split() + ["marks WHERE value IS NULL"]
    events = scalar(capture, "SELECT " + " + ".join(f"(SELECT count(*) FROM {table})" for table in tables))
    assert browser.texts("#events") == [f"{events:,} events"]

    browser.type("body", "3")
    assert browser.texts(".full-name") == [kernels[0]["name"]]
    assert_in_terminal([browser.texts("dd")[:3]], capture)
    assert browser.all("[data-card=histogram] rect")

    browser.type("body", "4")
    placed = {kernel["name"] for kernel in kernels if kernel.get("roofline", {}).get("gops")}
    assert {point.get_attribute("data-kernel") for point in browser.all("circle[data-kernel]")} == placed
    declared = [row["range"] for row in analyze(capture).get("range_roofline", [])]
    assert [point.get_attribute("data-range") for point in browser.all("circle[data-range]")] == declared
    assert placed or declared or "no roofline" in browser.one(".state").text

    browser.type("body", "5")
    assert browser.driver.current_url.endswith("#compare")
    assert {row[-1] for row in browser.rows("comparison")} == {"0 ns"}


def test_a_real_workload_in_every_panel(browser, pages):
    workload = reference_data("amd-workloads", "mi200_mixbench_v1")
    url = pages(workload)
    browser.open(url + "#roofline")
    assert len(browser.all("circle[data-kernel]")) == len(analyze(workload)["kernels"])
    # Firefox counts the blank halo around the letters in an element's rectangle, but not in this box.
    boxes = browser.driver.execute_script(
        """return [...document.querySelectorAll('.label text')].map(text => text.getBBox())
            .map(({x, y, width, height}) => ({x, y, width, height}))"""
    )
    assert len(boxes) >= 5
    for a, b in itertools.combinations(boxes, 2):
        assert any(
            a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at]
            for at, size in (("x", "width"), ("y", "height"))
        )

    browser.open(url + "#kernels?panel=all")
    rows = [row for table in ("7.2", "10.1", "16.2", "17.3", "18.4") for row in browser.rows(table)]
    assert_in_terminal([row[:-1] for row in rows if "n/a" not in row], workload, "-k", 0, "-b", "all")
    assert all(browser.texts("[data-card='2.1'] .meaning code"))
    assert len(browser.all("[data-card=Channels] rect")) == 32
    drawn = browser.texts("[data-card='Memory chart'] [data-metric] text:last-child")
    assert sorted(text.split()[-1] for text in drawn) == sorted(row[2] for row in browser.rows("3.1"))


def test_nvidia_counters_and_the_finding_that_they_give(browser, pages):
    capture = reference_data("nvidia", "ncu_full_raw.csv")
    browser.open(pages(capture) + "#kernels?panel=3.1")
    drawn = browser.texts("[data-card='Memory chart'] [data-metric] text:last-child")
    assert sorted(text.split()[-1] for text in drawn) == sorted(row[2] for row in browser.rows("3.1"))
    browser.type("body", "1")
    findings = analyze(capture)["findings"]
    assert findings and browser.texts(".findings .advice") == [f"Try: {one['advice']}" for one in findings]
    browser.click(".findings a")
    assert browser.texts(".full-name") == [findings[0]["evidence"]["kernel"]]


def test_sampled_counters_on_the_timeline_and_the_roofline(browser, pages, tmp_path):
    machine = Machine(tmp_path).profile()
    url = pages(machine.capture)
    browser.open(url + "#roofline")
    assert browser.all("circle[data-kernel]") and "estimated from samples" in browser.one(".legend").text
    assert len(browser.all(".whisker")) >= len(browser.all("circle[data-kernel]"))
    browser.open(url + "#timeline")
    with browser.served(machine.capture) as server:
        tracks = {
            ", ".join(filter(None, [track["title"], track["unit"]])): track["values"]
            for track in server.ask("outline")["tracks"]
            if track["values"]
        }
    sql = "SELECT concat_ws(', ', name, nullif(unit, '')), min(value), max(value) FROM samples GROUP BY 1"
    assert tracks and tracks == {title: [low, high] for title, low, high in query(machine.capture, sql)}


def test_filters_sorting_and_the_address(browser):
    with served(WORKLOAD) as server:
        browser.open(server.url + "#roofline")
        browser.click(f"circle[data-kernel='{SCALE}']")
        assert browser.texts(".full-name") == [SCALE]
        browser.click("[data-sort=count]")
        assert browser.rows("kernels")[0][1] == SCALE
        browser.type("[name=dispatch]", "1:2\n")
        browser.click("[name=normalisation] [value=per_kernel]")
        browser.type("[type=search]", "SCALE")
        browser.open(browser.driver.current_url + "&panel=17.3&device=2")
        assert [row[1:3] for row in browser.rows("kernels")] == [[SCALE, "1"]]
        shown = [row[:-1] for row in browser.rows("17.3") if "n/a" not in row]
        assert_in_terminal(shown, WORKLOAD, "-d", "1:2", "-k", SCALE, "-n", "per_kernel", "-b", "17.3")

        browser.open(server.url + "#kernels?device=7")
        assert "has no device '7'" in browser.one("[role=alert]").text
        assert all("400" in message for message in browser.complaints())
    browser.type("body", "2")
    assert "still running" in browser.one("[role=alert]").text
    assert all("ERR_CONNECTION" in message for message in browser.complaints())


def test_comparison_puts_the_largest_change_first(browser, pages, tmp_path):
    changed = copy_of(WORKLOAD, tmp_path / "changed")
    set_cells(changed / "pmc_perf.csv", 1, End_Timestamp="5000149011")
    set_cells(changed / "pmc_perf.csv", 3, End_Timestamp="5000333011")
    browser.open(pages(WORKLOAD, changed) + "#compare")
    rows = browser.rows("comparison")
    assert [(row[0], row[-1]) for row in rows[:2]] == [(SCALE, "30.00 us"), (GEMM, "-1.00 us")]
    assert_in_terminal([row[1:6] for row in rows], WORKLOAD, changed)
    assert len(browser.all(".before")) == len(browser.all("circle[data-kernel]")) > 1


def test_a_finding_leads_to_its_kernel(browser, tmp_path):
    changed = copy_of(WORKLOAD, tmp_path / "changed")
    set_cells(changed / "pmc_perf.csv", 3, End_Timestamp="5000333011")
    rafter("analyze", WORKLOAD, changed, "--fail-above", 5, "-o", tmp_path / "gate.html", status=1)
    browser.open((tmp_path / "gate.html").as_uri() + "#compare")
    browser.click(".findings a")
    assert browser.texts(".full-name") == [SCALE]


def test_names_stay_text_on_pages_and_in_what_is_saved(browser, pages, tmp_path):
    workload = copy_of(WORKLOAD, tmp_path / "workload")
    for file in workload.glob("*.csv"):
        if "Kernel_Name" in file.read_text():
            set_cells(file, 1, Kernel_Name=HOSTILE)
    edit(workload / "sysinfo.csv", lambda rows: rows[0].update(hostname=HOSTILE, gpu_model=HOSTILE))
    url = pages(workload, workload)
    for page in ("overview", "timeline", "kernels", "compare", "roofline"):
        browser.open(f"{url}#{page}")
        assert not browser.all("img") and browser.driver.title == "workload · Rafter"

    for old in browser.downloads.iterdir():
        old.unlink()
    picture = ElementTree.fromstring(browser.saved("[aria-label='Save Roofline as SVG']", "roofline.svg"))
    assert HOSTILE in [element.get("data-kernel") for element in picture.iter()]
    saved = browser.saved("[aria-label='Save Roofline as CSV']", "roofline.csv").decode()
    first = next(csv.DictReader(io.StringIO(saved)))
    assert first["kernel"] == "'" + HOSTILE
    assert float(first["gops"]) == analyze(workload)["kernels"][0]["roofline"]["gops"]
    browser.type("body", "2")
    assert browser.saved("[aria-label='Save Timeline as PNG']", "timeline.png").startswith(b"\x89PNG")


def test_themes_and_a_capture_with_nothing(browser, pages, tmp_path):
    url = pages(profile(tmp_path, "true")[0])
    for page in ("timeline", "kernels", "roofline", "compare"):
        browser.open(f"{url}#{page}")
        assert browser.one(".state").text and not browser.all("[role=alert]")
    light = browser.one("body").value_of_css_property("background-color")
    browser.click("#theme")
    assert browser.one("body").value_of_css_property("background-color") != light
    browser.click("#theme")


def test_a_roofline_without_ceilings_says_why(browser, pages):
    workload = reference_data("amd-workloads", "mi350_vcopy")
    browser.open(pages(workload) + "#roofline")
    assert analyze(workload)["ceilings"][0]["unavailable"]["value"] in browser.one(".state").text

"""The ways to a kernel in the browser, and what is shown of it: from findings, code, the roofline and comparisons."""
# ruff: noqa: F811

from harness import analyze, reference_data
from python_program import PythonProgram
from synthetic_runs import write_run
from test_pages import browser, chromium, pages  # noqa: F401
from test_recorded_counters import recorded  # noqa: F401
from workloads import GEMM, SCALE, WORKLOAD

RIGHT, END, ENTER = "\ue014", "\ue010", "\ue007"


def is_in_view(browser, selector):
    script = """const {top, bottom} = arguments[0].getBoundingClientRect();
    return top >= document.querySelector('header').offsetHeight && bottom <= innerHeight"""
    return browser.driver.execute_script(script, browser.one(selector))


def test_a_finding_opens_its_metric(browser, pages, recorded):
    capture = recorded / "bank_conflicts"
    (finding,) = [one for one in analyze(capture)["findings"] if one["rule"] == "bank-conflicts"]
    browser.open(pages(capture))
    browser.click(".findings a[href*='finding=bank-conflicts'][href^='#kernels']")
    browser.until(lambda: is_in_view(browser, "tr.marked"))
    assert f"{finding['evidence']['bank_conflicts_per_access']:.2f}" in browser.texts("tr.marked td")
    assert browser.texts("p.marked") == [finding["message"]]


def test_a_sampled_kernel_shows_its_estimates_and_the_level_that_limits_it(browser, pages, recorded):
    capture = recorded / "diffuse"
    place = analyze(capture)["kernels"][0]["roofline"]
    url = pages(capture)
    browser.open(url)
    browser.click(".findings a[href*='finding=limiting-roof'][href^='#kernels']")
    browser.until(lambda: is_in_view(browser, "tr.marked"))
    assert browser.texts("tr.marked td")[1:] == [
        f"{place['pct_of_roof' + end]:.1f}%" for end in ("", "_low", "_high")
    ]
    assert "No counters" not in browser.one("main").text
    assert "estimated from counter samples" in browser.one("[data-card=Quality]").text
    # All dispatches are within 3% of each other.
    labels = browser.texts("[data-card=histogram] .tick")
    assert len(set(labels)) == len(labels) > 4

    browser.open(url + "#roofline")
    assert place["limit"] == "l2" == browser.one("[name=level]").get_attribute("value")
    browser.open(pages(capture, "-m", "dram") + "#roofline")
    assert browser.texts("[name=level] option") == ["DRAM"]


def test_the_longest_kernel_lies_on_top_and_its_warnings_follow_it(browser):
    workload = reference_data("amd-workloads", "mi200_mixbench_v1")
    kernels = analyze(workload)["kernels"]
    with browser.served(workload, "-m", "L2", "HBM") as server:
        browser.open(server.url + "#roofline")
        assert browser.texts("[name=level] option") == ["HBM", "L2"]
        # The next kernel is at almost the same place.
        browser.click(f"circle[data-kernel='{kernels[1]['name']}']")
        assert browser.texts(".full-name") == [kernels[1]["name"]]
        assert "implied-clock" in browser.one("[data-card=Quality]").text

        browser.open(browser.driver.current_url + "&normalisation=per_second&channels=18.4-0")
        top = browser.one("[data-card=Channels] .axis")
        assert len(top.text) > 9 and top.rect["x"] >= browser.one("[data-card=Channels] svg").rect["x"]


def test_keys_reach_every_point_of_the_roofline_and_every_figure_of_the_memory_chart(browser):
    with browser.served(WORKLOAD) as server:
        browser.open(server.url + "#roofline")
        names = [kernel["name"] for kernel in analyze(WORKLOAD)["kernels"] if kernel["roofline"].get("gops")]
        assert len(names) > 1
        for name in names:
            browser.type("svg[aria-label=Roofline]", RIGHT)
            assert browser.texts("svg[aria-label=Roofline] + [aria-live]")[0].startswith(name)
        browser.type("svg[aria-label=Roofline]", ENTER)
        assert browser.texts(".full-name") == names[-1:]

        browser.open(server.url + "#kernels")
        figures = browser.all(".memory [data-metric]")
        for key, figure in (RIGHT, figures[0]), (RIGHT, figures[1]), (END, figures[-1]):
            browser.type(".memory", key)
            assert browser.all(".memory .pointed") == [figure]
            value = browser.texts(".memory .pointed text:last-child")[0].split()[-1]
            assert browser.texts("[data-card='Memory chart'] [aria-live]")[0].startswith(f"{value} · ")


def test_another_normalisation_keeps_the_place(browser):
    with browser.served(WORKLOAD) as server:
        browser.open(server.url + "#kernels?panel=17.3")
        browser.driver.execute_script("scrollTo(0, 1200)")
        before = browser.rows("17.3")
        browser.type("[name=normalisation]", "per k")
        browser.until(lambda: browser.rows("17.3") not in ([], before))
        browser.settle()
        assert browser.driver.execute_script("return scrollY") == 1200


def test_operators_and_lines_lead_to_their_kernels_and_back(browser, pages, tmp_path):
    program = PythonProgram()
    with program.function("model.py(7): forward"):
        for line, operator, length, kernel in [
            (8, "aten::mm", 500, "gemm"),
            (9, "aten::mm", 30, "gemv"),
            (9, "aten::addmm", 200, "gemm"),
            (9, "aten::addmm", 200, "gemm"),
        ]:
            program.operator(line, operator, length, kernel)
    trace = program.save(tmp_path)
    keys = "kernel", "operator", "line", "count", "gpu_ns"
    assert [tuple(row[key] for key in keys) for row in analyze(trace)["kernel_callers"]] == [
        ("gemm", "aten::mm", 8, 1, 500_000),
        ("gemm", "aten::addmm", 9, 2, 400_000),
        ("gemv", "aten::mm", 9, 1, 30_000),
    ]
    browser.open(pages(trace))
    browser.click("[data-card=operators] a[href*='aten%3A%3Amm']")
    assert [(row[0], row[-1]) for row in browser.rows("kernel_callers")] == [
        ("gemm", "500.00 us"),
        ("gemv", "30.00 us"),
    ]
    assert [row[:2] for row in browser.rows("launched_from")] == [
        ["aten::mm", "model.py:8"],
        ["aten::addmm", "model.py:9"],
    ]
    browser.click("[data-card=launched_from] a[href*='line=9']")
    assert [row[:2] for row in browser.rows("kernel_callers")] == [
        ["gemm", "aten::addmm"],
        ["gemv", "aten::mm"],
    ]
    browser.click("[data-card=kernel_callers] a[href*='kernel=gemv']")
    assert browser.texts(".full-name") == ["gemv"]


def test_a_compared_kernel_shows_both_sides_and_can_be_paired(browser, tmp_path):
    steady = {"steps": 12, "marker": "ProfilerStep#{}", "jitter": 0, "drift": 0}
    before = write_run(tmp_path / "before.json", 1, **steady)
    after = write_run(tmp_path / "after.json", 1, slower={"norm": 1.5}, **steady)
    with browser.served(before, after) as server:
        browser.open(server.url + "#compare")
        assert browser.texts("[data-card=gains] li")[0] == "norm30.00 us lost"
        assert "computing30.00 us lost" in browser.texts("[data-card=budget_changes] li")
        browser.click("[data-card=comparison] a[href*='kernel=norm']")
        browser.until(lambda: is_in_view(browser, "[data-card=pair]"))
        assert ["mean", "60.00 us", "90.00 us"] in browser.rows("pair")
        assert browser.texts("[data-card=pair] .headline b") == ["+50.0%"]
        browser.click("[name=with] [value=softmax]")
        assert ["mean", "120.00 us", "90.00 us"] in browser.rows("pair")
        assert browser.texts("[data-card=pair] .headline b") == ["-25.0%"]


def test_a_metric_that_moved_is_not_coloured_as_good_or_bad(browser):
    with browser.served(WORKLOAD, WORKLOAD) as server:
        browser.open(f"{server.url}#compare?kernel={SCALE}&with={GEMM}")
        text = browser.one("body").value_of_css_property("color")
        moved = browser.all("[data-verdict=higher], [data-verdict=lower]")
        assert moved and {cell.value_of_css_property("color") for cell in moved} == {text}

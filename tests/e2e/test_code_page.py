"""The flame graph and the source view, and which files they may show."""

import shutil

import pytest
from browser import served
from harness import rafter
from python_program import PythonProgram, training
from test_pages import HOSTILE, browser, chromium, pages  # noqa: F401

SOURCE = "\n" * 39 + f"def augment(image):\n    return resize(image)  # {HOSTILE}\n"


@pytest.fixture
def trace(tmp_path):
    (tmp_path / "data.py").write_text(SOURCE)
    return training().save(tmp_path)


def widths(browser):  # noqa: F811
    return {
        box.get_attribute("data-name"): int(box.get_attribute("data-ns")) for box in browser.all(".flame g")
    }


def test_the_flame_graph_by_gpu_time_and_by_idle_time(browser, pages, trace):  # noqa: F811
    url = pages(trace)
    browser.open(url + "#code")
    assert widths(browser) == dict.fromkeys(["all", "<module>", "forward", "aten::mm", "gemm"], 11_000_000)
    browser.click("#libraries")
    assert "nn.Module: Head" in widths(browser)

    browser.open(url)
    browser.click(".findings a[href^='#code']")
    assert (widths(browser)["augment"], widths(browser)["(idle: blocked)"]) == (30_000_000, 18_000_000)
    # Firefox's driver cannot click a group of shapes.
    browser.click(".flame [data-name=augment] rect")
    assert "(idle: blocked)" not in widths(browser)
    if url.startswith("file:"):
        assert "--with-source" in browser.one("[data-card=source]").text
    else:
        assert browser.texts(".source .chosen td") == ["", "", "30.00 ms", "41", SOURCE.splitlines()[40]]


def test_source_enters_a_report_or_a_capture_only_when_asked(browser, trace, tmp_path):  # noqa: F811
    report = tmp_path / "report.html"
    rafter("analyze", trace, "-o", report)
    assert "resize(image)" not in report.read_text()
    assert str(tmp_path / "data.py") in rafter("analyze", trace, "-o", report, "--with-source").stderr
    browser.open(report.as_uri() + "#code")
    assert browser.texts(".source .chosen td")[-1] == SOURCE.splitlines()[40]

    rafter("import", trace, "-o", tmp_path / "plain")
    rafter("import", trace, "-o", tmp_path / "full", "--with-source")
    (tmp_path / "data.py").unlink()
    for name, text in ("plain", ""), ("full", SOURCE):
        with served(tmp_path / name) as server:
            assert server.ask("source", file="data.py")["text"] == text


def test_a_capture_cannot_name_its_way_to_a_private_file(tmp_path):
    project, private = tmp_path / "project", tmp_path / "private"
    for folder in project / ".hidden", private:
        folder.mkdir(parents=True)
    files = [
        project / "key.pem",
        project / ".hidden" / "settings.py",
        private / "settings.py",
        project / "unnamed.py",
    ]
    for file in files:
        file.write_text("SECRET")
    (project / "link.py").symlink_to(private / "settings.py")
    (project / "alias.py").symlink_to(project / "key.pem")
    named = [*map(str, files[:3]), "link.py", "alias.py", "../private/settings.py"]
    program = PythonProgram()
    for name in named:
        with program.function(f"{name}(1): run"):
            program.launch(10)
    trace = program.save(project)

    with served(trace) as server:
        for name in [*named, str(files[3])]:
            answer = server.ask("source", file=name)
            assert answer["text"] == "" and answer["reason"], name
    rafter("analyze", trace, "-o", tmp_path / "report.html", "--with-source")
    assert "SECRET" not in (tmp_path / "report.html").read_text()

    # Its owner can allow a folder, which may also lie elsewhere than when it was recorded.
    moved = shutil.move(private, tmp_path / "moved")
    with served(trace, "--source-dir", moved) as server:
        assert server.ask("source", file=str(files[2]))["text"] == "SECRET"

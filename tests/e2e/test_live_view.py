"""`view --live` in a browser, on a program that records only when it is told to."""

import contextlib
import subprocess
import sys

from harness import BUILD, FIXTURES, RAFTER, rafter
from test_pages import browser, chromium  # noqa: F401
from test_timeline_page import search, titles, view_of

# ruff: noqa: F811

PROGRAM = f"""
import sys
sys.path.insert(0, {str(BUILD / "python")!r})
import rafter

def record(name):
    with rafter.range(name):
        sum(range(10_000))

for line in sys.stdin:
    rafter.mark("told") if line == "mark\\n" else record(line.strip())
    print(flush=True)
"""


@contextlib.contextmanager
def recording(capture):
    command = [RAFTER, "profile", "-q", "--stacks", "off", "-o", capture, "--", sys.executable, "-c", PROGRAM]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def tell(line):
            print(line, file=process.stdin, flush=True)
            process.stdout.readline()

        yield process, tell


def test_the_pages_follow_a_running_program_to_its_end(browser, tmp_path):
    def shows(selector, text):
        browser.until(lambda: text in " ".join(browser.texts(selector)))

    with recording(tmp_path / "run") as (process, tell):
        tell("mark")
        with browser.served(tmp_path / "run", "--live") as server:
            browser.open(server.url + "#timeline")
            shows("#live", "Live")
            shows("#events", "1 events")
            assert search(browser, "told") == "1 of 1"

            # The new track comes before that of the marks. The user has moved, so the view and the choice stay.
            browser.type(".frame", "w")
            browser.until(lambda: "from=" in browser.driver.current_url)
            place = view_of(browser)
            tell("first")
            shows("#events", "2 events")
            assert [title.split(":")[0] for title in titles(browser)] == ["ranges", "marks"]
            browser.until(lambda: "event=1_" in browser.driver.current_url)
            shows(".subject", "told")
            assert view_of(browser) == place

            browser.click("#follow")
            tell("second")
            shows("#events", "3 events")
            [second] = server.ask("search", search="second")["found"]["slices"]
            assert view_of(browser)[1] >= second[2]

            browser.type("body", "1")
            shows("[data-card=ranges]", "second")
            tell("third")
            shows("[data-card=ranges]", "third")
            shows("[data-card=Quality]", "still being recorded")
            process.stdin.close()
            shows("#live", "Finished")
            browser.until(
                lambda: any("still being recorded" not in one for one in browser.texts("[data-card=Quality]"))
            )


def test_only_one_capture_of_rafters_can_be_followed(tmp_path):
    trace = FIXTURES / "import" / "transformer.kineto.json.gz"
    assert "is not a capture of Rafter's" in rafter("view", "--live", trace, status=2).stderr
    assert "follows one capture" in rafter("view", "--live", trace, trace, status=2).stderr

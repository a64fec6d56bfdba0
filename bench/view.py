"""The speed and the memory of `rafter view`, in headless Chromium."""

import argparse
import json
import math
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from turns import BUILD, ONE_CORE, RAFTER, report

# Presses a key or goes to an address, and answers with the milliseconds until the page has drawn what it waited for.
WAIT = """
const [key, selector, done] = arguments;
const start = performance.now();
if (key?.startsWith("#")) history.pushState(null, "", key), dispatchEvent(new Event("hashchange"));
else if (key) dispatchEvent(new KeyboardEvent("keydown", { key }));
const check = () => document.querySelector(selector) ? done(performance.now() - start) : setTimeout(check, 1);
setTimeout(check);
"""
DRAWN = {"overview": "[data-card=kernels]", "timeline": "canvas[aria-busy=false]"}


def peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def renderers(pid: int) -> list[int]:
    """Among the descendants of a process."""
    children = [
        int(child)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]
    own = [pid] if "--type=renderer" in Path(f"/proc/{pid}/cmdline").read_text() else []
    return own + [found for child in children for found in renderers(child)]


def start_browser() -> Any:
    options: Any = webdriver.ChromeOptions()
    for flag in ["headless", "disable-gpu", "disable-background-networking", "window-size=1920,1080"]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(service=Service("chromedriver"), options=options)


@contextmanager
def viewing(*arguments: str) -> Iterator[tuple[str, int]]:
    """The address and the pid of a server."""
    command = [RAFTER, "view", "--random-port", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[1], server.pid
        finally:
            server.terminate()


def view_of(browser: Any) -> list[int]:
    return [int(ns) for ns in browser.find_element("tag name", "canvas").get_attribute("data-view").split()]


def explore(browser: Any) -> None:
    """From the whole run to single events and back, panning on the way, and then to places never seen."""
    chance = random.Random(1)
    end = view_of(browser)[1]
    depth = round(math.log(end / 100_000, 1 / 0.75))
    keys = [key for zoom in "w" * depth + "s" * depth for key in (zoom, chance.choice("ad"))]
    waits = [browser.execute_async_script(WAIT, key, DRAWN["timeline"]) for key in keys]
    report(
        f"slowest of {len(waits)} zooms and pans (median {statistics.median(waits):.0f}), ms", max(waits), 100
    )
    waits = []
    for _ in range(40):
        length = round(100_000 * (end / 100_000) ** chance.random())
        start = chance.randrange(end - length + 1)
        place = f"#timeline?from={start}&to={start + length}"
        waits.append(browser.execute_async_script(WAIT, place, DRAWN["timeline"]))
    report(f"slowest of {len(waits)} jumps (median {statistics.median(waits):.0f}), ms", max(waits), 100)


def speed(capture: str, browser: Any, limits: dict[str, int]) -> None:
    for page, drawn in DRAWN.items():
        start = time.perf_counter()
        with viewing(capture) as (address, pid):
            browser.get(f"{address}#{page}")
            browser.execute_async_script(WAIT, None, drawn)
            report(f"from the command to the {page}, s", time.perf_counter() - start, limits[page])
            browser.execute_async_script(WAIT, "2", DRAWN["timeline"])
            if page == "timeline":
                explore(browser)
            print("    ", browser.find_element("id", "events").text)
            browser.execute_async_script(WAIT, "3", "[data-card=histogram]")
            report("the server's peak, MB", peak_megabytes(pid), 1000)
    report("the page's peak, MB", max(map(peak_megabytes, renderers(browser.service.process.pid))), 300)


def peaks(capture: str, browser: Any) -> dict[str, float]:
    """In MB, of a visit to the overview, the timeline and a kernel, and of writing the one-file report."""
    with viewing(capture) as (address, pid):
        browser.get(address)
        browser.execute_async_script(WAIT, None, DRAWN["overview"])
        browser.execute_async_script(WAIT, "2", "[data-card=gaps]")
        explore(browser)
        browser.execute_async_script(WAIT, "3", "[data-card=histogram]")
        served = peak_megabytes(pid)
    page = Path(f"{capture}.html")
    writer = subprocess.Popen([RAFTER, "analyze", capture, "-o", page])
    written = os.wait4(writer.pid, 0)[2].ru_maxrss * 1024 / 1e6
    print(f"     the file has {page.stat().st_size / 1e6:.1f} MB")
    return {"view": served, "the HTML file": written}


def memory(folder: str, events: int, browser: Any) -> None:
    def generated(count: int, *names: str) -> dict[str, float]:
        print(f"{count:,} events", *(f"with a name for each of the {what}" for what in names))
        capture = f"{folder}/{count}{''.join(names)}"
        generator = BUILD / "bench" / "run_generator"
        subprocess.run([generator, capture, str(count), *names], check=True, stdout=subprocess.DEVNULL)
        found = peaks(capture, browser)
        for what, megabytes in found.items():
            report(f"the peak of {what}, MB", megabytes, 500)
        return found

    tenth, whole = generated(events // 10), generated(events)
    for what in whole:
        report(f"the peak of {what}, against a tenth the size", whole[what] / tenth[what], 1.5)
    # A million kernels, and a million ranges.
    generated(2_140_000, "kernels")
    generated(19_100_000, "ranges")


def lag(folder: str, browser: Any, launches: str) -> None:
    """How far the drawn timeline ends before now, while a program launches kernels."""
    capture = Path(folder) / f"live-{launches}"
    with subprocess.Popen(profiling(str(capture), launches, *ONE_CORE), stdout=subprocess.DEVNULL) as program:
        time.sleep(2)
        manifest = json.loads((capture / "manifest.json").read_text())
        with viewing("--live", str(capture)) as (address, _):
            browser.get(f"{address}#timeline")
            browser.execute_async_script(WAIT, None, DRAWN["timeline"])
            browser.execute_async_script(WAIT, None, "#live")
            lags = []
            while program.poll() is None and browser.find_element("id", "live").text == "Live":
                end = manifest["start_ns"] + manifest["wall_offset_ns"] + view_of(browser)[1]
                lags.append((time.time_ns() - end) / 1e9)
                time.sleep(0.1)
            print("    ", browser.find_element("id", "events").text)
    report(
        f"{launches}, the longest of {len(lags)} lags (median {statistics.median(lags):.1f}), s", max(lags), 2
    )


def profiling(capture: str, launches: int | str, *prefix: str) -> list[str]:
    worker = [*prefix, str(BUILD / "bench" / "opencl_worker"), "Portable", str(launches)]
    return [RAFTER, "profile", "-q", "-o", capture, "--", *worker]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", nargs="?", help="one of any size, in place of 10 million recorded events")
    parser.add_argument("--memory", type=int, metavar="EVENTS", help="peaks at this size and a tenth of it")
    parser.add_argument("--live", action="store_true", help="how closely a running program is followed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        browser = start_browser()
        try:
            browser.set_script_timeout(600)
            # A user's browser is already running, and this one is still busy starting.
            time.sleep(3)
            if arguments.memory:
                memory(folder, arguments.memory, browser)
            elif arguments.live:
                lag(folder, browser, "paced-1500000")
            elif arguments.capture:
                speed(arguments.capture, browser, {"overview": 10, "timeline": 3})
            else:
                subprocess.run(profiling(f"{folder}/run", 5_000_000), check=True, stdout=subprocess.DEVNULL)
                speed(f"{folder}/run", browser, {"overview": 2, "timeline": 2})
        finally:
            browser.quit()


if __name__ == "__main__":
    main()

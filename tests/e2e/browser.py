"""A running `rafter view`, and a headless browser to look at it.

RAFTER_BROWSER=firefox runs every test of the pages in Firefox in place of Chromium.
"""

import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
from urllib.parse import urlencode

import pytest
from harness import RAFTER, ROOT, rafter


def require_pages():
    if "without its browser pages" in rafter("view", status=2).stderr and not os.environ.get("CI"):
        pytest.skip("built without Node")


class Server:
    def __init__(self, process):
        self.process = process
        self.printed = "".join(process.stdout.readline() for _ in range(2))
        self.url, port, self.token = re.search(
            r"(http://127.0.0.1:(\d+)/\?token=(\w+))", self.printed
        ).groups()
        self.port = int(port)

    def get(self, path, method="GET", headers=None, **parameters):
        """The status and the body."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(
                method, f"{path}?{urlencode({'token': self.token, **parameters})}", headers=headers or {}
            )
            response = connection.getresponse()
            return response.status, response.read().decode()

    def ask(self, question, **parameters):
        status, body = self.get(f"/api/{question}", **parameters)
        assert status == 200, body
        return json.loads(body)


@contextlib.contextmanager
def served(*arguments, command=("view", "--random-port")):
    require_pages()
    with subprocess.Popen(
        [RAFTER, *command, *map(str, arguments)], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
    assert process.returncode == 0


def program(name):
    path = shutil.which(name, path=f"{ROOT}/.deps/geckodriver/bin:{os.environ['PATH']}")
    if not path and not os.environ.get("CI"):
        pytest.skip(f"{name} is not installed")
    return path


def start_chromium(downloads):
    driver = program("chromedriver")
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    for flag in "headless disable-gpu disable-quic disable-background-networking disable-component-update window-size=1400,1000".split():
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.add_experimental_option(
        "prefs",
        {
            "download.default_directory": str(downloads),
            "profile.default_content_setting_values.automatic_downloads": 1,
        },
    )
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(driver), options=options)


def start_firefox(downloads, log):
    driver, firefox = program("geckodriver"), program("firefox-esr")
    from selenium import webdriver
    from selenium.webdriver.firefox.service import Service

    options = webdriver.FirefoxOptions()
    options.binary_location = os.path.realpath(firefox)
    for flag in "--headless --width=1400 --height=1000".split():
        options.add_argument(flag)
    preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "browser.download.viewableInternally.enabledTypes": "",
        "devtools.console.stdout.content": True,
        # Firefox then looks up no host, so it cannot reach its maker's services.
        "network.dns.disabled": True,
    }
    for name, value in preferences.items():
        options.set_preference(name, value)
    return webdriver.Firefox(service=Service(driver, log_path=str(log)), options=options)


class Browser:
    def __init__(self, downloads, name=None):
        self.is_firefox = (name or os.environ.get("RAFTER_BROWSER")) == "firefox"
        self.downloads = downloads
        self.log, self.log_read = downloads.with_suffix(".log"), 0
        self.driver = start_firefox(downloads, self.log) if self.is_firefox else start_chromium(downloads)

    @contextlib.contextmanager
    def served(self, *arguments):
        """Leaves the page before the server stops, or a late request would count as a complaint."""
        with served(*arguments) as server:
            try:
                yield server
            finally:
                self.driver.get("about:blank")

    def resize(self, width, height):
        """Of the page, whatever the browser puts around it."""
        more = self.driver.execute_script("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        self.driver.set_window_size(width + more[0], height + more[1])

    def until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, 30, 0.03).until(lambda _: condition())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return self.until(lambda: self.all(selector))[0]

    def settle(self):
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")
        self.until(lambda: self.all("main") and not self.all(".loading, [aria-busy=true]"))

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.settle()

    def click(self, selector):
        element = self.one(selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()
        self.settle()

    def type(self, selector, text):
        self.one(selector).send_keys(text)
        self.settle()

    def mouse(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def rows(self, card):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(row => [...row.cells].map(cell => cell.textContent))",
            f"[data-card='{card}'] tbody tr",
        )

    def saved(self, button, name):
        self.click(button)
        # Firefox makes an empty file first.
        self.until(lambda: (self.downloads / name).exists() and (self.downloads / name).stat().st_size)
        return (self.downloads / name).read_bytes()

    def complaints(self):
        """What the console has shown since the last call."""
        if self.is_firefox:
            lines = self.log.read_text(errors="replace").splitlines()
            new, self.log_read = lines[self.log_read :], len(lines)
            # The log has Firefox's own errors too, which name one of its modules.
            errors = [line for line in new if line.startswith(("JavaScript error: ", "console.error: (new "))]
            return [line for line in errors if re.search(r"http://127|file://", line)]
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

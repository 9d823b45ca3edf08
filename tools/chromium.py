"""A headless Chromium that talks to no network of its own accord, for tests and benchmarks."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-smooth-scrolling",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1440,1000",
)


def program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise RuntimeError(f"{name} is not on PATH; install Debian's chromium and chromium-driver")
    return path


@contextmanager
def chromium() -> Iterator[WebDriver]:
    """Its "browser" log has the console, and its "performance" log the requests."""
    options = Options()
    options.binary_location = program("chromium")
    options.arguments.extend(FLAGS)
    if os.geteuid() == 0:
        options.arguments.append("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = WebDriver(service=Service(program("chromedriver")), options=options)
    try:
        yield driver
    finally:
        driver.quit()

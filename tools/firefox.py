"""A headless Firefox that talks to no network of its own accord, for tests."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from selenium.webdriver.firefox.options import Options
from selenium.webdriver.firefox.service import Service
from selenium.webdriver.firefox.webdriver import WebDriver

GECKODRIVER = Path(__file__).resolve().parents[1] / ".cache/geckodriver/bin/geckodriver"
# Besides those that the driver sets, which stop updates, telemetry and remote settings.
PREFERENCES: dict[str, bool | int] = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "general.smoothScroll": False,
    "ui.systemUsesDarkTheme": 0,
}


@contextmanager
def firefox(log: Path) -> Iterator[WebDriver]:
    """The log gets a line with "JavaScript error" for each error in a page."""
    program = shutil.which("firefox-esr")
    if not program:
        raise RuntimeError("firefox-esr is not on PATH; install it from Debian")
    options = Options()
    options.binary_location = program
    options.arguments.append("--headless")
    options.preferences.update(PREFERENCES)
    driver = WebDriver(service=Service(str(GECKODRIVER), log_path=str(log)), options=options)
    try:
        yield driver
    finally:
        driver.quit()

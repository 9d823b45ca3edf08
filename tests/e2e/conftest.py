"""Fixtures that several test files share."""

import pytest
from chromium import chromium


@pytest.fixture(scope="session")
def browser():
    """One headless Chromium for the whole run, driven by Selenium."""
    with chromium() as driver:
        yield driver

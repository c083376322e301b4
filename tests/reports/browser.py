"""Headless Chromium, kept off the network."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium")
_QUIET = "gpu", "quic", "background-networking", "component-update", "sync"


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = [f"--disable-{feature}" for feature in _QUIET]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def wait_until_drawn(page):
    page.wait_for_selector("#layer[aria-busy=false]")

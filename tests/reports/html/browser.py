"""The system's Chromium, in a network namespace that holds only loopback."""

import shlex
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support import offline


def obstacle():
    return offline.obstacle() if shutil.which("chromium") else "chromium is not installed"


@contextmanager
def chromium():
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        launcher = Path(folder, "chromium")
        launcher.write_text(
            f'#!/bin/sh\nexec {shlex.join([*offline.PREFIX, shutil.which("chromium")])} "$@"\n'
        )
        launcher.chmod(0o755)
        flags = [
            "--disable-background-networking",
            "--disable-component-update",
            "--no-pings",
            "--disable-lcd-text",
        ]
        with playwright.chromium.launch(executable_path=launcher, args=flags) as browser:
            yield browser


def visit(browser, report, **options):
    """The page once it lists its trials, and a growing list of its errors and other requests."""
    page, trouble, address = browser.new_page(**options), [], report.absolute().as_uri()
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url == address or trouble.append(request.url))
    page.goto(address)
    page.locator("#count", has_text="match").wait_for()
    return page, trouble

"""The system's Chromium and Firefox, with Playwright's driver, in a network namespace with only loopback."""

import os
import shlex
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import playwright
from playwright.sync_api import sync_playwright

from tests.support import offline

AXE = Path(__file__).parents[3] / ".venv/clients/lib/node_modules/axe-core/axe.min.js"
_PROGRAMS = {"chromium": ("chromium",), "firefox": ("firefox-esr", "firefox")}
_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-pings",
    "--disable-lcd-text",
]
_FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
}
_NO_OVERRIDES = dict.fromkeys(("color_scheme", "contrast", "forced_colors", "reduced_motion"), "null")
"""Playwright cannot override them in stock Firefox, so a browser is started in its colour scheme."""


def _program(name):
    return next(filter(None, map(shutil.which, _PROGRAMS[name])), None)


def obstacle(name):
    return offline.obstacle() if _program(name) else f"{name} is not installed"


@contextmanager
def launched(name, scheme="light"):
    """Playwright drives stock Firefox by WebDriver BiDi, on a port that only its driver can reach."""
    with tempfile.TemporaryDirectory() as folder:
        node, launcher = Path(playwright.__file__).parent / "driver/node", Path(folder, "node")
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*offline.PREFIX, str(node)])} "$@"\n')
        launcher.chmod(0o755)
        shade = int(scheme == "light")
        if name == "firefox":
            preferences = _FIREFOX_PREFERENCES | {"layout.css.prefers-color-scheme.content-override": shade}
            options = {"channel": "moz-firefox", "firefox_user_prefs": preferences}
        else:
            options = {"args": [*_CHROMIUM_FLAGS, f"--blink-settings=preferredColorScheme={shade}"]}
        with patch.dict(os.environ, PLAYWRIGHT_NODEJS_PATH=str(launcher)):
            driver = sync_playwright().start()
        try:
            with getattr(driver, name).launch(executable_path=_program(name), **options) as browser:
                yield browser
        finally:
            driver.stop()


def visit(browser, report, place="", **options):
    """The page once it lists its trials, and a growing list of its errors and other requests."""
    page, trouble, address = browser.new_page(**_NO_OVERRIDES, **options), [], report.absolute().as_uri()
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda it: it.url.startswith((address, "data:")) or trouble.append(it.url))
    page.goto(address + place)
    page.locator("#count", has_text="match").wait_for()
    return page, trouble

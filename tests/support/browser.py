"""Launches Chromium, installing it if needed, and records each page's errors and requests."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 90_000
_EXECUTABLE_NAMES = ("chromium", "chromium-browser", "google-chrome")


@contextmanager
def open_chromium():
    expect.set_options(timeout=TIMEOUT_MS)
    # Test files run in parallel, and none may use a browser that another is still installing.
    with FileLock(Path(tempfile.gettempdir(), f"crowdgauge-chromium-{os.geteuid()}.lock")):
        executable_path = _find_or_install_chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path, args=["--disable-gpu"])


def _find_or_install_chromium():
    """Return the executable's path, or None for Playwright's own build."""
    system_path = next(filter(None, map(shutil.which, _EXECUTABLE_NAMES)), None)
    if path := os.environ.get("CROWDGAUGE_CHROMIUM", system_path):
        return path
    if shutil.which("apt-get") and os.geteuid() == 0:
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        packages = ["chromium", "fonts-dejavu-core", "libatomic1"]  # Playwright needs libatomic1.
        for apt_arguments in (["update"], ["install", "--no-install-recommends", *packages]):
            subprocess.run(["apt-get", "-qq", *apt_arguments], env=environment, check=True)
        return shutil.which("chromium")
    subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return None


class Tab:
    """A page in a new browser profile.

    Attributes:
        errors: Console errors and warnings, including Content Security Policy violations.
        requests: Every requested URL.
    """

    def __init__(self, browser, **options):
        default_options = {"viewport": {"width": 1280, "height": 800}, "locale": "en-GB"}
        self.page = page = browser.new_context(**default_options | options).new_page()
        self.errors, self.requests = [], []
        page.set_default_timeout(TIMEOUT_MS)
        page.on("console", self._record_console_message)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))

    def close(self):
        self.page.context.close()

    def click_control(self, name):
        """Click the button or link whose accessible name is exactly `name`."""
        button, link = (
            self.page.get_by_role(role, name=name, exact=True) for role in ("button", "link")
        )
        button.or_(link).click()

    def get_region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def save_screenshot(self, name):
        """Save light and dark screenshots, if CROWDGAUGE_SCREENSHOTS names a directory."""
        if directory := os.environ.get("CROWDGAUGE_SCREENSHOTS"):
            for scheme in ("dark", "light"):
                self.page.emulate_media(color_scheme=scheme)
                self.page.wait_for_timeout(300)
                self.page.screenshot(path=Path(directory, f"{name}-{scheme}.png"), full_page=True)

    def _record_console_message(self, message):
        if message.type in ("error", "warning"):
            self.errors.append(f"{message.text} {message.location.get('url')}")

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
lazy from playwright.sync_api import sync_playwright

lazy from benchmarks.pages import CHROMIUM, launch_chromium

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=600)  # --hypothesis-profile
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The directory of real data and R's values, which belong to other people and are not in the repository."""
    directory = Path(os.environ.get("MEDML_REFERENCE_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
    if not directory.is_dir():
        reason = f"no reference data at {directory}; set MEDML_REFERENCE_DATA"
        if os.environ.get("MEDML_REQUIRE_REFERENCE") == "1":
            pytest.fail(reason)
        pytest.skip(reason)
    return directory


@pytest.fixture(scope="session")
def medml():
    """Runs the real command: `medml("run", config, "cv")`. Fails the test unless it ends with `status`."""

    def run_command(*arguments, status=0, **options):
        command = [sys.executable, "-m", "medml", *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
        assert process.returncode == status, process.stdout + process.stderr
        return process

    return run_command


@pytest.fixture(scope="session")
def browser():
    if not CHROMIUM:
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def open_page(browser):
    """Return a function that opens a file in a new tab of the test's browser context: `open_page(path, width=390)`.

    The test fails on any console error, uncaught exception, alert, or request for anything but the page itself.
    """
    context = browser.new_context(offline=True)
    context.set_default_timeout(20_000)
    errors = []

    def handle_dialog(dialog):
        if dialog.type == "alert":
            errors.append(f"alert: {dialog.message}")
        dialog.accept()

    def open_tab(path, width=1280, height=800):
        page, allowed_prefixes = context.new_page(), (path.as_uri(), "data:", "blob:")
        page.set_viewport_size({"width": width, "height": height})
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: request.url.startswith(allowed_prefixes) or errors.append(request.url))
        page.on("dialog", handle_dialog)
        page.goto(path.as_uri())
        return page

    yield open_tab
    context.close()
    assert errors == []

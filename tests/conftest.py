import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from .loopback import Loopback
from .paths import RECORDINGS

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Other projects' recordings are not part of this repository.
collect_ignore = [] if RECORDINGS.is_dir() else ["real_traffic"]


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture
def server():
    with Loopback() as running:
        yield running
    assert not running.ran_out_of_patience


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Playwright keeps an event loop running, so it lives for one module."""
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("STREAMPARSE_NO_SKIPS"):
        report.outcome = "failed"
    return report

import pytest
from playwright.sync_api import expect

from tests.browser.lab import require_chromium, running_lab

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    require_chromium()
    with running_lab(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture
def lab(server):
    """Every browser test also checks that nothing left the machine and no script failed."""
    server.outside_requests.clear()
    server.page_errors.clear()
    yield server
    assert (server.outside_requests, server.page_errors) == ([], [])

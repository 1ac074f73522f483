import pytest

from tests.support.plain_client import Api
from tests.support.server import Server


@pytest.fixture(scope="session")
def server():
    """Without keys, and with limits small enough to reach quickly."""
    with Server("--max-message-bytes", "1000000", "--max-buffered-bytes", "2000000", "--max-targets", "20") as running:
        yield running
        assert "Traceback" not in running.log()


@pytest.fixture
def api(server):
    with Api(server.url) as client:
        yield client

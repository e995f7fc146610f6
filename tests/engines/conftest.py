import pytest
from threadpoolctl import threadpool_limits

from tests.engines.devices import opened


@pytest.fixture
def device(request, monkeypatch, tmp_path):
    """Its parameter is one of `devices.ENGINES`."""
    with threadpool_limits(1):  # As in a run.
        yield opened(request.param, monkeypatch, tmp_path)

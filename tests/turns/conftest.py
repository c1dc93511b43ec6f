import threading

import pytest

from streamparse._turns import retries

from .playing import WAYS, Player


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_BACKOFF", 0.001)


@pytest.fixture(params=WAYS)
def play(request, server):
    return Player(request.param, server.url)


@pytest.fixture
def never():
    """Set when the test is over, so whatever waits for it cannot have been waited for."""
    event = threading.Event()
    yield event
    event.set()

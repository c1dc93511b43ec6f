import pytest

from streamparse.bench import _awkward


@pytest.fixture
def few_cases(monkeypatch):
    """For tests of what `compare` does with the points, whichever streams give them."""
    cases = _awkward.cases()
    monkeypatch.setattr(_awkward, "cases", lambda: {n: cases[n] for n in ("plain", "cut in text")})

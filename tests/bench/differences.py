"""Comparing two messages in full, for the tests and the benchmarks."""

from streamparse.bench._checking import _differences, _first


def first_difference(got, expected):
    """In content or not, and in either's keys."""
    return _first(_differences(got, expected)) or _first(
        (path, b, a) for path, a, b in _differences(expected, got)
    )

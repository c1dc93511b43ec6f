"""The fuzzers' checks hold on their seeds, and on seeds in which one JSON value is swapped."""

import random
import re

import pytest

from .targets import TARGETS

ODD_VALUES = [
    b"null",
    b"true",
    b"-1",
    b"1.5",
    b'""',
    b'"\\ud800"',
    b"[]",
    b"[{}]",
    b"{}",
    b'{"a":[]}',
]
VALUE = re.compile(rb'(?<=":) ?("[^"\\]*"|[0-9.]+|null|\{[^{}]*\}|\[[^\[\]]*\])')


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_and_odd_values(name):
    check, seeds = TARGETS[name]
    rng = random.Random(name)
    for seed in seeds:
        check(seed)
        for found in VALUE.finditer(seed):
            check(seed[: found.start()] + rng.choice(ODD_VALUES) + seed[found.end() :])

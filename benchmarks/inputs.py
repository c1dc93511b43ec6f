from collections import deque

from streamparse.bench._workloads import by_event, generated


def long_stream(seed=0, scale=1):
    """Long text, then a long tool input."""

    def contents(g):
        return [
            [
                g.text(40_000 * scale),
                g.call("write_file", path="a.py", content=g.code(24_000 * scale)),
            ]
        ]

    return generated("long", contents, seed).bodies[0]


LONG = long_stream()
LONG_EVENTS = len(by_event(LONG))


def drain(iterable):
    deque(iterable, maxlen=0)

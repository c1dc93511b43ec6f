from collections import deque

from streamparse.bench._race import machine
from streamparse.bench._workloads import by_event, generated, long_contents


def long_stream(seed=0, scale=1):
    return generated("long", lambda g: long_contents(g, scale), seed).bodies[0]


IS_COMPILED = machine()["build"] == "compiled"
LONG = long_stream()
LONG_EVENTS = len(by_event(LONG))


def drain(iterable):
    deque(iterable, maxlen=0)

"""The upstream and the clients on one core and one event loop, and relays on another core."""

import asyncio
import os
import resource
from contextlib import ExitStack, contextmanager
from functools import partial

import uvloop

from .browser import Tab
from .processes import relay_process
from .upstream import Connection, Upstream

MOST_SECONDS = 120
OPEN_FILES = 8192


@contextmanager
def pinned(cores):
    """A process that is started meanwhile stays on these cores, with all its threads."""
    if not cores:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


class Rig(ExitStack):
    def __init__(self, pin=True):
        super().__init__()
        can_pin = pin and hasattr(os, "sched_getaffinity")
        self.cores = sorted(os.sched_getaffinity(0)) if can_pin else []
        self.upstream = Upstream()

    def __enter__(self):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        self.enter_context(pinned(self.cores[:1]))
        self.runner = self.enter_context(asyncio.Runner(loop_factory=uvloop.new_event_loop))
        connect = partial(Connection, self.upstream)
        server = self.run(
            self.runner.get_loop().create_server(connect, "127.0.0.1", 0, backlog=2048)
        )
        self.callback(server.close)
        self.port = server.sockets[0].getsockname()[1]
        return self

    def relay(self, name):
        return relay_process(name, self.port, partial(pinned, self.cores[-1:]))

    def tab(self, relay):
        return Tab(relay.port, self.upstream)

    def run(self, job):
        return self.runner.run(asyncio.wait_for(job, MOST_SECONDS))

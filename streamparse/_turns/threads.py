"""Threads for `run`. One that has done its work waits a moment for more.

A new thread costs several times as much as waking one. The standard pool will not do: it has a
size, and the interpreter waits at exit for a read that has stalled in it.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from queue import Empty, SimpleQueue
from threading import Thread

from .signals import ThreadSignal

_LONGEST_IDLE = 1.0

_Inbox = SimpleQueue[tuple[Context, Callable[[], None], ThreadSignal]]
_idle: list[_Inbox] = []
"""Whoever takes an inbox off this list has its thread: to give it work, or to end it."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def start(work: Callable[[], None], context: Context) -> ThreadSignal:
    """Run `work` at once in a thread that does nothing else. The signal is set when it is done."""
    task = context, work, (done := ThreadSignal())
    try:
        _idle.pop().put(task)
    except IndexError:
        inbox = _Inbox()
        inbox.put(task)
        thread = Thread(target=_serve, args=[inbox], name="streamparse", daemon=True)
        Context().run(thread.start)  # it might inherit the caller's variables, and keep them alive
    return done


def _serve(inbox: _Inbox) -> None:
    while True:
        try:
            context, work, done = inbox.get(timeout=_LONGEST_IDLE)
        except Empty:
            with suppress(ValueError):  # it has been taken, so work is on its way
                _idle.remove(inbox)
                return
        else:
            context.run(work)
            del context, work  # or an idle thread would keep the client alive
            _idle.append(inbox)
            done.set()

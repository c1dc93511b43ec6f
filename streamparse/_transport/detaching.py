"""The context for work that leaves its caller's stack for a thread or a task of its own."""

from collections.abc import Callable
from contextvars import Context, copy_context

carriers: set[Callable[[], None]] = set()
"""Each runs in the new context but on the caller's stack, to note what only that stack shows."""


def context() -> Context:
    copy = copy_context()
    for carry in tuple(carriers):
        copy.run(carry)
    return copy

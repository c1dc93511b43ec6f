"""A task group whose block raises its errors as they are, not in an exception group."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anyio.abc import TaskGroup


@asynccontextmanager
async def background() -> AsyncIterator["TaskGroup"]:
    """The tasks are cancelled when the block ends."""
    import anyio

    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
            tasks.cancel_scope.cancel()
        return
    except BaseExceptionGroup as group:
        if len(group.exceptions) > 1:
            raise
        error = group.exceptions[0]
    raise error  # outside the handler, so that the group does not become its context

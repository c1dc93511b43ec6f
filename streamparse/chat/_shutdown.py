"""Hearing that the process has been asked to end.

ASGI tells an application only once its responses have ended, and a server waits for those as long
as it takes. By then the process may have been killed.
"""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def after_sigterm(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    """Call `action` on this loop, `seconds` after a SIGTERM. The server's handler still runs."""
    loop, servers_handler = asyncio.get_running_loop(), signal.getsignal(signal.SIGTERM)
    if not callable(servers_handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def handler(number: int, frame: FrameType | None) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(loop.call_later, seconds, action)
        servers_handler(number, frame)

    signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGTERM) is handler:
            signal.signal(signal.SIGTERM, servers_handler)

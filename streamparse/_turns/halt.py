"""Telling work in another thread or task that it is no longer wanted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import RLock


class Halt:
    def __init__(self) -> None:
        self.is_set = False
        self._lock = RLock()
        self._callbacks: list[Callable[[], None]] = []

    def set(self) -> None:
        with self._lock:
            if not self.is_set:
                self.is_set = True
                for callback in self._callbacks:
                    callback()

    @contextmanager
    def calling(self, callback: Callable[[], None]) -> Iterator[None]:
        """A halt before or during this block calls `callback`. One after it never does."""
        with self._lock:
            if self.is_set:
                callback()
            self._callbacks.append(callback)
        try:
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)

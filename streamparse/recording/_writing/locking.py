"""A lock on an open file, which holds between processes and between opens in one process."""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

if sys.platform == "win32":
    import msvcrt

    _FAR_BYTE = 2**40  # a locked byte cannot be read, so it lies past the end of any recording

    def _set_lock(descriptor: int, is_held: bool) -> None:
        os.lseek(descriptor, _FAR_BYTE, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if is_held else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _set_lock(descriptor: int, is_held: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX if is_held else fcntl.LOCK_UN)


@contextmanager
def locked(descriptor: int) -> Iterator[None]:
    """On a file system that has no locks, the block runs without one."""
    is_held = _acquire(descriptor)
    try:
        yield
    finally:
        if is_held:
            _set_lock(descriptor, False)


def _acquire(descriptor: int) -> bool:
    while True:
        try:
            _set_lock(descriptor, True)
            return True
        except OSError as error:
            if sys.platform != "win32" or error.errno != errno.EACCES:
                return False
        time.sleep(0.001)  # Windows' own waiting goes by whole seconds

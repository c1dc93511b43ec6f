"""Writing to standard output and standard error."""

import errno
import re
import sys
from contextlib import suppress

from ..ui._text import printable

# JSON leaves DEL and the C1 controls unescaped, and some terminals act on them.
_RAW_CONTROL = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


def write_json(data: bytes) -> None:
    if data:
        if sys.stdout.isatty():
            data = _RAW_CONTROL.sub(lambda found: b"\\u%04x" % found[0][-1], data)
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def complain(where: str | None, text: str) -> None:
    with suppress(OSError):  # with nobody to tell, the work and its exit status still count
        print(printable(": ".join(filter(None, ["streamparse", where, text]))), file=sys.stderr)


def reason(error: Exception) -> str:
    if isinstance(error, IsADirectoryError):
        return "this is a folder; name the files in it, as in FOLDER/*.sse"
    if getattr(error, "errno", None) == errno.EBADF:
        return "a standard stream is closed"
    return getattr(error, "strerror", None) or str(error)

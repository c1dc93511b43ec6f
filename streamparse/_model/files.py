"""Files in base64 sources. They are read as they come in, so that a history holds only JSON."""

from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Iterator
from typing import Any

Reader = Callable[[Any], str]


def with_files(content: Any, read: Reader) -> Any:
    """Blocks with each file replaced by `read(file)`. A call's input is left alone."""
    if isinstance(content, (list, tuple, Iterator)) and not hasattr(content, "read"):
        return [with_files(item, read) for item in content]
    if not isinstance(content, dict):
        return content
    if content.get("type") == "base64" and not isinstance(content.get("data", ""), str):
        return {**content, "data": read(content["data"])}
    inner = {key: with_files(content[key], read) for key in ("source", "content") if key in content}
    return {**content, **inner}


def encode_file(file: Any) -> str:
    try:
        data = _contents(file)
    except OSError as error:
        raise ValueError(f"cannot read the file of a base64 source: {error}") from error
    if not isinstance(data, (bytes, bytearray, memoryview)):
        raise TypeError(
            "the data of a base64 source is a base64 string, bytes, a Path or a binary file, "
            f"and this gives {type(data).__name__}"
        )
    if not data:
        raise ValueError("the file of a base64 source is empty, or has been read to its end")
    return b2a_base64(data, newline=False).decode()


def skip_file(file: Any) -> str:
    """For those who only look at a history, and must not use up its streams."""
    return ""


def join_lines(lines: Any) -> str:
    """Release 0.1.0 saved a stream as a list of its lines, each encoded by itself."""
    try:
        return encode_file(b"".join(map(a2b_base64, lines)))
    except (ValueError, TypeError):
        return ""


def _contents(file: Any) -> Any:
    if hasattr(file, "__fspath__"):
        with open(file, "rb") as opened:
            return opened.read()
    if not hasattr(file, "read"):
        return file
    start = file.tell() if hasattr(file, "seekable") and file.seekable() else None
    data = file.read()
    if start is not None:
        file.seek(start)  # the caller may give the same block again
    return data

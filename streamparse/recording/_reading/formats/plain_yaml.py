"""A cassette's YAML, loaded so that it can run no code and cannot swell."""

from collections.abc import Iterable
from typing import Any

from ...._model.limits import MAX_DEPTH
from ...._model.wire import JSONObject
from ...._transport.extras import require
from ..._items import MOST_HELD, FileFormatError


def load(text: bytes) -> JSONObject:
    yaml = require("yaml", "vcr", "reading a VCR cassette")
    loader: Any = type("Loader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    loader.add_constructor("!binary", loader.construct_yaml_binary)  # as Ruby spells it
    try:
        _check_shape(yaml.parse(text, loader), yaml)
        document = yaml.load(text, loader)
    except (
        yaml.YAMLError,
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        RecursionError,
    ) as error:
        # Not the error's whole text, which quotes the file and so perhaps a key.
        mark, why = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise _not_plain(f"{place}: {why or type(error).__name__}") from None
    return document if isinstance(document, dict) else {}


def _check_shape(events: Iterable[Any], yaml: Any) -> None:
    """The C loader has no limit but its stack, and keeps only the last of two equal keys."""
    size = lists = 0
    opened: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    for event in events:
        size += 1
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = len(event.value)
            size += len(event.value)
            lists += len(opened) == 1 and event.value in ("interactions", "http_interactions")
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, began = opened.pop()
            anchored[anchor] = size - began
        elif isinstance(event, yaml.AliasEvent):
            size += anchored.get(event.anchor, MOST_HELD)
        if len(opened) > MAX_DEPTH or size > MOST_HELD:
            raise _not_plain(": it is nested too deeply, or its aliases make it too large")
        if lists > 1:
            raise FileFormatError("the file is several cassettes joined: give them one by one")


def _not_plain(why: str) -> FileFormatError:
    return FileFormatError(f"the cassette is not plain YAML{why}")

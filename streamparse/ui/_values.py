"""The API's values in the form that a browser may be given."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from .._decoding import strict_json
from .._model.blocks import Block, OtherBlock, TextBlock, ThinkingBlock
from .._model.errors import LimitError
from .._model.wire import JSONObject

_SUSPECT_KEY = re.compile(rb'"(__proto__|prototype)":')


def part_metadata(block: Block) -> JSONObject | None:
    if isinstance(block, ThinkingBlock):
        return {"signature": block.signature}
    if isinstance(block, OtherBlock):
        return {"redactedData": readable(block.extra.get("data"))}
    if isinstance(block, TextBlock) and block.citations:
        citations = [
            {key: value for key, value in citation.items() if key != "url" or is_link(value)}
            for citation in unencrypted(block.citations)
        ]
        return {"citations": [citation for citation in citations if not _is_refused(citation)]}
    return None


def is_link(url: Any) -> bool:
    """A front end puts the URL in a link, where another scheme could run a script."""
    return isinstance(url, str) and url.lower().startswith(("http://", "https://"))


def unencrypted(content: Any) -> Any:
    """Only the API can read these fields, and they are most of a search's bytes."""
    if isinstance(content, list):
        return [unencrypted(item) for item in content]
    if isinstance(content, dict):
        return {key: value for key, value in content.items() if not key.startswith("encrypted_")}
    return content


def as_output(content: Any) -> Any:
    """The object or array that a result's text spells, or else its content."""
    match content:
        case str(text) | [{"type": "text", "text": str(text)}] if text.lstrip()[:1] in ("{", "["):
            with suppress(ValueError, LimitError):
                return strict_json.decode(text)
    return content


def readable(value: Any) -> Any:
    """The reader rejects a whole chunk for some keys, so a value with one goes as JSON text."""
    encoded = msgspec.json.encode(value)
    return encoded.decode() if _SUSPECT_KEY.search(encoded) and _is_refused(value) else value


def _is_refused(value: Any) -> bool:
    match value:
        case {"__proto__": _} | {"constructor": {"prototype": _}}:
            return True
        case dict():
            return any(map(_is_refused, value.values()))
    return isinstance(value, list) and any(map(_is_refused, value))

"""An event that nests too deeply only in a tool input, which must cost no more than that call."""

import re

from .._decoding import strict_json
from .._model.limits import MAX_DEPTH

_TOKENS = re.compile(rb'("input"\s*+:\s*+)?+([\[{])|([\]}])|"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def quote_deep_inputs(data: bytes) -> bytes:
    """The same JSON with each such input as a string, which its call then reads on its own."""
    parts: list[bytes] = []
    copied = depth = input_start = input_depth = 0
    is_too_deep = False
    for token in _TOKENS.finditer(data):
        if token[2]:
            depth += 1
            if token[1] and not input_depth:
                input_start, input_depth, is_too_deep = token.start(2), depth, False
            if depth >= MAX_DEPTH:
                is_too_deep = True
                if not input_depth and depth > MAX_DEPTH:
                    return data
        elif token[3]:
            if depth == input_depth > 0:
                input_depth = 0
                if is_too_deep:
                    text = data[input_start : token.end()].decode(errors="replace")
                    parts += data[copied:input_start], strict_json.encode(text)
                    copied = token.end()
            depth -= 1
    return b"".join([*parts, data[copied:]])

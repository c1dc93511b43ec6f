"""Any text as the tokens of JSON in an event stream. Damage is never an error: it has to stay."""

import re
from typing import Literal, TypeAlias

from msgspec import Struct

from .stand_ins import unescaped

Holds: TypeAlias = Literal["api", "data", "input"]

_WORD = r'[^ \t\r\n{}\[\]:,"]++'
_UNQUOTED = rf"(?P<mark>[{{}}\[\]:,])|(?P<bare>{_WORD}(?:[ \t]++{_WORD})*+)"
_LINE = re.compile(r"[^\r\n]*")
IN_JSON = re.compile(rf'"(?P<string>(?:[^"\\]++|\\[^\r\n]?)*+)"?|{_UNQUOTED}')
IN_A_BODY = re.compile(
    r"(?:(?<![^\r\n])|(?<=\A\ufeff))"
    r"(?:event:[ ]?(?P<event>[^\r\n]*+)|(?P<field>(?:data|id|retry)(?=:)|data(?![^\r\n])))"
    r'|"(?P<string>(?:[^"\\\r\n]++|\\[^\r\n]?)*+)"?'
    rf"|\A\ufeff|\[DONE\]|(?P<blank>\n[\r\n]|\r\r)|{_UNQUOTED}"
)


class Scope(Struct, eq=False):
    """An object, an array, or the text around them."""

    parent: "Scope | None" = None
    key: str = ""
    """The key that it stands under. An array's items stand under the array's."""
    is_object: bool = False
    fields: dict[str, str] = {}
    """Its strings and numbers so far, to look up such as `type` in."""
    holds: Holds = "api"
    """The API's fields, or else the user's or the model's data, such as a call's input."""


class Token(Struct):
    kind: Literal["event", "field", "key", "string", "bare", "scope"]
    start: int
    spelled: str
    scope: Scope
    key: str


def tokens(text: str, pattern: re.Pattern[str]) -> list[Token]:
    """All that lies between them is punctuation, white space, `event:`, `[DONE]` or a BOM."""
    found: list[Token] = []
    scope = outside = Scope()
    key, expects_key, is_stream = "", False, False
    # An event's JSON goes on in its next data line, whatever other lines stand between.
    data_end, after_data = None, (outside, "", False)
    for match in pattern.finditer(text):
        if not (group := match.lastgroup):
            continue
        start, spelled = match.start(group), match[group]
        if data_end is not None and start >= data_end:
            data_end, after_data = None, (scope, key, expects_key)
            scope, key, expects_key = outside, "", False
        if group == "event" or (group == "blank" and is_stream):  # a cut event ends here
            scope, key, expects_key = after_data = outside, "", False
        if group == "event":
            found.append(Token("event", start, spelled, scope, key))
        elif group == "field":
            is_stream = True
            if spelled == "data":
                scope, key, expects_key = after_data
                data_end = _LINE.match(text, start).end()  # type: ignore[union-attr]
            found.append(Token("field", start, spelled, scope, key))
        elif group == "string" and expects_key:
            key, expects_key = unescaped(spelled), False
            found.append(Token("key", start, spelled, scope, key))
        elif group in ("string", "bare"):
            found.append(Token("bare" if group == "bare" else "string", start, spelled, scope, key))
            scope.fields[key] = spelled
        elif spelled in ("{", "["):
            scope = Scope(scope, key, is_object=spelled == "{")
            expects_key = scope.is_object
            found.append(Token("scope", start, "", scope, key))
        elif spelled in ("}", "]") and scope.parent:
            scope, key, expects_key = scope.parent, scope.key, False
        elif spelled == ",":
            key, expects_key = ("", True) if scope.is_object else (key, False)
    return found

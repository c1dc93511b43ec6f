"""A parser's settings, as the code that assembles messages sees them."""

from typing import TypedDict

from msgspec import Struct

from .._model.errors import ProtocolError
from .._model.events import Notice
from .._model.limits import Limits


class ParserOptions(TypedDict, total=False):
    fields: bool
    strict: bool
    limits: Limits


class Options(Struct, frozen=True):
    fields: bool
    strict: bool
    limits: Limits

    def notice(self, code: str, detail: str) -> Notice:
        """Call this before acting on the departure, since it raises when strict."""
        if self.strict:
            raise ProtocolError(f"{detail} ({code})")
        return Notice(code, detail)


DEFAULT_OPTIONS = Options(fields=False, strict=False, limits=Limits())

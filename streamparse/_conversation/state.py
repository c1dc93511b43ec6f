"""The saved form of a conversation. Every release must open what earlier releases saved.

The structs that `State` holds are part of the format: a change to their fields needs a new
version, and a migration here.
"""

import json
from typing import Any

import msgspec
from msgspec import Struct

from .._assembly.options import Options
from .._decoding import strict_json
from .._model.message import Message
from .history import History
from .settings import Settings

FORMAT = "streamparse.conversation"
VERSION = 1


class State(Struct):
    settings: Settings
    history: History
    responses: list[Message]
    end_reason: str | None
    options: Options


def dump(state: State) -> str:
    saved = {"format": FORMAT, "version": VERSION, **msgspec.to_builtins(state)}
    return strict_json.encode(saved).decode()


def load(saved: Any) -> State:
    try:
        text = saved if isinstance(saved, (str, bytes)) else strict_json.encode(saved)
        document = json.loads(text)  # what was saved may nest deeper than what a stream may
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError("it does not come from Conversation.state()")
        if (version := document.get("version")) != VERSION:
            raise ValueError(
                f"it has version {version!r}, and this release reads {VERSION}: upgrade"
            )
        return msgspec.convert(document, State)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"cannot restore this conversation: {error}") from None

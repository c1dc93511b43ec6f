"""The stored form of a chat: one record for each turn. Every release must open earlier ones'.

A change to `Record` needs a new version, a migration here, and a file in `fixtures/`.
"""

import json
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from .._conversation.conversation import Conversation
from .._conversation.ledger import STOPPED_WHILE_RUNNING
from .._decoding import strict_json
from .._model.wire import JSONObject
from ..ui._chunks import Chunk, typed
from ..ui._ui_message import ui_message
from ._replaying import breaking_off, overtaken
from ._stores.store import Snapshot, StoreError

VERSION = 1
BROKEN_OFF = "The answer broke off. Please try again."
# They come from the application afresh, and the request may hold credentials.
_NOT_STORED = ("request", "fields", "strict", "limits")


class Record(Struct, kw_only=True):
    version: int = VERSION
    question: JSONObject
    """The user's UI message."""
    answer_id: str
    intent: str = "send"
    run_id: str | None = None
    """Both are of the request that began the turn."""
    runs: list[list[Any]]
    """The answer's chunks, a list for each run. A turn has a new run after it has waited."""
    is_running: bool = True
    kept: int = 0
    """How many of the model's earlier messages are unchanged, and so are not in `state`."""
    state: JSONObject = {}
    """What `Conversation.state()` gave."""

    @property
    def is_waiting(self) -> bool:
        """For a decision, or for the result of a tool of the browser's."""
        return not self.is_running and not self.state["end_reason"]

    def chunks(self, runs: slice = slice(None)) -> list[Chunk]:
        return [typed(chunk) for run in self.runs[runs] for chunk in run]

    def keep(self, state: JSONObject, earlier: list[JSONObject]) -> None:
        """`earlier` is the model's history before this turn."""
        messages, kept = state["messages"], len(earlier)
        if messages[:kept] != earlier:
            pairs = enumerate(zip(messages, earlier, strict=False))
            kept = next((n for n, (new, old) in pairs if new != old), len(messages))
        self.kept = kept
        self.state = {key: value for key, value in state.items() if key not in _NOT_STORED}
        self.state["messages"] = messages[kept:]

    def set_last_run(self, chunks: list[Chunk]) -> None:
        self.runs[-1] = msgspec.to_builtins(chunks)

    def encode(self) -> bytes:
        return strict_json.encode(self)


class _Versioned(Struct):
    version: int


_decode = msgspec.json.Decoder(Record).decode


def records_in(snapshot: Snapshot) -> list[Record]:
    """Two kinds of turn could not write their own end, and get one here: a turn whose worker died,
    and one that was waiting when the next began."""
    records = [_read(data) for data in snapshot.records]
    for record in records[:-1]:
        if record.is_waiting:
            record.runs[-1] += overtaken(record.chunks())
    for record in records[:-1] if snapshot.holder else records:
        if record.is_running:
            record.runs[-1] += breaking_off(record.chunks(), BROKEN_OFF)
    return records


def _read(data: bytes) -> Record:
    try:
        try:
            record = _decode(data)
        except msgspec.ValidationError:
            record = msgspec.json.decode(data, type=_Versioned)  # type: ignore[assignment]
    except ValueError as error:
        raise StoreError(f"a stored turn is damaged: {error}") from None
    if record.version != VERSION or not isinstance(record, Record):
        raise StoreError(f"a stored turn has version {record.version}, or is damaged: upgrade")
    return record


def ui_messages(records: list[Record], is_running: bool) -> list[JSONObject]:
    """A running answer is left out, since its stream gives it from its start."""
    messages = [m for r in records for m in (r.question, ui_message(r.chunks()))]
    return messages[:-1] if is_running else messages


def model_messages(records: list[Record]) -> list[JSONObject]:
    messages: list[JSONObject] = []
    for record in records:
        messages[record.kept :] = record.state["messages"]
    return messages


def conversation_after(
    records: list[Record], request: Mapping[str, Any], parser_options: Mapping[str, Any]
) -> Conversation:
    conversation = Conversation(request, **parser_options)
    if not records:
        return conversation
    last = records[-1]
    state = json.loads(conversation.state()) | last.state | {"messages": model_messages(records)}
    conversation = Conversation.restore(state)
    if last.is_running:  # nobody knows how far its tools came, so none of them may run again
        waiting = {call.id for call in conversation.deferred + conversation.elsewhere}
        for call in conversation.calls_to_run:
            if call.id not in waiting:
                conversation.add_result(call.id, STOPPED_WHILE_RUNNING, is_error=True)
        conversation.interrupt()
    return conversation

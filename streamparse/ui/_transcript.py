"""What a terminal shows of a stream, as passages and cards that fill in. No rendering is here."""

from collections import deque

import msgspec
from msgspec import Struct

from .._decoding.json_reader import hides_values
from .._model import events as ev
from .._model.blocks import OtherBlock, ToolCall, ToolResult
from .._model.message import Message
from .._model.wire import JSONObject, nested_text

_MOST_FIELDS = 12


class Passage(Struct, eq=False):
    style: str
    pieces: list[str] = []
    is_done: bool = True


class Card(Struct, eq=False):
    call: ToolCall
    response: int
    fields: dict[ev.Path, list[str]] = {}
    children: list["Card"] = []
    status: str = "writing"
    outcome: list[str] = []
    is_done: bool = False
    was_printed: bool = False


Entry = Passage | Card


class Transcript:
    def __init__(self) -> None:
        self.entries: deque[Entry] = deque()
        self._cards: dict[str, Card] = {}
        self._response = 0
        self._sources: dict[str, int] = {}
        self._marks: list[int] = []

    def take_done(self, keep_at_most: int) -> list[Entry]:
        """The oldest entries that can no longer change, and any more that there is no room for."""
        taken: list[Entry] = []
        while self.entries and (self.entries[0].is_done or len(self.entries) > keep_at_most):
            taken.append(self.entries.popleft())
            _mark_printed(taken[-1])
        return taken

    def add_prompt(self, text: str | None) -> None:
        if text:
            self._note("prompt", text)

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.TextDelta(_, text):
                self._passage("text").pieces.append(text)
            case ev.ThinkingDelta(_, text):
                self._passage("thinking").pieces.append(text)
            case ev.FieldDelta(call_id=id, path=path, text=text):
                self._field(id, path).append(text)
            case ev.FieldDone(call_id=id, path=path, value=value):
                is_leaf = not (value and isinstance(value, (dict, list)))
                if (is_leaf and path) or hides_values(path, value):
                    self._field(id, path)[:] = [value if isinstance(value, str) else _json(value)]
            case ev.MessageStarted(message):
                self._response += 1
                self._note("heading", f"response {self._response}: {message.model or 'no model'}")
            case ev.BlockStarted(_, ToolCall() as call):
                self._add_card(Card(call, self._response))
            case ev.BlockDone(_, OtherBlock() as block):
                self._note("note", f"[{block.type}]")
            case ev.BlockDone() if self._marks:
                self._passage("text").pieces += [f"[{n}]" for n in dict.fromkeys(self._marks)]
                self._marks.clear()
            case ev.CitationAdded(_, citation):
                self._marks.append(
                    self._sources.setdefault(_source(citation), len(self._sources) + 1)
                )
            case ev.CallReady(call):
                self._card_for(call).status = "waiting"
            case ev.CallDropped(call, reason):
                self._settle(call, "dropped", [f"dropped: {reason}"], is_done=True)
            case ev.CallFinished(call, result):
                status = "failed" if result.is_error else "running" if result.is_running else "done"
                self._settle(call, status, _summary(result), is_done=not result.is_running)
            case ev.Notice(_, detail):
                self._note("note", f"notice: {detail}")
            case ev.MessageDone(message):
                self._end_response("note", _usage(message))
            case ev.Failed(_, text):
                self._end_response("failed", f"failed: {text}")

    def _passage(self, style: str) -> Passage:
        """Cited text comes in many blocks, which read as one passage."""
        last = self.entries[-1] if self.entries else None
        if not isinstance(last, Passage) or last.is_done or last.style != style:
            self._append(last := Passage(style, is_done=False))
        return last

    def _append(self, entry: Entry) -> None:
        if self.entries and isinstance(self.entries[-1], Passage):
            self.entries[-1].is_done = True
        self.entries.append(entry)

    def _note(self, style: str, text: str) -> None:
        self._append(Passage(style, [text]))

    def _end_response(self, style: str, text: str) -> None:
        if self._sources:
            self._note("source", "\n".join(f"[{n}] {name}" for name, n in self._sources.items()))
        self._sources.clear()
        self._note(style, text)

    def _add_card(self, card: Card) -> Card:
        parent = self._cards.get(card.call.parent_id or "")
        self._cards[card.call.id] = card
        if parent and not parent.was_printed and not parent.call.parent_id:
            parent.children.append(card)
        else:
            self._append(card)
        return card

    def _card_for(self, call: ToolCall) -> Card:
        """A card that has been printed cannot change, so it is shown again."""
        card = self._cards.get(call.id)
        if card is None:
            return self._add_card(Card(call, self._response, {(): [_json(call.input)]}))
        return self._add_card(Card(call, card.response)) if card.was_printed else card

    def _field(self, call_id: str, path: ev.Path) -> list[str]:
        fields = self._cards[call_id].fields
        if path not in fields and len(fields) >= _MOST_FIELDS:
            fields[("...",)] = ["more fields"]
            return []
        return fields.setdefault(path, [])

    def _settle(self, call: ToolCall, status: str, outcome: list[str], is_done: bool) -> None:
        card = self._card_for(call)
        if card.response != self._response:
            outcome.append(
                f"called in response {card.response}, answered in response {self._response}"
            )
        card.status, card.outcome, card.is_done = status, outcome, is_done
        if is_done:
            del self._cards[call.id]


def _mark_printed(entry: Entry) -> None:
    if isinstance(entry, Card):
        for card in (entry, *entry.children):
            card.was_printed = True


def _summary(result: ToolResult) -> list[str]:
    if hits := result.search_hits:
        lines = [f"{hit.title or ''} <{hit.url}>" for hit in hits[:3]]
        return [*lines, f"and {len(hits) - 3} more"] if len(hits) > 3 else lines
    if document := result.document:
        return [f"{document.title or document.url}: {len(document.data):,} characters"]
    if output := result.output:
        printed = f"{output.stdout or ''}\n{output.stderr}".strip()
        return [*printed.split("\n")[:4], f"exit code {output.return_code}"]
    text = result.error_code or ", ".join(result.tool_references) or result.text
    return (text or _json(result.content)).strip().split("\n")[:4]


def _source(citation: JSONObject) -> str:
    names = [nested_text(citation, key) for key in ("title", "document_title", "url", "source")]
    return " ".join(filter(None, names)) or f"document {citation.get('document_index')}"


def _usage(message: Message) -> str:
    counts = [
        f"{count:,} {name.removesuffix('_tokens').replace('_', ' ')}"
        for name, count in message.usage.items()
        if name.endswith("_tokens") and isinstance(count, int) and count
    ]
    return f"{message.stop_reason}; tokens: {', '.join(counts) or 'none'}"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()

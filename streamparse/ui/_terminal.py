"""Showing a transcript: live on a terminal, and as plain text anywhere else."""

import threading
from collections.abc import Iterable, Iterator
from typing import TextIO, TypeAlias

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.panel import Panel
from rich.rule import Rule
from rich.segment import Segment, SegmentLines
from rich.text import Text

from .._model.events import Event, Failed, MessageDone
from ._text import printable
from ._transcript import Card, Entry, Passage, Transcript

Batch: TypeAlias = tuple[str | None, list[Event]]
"""A prompt, if one comes first, and events."""

_STYLES = {
    "prompt": "bold",
    "text": "",
    "thinking": "dim italic",
    "note": "dim",
    "source": "cyan",
    "writing": "blue",
    "waiting": "yellow",
    "running": "yellow",
    "done": "green",
    "failed": "red",
    "dropped": "red",
}
_FIELD_LINES = 6
_LINE_LENGTH = 200
# A card that waits holds back all that follows it, up to this many entries.
_BACKLOG = 100


def show(batches: Iterable[Batch], output: TextIO) -> None:
    if output.isatty():
        _show_live(batches, Console(file=output))
    else:
        _show_plain(batches, output)


def _show_plain(batches: Iterable[Batch], output: TextIO) -> None:
    transcript = Transcript()

    def write(keep_at_most: int) -> None:
        for entry in transcript.take_done(keep_at_most):
            output.write("\n".join(_plain_lines(entry)) + "\n")
            output.flush()

    for prompt, events in batches:
        transcript.add_prompt(prompt)
        for event in events:
            transcript.apply(event)
            if isinstance(event, (MessageDone, Failed)):
                write(0)
        write(len(transcript.entries))
    write(0)


def _show_live(batches: Iterable[Batch], console: Console) -> None:
    transcript, lock = Transcript(), threading.Lock()
    try:
        with Live(_Tail(transcript, lock), console=console, transient=True, refresh_per_second=20):
            for prompt, events in batches:
                with lock:
                    transcript.add_prompt(prompt)
                    for event in events:
                        transcript.apply(event)
                    done = transcript.take_done(_BACKLOG)
                if done:
                    console.print(Group(*map(_render, done)))
    finally:
        for entry in transcript.take_done(0):
            console.print(_render(entry))


class _Tail:
    """As much of the end of a transcript as fits the screen. Drawn from rich's own thread."""

    def __init__(self, transcript: Transcript, lock: threading.Lock) -> None:
        self._transcript, self._lock = transcript, lock

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        height, lines = max(console.height - 1, 1), list[list[Segment]]()
        with self._lock:
            latest = [_render(entry, height * console.width) for entry in self._transcript.entries]
        for renderable in reversed(latest):
            if len(lines) < height:
                lines[:0] = console.render_lines(renderable, options, pad=False)
        yield SegmentLines(lines[-height:], new_lines=True)


def _render(entry: Entry, most_characters: int = 0) -> RenderableType:
    if isinstance(entry, Passage):
        text = _passage_text(entry, most_characters)
        if entry.style == "heading":
            return Rule(Text(text, "bold"), style="dim", align="left")
        return Text(text, _STYLES[entry.style])
    style = _STYLES[entry.status]
    fields = [Text.assemble((label, "bold"), line) for label, line in _field_lines(entry)]
    outcome = [Text(f"→ {_clipped(line)}", style) for line in entry.outcome]
    body = Group(*fields, *map(_render, entry.children), *outcome)
    return Panel(body, title=Text(_title(entry)), title_align="left", border_style=style)


def _plain_lines(entry: Entry) -> Iterator[str]:
    if isinstance(entry, Passage):
        text = _passage_text(entry)
        yield {"heading": f"== {text} ==", "thinking": f"(thinking) {text}"}.get(entry.style, text)
        return
    yield f"* {_title(entry)}"
    yield from (f"    {label}{line}".rstrip() for label, line in _field_lines(entry))
    yield from (f"    {line}" for child in entry.children for line in _plain_lines(child))
    yield from (f"    -> {_clipped(line)}" for line in entry.outcome)


def _passage_text(passage: Passage, most_characters: int = 0) -> str:
    text = printable("".join(passage.pieces[-most_characters:]).strip("\n")[-most_characters:])
    return "> " + text.replace("\n", "\n> ") if passage.style == "prompt" else text


def _title(card: Card) -> str:
    call = card.call
    origin = f", from {call.parent_id}" if call.parent_id else ""
    return _clipped(f"{call.name} ({call.kind}, {call.id}{origin}): {card.status}")


def _field_lines(card: Card) -> Iterator[tuple[str, str]]:
    """Each field's last few lines, so that a long one scrolls."""
    for path, pieces in card.fields.items():
        pieces[:] = [_ending("".join(pieces))]  # or each frame would read the whole field again
        lines = pieces[0].rstrip("\n").rsplit("\n", _FIELD_LINES)
        if len(lines) > _FIELD_LINES:
            lines[0] = "..."
        label = _clipped(".".join(map(str, path or ["input"]))) + ": "
        for number, line in enumerate(lines):
            shown = line if len(line) <= _LINE_LENGTH else f"...{line[3 - _LINE_LENGTH :]}"
            yield " " * len(label) if number else label, printable(shown.removesuffix("\r"))


def _ending(text: str) -> str:
    """All of a field that can still be shown, whatever follows, and enough to tell it was more."""
    body = text.rstrip("\n")
    lines = [line[-_LINE_LENGTH - 1 :] for line in body.rsplit("\n", _FIELD_LINES)]
    return "\n".join(lines) + "\n" * min(len(text) - len(body), _FIELD_LINES)


def _clipped(line: str) -> str:
    shown = line if len(line) <= _LINE_LENGTH else f"{line[: _LINE_LENGTH - 3]}..."
    return printable(shown).replace("\n", " ")

"""Good streams with one thing changed, in every place. The SDKs say which changes do harm."""

from .. import wire as w
from .mistakes import EVENTS, GONE, SEARCH, changed, named

EMPTY = w.delta(2, "input_json_delta", partial_json="")  # no SDK would miss it
VALUES = [GONE, None, "", 0, 1, -1, 1.0, True, "x", [], {}]
FREE_TEXT = ("text", "thinking", "signature", "data", "partial_json", "id", "name", "tool_use_id")


def paths(value, above=()):
    for name, inner in value.items() if isinstance(value, dict) else ():
        yield (*above, name)
        if name not in ("citation", "input"):  # what they hold is content
            yield from paths(inner, (*above, name))


def is_other_content(path, value):
    """Whether the change leaves a stream that is legal, though it says something else."""
    if path[-1] in ("citation", "content") and path[0] != "message":
        return value in ([], {})
    is_open_ended = path in (("content_block", "type"), ("delta", "stop_reason"))
    return (path[-1] in FREE_TEXT and value in ("", "x")) or (is_open_ended and value == "x")


def mutations():
    """Each is a name, the stream, and the stream as it was meant."""
    for title, events in ("call", [e for e in EVENTS if e != EMPTY]), ("search", SEARCH):
        meant = w.sse(events)
        for at, event in enumerate(events):
            before, after = events[:at], events[at + 1 :]
            found = {
                "left out": [*before, *after],
                "twice": [*before, event, event, *after],
                "after the next": [*before, *after[:1], event, *after[1:]],
                "first": [event, *before, *after],
                "last": [*before, *after, event],
                "the end": [*before, event],
                "runs on": [*before, w.frame(event)[:-1], *after],
                "no data": [*before, named(event["type"], b""), *after],
                "bare": [*before, named("", event).removeprefix(b"data: "), *after],
            }
            if event["type"] == "content_block_delta":  # these would only say something else
                del found["left out"], found["twice"], found["after the next"]
            for name in "", "message", "ping", "error":
                found[f"named {name!r}"] = [*before, named(name, event), *after]
            for path in paths(event):
                for value in (v for v in VALUES if not is_other_content(path, v)):
                    shown = "gone" if value is GONE else repr(value)
                    found[f"{'.'.join(path)} {shown}"] = changed(events, at, path, value)
            for name, parts in found.items():
                yield f"{title} {at} {event['type']}: {name}", w.sse(parts), meant

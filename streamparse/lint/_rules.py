"""Every code, with its severity and its words. A parser's notice is the rule of the same name.

The tests try each effect against the official SDKs.
"""

from typing import Literal, NamedTuple, TypeAlias

Severity: TypeAlias = Literal["error", "warning", "note"]


class Rule(NamedTuple):
    severity: Severity
    expected: str
    effect: str


_ERRORS = {
    "not_a_stream": (
        "Claude's events as server-sent events, or an error under an error status",
        "Both SDKs raise, and do not say why.",
    ),
    "bom": ("no byte order mark", "The Python SDK raises."),
    "missing_event_line": (
        "a line `event: TYPE` with each `data:` line",
        "The SDKs skip the event, so they raise or lose content.",
    ),
    "missing_data": (
        "a `data:` line with each `event:` line, and no blank line between them",
        "The SDKs skip the event, so they raise or lose content.",
    ),
    "misnamed_event": (
        "the event's own type, both in its `event:` line and in its JSON",
        "The SDKs take it for another event, so they raise or lose content.",
    ),
    "missing_blank_line": ("a blank line after each event", "Both SDKs raise."),
    "missing_last_blank_line": (
        "a blank line after the last event too",
        "The event is discarded, and the TypeScript SDK raises.",
    ),
    "bare_json": (
        "`event:` and `data:` before the JSON",
        "The SDKs skip it, so they raise or lose content.",
    ),
    "bad_json": ("one JSON object as an event's data", "The SDKs raise or lose content."),
    "bad_utf8": ("UTF-8, with no character split between events", "The Python SDK raises."),
    "split_surrogate": (
        "both halves of a surrogate pair in one string",
        "The Python SDK raises, or gives text that cannot be encoded.",
    ),
    "missing_type": ("a `type` in each event's JSON", "The SDKs raise or lose content."),
    "bad_field": ("the field, with a value of the API's type", "The SDKs raise or lose content."),
    "bad_usage": ("a `usage` object in message_start and in message_delta", "Both SDKs raise."),
    "bad_role": (
        'the role "assistant"',
        "The SDKs pass it on, so the message goes back into the history under a wrong role.",
    ),
    "missing_start": ("message_start before any block", "Both SDKs raise."),
    "repeated_start": (
        "one start for the message, and one for each block",
        "The SDKs raise or lose content.",
    ),
    "second_message": (
        "one message in a response",
        "The TypeScript SDK raises, and the Python SDK mixes the messages.",
    ),
    "out_of_order": (
        "message_start, each block's start, deltas and stop, message_delta, message_stop",
        "The SDKs raise or lose content.",
    ),
    "missing_index": ("an `index` in each event of a block", "The Python SDK raises."),
    "unexpected_index": (
        "indexes that count the message's blocks from 0",
        "The SDKs find blocks by position, so they raise or lose content.",
    ),
    "stray_delta": ("content_block_start before a block's deltas", "The Python SDK raises."),
    "stray_input": ("a call's content_block_start before its input", "The Python SDK raises."),
    "stop_without_start": ("content_block_start before a block's stop", "The Python SDK raises."),
    "misfit_delta": (
        "a block of its own for each of text, thinking and a call",
        "Both SDKs lose content, in silence.",
    ),
    "nameless_call": (
        "a `name` in each call, and an `id` in a server's call",
        "The SDKs pass it on, so the call cannot be run.",
    ),
    "missing_id": (
        "an `id` in each call",
        "The SDKs pass it on, so no result can name the call.",
    ),
    "repeated_call": (
        "a different `id` for each call",
        "The SDKs pass it on, so the results cannot be told apart.",
    ),
    "bad_input": (
        "a JSON object as a call's input, whether whole or in fragments",
        "The SDKs raise or lose content: a tool may run with the wrong input."
        " With eager_input_streaming, the API too passes on a model's bad JSON.",
    ),
    "erased_input": (
        "no empty input_json_delta after a start that holds the input",
        "The TypeScript SDK loses content: the input becomes {}.",
    ),
    "blank_fragment": (
        "a first fragment of input that is empty, or more than white space",
        "The Python SDK raises.",
    ),
    "missing_stop_reason": (
        "a `stop_reason` in the last message_delta",
        "The SDKs pass it on, so the message looks cut, and its calls are not run.",
    ),
    "foreign_stop_reason": (
        "one of Claude's, such as end_turn, tool_use, max_tokens, stop_sequence or refusal",
        "The SDKs pass it on, so a client cannot tell an answer from a call or a cut.",
    ),
    "end_turn_with_calls": (
        "the stop reason tool_use when calls wait",
        "The SDKs pass it on, so the tool runner ends without running the calls.",
    ),
    "missing_message_stop": ("message_stop as the last event", "The TypeScript SDK raises."),
    "cut": (
        "a whole message, or else an error event",
        "The TypeScript SDK raises. The Python SDK may return what came as if it were whole.",
    ),
    "broken_connection": ("a body that is ended properly", "Both SDKs raise."),
    "hidden_error": (
        "`event: error` above an error",
        "The SDKs skip it, so they raise or lose content, and never show the cause.",
    ),
    "too_large": ("a response within streamparse's default `Limits`", "The rest was not checked."),
    "unreadable_file": ("responses, in a format that streamparse reads", "It was not checked."),
}

_COPE = "The SDKs cope."
_WARNINGS = {
    "content_type": (
        "`content-type: text/event-stream`",
        f"{_COPE} Stricter SSE clients refuse it, and proxies may buffer it.",
    ),
    "odd_event_line": (
        "an `event:` line that repeats the JSON's `type`",
        f"{_COPE} A client that goes by the name misses the event.",
    ),
    "end_marker": (
        "nothing after message_stop",
        f"{_COPE} A client that decodes every `data:` line fails.",
    ),
    "stray_text": ("only events, and comments that begin with a colon", _COPE),
    "odd_ping": ('`{"type": "ping"}` as a ping\'s data', _COPE),
    "odd_field": (
        "the field, with a value of the API's type",
        f"{_COPE} Code that trusts their types may fail.",
    ),
    "odd_input": ("`input: {}` in a call's start", f"{_COPE} The fragments replace it."),
    "zeroed_usage": (
        "a count that is left out of message_delta, if it is not known there",
        f"{_COPE} They report 0 in place of the earlier count.",
    ),
    "unsigned_thinking": (
        "a signature for each thinking block",
        f"{_COPE} Claude refuses the block, if the conversation moves there.",
    ),
    "missing_stop": (
        "content_block_stop for each block",
        f"{_COPE} Code that waits for the block's end never hears of it.",
    ),
    "stray_stop": (
        "one content_block_stop for each block",
        f"{_COPE} Code that acts on the block's end does so twice.",
    ),
    "late_delta": (
        "a block's deltas before its stop",
        f"{_COPE} Code that acts on the block's end misses the rest.",
    ),
    "late_input": (
        "a call's input before its stop",
        f"{_COPE} Code that acts on the block's end gets part of the input.",
    ),
    "empty_misfit": ("only deltas of the block's own kind", f"{_COPE} The delta is empty."),
    "dropped_delta": (
        "a delta and a block of types that the SDKs know",
        f"{_COPE} They drop the delta, which is right only if its type or its block's is new.",
    ),
    "late_event": ("nothing after message_stop", f"{_COPE} A client that stops there misses it."),
    "tool_use_without_call": (
        "a tool_use block when the stop reason is tool_use",
        f"{_COPE} A loop that goes by the stop reason has nothing to answer.",
    ),
    "result_without_call": (
        "a server's call before its result",
        f"{_COPE} Nothing shows what the result is for.",
    ),
    "unknown_stop_reason": (
        "a stop reason that Claude is known to give",
        "The SDKs pass it on. It may be newer than this release.",
    ),
    "odd_error": (
        '`{"type": "error", "error": {"type": ..., "message": ...}}`',
        "Both SDKs raise, as they should, but code that reads the error's fields may fail.",
    ),
    "saved_or_sent": (
        "bytes as the server sent them: lint a pipe from `curl -i` to be sure",
        "None if it came from saving or joining files. It is an error if the server sent it.",
    ),
}

_NOTES = {
    "api_error": ("a message, if one was to be checked", "Both SDKs raise, as they should."),
    "unfinished": (
        "a recording that goes on to the response's end",
        "None: the client or the recorder left, so the rest was not checked.",
    ),
    "stray_line": ("only responses in the file", "None: the line was skipped."),
}

_BY_SEVERITY: dict[Severity, dict[str, tuple[str, str]]] = {
    "error": _ERRORS,
    "warning": _WARNINGS,
    "note": _NOTES,
}
RULES = {
    code: Rule(severity, *words)
    for severity, rules in _BY_SEVERITY.items()
    for code, words in rules.items()
}

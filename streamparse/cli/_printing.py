"""`streamparse events` and `streamparse messages`."""

import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from .._model.events import MessageDone
from ..recording._reading.reader import Reader, Step
from ..ui import AGUIEncoder, AISDKEncoder
from ._inputs import Inputs
from ._output import write_json

_encode_lines = msgspec.json.Encoder().encode_lines
# With --fields, one frame can give a great many lines, and each repeats its path.
_LINES_AT_ONCE = 1024
_ENCODERS: dict[str, Callable[..., AISDKEncoder | AGUIEncoder]] = {
    "ai-sdk": AISDKEncoder,
    "ag-ui": partial(AGUIEncoder, "thread", "run"),
}


def events(arguments: Namespace) -> int:
    inputs = Inputs(arguments.files, shows_progress=not sys.stdout.isatty())
    steps = inputs.steps(Reader(fields=arguments.fields).steps)
    if encoder_for := _ENCODERS.get(arguments.format):
        encoder = encoder_for(describe_error=lambda failure: failure.text)
        for step in steps:
            write_json(b"".join(map(encoder.feed, step.events)))
        write_json(encoder.finish())
    else:
        for step in steps:
            for at in range(0, len(step.events), _LINES_AT_ONCE):
                _write(step, step.events[at : at + _LINES_AT_ONCE])
    return inputs.status


def messages(arguments: Namespace) -> int:
    inputs = Inputs(arguments.files, shows_progress=not sys.stdout.isatty())
    for step in inputs.steps(Reader().steps):
        found = [event.message.to_dict() for event in step.events if type(event) is MessageDone]
        if step.error and step.error.partial:
            found.append(step.error.partial.to_dict() | {"stop_reason": None})  # it is not whole
        _write(step, found)
    return inputs.status


def _write(step: Step, values: list[Any]) -> None:
    if (custom_id := step.head.custom_id) is not None:
        values = [{"custom_id": custom_id, **msgspec.to_builtins(value)} for value in values]
    write_json(_encode_lines(values))

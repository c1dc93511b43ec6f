"""The results of a Message Batch: each line is a conversation of its own."""

from collections.abc import Iterable, Iterator

from ...._decoding import strict_json
from ...._model.errors import error_body
from ...._model.wire import JSONObject, nested, nested_text
from ..._items import JSON, FileFormatError, Head, Item, Remark, whole
from ..lines import Lines, Stray, objects


def is_batch(first: JSONObject) -> bool:
    return "custom_id" in first and "result" in first


def read(batches: Iterable[Lines]) -> Iterator[Item]:
    for batch in batches:
        for line in objects(batch):
            if not isinstance(line, Stray):
                yield from _result(line, batch.at)
            elif b'"custom_id"' in line.text:
                raise FileFormatError(f"line {line.number} of the batch's results is damaged")
            else:
                yield line.remark()


def _result(line: JSONObject, at: float | None) -> Iterator[Item]:
    custom_id, outcome = str(line.get("custom_id")), nested_text(line, "result", "type")
    body = nested(line, "result", "message" if outcome == "succeeded" else "error")
    if not isinstance(body, dict):
        text = "the batch gave no result for this request"
        body = error_body(outcome, text)
    elif outcome != "succeeded" and "error" not in body:
        body = {"type": "error", "error": body}
    yield from whole(Head(headers=JSON.copy(), custom_id=custom_id), strict_json.encode(body), at)
    if body.get("stop_reason") == "pause_turn":
        yield Remark("paused", "the turn is paused: send the message back to continue it")

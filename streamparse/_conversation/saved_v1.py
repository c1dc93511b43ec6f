"""From version 1 of the saved state to version 2."""

from .._model.files import join_lines, with_files
from .._model.wire import JSONObject, call_kind, objects_in

_FIELDS_ON_THE_WIRE = {
    "text": ("text",),
    "thinking": ("thinking",),
    "call": ("id", "name", "input"),
    "result": ("tool_use_id", "content"),
    "other": (),
}


def from_version_1(old: JSONObject) -> JSONObject:
    flat = {**old["settings"], **old["history"], **old["options"]}
    # Version 1 does not say which of its open calls a person was asked about, so all of them wait.
    blocks = [b for message in flat["messages"] for b in objects_in(message.get("content"))]
    for name in "results", "updates":
        flat[name] = {id: with_files(result, join_lines) for id, result in flat[name].items()}
    return flat | {
        "messages": with_files(flat["messages"], join_lines),
        "for_claude": None,
        "permits": {block["id"]: "deferred" for block in blocks if call_kind(block) == "client"},
        "responses": [_response(message) for message in old["responses"]],
        "end_reason": old["end_reason"],
    }


def _response(old: JSONObject) -> JSONObject:
    head = {key: old[key] for key in ("id", "model", "stop_reason") if old[key] is not None}
    usage = {"usage": old["usage"]} if old["usage"] else {}
    content = old["content"]
    return {
        "message": head | usage | old["extra"] | {"content": [_block(block) for block in content]},
        "raw_inputs": {
            position: block["raw_input"]
            for position, block in enumerate(content)
            if block.get("raw_input") is not None
        },
        "cut": old["cut"],
        "request_id": None,
    }


def _block(old: JSONObject) -> JSONObject:
    names = ("type", *_FIELDS_ON_THE_WIRE[old["family"]])
    return {name: old[name] for name in names if old[name] is not None} | dict(old["extra"])

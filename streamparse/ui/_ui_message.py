"""The UI message that the AI SDK's client builds from a stream of chunks."""

from collections.abc import Iterable
from typing import Any

from .._decoding.partial_json import PartialJSON
from .._model.wire import JSONObject
from ._chunks import DECISION, Chunk, Delta, InputChunk

_STATES = {
    "tool-input-start": "input-streaming",
    "tool-input-available": "input-available",
    "tool-input-error": "output-error",
    "tool-output-available": "output-available",
    "tool-output-error": "output-error",
}


def ui_message(chunks: Iterable[Chunk]) -> JSONObject:
    """The chunks may span several HTTP responses. The message shares their nested values."""
    builder = _Builder()
    for chunk in chunks:
        if isinstance(chunk, Delta):
            builder.pieces[isinstance(chunk, InputChunk), chunk.id].append(chunk.delta)
        else:
            builder.apply(chunk)
    return builder.finish()


class _Builder:
    def __init__(self) -> None:
        self.pieces: dict[tuple[bool, str], list[str]] = {}
        """The deltas so far, by whether they are a call's and by id."""
        self._parts: list[JSONObject] = []
        self._message: JSONObject = {"id": "", "role": "assistant", "parts": self._parts}
        self._texts: dict[str, JSONObject] = {}
        self._calls: dict[str, JSONObject] = {}
        self._in_step: set[str] = set()
        self._approvals: dict[str, JSONObject] = {}

    def apply(self, chunk: JSONObject) -> None:
        match kind := chunk["type"]:
            case "text-start" | "reasoning-start":
                pieces = self.pieces[False, chunk["id"]] = []
                named = {"type": "text"} if kind == "text-start" else chunk | {"type": "reasoning"}
                self._texts[chunk["id"]] = named | {"text": pieces, "state": "streaming"}
                self._parts.append(self._texts[chunk["id"]])
            case "text-end" | "reasoning-end":
                self._texts[chunk["id"]].update(_only(chunk, "providerMetadata"), state="done")
            case "source-url" | "source-document":
                self._parts.append(dict(chunk))
            case "start-step":
                self._parts.append({"type": "step-start"})
                self._in_step.clear()
            case "start" | "finish" | "message-metadata":
                self._message["id"] = chunk.get("messageId", self._message["id"])
                if (metadata := chunk.get("messageMetadata")) is not None:
                    self._message["metadata"] = _merged(self._message.get("metadata"), metadata)
            case "tool-input-start" | "tool-input-available" | "tool-input-error":
                self._set_input(chunk)
            case _ if kind == DECISION:
                part = self._approvals.get(chunk["approvalId"])
                if part and part["state"] == "approval-requested":
                    part["state"] = "approval-responded"
                    part["approval"] |= _only(chunk, "approved", "reason")
            # A stream with `continues` may answer a call that these chunks do not hold.
            case _ if part := self._calls.get(chunk.get("toolCallId", "")):
                self._answer(part, chunk)

    def finish(self) -> JSONObject:
        for part in self._parts:
            if "text" in part:
                part["text"] = "".join(part["text"])
            elif "toolCallId" in part:
                self._show_partial_input(part)
                _mend_approval(part)
        return self._message

    def _set_input(self, chunk: JSONObject) -> None:
        call_id, name = chunk["toolCallId"], chunk["toolName"]
        if call_id not in self._in_step:
            self._in_step.add(call_id)
            dynamic = {"type": "dynamic-tool", "toolName": name}
            named = dynamic if chunk.get("dynamic") else {"type": f"tool-{name}"}
            self._calls[call_id] = named | {"toolCallId": call_id}
            self._parts.append(self._calls[call_id])
        part = self._calls[call_id]
        part.pop("input", None)
        part.pop("rawInput", None)
        _update(part, chunk)
        if chunk["type"] == "tool-input-start":
            part["rawInput"] = self.pieces[True, call_id] = []

    def _answer(self, part: JSONObject, chunk: JSONObject) -> None:
        self._show_partial_input(part)
        match chunk["type"]:
            case "tool-approval-request":
                part.update(state="approval-requested", approval={"id": chunk["approvalId"]})
                self._approvals[chunk["approvalId"]] = part
            case "tool-output-denied":
                part["state"] = "output-denied"
            case _:
                _update(part, chunk)

    @staticmethod
    def _show_partial_input(part: JSONObject) -> None:
        if part["state"] == "input-streaming" and (text := "".join(part.pop("rawInput", ""))):
            parser = PartialJSON()
            parser.feed(text)
            part["rawInput"] = text
            if parser.value is not None:
                part["input"] = parser.value


def _update(part: JSONObject, chunk: JSONObject) -> None:
    for key in "output", "errorText", "preliminary":
        part.pop(key, None)
    part.update(_only(chunk, "errorText", "preliminary", "providerExecuted", "toolMetadata"))
    part.update({key: chunk[key] for key in ("input", "output") if key in chunk})
    part["state"] = _STATES[chunk["type"]]


def _mend_approval(part: JSONObject) -> None:
    """The client validates an outcome against its decision, which the chunks may not hold."""
    approval = part.get("approval", {})
    if part["state"] == "output-denied":
        part["approval"] = {"id": part["toolCallId"], **approval, "approved": False}
    elif approval and part["state"] == "output-available":
        approval["approved"] = True
    elif approval and part["state"] == "output-error" and not approval.get("approved"):
        del part["approval"]


def _only(chunk: JSONObject, *keys: str) -> JSONObject:
    return {key: chunk[key] for key in keys if chunk.get(key) is not None}


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new

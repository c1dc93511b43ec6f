"""What a request means for a chat as it is stored. The server's history is the truth."""

from itertools import takewhile
from typing import NamedTuple

from .._conversation.conversation import Conversation
from .._decoding import strict_json
from .._model.wire import JSONObject
from ..ui._chunks import DECISION, Chunk
from ..ui._mapping import ChunkMapper
from ..ui._values import readable
from ._asks import Answer, BrowserResult, Refused, Say
from ._records import Record


class Begin(NamedTuple):
    """A turn at this position, in place of all from there on."""

    position: int
    question: JSONObject


def nothing_to_do() -> Refused:
    return Refused(409, "There is nothing to do for this request.")


def plan_for(say: Say, records: list[Record], is_running: bool) -> Begin | None:
    """None if the request is to join the last turn, which it has begun before."""
    position = _position_of(say.replaces, records)
    if position is None:
        position = _position_of(say.message["id"], records)
    if position is None:
        return Begin(len(records), say.message)
    record, is_last = records[position], position == len(records) - 1
    is_same = record.question == say.message
    if say.intent == "regenerate":
        is_twice = record.intent == "regenerate" and say.replaces != record.answer_id
        return None if is_twice and is_last and is_running else Begin(position, record.question)
    if say.intent == "edit":
        is_twice = record.intent == "edit" and record.run_id == say.run_id
        if not (is_same and (is_twice or (is_last and is_running))):
            return Begin(position, say.message)
    if not (is_same and is_last):
        raise nothing_to_do()
    return Begin(position, say.message) if not is_running and _failed_at_once(record) else None


def _position_of(message_id: str | None, records: list[Record]) -> int | None:
    found = (n for n, r in enumerate(records) if message_id in (r.question["id"], r.answer_id))
    return next(found, None)


def _failed_at_once(record: Record) -> bool:
    """Nothing was shown and no tool ran, so sending the message again is a retry."""
    kinds = {chunk["type"] for run in record.runs for chunk in run}
    return "error" in kinds and not kinds & {"text-start", "reasoning-start", "tool-input-start"}


def is_repeated(answer: Answer, record: Record) -> bool:
    """Whether the running run began with this answer, as after a double click, or with another
    tab's result for the same call."""
    run = list(takewhile(lambda chunk: chunk["type"] != "start-step", record.runs[-1]))
    decided = {(c["approvalId"], c["approved"]) for c in run if c["type"] == DECISION}
    if given := {(decision.call_id, decision.is_approved) for decision in answer.decisions}:
        return given <= decided
    return not {c.get("toolCallId") for c in run}.isdisjoint(r.call_id for r in answer.results)


def is_early(answer: Answer, record: Record) -> bool:
    """Whether it decides on a call that was put to the user before the running run began."""
    chunks = [chunk for run in record.runs for chunk in run]
    asked = {c["approvalId"] for c in chunks if c["type"] == "tool-approval-request"}
    asked -= {c["approvalId"] for c in chunks if c["type"] == DECISION}
    return any(decision.call_id in asked for decision in answer.decisions)


def apply(answer: Answer, conversation: Conversation, mapper: ChunkMapper) -> list[Chunk]:
    """Take what the calls that wait were waiting for, and ignore the rest."""
    deferred = {call.id: call for call in conversation.deferred}
    elsewhere = {call.id for call in conversation.elsewhere}
    chunks: list[Chunk] = []
    for decision in answer.decisions:
        if (call := deferred.pop(decision.call_id, None)) is None:
            continue
        reason = {} if decision.reason is None else {"reason": decision.reason}
        chunks.append(
            {"type": DECISION, "approvalId": call.id, "approved": decision.is_approved, **reason}
        )
        if decision.is_approved:
            conversation.approve(call.id)
        else:
            conversation.deny(call.id, decision.reason)
            chunks += mapper.deny(call)
    for result in answer.results:
        if result.call_id in elsewhere:
            elsewhere.remove(result.call_id)
            chunks.append(_add_result(result, conversation))
    if not chunks:
        raise nothing_to_do()
    return chunks


def _add_result(result: BrowserResult, conversation: Conversation) -> Chunk:
    """It goes as text even if it looks like blocks, which could name any URL or file."""
    output = result.output
    text = output if isinstance(output, str) else strict_json.encode(output).decode()
    conversation.add_result(result.call_id, text, is_error=result.is_error)
    if result.is_error:
        return {"type": "tool-output-error", "toolCallId": result.call_id, "errorText": text}
    return {
        "type": "tool-output-available",
        "toolCallId": result.call_id,
        "output": readable(output),
    }

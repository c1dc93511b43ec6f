import anthropic
import pytest

import streamparse as sp
from streamparse import recording
from streamparse.cli import main
from streamparse.ui import AISDKEncoder

from ..paths import RECORDINGS
from ..processes import json_lines, read_ui_messages, serving
from ..wire import read
from .cases import FOLDERS, MUST_FAIL, bodies, each, responses

FAILING = (MUST_FAIL, "pydantic-claude-code-api-error")
GOOD = [folder for folder in FOLDERS if folder.name not in FAILING]
# For the formats that no other reader here knows: each message's block types and stop reason.
OUTLINES = {
    "otel-bedrock-max-tokens": ["text max_tokens"],
    "otel-bedrock-text": ["text end_turn"],
    "otel-bedrock-tools": ["text tool_use tool_use tool_use", "text end_turn"],
    "pydantic-claude-code-max-turns": ["thinking tool_use tool_use"],
    "pydantic-claude-code-text-partial": ["thinking text end_turn"],
    "pydantic-claude-code-tool-use-partial": [
        "thinking tool_use tool_use",
        "thinking text end_turn",
    ],
    "pydantic-claude-code-tools-whole-blocks": [
        *["thinking tool_use tool_use"] * 2,
        "thinking text end_turn",
    ],
}


def command(name, folder, capsysbinary):
    status = main([name, *map(str, responses(folder))])
    return status, capsysbinary.readouterr().out


@each(GOOD)
def test_every_file_gives_its_messages(folder, capsysbinary):
    status, output = command("messages", folder, capsysbinary)
    messages = json_lines(output)
    if folder.name in OUTLINES:
        words = [[block["type"] for block in m["content"]] + [m["stop_reason"]] for m in messages]
        assert list(map(" ".join, words)) == OUTLINES[folder.name]
    else:
        assert messages == [
            done.message.to_dict() for done in read(*bodies(folder)).of(sp.MessageDone)
        ]
    assert status == command("view", folder, capsysbinary)[0] == 0


@pytest.mark.parametrize("name", FAILING)
def test_failing_files(name, capsysbinary):
    assert command("messages", RECORDINGS / name, capsysbinary)[0] == 1


def test_a_search_finishes_in_the_second_response(capsysbinary):
    events = json_lines(command("events", RECORDINGS / "pydantic-pause-turn", capsysbinary)[1])
    pause = [event["type"] for event in events].index("message_done")
    called = [event["call"]["id"] for event in events[:pause] if event["type"] == "call_ready"]
    finished = [event["call"]["id"] for event in events[pause:] if event["type"] == "call_finished"]
    assert called[-1] == finished[0]


def test_run_finishes_a_paused_turn_against_serve():
    folder = RECORDINGS / "pydantic-pause-turn"
    [request] = json_lines((folder / "01.request.json").read_bytes())
    with serving(*responses(folder), "--speed", 0) as url:
        with (
            anthropic.Anthropic(base_url=url, api_key="k") as client,
            sp.run(client, request) as turn,
        ):
            list(turn)
    assert [message.stop_reason for message in turn.conversation.responses] == [
        "pause_turn",
        "end_turn",
    ]


def test_the_ai_sdk_reads_every_recording():
    turns = [list(recording.events(*responses(folder))) for folder in GOOD]
    encoders = [AISDKEncoder() for _ in turns]
    encoded = [
        [b"".join(map(e.feed, events)) + e.finish()]
        for e, events in zip(encoders, turns, strict=True)
    ]
    for events, message in zip(turns, read_ui_messages(encoded), strict=True):
        parts = message["parts"]
        assert message["errors"] == []
        assert not [part for part in parts if "streaming" in part.get("state", "")]
        text = "".join(part["text"] for part in parts if part["type"] == "text")
        assert text == "".join(event.text for event in events if isinstance(event, sp.TextDelta))
        calls = {part["toolCallId"]: part for part in parts if "toolCallId" in part}
        for event in events:
            if isinstance(event, sp.CallFinished):
                part = calls[event.call.id]
                assert (part["state"][:7], part["input"]) == ("output-", event.call.input)

import anthropic
import httpx2

import streamparse as sp

from ..paths import RECORDINGS
from ..wire import read
from .cases import MUST_FAIL, STREAMS, bodies, each


def sdk_message(body):
    response = httpx2.Response(200, content=body + b"\n\n")
    http = httpx2.Client(transport=httpx2.MockTransport(lambda request: response))
    client = anthropic.Anthropic(api_key="k", http_client=http)
    with client.beta.messages.stream(model="m", max_tokens=1, messages=[]) as stream:
        return stream.get_final_message().to_dict(mode="json", warnings=False)


def comparable(value):
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items() if item is not None}
    return [comparable(item) for item in value] if isinstance(value, list) else value


@each([folder for folder in STREAMS if folder.name != MUST_FAIL])
def test_messages_equal_the_sdks_and_results_find_their_calls(folder):
    got = read(*bodies(folder))
    assert got.error is None
    messages = [event.message for event in got.of(sp.MessageDone)]
    expected = [sdk_message(body) for body in bodies(folder)]
    if folder.name == "sdkpy-max-tokens-in-tool-input":  # the SDK repairs a cut input
        expected[0]["content"][1]["input"] = {}
    assert comparable([message.to_dict() for message in messages]) == comparable(expected)
    blocks = [block for message in messages for block in message.content]
    answered = {block.tool_use_id for block in blocks if isinstance(block, sp.ToolResult)}
    assert sorted(got.ids(sp.CallFinished)) == sorted(answered)


def test_spliced_generations_fail():
    assert isinstance(read(*bodies(RECORDINGS / MUST_FAIL)).error, sp.ProtocolError)


def test_a_call_stays_open_for_fifteen_responses():
    events = read(*bodies(RECORDINGS / "vercel-programmatic-tool-calling")).events
    finished = next(at for at, event in enumerate(events) if isinstance(event, sp.CallFinished))
    assert events[finished].call.name == "code_execution"
    assert sum(isinstance(event, sp.MessageStarted) for event in events[:finished]) == 15

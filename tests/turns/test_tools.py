"""Each form that a tool and its result can take."""

import dataclasses
import datetime
import io
import json
import sqlite3
import threading
from collections import namedtuple
from pathlib import Path

import anthropic
import anyio
import msgspec
import pydantic
import pytest
from anthropic.lib.tools import BetaAsyncBuiltinFunctionTool, BetaRunnableToolset, ToolError

import streamparse as sp
from streamparse.ui import AISDKEncoder

from .. import wire as w
from ..loopback import Reply
from ..strict_api import REQUEST, TURNS
from .playing import ASK, HELLO, client_for

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
TEXT = {"type": "text", "text": "Noon."}


def results(server):
    return server.requests[-1]["messages"][-1]["content"]


@pytest.fixture
def result_of(server):
    def result_of(tool, body=ASK):
        server.replies = [body, HELLO]
        with client_for(server.url, "httpx") as client:
            with sp.run(client, REQUEST, {"lookup": tool}) as turn:
                list(turn)
        return results(server)[0]

    return result_of


@dataclasses.dataclass
class Tide:
    day: datetime.date


class Port(pydantic.BaseModel):
    name: str = "Oslo"


class Depth(msgspec.Struct):
    metres: float


def rows():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    return database.execute("select 'text' as type, 3 as size")


@pytest.mark.parametrize(
    ("make", "data"),
    [
        *[
            (lambda v=v: v, v)
            for v in ({"a": 1}, ["a"], [], 0, False, None, TEXT, [{"type": "text"}])
        ],
        (lambda: [Tide(datetime.date(2027, 1, 4))], [{"day": "2027-01-04"}]),
        (lambda: {1: Port(), 2: Depth(1.5)}, {"1": {"name": "Oslo"}, "2": {"metres": 1.5}}),
        (lambda: map(Path, ["a", "b\udcff"]), ["a", "b\ufffd"]),
        (lambda: ({"id": n} for n in range(2)), [{"id": 0}, {"id": 1}]),
        (lambda: [namedtuple("Row", "port depth")("A", 2)], [{"port": "A", "depth": 2}]),
        (lambda: {None: 1, True: 2}, {"null": 1, "true": 2}),
        (rows, [{"type": "text", "size": 3}]),
    ],
)
def test_data_goes_as_json(make, data, result_of):
    result = result_of(lambda call: make())
    assert (json.loads(result["content"]), "is_error" in result) == (data, False)


def test_a_cursor_is_read_in_the_thread_that_made_it(play, server):
    server.replies = [ASK, HELLO]
    play(tools={"lookup": lambda call: rows()})
    assert json.loads(results(server)[0]["content"]) == [{"type": "text", "size": 3}]


def test_blocks_go_as_they_are(result_of):
    assert result_of(lambda call: (TEXT, IMAGE))["content"] == [TEXT, IMAGE]


def test_a_result_that_cannot_be_sent_says_that_the_tool_ran(result_of, server, caplog):
    cycle = []
    cycle.append(cycle)
    server.replies = []
    for value, body in (object(), ASK), (cycle, ASK), ([IMAGE], TURNS["from code"][0]):
        result = result_of(lambda call, value=value: value, body)
        assert result["is_error"] and "did run" in result["content"]
    assert caplog.text.count("cannot be sent") == 3


@anthropic.beta_tool
def lookup(q: int) -> str:
    """Look it up."""
    if q == 2:
        raise ToolError([TEXT])
    if q == 3:
        try:
            Port(name=3)
        except pydantic.ValidationError as error:
            raise ValueError("private") from error
    return f"found {q!r}"


@anthropic.beta_async_tool(name="lookup")
async def async_lookup(q: int) -> str:
    """Look it up."""
    return lookup.func(q)


def test_the_sdks_tools_get_validated_input_and_speak_to_the_model(play, server):
    inputs = ['{"q":"1"}', '{"q":2}', '{"q":3}', '{"query":1}']
    calls = [w.call(n, f"t{n}", given) for n, given in enumerate(inputs)]
    for tool in [lookup, async_lookup][: 1 + play.is_async]:
        server.replies = [w.reply(*calls, reason="tool_use"), HELLO]
        play(tools=[tool])
        good, refused, crashed, invalid = results(server)
        assert [r["content"] for r in (good, refused, crashed)] == [
            "found 1",
            [TEXT],
            "The tool failed.",
        ]
        assert refused["is_error"] and invalid["is_error"] and "q: " in invalid["content"]


def test_a_list_joins_the_conversations_tools_once(play, server):
    server.replies = [HELLO, HELLO]
    memory = {"type": "memory_20250818", "name": "memory"}
    conversation = play(tools=[lookup, memory]).parser
    conversation.add_user("Again")
    play(conversation, [lookup, memory])
    joined = [lookup.to_dict(), *REQUEST["tools"][1:], memory]
    assert [request["tools"] for request in server.requests] == [joined, joined]


def test_the_blocks_that_an_sdk_tool_yields_are_its_result(result_of):
    @anthropic.beta_tool
    def blocks(q: int):
        yield from (TEXT, IMAGE)

    assert result_of(blocks)["content"] == [TEXT, IMAGE]


def test_what_run_cannot_call_is_refused_before_a_request(server):
    async def generator(call):
        yield

    for tools, words in ([async_lookup], "arun"), ({"a": generator}, "arun"), ({"a": "b"}, "str"):
        with client_for(server.url, "httpx") as client, pytest.raises(TypeError, match=words):
            sp.run(client, REQUEST, tools).__enter__()


def batch(*names, toolset="computer"):
    calls = [w.call(n, name, name=name, toolset_name=toolset) for n, name in enumerate(names)]
    return w.reply(*calls, w.call(len(names), "other"), reason="tool_use")


class Computer:
    def __init__(self):
        self.log = []
        self.tools = {"computer": self.act, "lookup": lambda call: "ok", "key": self.log.append}

    def act(self, call):
        self.log.append(call.name)
        threading.Event().wait(0.01)  # time for the next to begin, if it would
        self.log.append("done")
        if call.name == "fail":
            raise sp.ToolError("No field has the focus.")
        return "OK"


def test_a_toolset_runs_in_order_and_halts_on_a_failure(play, server):
    server.replies, computer = [batch("click", "fail", "key"), HELLO], Computer()
    play(tools=computer.tools, eager=lambda call: True)
    assert computer.log == ["click", "done", "fail", "done"]
    assert [result["content"] for result in results(server)[2:]] == [
        "Not executed: an earlier computer action in this turn failed.",
        "ok",
    ]


@pytest.mark.parametrize("is_approved", [True, False])
def test_a_toolset_waits_behind_its_deferred_call(is_approved, play, server):
    server.replies, computer = [batch("click", "pay", "key"), HELLO], Computer()
    saved = play(tools=computer.tools, defer=lambda call: call.name == "pay").parser.state()
    conversation = sp.Conversation.restore(saved)
    with pytest.raises(ValueError, match="approve"):
        play(conversation, computer.tools)
    (conversation.approve if is_approved else conversation.deny)("pay")
    play(conversation, computer.tools)
    assert computer.log[::2] == (["click", "pay", "key"] if is_approved else ["click"])
    assert results(server)[2]["content"].startswith("OK" if is_approved else "Not executed")


def test_a_toolset_of_the_sdks(server):
    class Browser(BetaRunnableToolset):
        toolset_name = "browser"

        def to_dict(self):
            return {"type": "browser_toolset_20260801"}

        def call(self, context, name, input):
            if name == "fail":
                raise ToolError("No such page.")
            return f"{name} {context.tool_use.id}"

    server.replies = [batch("open", "fail", "click", toolset="browser"), HELLO]
    with client_for(server.url, "sdk") as client, sp.run(client, REQUEST, [Browser()]) as turn:
        texts = [event.result.text for event in turn if isinstance(event, sp.CallFinished)]
    assert [text for text in texts if "lookup" not in text] == [
        *("open open", "No such page.", "Not executed: an earlier action in this turn failed.")
    ]
    assert server.requests[0]["tools"][-1] == {"type": "browser_toolset_20260801"}


def test_a_tool_that_is_answered_elsewhere_needs_no_approval(play, server):
    server.replies = [ASK, HELLO]
    conversation = play(tools={"lookup": None}, defer=lambda call: True).parser
    assert (conversation.deferred, len(conversation.calls_to_run)) == ([], 1)
    assert sp.Conversation.restore(conversation.state()).elsewhere == conversation.calls_to_run
    assert b"approval" not in AISDKEncoder().finish(conversation)
    assert play(conversation, {"lookup": None}).events == []
    assert play(sp.Conversation.restore(conversation.state()), defer=bool).parser.deferred
    conversation.add_result("t1", "From the browser.")
    assert play(conversation, {"lookup": None}).text == "Hello"


def counting(state):
    def generator(call):
        try:
            for state["n"] in range(3):
                yield state
        finally:
            state["closed"].set()

    async def async_generator(call):
        values = generator(call)
        try:
            for value in values:
                yield value
        finally:
            values.close()

    return generator, async_generator


@pytest.mark.parametrize("stops", [False, True])
def test_a_generator_goes_at_the_consumers_pace(stops, play, server):
    state = {}

    def see(event):
        if isinstance(event, sp.CallProgress):
            seen.append(event.value["n"])
            if stops:
                play.stop()

    for tool in counting(state)[: 1 + play.is_async]:
        server.replies, seen, state["closed"] = [ASK, HELLO], [], threading.Event()
        play(tools={"lookup": tool}, on_event=see)
        assert state["closed"].wait(20)
        assert (seen, state["n"]) == (([0], 0) if stops else ([0, 1, 2], 2))


def test_a_generators_result(result_of):
    def yielding(call):
        yield from ("half", {"whole": True})

    def returning(call):
        yield "half"
        return "whole"

    assert [result_of(t)["content"] for t in (yielding, returning)] == ['{"whole":true}', "whole"]


@pytest.mark.anyio
async def test_a_sub_agent_shows_its_work(server):
    server.replies = [ASK, w.reply(w.text(0, "Inner")), HELLO]

    async def agent(call):
        async with sp.arun(client, REQUEST) as inner:
            async for event in inner:
                yield event
        yield inner.conversation.message.text

    async with client_for(server.url, "httpx", True) as client:
        async with sp.arun(client, REQUEST, {"lookup": agent}) as turn:
            values = [event.value async for event in turn if isinstance(event, sp.CallProgress)]
    assert sp.TextDelta(0, "Inner") in values and results(server)[0]["content"] == "Inner"


CALL = w.sse(w.start(), w.call(0, "t1", '{"q":1}'))


def test_an_eager_tool_runs_while_its_response_goes_on(play, server):
    has_run, ran = threading.Event(), []

    def tool(call):
        ran.append(call.id)
        yield "half"
        has_run.set()
        yield "whole"

    server.replies = [Reply([CALL, has_run, w.sse(w.end("tool_use"))]), HELLO]
    kinds = [event.type for event in play(tools={"lookup": tool}, eager=lambda call: True).events]
    assert kinds[4:9] == ["call_ready", "message_done", *["call_progress"] * 2, "call_finished"]
    assert (ran, results(server)[0]["content"]) == (["t1"], "whole")


@pytest.mark.parametrize("ending", [w.end("max_tokens"), w.OVERLOADED, w.fallback(1) + w.end()])
def test_the_result_of_an_eager_call_that_is_dropped_is_discarded(ending, play, server):
    has_run = threading.Event()
    server.replies = [Reply([CALL, has_run, w.sse(ending)])]
    got = play(tools={"lookup": lambda call: has_run.set() or "Found."}, eager=lambda call: True)
    assert (got.ids(sp.CallDropped), got.ids(sp.CallFinished)) == (["t1"], [])
    assert "Found." not in got.parser.state() and "started" not in got.parser.state()


@pytest.mark.anyio
async def test_an_eager_tool_is_cancelled_when_its_call_is_dropped(server):
    has_begun, has_ended = threading.Event(), threading.Event()

    async def tool(call):
        try:
            has_begun.set()
            await anyio.sleep_forever()
        finally:
            has_ended.set()

    server.replies = [Reply([CALL, has_begun, w.sse(w.fallback(1)), has_ended, w.sse(w.end())])]
    async with client_for(server.url, "httpx", True) as client:
        async with sp.arun(client, REQUEST, {"lookup": tool}, eager=lambda call: True) as turn:
            assert [event.type async for event in turn][-1] == "message_done"


def test_an_eager_call_counts_as_started(play, server):
    server.replies, saved = [ASK, HELLO], []

    def save(event):
        if isinstance(event, sp.CallReady):
            saved.append(sp.Conversation.restore(play.turn.conversation.state()))

    play(eager=lambda call: True, on_event=save)
    assert "may have taken effect" in saved[0].messages[-1]["content"][0]["content"]


def test_a_deferred_call_is_never_eager(play, server):
    server.replies, ran = [Reply([CALL, 0.05, w.sse(w.end("tool_use"))])], []
    got = play(tools={"lookup": ran.append}, eager=lambda call: True, defer=lambda call: True)
    assert (ran, len(got.parser.deferred)) == ([], 1)


def test_a_file_among_other_things_is_still_a_file(result_of):
    image = IMAGE | {"source": IMAGE["source"] | {"data": io.BytesIO(bytes(3))}}
    assert result_of(lambda call: image)["content"] == [IMAGE]
    assert result_of(lambda call: ["Noon.", image])["content"] == [TEXT, IMAGE]


def test_a_subclass_of_str_and_an_error_of_blocks(result_of):
    def refuse(call):
        raise sp.ToolError([TEXT])

    assert result_of(lambda call: type("Markup", (str,), {})("<b>"))["content"] == "<b>"
    assert result_of(refuse)["content"] == [TEXT]


def test_a_sub_agents_answer_is_its_text(result_of):
    def agent(call):
        yield from sp.parse(w.reply(w.thinking(0, "Private"), w.text(1, "Inner")))

    assert result_of(agent)["content"] == "Inner"


@pytest.mark.anyio
async def test_a_tool_object_with_state_gets_its_calls_in_order(server):
    class Notes(BetaAsyncBuiltinFunctionTool):
        text = ""

        def to_dict(self):
            return {"type": "memory_20250818", "name": "memory"}

        async def call(self, input):
            before = self.text
            await anyio.sleep(0.01)
            self.text = before + input["add"]
            return "ok"

    inputs = ['{"add":"a"}', "{}", '{"add":"b"}', '{"add":"c"}']
    calls = [w.call(n, f"t{n}", given, name="memory") for n, given in enumerate(inputs)]
    server.replies, notes = [w.reply(*calls, reason="tool_use"), HELLO], Notes()
    async with client_for(server.url, "httpx", True) as client:
        async with sp.arun(client, REQUEST, [notes]) as turn:
            [event async for event in turn]
    assert notes.text == "abc"


@pytest.mark.parametrize("changes", [["removal"], ["removal", "addition"]])
def test_a_withdrawn_tool_is_not_run(changes, play, server):
    tool = {"type": "tool_reference", "name": "lookup"}
    system = {"role": "system", "content": [{"type": f"tool_{c}", "tool": tool} for c in changes]}
    server.replies = [ASK, HELLO]
    play(REQUEST | {"messages": [*REQUEST["messages"], system]})
    assert ("no tool named" in results(server)[0]["content"]) == (changes == ["removal"])


def test_a_plain_tool_cannot_be_reached_as_a_toolset(play, server):
    server.replies, ran = [batch("read", toolset="lookup"), HELLO], []
    play(tools={"lookup": ran.append}, defer=lambda call: call.name == "lookup")
    assert ran == []


def test_a_failure_in_a_given_history_halts_its_toolset(play, server):
    conversation, computer = sp.Conversation(REQUEST), Computer()
    list(sp.parse(batch("click", "key"), conversation))
    conversation.add_result("click", "No.", is_error=True)
    server.replies = [HELLO]
    play(REQUEST | {"messages": conversation.messages}, computer.tools)
    assert computer.log == []


def test_an_eager_tool_cannot_edit_the_history(play, server):
    has_run = threading.Event()
    server.replies = [Reply([CALL, has_run, w.sse(w.end("tool_use"))]), HELLO]
    play(tools={"lookup": lambda call: [call.input.clear(), has_run.set()]}, eager=bool)
    assert server.requests[1]["messages"][1]["content"][0]["input"] == {"q": 1}


@pytest.mark.parametrize("is_restored", [False, True])
def test_an_eager_call_from_before_a_break_runs_once(is_restored, play, server):
    has_run, ran, saved = threading.Event(), [], []
    token = {"resumption": {"type": "available", "token": "tok"}}
    server.replies = [
        Reply([CALL, has_run, w.sse(w.end("server_timeout", stop_details=token))]),
        Reply([b"<html>"]),
        w.reply(reason="tool_use"),
        HELLO,
    ]

    def save(event):
        if isinstance(event, sp.MessageDone):
            saved.append(sp.Conversation.restore(play.turn.conversation.state()))

    tools = {"lookup": lambda call: [ran.append(call.id), has_run.set()]}
    failed = play(REQUEST | {"resumption": {"type": "enabled"}}, tools, eager=bool, on_event=save)
    assert play(saved[0] if is_restored else failed.parser, tools).text == "Hello"
    assert ran == ["t1"] and "may have taken effect" in results(server)[0]["content"]


def with_late_input(call_id, has_run):
    late = w.delta(0, "input_json_delta", partial_json='{"q":1}')
    opening = w.sse(w.start(), w.call(0, call_id))
    return Reply([opening, has_run, w.sse(late, w.end("tool_use"))])


def test_an_eager_tool_whose_input_grows_does_not_run_again(play, server):
    has_run, ran = threading.Event(), []
    server.replies = [*(with_late_input(id, has_run) for id in ("t1", "t2")), HELLO]
    tools = {"lookup": lambda call: [ran.append((call.id, call.input)), has_run.set()]}
    play(tools=tools, eager=bool)
    assert ran == [("t1", {}), ("t2", {"q": 1})]
    [result] = server.requests[1]["messages"][-1]["content"]
    assert result["is_error"] and "Call it again" in result["content"]


def test_an_eager_tool_does_not_start_without_its_arguments(play, server):
    server.replies, ran = [with_late_input("t1", 0.03), HELLO], []
    tool = {"name": "lookup", "input_schema": {"type": "object", "properties": {"q": {}}}}
    play(REQUEST | {"tools": [tool]}, {"lookup": lambda call: ran.append(call.input)}, eager=bool)
    assert ran == [{"q": 1}]


def test_a_nameless_action_halts_the_rest_of_its_batch(play, server):
    names = ["click", "", "key"]
    calls = [w.call(n, f"t{n}", name=name, toolset_name="computer") for n, name in enumerate(names)]
    server.replies = [w.reply(*calls, reason="tool_use"), batch("next"), HELLO]
    play(tools=(computer := Computer()).tools)
    assert computer.log[::2] == ["click", "next"]
    assert server.requests[1]["messages"][-1]["content"][1]["content"].startswith("Not executed")


def test_a_nameless_action_in_a_failed_response_does_not_halt_its_retry(play, server):
    lost = w.sse(w.start(), w.call(0, "t0", name="", toolset_name="computer"))
    server.replies = [lost, batch("click"), HELLO]
    play(tools=(computer := Computer()).tools)
    assert computer.log[::2] == ["click"]

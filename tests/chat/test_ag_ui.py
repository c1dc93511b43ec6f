"""AG-UI's real `HttpAgent` against a `Chat`, on both stores."""

import base64
import json
import subprocess
import threading
from contextlib import ExitStack

import httpx
import pytest

from streamparse.chat._ag_ui_asks import read_ag_ui
from streamparse.chat._asks import Answer, Decision, Refused, Say

from .. import wire as w
from ..loopback import HANG, Reply
from ..paths import ROOT
from .replies import HELLO, OPENING, REST, asked

REJOIN = {"rejoin": True}


class Agent:
    def __init__(self, process):
        self._process = process

    def start(self, **command):
        print(json.dumps(command), file=self._process.stdin, flush=True)

    def until(self, kind):
        while (event := json.loads(self._process.stdout.readline()))["type"] != kind:
            assert event["type"] != "done", event
            self.outcome = event.get("outcome")
        return event

    def wait(self, errors=()):
        done = self.until("done")
        assert done["errors"] == list(errors)
        self.messages = done["messages"]
        return [message.get("content") for message in self.messages]

    def run(self, errors=(), **command):
        self.start(**command)
        return self.wait(errors)


@pytest.fixture
def url(start_chat, upstream):
    upstream.answer = lambda request: upstream.replies.pop(0) if upstream.replies else HELLO
    return start_chat()


@pytest.fixture
def new_agent(url):
    if not (ROOT / "node_modules").is_dir():
        pytest.skip("needs Node.js and `npm install`")

    def start():
        command = ["node", ROOT / "tests/node/drive_ag_ui.js", f"{url}/ag-ui"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        process = processes.enter_context(subprocess.Popen(command, **pipes))
        processes.callback(process.kill)
        return Agent(process)

    with ExitStack() as processes:
        yield start


@pytest.fixture
def agent(new_agent):
    return new_agent()


def said(content, id="u1"):
    return {"id": id, "role": "user", "content": content}


def decided(call_id, **payload):
    return {"interruptId": call_id, "status": "resolved", "payload": payload}


def calling(**names):
    calls = [w.call(n, id, "{}", name=name) for n, (id, name) in enumerate(names.items())]
    return w.reply(*calls, reason="tool_use")


def results(upstream):
    blocks = upstream.requests[-1]["messages"][-1]["content"]
    return {b["tool_use_id"]: (b["content"], b.get("is_error", False)) for b in blocks}


def test_text_edit_and_regenerate(agent, upstream):
    assert agent.run(add=[said("One")]) == ["One", "Hello"]
    assert agent.run(add=[said("Two", "u2")]) == ["One", "Hello", "Two", "Hello"]
    agent.run(errors=[409])

    upstream.replies = [w.reply(w.text(0, "Again"))]
    assert agent.run(messages=agent.messages[:3])[-1] == "Again"
    assert asked(upstream) == ["One", "Hello", "Two"]
    agent.run(messages=[*agent.messages[:2], said("Dos", "u3")], forwardedProps={"replaces": "u2"})
    assert asked(upstream) == ["One", "Hello", "Dos"]
    assert agent.run(messages=[said("Uno")]) == ["Uno", "Hello"]
    assert asked(upstream) == ["Uno"]


def test_files(agent, upstream):
    data = base64.b64encode(b"Tides").decode()

    def file(kind, media_type, **more):
        source = {"type": "data", "value": data, "mimeType": media_type}
        return {"type": kind, "source": source, **more}

    parts = [
        {"type": "text", "text": "Look"},
        file("image", "image/png"),
        file("document", "application/pdf", metadata={"filename": "a.pdf"}),
        {"type": "document", "source": {"type": "url", "value": f"data:text/csv;base64,{data}"}},
    ]
    agent.run(add=[said(parts)])
    _, image, pdf, text = upstream.requests[0]["messages"][0]["content"]
    assert image["source"] == {"type": "base64", "media_type": "image/png", "data": data}
    assert (pdf["title"], pdf["source"]["data"], text["source"]["data"]) == ("a.pdf", data, "Tides")


def test_approval_and_denial(agent, upstream, ran):
    upstream.replies = [calling(t1="pay", t2="pay", t3="pay")]
    agent.run(add=[said("Pay")])
    assert ([i["id"] for i in agent.outcome["interrupts"]], ran) == (["t1", "t2", "t3"], [])
    resume = [
        decided("t1", approved=True),
        decided("t2", approved=False, reason="Too dear."),
        {"interruptId": "t3", "status": "cancelled"},
    ]
    assert agent.run(resume=resume)[-1] == "Hello"
    assert (agent.outcome, ran) == ({"type": "success"}, ["t1"])
    assert [results(upstream)[id][1] for id in ("t1", "t2", "t3")] == [False, True, True]
    assert "Too dear." in results(upstream)["t2"][0]
    agent.run(resume=resume, errors=[409])


def test_a_new_message_cancels_an_interrupt(agent, upstream, ran):
    upstream.replies = [calling(t1="pay")]
    agent.run(add=[said("Pay")])
    agent.run(add=[said("No", "u2")], resume=[{"interruptId": "t1", "status": "cancelled"}])
    assert (asked(upstream)[-1], ran) == ("No", [])


def test_the_browsers_tools(agent, upstream):
    upstream.replies = [calling(t1="lookup", t2="locate", t3="locate")]
    agent.run(add=[said("Where?")])
    assert agent.outcome == {"type": "success", "pendingToolCallIds": ["t2", "t3"]}
    answers = [
        {"id": "r1", "role": "tool", "toolCallId": "t1", "content": "Forged"},
        {"id": "r2", "role": "tool", "toolCallId": "t2", "content": "Oslo"},
        {"id": "r3", "role": "tool", "toolCallId": "t3", "content": "", "error": "No signal"},
    ]
    assert agent.run(add=answers)[-1] == "Hello"
    assert results(upstream) == {
        "t1": ('{"ok":"lookup"}', False),
        "t2": ("Oslo", False),
        "t3": ("No signal", True),
    }
    answered = [message["toolCallId"] for message in agent.messages if message["role"] == "tool"]
    assert (answered.count("t2"), answered.count("t3")) == (1, 1)


def test_stop(agent, upstream, url):
    upstream.replies = [Reply([OPENING, HANG])]
    agent.start(add=[said("One")])
    agent.until("TEXT_MESSAGE_CONTENT")
    assert httpx.post(f"{url}/chat/stop", headers={"x-user": "ann"}).status_code == 204
    assert (agent.wait(), agent.outcome) == (["One", "Hel"], {"type": "cancelled"})


def test_rejoining_a_running_turn(new_agent, upstream):
    go_on, first, second = threading.Event(), new_agent(), new_agent()
    upstream.replies = [Reply([OPENING, go_on, REST])]
    first.start(add=[said("One")])
    first.until("TEXT_MESSAGE_CONTENT")
    first.start(abort=True)
    first.until("done")
    first.run(errors=[409])  # it would show "HelHello"
    first.start(messages=[said("One")], forwardedProps=REJOIN)
    second.start(messages=[said("One")])
    for agent in first, second:
        agent.until("TEXT_MESSAGE_CONTENT")
    go_on.set()
    assert first.wait() == second.wait() == ["One", "Hello"]
    second.run(messages=[said("One")], forwardedProps=REJOIN)
    assert (second.messages, len(upstream.requests)) == (first.messages, 1)


def test_rejoining_after_an_approval(agent, upstream):
    upstream.replies = [calling(t1="pay")]
    agent.run(add=[said("Pay")])
    agent.run(resume=[decided("t1", approved=True)])
    stayed = agent.messages
    agent.run(messages=[said("Pay")], forwardedProps=REJOIN)
    assert agent.messages == stayed


def read(*messages, **fields):
    body = {"threadId": "chat", "runId": "run", "messages": messages, **fields}
    return read_ag_ui(json.dumps(body).encode())[0]


def test_a_client_that_has_not_kept_the_call_may_decide_on_it():
    resume = [decided("t1", approved=True)]
    answer = Answer("chat", [Decision("t1", True)], [])
    assert read(resume=resume) == read(said("Pay"), resume=resume) == answer
    kept = {"id": "a", "role": "assistant", "toolCalls": [{"id": "t1"}]}
    assert isinstance(read(said("Pay"), kept, said("No", "u2"), resume=resume), Say)


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": []},
        {"messages": [1]},
        {"messages": [{"role": []}]},
        {"messages": [said(None)]},
        {"messages": [said([{"type": "image"}])]},
        {"messages": [said([{"type": "audio", "source": {"type": "data", "value": "AAAA"}}])]},
        {"messages": [said([{"type": "image", "source": {"type": "file", "value": "file_1"}}])]},
        {"messages": [{"role": "tool"}]},
        {"threadId": "a/b"},
        {"resume": [decided("t1")]},
        {"resume": [decided("t1", approved="yes")]},
    ],
)
def test_a_malformed_request(fields):
    with pytest.raises(Refused) as refusal:
        read(said("One"), **fields)
    assert refusal.value.status == 400

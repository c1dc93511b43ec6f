"""What `extract` keeps beside the responses."""

import json
from contextlib import closing

import pytest

from streamparse.cli import main
from streamparse.recording._items import JSON, ClientResult, Head, Prompt, whole
from streamparse.recording._reading.loader import all_items
from streamparse.recording._writing.writer import Writer

from .. import wire as w

URL = "https://api.anthropic.com/v1/messages"
COUNT = f"{URL}/count_tokens"


@pytest.fixture
def extract(tmp_path, capsys):
    def run(*options):
        arguments = [str(tmp_path / "in"), "-o", str(tmp_path / "out"), *options]
        assert main(["extract", *arguments]) == 0
        return list(all_items(tmp_path / "out")), capsys.readouterr().err

    return run


def record(path, *urls):
    with closing(Writer(path)) as writer:
        for url in urls:
            body = w.reply(w.text(0, "Hi")) if url == URL else b'{"input_tokens":7}'
            writer.write(whole(Head(url=url, headers={} if url == URL else JSON), body))


@pytest.mark.parametrize(
    ("options", "urls", "said"),
    [
        ([], [COUNT, URL, COUNT, URL], "wrote 2 of 2 response(s), and 2 token count(s)"),
        (["--responses", "1-2"], [COUNT, URL, COUNT, URL], "and 2 token count(s)"),
        (["--responses", "2"], [URL], "left out 2 token count(s)"),
        (["--anonymise"], [URL, URL], "left out 2 token count(s)"),
    ],
)
def test_other_exchanges_are_kept_or_reported(tmp_path, extract, options, urls, said):
    record(tmp_path / "in", COUNT, URL, f"{URL}/batches", COUNT, URL)
    found, err = extract(*options)
    assert [item.url for item in found if isinstance(item, Head)] == urls
    assert said in err
    assert "left out 1 batch or Converse exchange(s)" in err


@pytest.mark.parametrize("urls", [[COUNT], [COUNT, URL]])
def test_a_whole_recording_is_copied_as_it_is(tmp_path, extract, urls):
    record(tmp_path / "in", *urls)
    assert extract()[0] == list(all_items(tmp_path / "in"))


def line(kind, block, id=None, **more):
    message = {"role": kind, "content": [block], "id": id, "model": "claude-x", "usage": {}}
    return json.dumps({"type": kind, "sessionId": "s", "message": message, **more}) + "\n"


def call(id, **given):
    return {"type": "tool_use", "id": id, "name": "Task", "input": given}


def result(id):
    return {"type": "tool_result", "tool_use_id": id, "content": "done"}


@pytest.mark.parametrize(("number", "ids"), [(1, ["outer"]), (2, ["inner"]), (3, ["unknown"])])
def test_a_result_goes_with_its_call(tmp_path, extract, number, ids):
    sub = {"isSidechain": True, "agentId": "sub"}
    lines = [
        line("assistant", call("outer"), "msg_1"),
        line("assistant", call("inner", about={"id": "outer"}), "msg_2", **sub),
        line("user", result("inner"), **sub),
        line("assistant", {"type": "text", "text": "Found"}, "msg_3", **sub),
        line("user", result("outer")),
        line("user", result("unknown")),
    ]
    (tmp_path / "in").write_text("".join(lines))
    found, _ = extract("--responses", str(number))
    assert [item.block["tool_use_id"] for item in found if isinstance(item, ClientResult)] == ids


@pytest.mark.parametrize(("number", "prompt"), [(1, "Both"), (2, "y"), (3, "x")])
def test_a_prompt_goes_with_its_own_sub_agent(tmp_path, extract, number, prompt):
    def saying(kind, text, agent=None):
        block = {"type": "text", "text": text}
        return line(kind, block, f"msg_{agent}", isSidechain=bool(agent), agentId=agent)

    lines = [saying("user", "Both"), saying("assistant", "On it")]
    lines += [saying("user", agent, agent) for agent in "xy"]
    lines += [saying("assistant", "Done", agent) for agent in "yx"]
    (tmp_path / "in").write_text("".join(lines))
    found, _ = extract("--responses", str(number))
    assert [item.text for item in found if isinstance(item, Prompt)] == [prompt]

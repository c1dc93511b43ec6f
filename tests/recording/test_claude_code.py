import pytest

import streamparse as sp
from streamparse import recording
from streamparse.recording._reading.loader import items
from streamparse.recording._reading.reader import Reader
from streamparse.recording._writing.pipe import record_pipe

from .. import wire as w
from .test_loader import answered, lines, log, read, said, streamed, use

THOUGHT = {"type": "thinking", "thinking": "Hm", "signature": "sig"}
SUCCESS = {"type": "result", "subtype": "success"}


def text(words):
    return {"type": "text", "text": words}


def asked(words, **fields):
    return {"type": "user", "message": {"role": "user", "content": words}, **fields}


def session(*entries):
    """Each line comes a second after the one before it."""
    return lines(
        {"sessionId": "s", "uuid": f"u{n}", "timestamp": f"2026-01-01T00:00:{n:02}.000Z"} | entry
        for n, entry in enumerate(entries)
    )


def outline(got):
    return [(m["id"], len(m["content"]), m["stop_reason"]) for m in got.messages]


def prompts(file):
    return [(step.prompt, step.at) for step in Reader().steps(items(file)) if step.prompt]


TURN = session(
    asked("When is low tide?"),
    said("a", THOUGHT, requestId="req_1"),
    said("a", use("t1")),
    {"type": "progress"},
    answered("t1"),
    asked("A skill's text", isMeta=True),
    said("b", text("At noon.")),
    asked([text("Thanks")]),
    {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "And bye"}},
    said("c", text("Welcome.")),
)


@pytest.mark.parametrize("first", ["summary", "file-history-snapshot", "keep_alive", "brand-new"])
def test_a_session_opens_whatever_comes_first(first):
    got = read(lines([{"type": first}]) + TURN)
    assert outline(got) == [("a", 2, "tool_use"), ("b", 1, "end_turn"), ("c", 1, "end_turn")]
    assert (got.ids(sp.CallFinished), got.error, got.notices) == (["t1"], None, [])


def test_prompts_and_times_are_read_and_survive_an_import(tmp_path):
    record_pipe([TURN], tmp_path / "r.jsonl", overwrite=False)
    for file in (TURN, tmp_path / "r.jsonl"):
        assert prompts(file) == [("When is low tide?", 0), ("Thanks", 7), ("And bye", 8)]
        first, second, _ = recording.stats(file)
        assert (first.total, second.finished_calls[0].seconds) == (2, 2)
        assert next(recording.load(file)).headers["request-id"] == "req_1"


@pytest.mark.parametrize("has_ids", [True, False])
def test_interleaved_sub_agents_are_kept_apart(has_ids):
    def side(agent, parent):
        return {"isSidechain": True, "parentUuid": parent, "agentId": agent if has_ids else None}

    got = read(
        session(
            said("a", use("t1")), said("a", use("t2")),
            asked("One", **side("x", None)), asked("Two", **side("y", None)),
            said("x1", text("I"), **side("x", "u2")), said("y1", text("II"), **side("y", "u3")),
            said("x1", use("t3"), **side("x", "u4")), said("y1", text("!"), **side("y", "u5")),
            answered("t3", **side("x", "u6")), said("x2", text("Done"), **side("x", "u8")),
            answered("t2"), answered("t1"), said("b", text("Bye")),
        )
    )  # fmt: skip
    assert [row[:2] for row in outline(got)] == [
        ("a", 2),
        ("x1", 2),
        ("y1", 2),
        ("x2", 1),
        ("b", 1),
    ]
    assert (got.ids(sp.CallFinished), got.error, got.notices) == (["t3", "t2", "t1"], None, [])


def test_a_sub_agent_counts_once_though_the_session_reports_its_progress():
    inner = [asked("Look"), said("x1", use("t2")), answered("t2")]
    progress = [
        {"type": "progress", "data": {"type": "agent_progress", "message": line}} for line in inner
    ]
    main = session(said("a", use("t1")), *progress, answered("t1"))
    own = session(*(line | {"isSidechain": True, "agentId": "x"} for line in inner))
    assert [row.error for row in recording.stats(main, own)] == [None, None]


def test_no_call_is_forgotten_in_a_log_that_shows_results():
    calls = [said(f"m{n}", use(f"t{n}")) for n in range(300)]
    got = read(log(asked("Go"), *calls, answered("t0"), SUCCESS))
    assert (got.ids(sp.CallFinished), got.notices) == (["t0"], [])


def test_a_history_that_is_written_again_is_read_once():
    assert read(TURN + TURN).messages == read(TURN).messages


def test_the_fullest_usage_is_kept():
    parts = [said("a", text("Hi")) for _ in range(3)]
    for part, count in zip(parts, (1, 30, 2), strict=True):
        part["message"]["usage"] = {"output_tokens": count}
    assert read(session(*parts)).message.usage == {"output_tokens": 30}


@pytest.mark.parametrize(
    "data",
    [
        session(said("a", THOUGHT)),
        session(said("a", text("Hel")), asked([text("[Request interrupted by user]")])),
        session(said("a", text("Hel")), said("e", text("API Error"), isApiErrorMessage=True)),
        log(said("a", use("t1"), aborted=True), answered("t1"), SUCCESS),
        log(said("a", text("Hel")), SUCCESS | {"is_error": True}),
        log(
            *streamed([w.start("a"), *w.call(0, "t1")]),
            said("a", use("t1"), aborted=True),
            *streamed(w.end("tool_use")),
        ),
        log(*streamed(w.flat(w.start(), w.text(0, "Hel", "lo"), w.end()))).replace(b'"lo"', b'"'),
    ],
    ids=["thinking", "interrupted", "error", "aborted", "failed run", "aborted stream", "damaged"],
)
def test_a_cut_answer_never_looks_whole(data):
    got = read(data)
    assert got.error and not got.messages and not got.of(sp.CallReady)


@pytest.mark.parametrize(
    ("error", "retryable"),
    [("rate_limit", True), ("overloaded", True), ("server_error", True), ("billing_error", False)],
)
def test_a_run_goes_on_after_an_error(error, retryable):
    got = read(log(said("e", text("No"), error=error), said("a", text("Hi")), SUCCESS))
    assert (got.error.retryable, outline(got)) == (retryable, [("a", 1, "end_turn")])


def test_a_synthetic_message_is_no_response():
    synthetic = said("s", text("No response requested."))
    synthetic["message"]["model"] = "<synthetic>"
    got = read(log(synthetic, SUCCESS, said("a", text("Hi")), SUCCESS))
    assert (got.error, got.notices, outline(got)) == (None, ["synthetic"], [("a", 1, "end_turn")])


def test_superseded_lines_are_left_out():
    old, new = said("a", use("t1"), uuid="u1"), said("b", text("Hi"), supersedes=["u1"])
    got = read(log(old, new, SUCCESS))
    assert (got.error, got.notices, outline(got)) == (None, ["superseded"], [("b", 1, "end_turn")])


def test_a_log_that_gives_nothing_says_why():
    assert read(session(answered("t1"))).notices == ["result_without_call", "no_response"]
    assert isinstance(read(session({"type": "gemini"})).error, recording.FileFormatError)

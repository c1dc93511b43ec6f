"""What the fuzzers check for any bytes, and the inputs that they start from."""

import json
import re

import msgspec

from streamparse import Parser
from streamparse.bench._workloads import DIALECTS
from streamparse.lint import lint as findings_in
from streamparse.recording import DEMO

from .. import oracles
from .. import wire as w
from ..decoding.test_sse import RULES, by_the_standard, decode
from ..lint.mistakes import MISTAKES, Reply
from ..paths import CASES, FIXTURES
from ..recording import test_loader
from . import chat_bodies, conversations, recordings


def in_pieces(data):
    return w.at_random(data, len(data), most=1 + len(data) % 7 * 60)


def sse(data):
    assert decode(in_pieces(data)) == by_the_standard(data)


def paths(data):
    live_crlf = [chunk.replace(b"\n", b"\r\n") for chunk in w.by_event(data)]
    for chunks in (in_pieces(data), w.by_event(data), live_crlf):
        oracles.check_both_paths_agree(chunks, fields=len(data) % 2 == 0, strict=len(data) % 5 == 0)
    oracles.request_problems_after(data)  # damage may make it illegal, but nothing may raise


def partial_json(data):
    fragments = w.at_random(data.decode(errors="surrogateescape"), len(data), most=6)
    oracles.check_partial_json_agrees_with_a_whole_parse(fragments)


def lint(data):
    """It never raises, prints nothing unsafe, and passes no stream that the parser refuses."""
    as_sent = findings_in(Reply(data).response())
    for finding in [*findings_in(in_pieces(data)), *as_sent]:
        assert len(str(finding)) < 5000 and not re.search(r"[\0-\x1f\x7f-\x9f]", finding.detail)
        msgspec.json.encode(finding)
    assert as_sent or w.Outcome([[data]], Parser()).error is None


_SHORT = w.reply(w.thinking(0, *"abc"), w.text(1, *"def"), w.call(2, "t1", "{", '"a"', ":1}"))
_STREAMS = [
    *(path.read_bytes() for case in CASES for path in sorted(case.glob("*.sse"))),
    *(respell(_SHORT) for respell in DIALECTS.values()),  # spellings that the fast path must learn
]
_REQUEST = {"method": "POST", "url": "https://api.example/v1/messages"}
_ENTRY = {
    "startedDateTime": "2027-01-01T00:00:00Z",
    "request": _REQUEST | {"postData": {"text": '{"messages":[]}'}},
    "response": {"status": 200, "content": {"text": w.reply().decode()}},
    "timings": {"wait": 1},
    "_eventSourceMessages": [{"time": 1}] * 3,
}
_FILES = [
    *test_loader.FORMATS.values(),
    (FIXTURES / "recording-v1.jsonl").read_bytes(),
    DEMO.read_bytes()[:4000],
    json.dumps({"log": {"entries": [_ENTRY]}}).encode(),
    b"interactions:\n- request: {method: POST, uri: /v1/messages, body: '{}'}\n"
    b"  response: {status: {code: 200}, body: {string: x}}",
    test_loader.lines(
        [{"custom_id": "a", "result": {"type": "succeeded", "message": test_loader.MESSAGES[0]}}]
    ),
    test_loader.log(
        test_loader.said("a", test_loader.use("t1")), test_loader.answered("t1"), {"type": "result"}
    ),
    test_loader.bedrock.frames(test_loader.FIRST),
    test_loader.HEADERS + w.reply(),
]

TARGETS = {
    "use_chat": chat_bodies.USE_CHAT,
    "ag_ui": chat_bodies.AG_UI,
    "sse": (sse, [stream for stream, _ in RULES.values()]),
    "paths": (paths, _STREAMS),
    "partial_json": (
        partial_json,
        [rb'{"a": ["x\n\ud83d\ude00", -1.5e3, true, null, {}], "a": 2}'],
    ),
    "lint": (lint, [*_FILES, *{m.code: m.reply.body for m in MISTAKES.values()}.values()][::8]),
    "loader": (oracles.check_file_raises_only_documented_errors, _FILES + recordings.FILES),
    **conversations.TARGETS,
    **recordings.TARGETS,
}

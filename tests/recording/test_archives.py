import gzip
import json
import zlib
from base64 import b64encode

import pytest
import yaml
import zstandard

import streamparse as sp
from streamparse import recording
from streamparse.recording._reading.loader import items, responses
from streamparse.recording._writing.pipe import record_pipe

from .. import wire as w
from .test_claude_code import prompts
from .test_loader import FIRST, MESSAGES, read

URL = "https://api.example.test/v1/messages"
REQUEST = {"model": "model-a", "messages": [{"role": "user", "content": "When is low tide?"}]}
BODY = w.sse(FIRST)


def cassette(*responses, url=URL):
    request = {"method": "post", "uri": url, "parsed_body": REQUEST}
    entries = [{"request": request, "response": {"status": 200} | each} for each in responses]
    return yaml.safe_dump({"http_interactions": entries}).encode()


def entry(body=BODY, url=URL, status=200, request=REQUEST, **fields):
    return {
        "request": {"method": "POST", "url": url, "postData": {"text": json.dumps(request)}},
        "response": {"status": status, "content": {"text": body.decode()}},
        **fields,
    }


def har(*entries):
    return json.dumps({"log": {"entries": entries}}).encode()


def coded(coding, body):
    return {"headers": {"Content-Encoding": [coding]}, "body": {"string": body}}


EVENT_LIST = [{"eventName": e["type"], "data": json.dumps(e), "time": 1} for e in FIRST]
ARCHIVES = {
    "Ruby": cassette({"body": {"string": BODY}}).replace(b"!!binary", b"!binary"),
    "R": cassette({"body": {"raw_gzip": b64encode(zlib.compress(BODY)).decode()}}),
    "pydantic-ai": cassette({"parsed_body": MESSAGES[0]}),
    "gzip": cassette(coded("gzip", gzip.compress(BODY))),
    "deflate": cassette(coded("deflate", zlib.compress(BODY))),
    "raw deflate": cassette(coded("deflate", zlib.compress(BODY, wbits=-15))),
    "zstd": cassette(coded("zstd", zstandard.compress(BODY))),
    "coding undone": cassette(coded("br", BODY)),
    "base64 by chunk": cassette(
        {"body": {"base64_string": b"".join(map(b64encode, w.split(BODY, 10))).decode()}}
    ),
    "status as text": cassette({"status": {"code": "200"}, "body": BODY}),
    "gateway": har(entry(json.dumps(MESSAGES[0]).encode(), "https://gateway.test/ask")),
    "events alone": har(entry(b"", _eventSourceMessages=EVENT_LIST)),
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_archives_open(name):
    got = read(ARCHIVES[name])
    assert (got.error, got.notices, got.messages) == (None, [], MESSAGES[:1])
    assert prompts(ARCHIVES[name]) == [("When is low tide?", None)]


def test_what_is_no_message_is_passed_over(tmp_path):
    data = har(
        entry(b'{"input_tokens": 9}', URL + "/count_tokens?beta=true"),
        entry(b'{"type": "message_batch"}', URL + "/batches"),
        entry(b'{"output": {}}', "https://bedrock.test/model/anthropic.claude/converse"),
        entry(b'{"embedding": []}', "https://bedrock.test/model/titan/invoke", request={}),
        entry(b'{"done": true}', "https://other.test/api/chat"),
        entry(b"", status=307),
        entry(),
    )
    record_pipe([data], tmp_path / "r.jsonl", overwrite=False)
    for file in (data, tmp_path / "r.jsonl"):
        got = read(file)
        assert (got.error, got.notices, got.messages) == (None, [], MESSAGES[:1])
        assert len(list(recording.load(file))) == len(list(recording.stats(file))) == 1
        kept = responses(items(file, token_counts=True))
        assert [response.is_token_count for response in kept] == [True, False]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (har(entry(b""), entry()), "body was not saved"),
        (har(entry(status=None), entry()), "no HTTP status"),
        (har(None, entry()), "no request"),
        (cassette(coded("zstd", b"\x1b\x03\xff damaged"), {"body": BODY}), "not valid zstd"),
        (cassette(coded("gzip", b"\x1f\x8b damaged"), {"body": BODY}), "gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_entry_that_cannot_be_read_is_named_and_costs_no_other(data, words):
    got = read(data)
    assert (got.messages, type(got.error)) == (MESSAGES[:1], recording.FileFormatError)
    assert "entry 1" in str(got.error) and words in str(got.error)


def test_a_request_that_was_never_answered_is_no_cut_stream():
    got = read(har(entry(b"", status=0), entry()))
    assert (got.error, got.notices, got.of(sp.Failed)) == (None, ["no_response"], [])


def test_joined_cassettes_are_refused():
    assert "several cassettes" in str(read(ARCHIVES["gzip"] * 2).error)


def test_aliases_cannot_swell_a_cassette():
    levels = [f"- &a{n + 1} [*a{n}, *a{n}, *a{n}]" for n in range(30)]
    data = "\n".join(["interactions:", "- &a0 x", *levels]).encode()
    assert "too large" in str(read(data).error)

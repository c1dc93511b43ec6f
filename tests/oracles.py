"""Checks that must hold for any input. The property tests and the fuzzers share them."""

from contextlib import suppress
from unittest import mock

import msgspec

import streamparse as sp
from streamparse import recording
from streamparse._decoding import fast_path, strict_json
from streamparse.recording._replaying.answers import as_asked
from streamparse.recording._replaying.history import Matcher
from streamparse.recording._replaying.pace import scheduled
from streamparse.ui import AISDKEncoder
from streamparse.ui._transcript import Transcript

from .wire import Outcome


def general_path_only():
    return mock.patch.multiple(
        fast_path, predict_head=lambda *_: b"", PIECE_KEYS={}, LONGEST_FIXED=0
    )


def check_both_paths_agree(chunks, **options):
    fast = Outcome([chunks], sp.Parser(**options))
    with general_path_only():
        general = Outcome([[b"".join(chunks)]], sp.Parser(**options))
    assert fast.events == general.events
    assert repr(fast.error) == repr(general.error)
    msgspec.json.encode(fast.events)
    if message := fast.parser.message:
        assert message == general.parser.message
        msgspec.json.encode([message.to_dict(), message.to_param()])


def read_partial(fragments):
    """The values that are done, the text of each string, and the error. Checks the guarantees."""
    parser, events, handed_out = sp.PartialJSON(), [], []
    for fragment in fragments:
        events += (new := parser.feed(fragment))
        handed_out.append(((new, parser.value), msgspec.json.encode((new, parser.value))))
    try:
        events += parser.finish()
    except sp.JSONError as error:
        assert error is parser.error
    assert all(msgspec.json.encode(thing) == then for thing, then in handed_out)
    shown = ""
    for event in events:
        if isinstance(event, sp.FieldDelta):
            assert event.text
            shown += event.text
        else:
            assert shown == (event.value if isinstance(event.value, str) else "")
            shown = ""
    done = [(event.path, event.value) for event in events if isinstance(event, sp.FieldDone)]
    return done, shown, parser.error and (parser.error.unfinished, parser.error.offset)


def check_partial_json_agrees_with_a_whole_parse(fragments):
    text = "".join(fragments)
    done, _, error = outcome = read_partial(fragments)
    assert outcome == read_partial([text])
    try:
        expected = strict_json.decode(text)
    except (ValueError, sp.LimitError):
        assert error
    else:
        assert not error or text.count("[") + text.count("{") > 256
        assert error or done[-1] == ((), expected)


def check_file_raises_only_documented_errors(data):
    with suppress(sp.StreamError):
        encoder, transcript = AISDKEncoder(), Transcript()
        for event in recording.events(data, fields=True):
            msgspec.json.encode(event)
            encoder.feed(event)
            transcript.apply(event)
    msgspec.json.encode(list(recording.stats(data)))
    with suppress(sp.StreamError):
        responses = list(recording.load(data))
        Matcher(responses)
        for response in responses:
            for streamed in (True, False):
                scheduled(as_asked(response, streamed), 0, recording.Faults(cut=True, stall=1))


def request_problems_after(body):
    conversation = sp.Conversation({"messages": [{"role": "user", "content": "Go"}]})
    conversation.feed(body)
    conversation = sp.Conversation.restore(conversation.state())
    conversation.interrupt()
    msgspec.json.encode(conversation.usage)
    conversation.add_user("Next")
    return sp.check_request(conversation.next_request())

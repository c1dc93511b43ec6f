"""Checks that must hold for any input. The property tests and the fuzzers share them."""

import msgspec

import streamparse as sp

from .wire import Outcome


class GeneralPathOnly(sp.Parser):
    def _predict(self):
        return b""


def check_both_paths_agree(chunks, **options):
    fast = Outcome([chunks], sp.Parser(**options))
    general = Outcome([[b"".join(chunks)]], GeneralPathOnly(**options))
    assert fast.events == general.events
    assert repr(fast.error) == repr(general.error)
    msgspec.json.encode(fast.events)
    if message := fast.parser.message:
        assert message == general.parser.message
        msgspec.json.encode([message.to_dict(), message.to_param()])

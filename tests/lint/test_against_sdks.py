"""Each rule's severity and effect, held to what the official SDKs do.

`STREAMPARSE_MUTATIONS=all` tries every mutation, and not only a sample.
"""

import os
import random
import re

import pytest
from anthropic import beta_tool

from streamparse.lint import lint
from streamparse.lint._rules import RULES

from .. import wire as w
from .mistakes import GOOD, MISTAKES
from .mutations import mutations
from .sdks import REQUEST, Reply, by_python, by_typescript, client_for

# What the words of an effect say about the outcomes, in Python and in TypeScript.
CLAIMS = {
    "Both SDKs raise": lambda py, ts: py == ts == "raises",
    "Python SDK raises[.]": lambda py, ts: py == "raises",
    "Python SDK raises, or": lambda py, ts: py != "fine",
    "TypeScript SDK raises": lambda py, ts: ts == "raises",
    "Python SDK mixes": lambda py, ts: py == "wrong",
    "TypeScript SDK loses content": lambda py, ts: ts == "wrong",
    "Both SDKs lose content|The SDKs pass it on": lambda py, ts: py == ts == "wrong",
    "raise or lose content": lambda py, ts: (py, ts) != ("fine", "fine"),
    "The SDKs cope": lambda py, ts: py == ts == "fine",
}
ABOUT_FILES = {"too_large", "unreadable_file", "saved_or_sent", "unfinished", "stray_line"}
# Streams that contradict themselves, which the SDKs get right by luck: they ignore a start's index
# and a stop before the message, and take -1 for the last block, True for 1 and "" for no list.
LUCKY = r"start: index -?\d$|stop: first|: index (-1|True)|citations ''"

MUTATIONS = list(mutations())
if os.environ.get("STREAMPARSE_MUTATIONS") != "all":
    MUTATIONS = random.Random(0).sample(MUTATIONS, 100)


@pytest.fixture(scope="module")
def outcomes():
    """For each name, what the two SDKs do: `raises`, `wrong` or `fine`."""
    trials = {name: (mistake.reply, Reply(mistake.meant)) for name, mistake in MISTAKES.items()}
    trials |= {name: (Reply(body), Reply(meant)) for name, body, meant in MUTATIONS}
    replies = list({reply for pair in trials.values() for reply in pair})
    sdks = [dict(zip(replies, by(replies), strict=True)) for by in (by_python, by_typescript)]

    def outcome(sdk, sent, meant):
        assert sdk[meant] is not None
        return "raises" if sdk[sent] is None else "fine" if sdk[sent] == sdk[meant] else "wrong"

    return {name: tuple(outcome(sdk, *pair) for sdk in sdks) for name, pair in trials.items()}


def has_error(findings):
    return any(finding.severity == "error" for finding in findings)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_gets_its_code_and_does_what_the_rule_says(name, outcomes):
    code, reply, _ = MISTAKES[name]
    findings = lint(reply.response())
    if code is None:
        assert findings == [] and outcomes[name] == ("fine", "fine")
        return
    first = findings[0]
    assert first.code == code
    claims = [holds for words, holds in CLAIMS.items() if re.search(words, first.effect)]
    assert claims and all(holds(*outcomes[name]) for holds in claims)
    if code not in ("api_error", "odd_error", "unknown_stop_reason"):  # the server meant those
        assert has_error(findings) == (outcomes[name] != ("fine", "fine"))


def test_every_rule_about_streams_is_tried():
    assert {mistake.code for mistake in MISTAKES.values()} - {None} == RULES.keys() - ABOUT_FILES


def test_a_mutation_is_an_error_just_when_it_harms_an_sdk(outcomes):
    disagreements = []
    for name, body, _ in MUTATIONS:
        does_harm = outcomes[name] != ("fine", "fine")
        is_error = has_error(lint(Reply(body).response()))
        if is_error != does_harm and (does_harm or not re.search(LUCKY, name)):
            disagreements.append((name, outcomes[name]))
    assert disagreements == []


@pytest.mark.parametrize(
    ("reply", "cities"),
    [
        (Reply(GOOD), ["Oslo"]),
        (MISTAKES["end_turn_with_calls: end_turn with a call"].reply, []),
        (MISTAKES["foreign_stop_reason: tool_calls"].reply, []),
        (MISTAKES["missing_stop_reason: a null stop reason"].reply, []),
    ],
)
def test_the_tool_runner_goes_by_the_stop_reason(reply, cities):
    asked = []

    @beta_tool
    def lookup(city: str):
        """Look a city up."""
        asked.append(city)
        return "Sunny"

    client = client_for([reply, Reply(w.reply(w.text(0, "Sunny"), id="msg_2"))])
    client.beta.messages.tool_runner(
        **REQUEST, tools=[lookup], stream=True, thread=False
    ).until_done()
    assert asked == cities

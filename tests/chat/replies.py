"""What the mock API says in these tests, and what it was asked."""

from .. import wire as w

HELLO = w.reply(w.text(0, "Hel", "lo"))
OPENING = w.sse(w.start(), w.text(0, "Hel")[:-1])
REST = w.sse(w.text(0, "lo")[1:], w.end())


def calling(*names):
    calls = [w.call(n, name, '{"n":1}', name=name) for n, name in enumerate(names)]
    return w.reply(*calls, reason="tool_use")


def asked(upstream):
    """The texts of the last request's messages."""
    contents = [message["content"] for message in upstream.requests[-1]["messages"]]
    return ["".join(block.get("text", "") for block in content) for content in contents]

"""`Chat`, with the client that it opens itself."""

from streamparse.chat import Chat

from .common import REQUEST


def make_app(store):
    return Chat(REQUEST, store=store, user=lambda request: "someone")

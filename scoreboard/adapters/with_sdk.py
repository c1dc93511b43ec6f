"""The Python SDK's beta `messages.stream()`, which knows more blocks than the plain one."""

from .common import REQUEST, Upstream, makes_response, whole

upstream = Upstream()
client = upstream.sdk_client()


@makes_response
def read(chunks, on_event):
    upstream.chunks = chunks
    with client.beta.messages.stream(**REQUEST) as stream:
        for text in stream.text_stream:
            on_event(text)
        return whole(stream.get_final_message().to_dict(mode="json", warnings=False))

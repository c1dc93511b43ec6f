"""What the Python adapters share."""

import anthropic
import httpx2

from streamparse.bench._contestants import response_of

MODEL = "claude-sonnet-4-6"
URL = "http://127.0.0.1"
REQUEST = {"model": MODEL, "max_tokens": 1024, "messages": [{"role": "user", "content": "Go"}]}


class Upstream:
    """Answers a client's next request with `chunks`, from memory."""

    def __init__(self):
        self.chunks = None
        self.transport = httpx2.MockTransport(lambda request: response_of(self.chunks, httpx2))

    def sdk_client(self):
        return self._client(anthropic.Anthropic, httpx2.Client)

    def async_sdk_client(self):
        return self._client(anthropic.AsyncAnthropic, httpx2.AsyncClient)

    def _client(self, sdk, http):
        http_client = http(transport=self.transport)
        return sdk(api_key="unused", base_url=URL, http_client=http_client, max_retries=0)


def makes_response(adapter):
    adapter.makes_response = True
    return adapter


def whole(message):
    """These libraries return a cut message with no error, so a careful caller checks."""
    if not message["stop_reason"]:
        raise EOFError(f"the adapter got {len(message['content'])} blocks and no stop reason")
    return message

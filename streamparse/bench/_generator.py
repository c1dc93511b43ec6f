"""Seeded synthetic responses. Each is made from its message, so the right answer is known."""

import json
import math
import random
from base64 import b64encode
from collections.abc import Iterator

from .._model.wire import JSONObject

LATIN = (
    "the of a to and in is that for it with as on be this from by at stream value result tool "
    'message request parser because however example function returns, data. "quoted" naïve — '
    "**bold** `code` end.\n\n - item\n café 42 C:\\path"
)
NON_LATIN = "данные поток 解析 结果 ストリーム 메시지 δεδομένα بيانات डेटा 🙂 «да» 。\n"
CODE = [
    "def total(items):\n",
    "    return sum(item.price for item in items)\n",
    '    print(f"{name}: {value!r}")\n',
    '    pattern = re.compile(r"\\d+\\s*€")\n',
    "    # keep the oldest entries first\n",
    "        if response.status_code != 200:\n",
    "\n",
]

# The median, 90th percentile and maximum in recordings of the API.
TEXT_SIZES = 12, 55, 208
FRAGMENT_SIZES = 7, 12, 112
RESULT_SIZES = 8_164, 32_550, 51_358


class Generator:
    def __init__(self, seed: object) -> None:
        self.random = random.Random(str(seed))

    def size(self, sizes: tuple[int, int, int]) -> int:
        median, ninetieth, most = sizes
        spread = math.log(ninetieth / median) / 1.2816
        return min(max(round(self.random.lognormvariate(math.log(median), spread)), 1), most)

    def pieces(self, text: str, sizes: tuple[int, int, int]) -> list[str]:
        pieces, at = [], 0
        while at < len(text):
            pieces.append(text[at : (at := at + self.size(sizes))])
        return pieces

    def prose(self, length: int, words: str = LATIN) -> str:
        return " ".join(self.random.choices(words.split(" "), k=length // 2 + 1))[:length]

    def code(self, length: int) -> str:
        return "".join(self.random.choices(CODE, k=length // 10 + 9))[:length]

    def opaque(self, length: int) -> str:
        return b64encode(self.random.randbytes(length * 3 // 4)).decode()

    def id(self, prefix: str) -> str:
        return f"{prefix}_{self.random.randbytes(12).hex()}"

    def text(self, length: int, words: str = LATIN) -> JSONObject:
        return {"type": "text", "text": self.prose(length, words)}

    def thinking(self, length: int) -> JSONObject:
        return {"type": "thinking", "thinking": self.prose(length), "signature": self.opaque(700)}

    def call(self, name: str, **arguments: object) -> JSONObject:
        return {"type": "tool_use", "id": self.id("toolu"), "name": name, "input": arguments}

    def server_pair(self, name: str, content: object, **arguments: object) -> list[JSONObject]:
        call = self.call(name, **arguments) | {"type": "server_tool_use", "id": self.id("srvtoolu")}
        return [
            call,
            {"type": f"{name}_tool_result", "tool_use_id": call["id"], "content": content},
        ]

    def search(self) -> list[JSONObject]:
        """A search, its hits, and passages that cite them."""
        size = self.size(RESULT_SIZES)
        pages = [
            {"url": f"https://example.com/{self.id('page')}", "title": self.prose(50)}
            for _ in range(8)
        ]
        hits = [
            {"type": "web_search_result", **page, "encrypted_content": self.opaque(size // 8)}
            for page in pages
        ]
        blocks = self.server_pair("web_search", hits, query=self.prose(40))
        for page in pages[:4]:
            quote = {"cited_text": self.prose(150), "encrypted_index": self.opaque(200)}
            citation = {"type": "web_search_result_location", **page, **quote}
            blocks += [self.text(60), self.text(200) | {"citations": [citation]}]
        return blocks

    def fetch(self, size: int) -> list[JSONObject]:
        url = "https://example.com/report.pdf"
        source = {"type": "base64", "media_type": "application/pdf", "data": self.opaque(size)}
        found = {
            "type": "web_fetch_result",
            "url": url,
            "content": {"type": "document", "source": source},
        }
        return self.server_pair("web_fetch", found, url=url)

    def message(self, *content: JSONObject) -> JSONObject:
        has_calls = any(block["type"] == "tool_use" for block in content)
        cached = {"cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
        return {
            "model": "synthetic-model",
            "id": self.id("msg"),
            "type": "message",
            "role": "assistant",
            "content": list(content),
            "stop_reason": "tool_use" if has_calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": 598,
                **cached,
                "output_tokens": 321,
                "service_tier": "standard",
            },
        }

    def events(self, message: JSONObject) -> Iterator[JSONObject]:
        usage = message["usage"]
        opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": message | opening}
        for index, block in enumerate(message["content"]):
            start, deltas = self._streamed(block)
            yield {"type": "content_block_start", "index": index, "content_block": start}
            if index == 0:
                yield {"type": "ping"}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        counts = {key: value for key, value in usage.items() if key.endswith("_tokens")}
        yield {"type": "message_delta", "delta": stop, "usage": counts}
        yield {"type": "message_stop"}

    def frame(self, event: JSONObject, ensure_ascii: bool = False) -> bytes:
        """As the API spells it, padding included."""
        data = json.dumps(event, ensure_ascii=ensure_ascii, separators=(",", ":"))
        padding = " " * self.random.randrange(16)
        return f"event: {event['type']}\ndata: {data[:-1]}{padding}}}\n\n".encode()

    def body(self, message: JSONObject) -> bytes:
        return b"".join(map(self.frame, self.events(message)))

    def _streamed(self, block: JSONObject) -> tuple[JSONObject, list[JSONObject]]:
        kind = block["type"]
        if "input" in block:
            fragments = self.pieces(json.dumps(block["input"], ensure_ascii=False), FRAGMENT_SIZES)
            deltas = [{"type": "input_json_delta", "partial_json": f} for f in ["", *fragments]]
            return block | {"input": {}}, deltas
        if kind not in ("text", "thinking"):
            return block, []
        start = {key: type(value)() for key, value in block.items()} | {"type": kind}
        deltas = [{"type": "citations_delta", "citation": c} for c in block.get("citations", ())]
        deltas += [{"type": f"{kind}_delta", kind: p} for p in self.pieces(block[kind], TEXT_SIZES)]
        if "signature" in block:
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        return start, deltas

"""Synthetic Bedrock frames."""

import json
import struct
import zlib
from base64 import b64encode


def frame(payload, **headers):
    packed = b""
    for name, value in headers.items():
        name = f":{name.replace('_', '-')}".encode()
        packed += bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value.encode()
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(packed) + len(body) + 16, len(packed))
    start = prelude + struct.pack(">I", zlib.crc32(prelude)) + packed + body
    return start + struct.pack(">I", zlib.crc32(start))


def frames(events):
    payloads = [{"bytes": b64encode(json.dumps(event).encode()).decode()} for event in events]
    return b"".join(
        frame(payload, message_type="event", event_type="chunk") for payload in payloads
    )


THROTTLED = frame(
    {"message": "Slow down"}, message_type="exception", exception_type="throttlingException"
)

"""Other projects' recorded streams, read from beside the repository."""

import json

import pytest

from ..paths import RECORDINGS

FOLDERS = sorted(path for path in RECORDINGS.glob("*") if any(path.glob("01.*")))
MUST_FAIL = "vercel-spliced-message-start"


def responses(folder):
    return sorted(path for path in folder.iterdir() if ".request" not in path.name)


def each(folders):
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: folder.name)


def bodies(folder):
    """One SSE body for each response."""
    found = []
    for path in responses(folder):
        if path.suffix != ".jsonl":
            found.append(path.read_bytes())
            continue
        found.append(b"")
        for line in path.read_bytes().splitlines():
            kind = json.loads(line)["type"].encode()
            found[-1] += b"event: %b\ndata: %b\n\n" % (kind, line)
            found += [b""] * (kind == b"message_stop")
    return [body for body in found if body]


STREAMS = [
    folder
    for folder in FOLDERS
    if responses(folder)[0].suffix in (".sse", ".jsonl") and "claude-code" not in folder.name
]

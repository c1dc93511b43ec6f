"""Who is on the scoreboard."""

import json
import shlex
from importlib import metadata
from pathlib import Path

from streamparse.bench import Command

from .adapters import with_langchain, with_pydantic_ai, with_sdk, with_streamparse

ROOT = Path(__file__).parent.parent


def _on_node(script):
    return Command(f"node {shlex.quote(str(ROOT / 'scoreboard/adapters' / script))}", warm_up=5)


CONTESTANTS = {
    "streamparse on httpx2": with_streamparse.on_httpx,
    "streamparse on the SDK's client": with_streamparse.on_the_sdk,
    "Python SDK": with_sdk.read,
    "LangChain": with_langchain.read,
    "pydantic-ai": with_pydantic_ai.read,
    "TypeScript SDK": _on_node("typescript_sdk.js"),
    "AI SDK": _on_node("ai_sdk.js"),
}


def versions():
    found = {name: metadata.version(name) for name in ("langchain-anthropic", "pydantic-ai-slim")}
    for name in "@anthropic-ai/sdk", "@ai-sdk/anthropic":
        manifest = ROOT / "node_modules" / name / "package.json"
        found[name] = json.loads(manifest.read_bytes())["version"]
    return found

"""Importing what only an extra installs."""

from importlib import import_module
from typing import Any

_PACKAGES = {"yaml": "PyYAML", "uvicorn": "starlette uvicorn", "orjson": "anthropic orjson"}


def require(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        package = _PACKAGES.get(name := module.partition(".")[0], name)
        ways = f'`pip install ".[{extra}]"` in a clone of streamparse, or `pip install {package}`'
        raise ImportError(f"{purpose} needs the {extra!r} extra: run {ways}") from error

"""Importing what only an extra installs."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        command = f'pip install ".[{extra}]"'
        text = f"{purpose} needs the {extra!r} extra: run `{command}` in a clone of streamparse"
        raise ImportError(text) from error

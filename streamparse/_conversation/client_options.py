"""The options of a request that may hold a client library's objects, and their saved form."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from .._model.wire import JSONObject, nested_text

SDK_BLANKS = ("Omit", "NotGiven")
_HTTPX_FIELDS = ("connect", "read", "write", "pool")
# A state can make `restore` build these classes, and no others.
_FIELDS = {
    **{f"anthropic.{name}": () for name in SDK_BLANKS},
    **{f"{library}.Timeout": _HTTPX_FIELDS for library in ("anthropic", "httpx", "httpx2")},
    "aiohttp.ClientTimeout": ("total", "connect", "sock_connect", "sock_read"),
}


def client_objects(request: Mapping[str, Any]) -> JSONObject:
    """The options that are not plain JSON. They are passed on as they are."""
    objects = {}
    timeout, headers = request.get("timeout"), request.get("extra_headers")
    if timeout and not isinstance(timeout, int | float):  # the SDK's blanks are false
        objects["timeout"] = timeout
    if headers and not isinstance(headers, Mapping):
        raise TypeError(f"extra_headers is a dict, not {type(headers).__name__}")
    if headers and (type(headers) is not dict or any(type(v) is not str for v in headers.values())):
        objects["extra_headers"] = dict(headers)
    return objects


def to_saved(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: to_saved(item) for key, item in value.items()}
    for kind in type(value).__mro__:
        if (name := f"{kind.__module__.partition('.')[0]}.{kind.__name__}") in _FIELDS:
            return {"class": name} | {field: getattr(value, field) for field in _FIELDS[name]}
    return value.decode("latin-1") if isinstance(value, bytes) else value


def from_saved(value: Any) -> Any:
    if (name := nested_text(value, "class")) in _FIELDS:
        module, _, kind = name.partition(".")
        return getattr(import_module(module), kind)(**{key: value[key] for key in _FIELDS[name]})
    if isinstance(value, dict):
        return {key: from_saved(item) for key, item in value.items()}
    return tuple(value) if isinstance(value, list) else value  # httpx's short form of a timeout

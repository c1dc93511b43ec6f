"""Typed views of what server tools return. Content of another shape gives no view."""

from typing import Any, Self

from msgspec import Struct

from .wire import nested, nested_text, objects_in


class SearchHit(Struct, frozen=True):
    url: str
    title: str | None
    page_age: str | None

    @classmethod
    def all_in(cls, content: Any) -> list[Self]:
        return [
            cls(url, nested_text(hit, "title"), nested_text(hit, "page_age"))
            for hit in objects_in(content)
            if hit.get("type") == "web_search_result" and (url := nested_text(hit, "url"))
        ]


class FetchedDocument(Struct, frozen=True):
    url: str
    title: str | None
    retrieved_at: str | None
    media_type: str | None
    data: str
    """The text itself, or base64 for a PDF."""

    @classmethod
    def found_in(cls, content: Any) -> Self | None:
        if nested(content, "type") != "web_fetch_result":
            return None
        return cls(
            url=nested_text(content, "url") or "",
            title=nested_text(content, "content", "title"),
            retrieved_at=nested_text(content, "retrieved_at"),
            media_type=nested_text(content, "content", "source", "media_type"),
            data=nested_text(content, "content", "source", "data") or "",
        )


class ProgramOutput(Struct, frozen=True):
    stdout: str | None
    """None where the API encrypted it."""
    stderr: str
    return_code: int
    file_ids: tuple[str, ...]

    @classmethod
    def found_in(cls, content: Any) -> Self | None:
        return_code = nested(content, "return_code")
        if not isinstance(return_code, int):
            return None
        files = objects_in(content.get("content"))
        return cls(
            stdout=nested_text(content, "stdout"),
            stderr=nested_text(content, "stderr") or "",
            return_code=return_code,
            file_ids=tuple(id for file in files if (id := nested_text(file, "file_id"))),
        )

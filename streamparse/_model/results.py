"""Typed views of what server tools return. Content of another shape gives no view."""

from typing import Any

from msgspec import Struct

from .wire import nested, nested_text, objects_in


class SearchHit(Struct, frozen=True):
    """One page that a web search found. `ToolResult.search_hits` lists them."""

    url: str
    """The page's address. It comes from the web, so check its scheme before you link to it."""
    title: str | None
    """The page's title, if the search gave one."""
    page_age: str | None
    """When the page last changed, in the API's own words. It is no date to be parsed."""


def search_hits_in(content: Any) -> list[SearchHit]:
    return [
        SearchHit(url, nested_text(hit, "title"), nested_text(hit, "page_age"))
        for hit in objects_in(content)
        if hit.get("type") == "web_search_result" and (url := nested_text(hit, "url"))
    ]


class FetchedDocument(Struct, frozen=True):
    """The page or PDF that a web fetch got. `ToolResult.document` gives it."""

    url: str
    """Where it was fetched from."""
    title: str | None
    """The document's title, if it has one."""
    retrieved_at: str | None
    """When it was fetched, as the API's timestamp."""
    media_type: str | None
    """What `data` is, such as `text/plain` or `application/pdf`."""
    data: str
    """The text itself, or base64 for a PDF."""


def document_in(content: Any) -> FetchedDocument | None:
    if nested(content, "type") != "web_fetch_result":
        return None
    return FetchedDocument(
        url=nested_text(content, "url") or "",
        title=nested_text(content, "content", "title"),
        retrieved_at=nested_text(content, "retrieved_at"),
        media_type=nested_text(content, "content", "source", "media_type"),
        data=nested_text(content, "content", "source", "data") or "",
    )


class ProgramOutput(Struct, frozen=True):
    """What a program left behind in the code execution tool. `ToolResult.output` gives it."""

    stdout: str | None
    """What it printed, or None where the API encrypted that."""
    stderr: str
    """What it wrote to standard error."""
    return_code: int
    """Its exit status. One other than 0 does not set `ToolResult.is_error`."""
    file_ids: tuple[str, ...]
    """The files that it made, to download with the Files API."""


def output_in(content: Any) -> ProgramOutput | None:
    return_code = nested(content, "return_code")
    if not isinstance(return_code, int):
        return None
    files = objects_in(content.get("content"))
    return ProgramOutput(
        stdout=nested_text(content, "stdout"),
        stderr=nested_text(content, "stderr") or "",
        return_code=return_code,
        file_ids=tuple(id for file in files if (id := nested_text(file, "file_id"))),
    )

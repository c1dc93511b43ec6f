"""From the loader's items to bodies: what in a file is the server's doing, and what is not."""

import re
from codecs import BOM_UTF8

from .._model.errors import LimitError, StreamError, TruncatedError
from .._model.wire import nested
from .._transport import bedrock
from ..recording._items import Chunks, End, FileFormatError, Head, Remark
from ..recording._reading.form import Form
from ..recording._reading.loader import File, all_items, only
from ._body import BodyCheck, Setting
from ._findings import Tally

_BAD_OPENINGS = (
    (BOM_UTF8, "bom", "the body begins with a byte order mark"),
    (rb"\s++(?<=[ \t])event:", "missing_event_line", "white space stands before `event:`"),
)


def check_file(file: File, tally: Tally, is_saved: bool) -> None:
    """`is_saved` says that the bytes were on disk, where an editor may have changed them."""
    form, section = Form(), 0
    body: BodyCheck | None = None
    end: End | None = None  # it waits, since the loader may have cut one HTTP body in two
    try:
        for item in only(all_items(file, form)):
            if isinstance(item, Chunks) and body:
                body.feed(b"".join(item.pieces))
            elif isinstance(item, End):
                end = item
            elif isinstance(item, Remark) and item.code == "interrupted" and end:
                end = End("closed")
            elif isinstance(item, Remark) and item.code == "stray_line":
                place = tally.response, tally.event
                tally.response = tally.event = None
                tally.add(item.code, item.detail)
                tally.response, tally.event = place
            elif isinstance(item, Head):
                goes_on = form.kind in ("sse", "json", "bedrock") and form.section == section
                if not (goes_on and form.kind == "sse" and form.headers is not None):
                    is_spliced = bool(body and goes_on and body.is_spliced())
                    if body:
                        body.end(end.ending if end else "complete")
                    body = BodyCheck(tally, _setting(item, form, is_saved))
                    if not is_spliced:
                        _check_opening(item, form, tally, is_saved, goes_on)
                section, end = form.section, None
    except StreamError as error:
        if body and end:
            body.end(end.ending)
        tally.add(_code_for(error), str(error))
        return
    if body:
        body.end(end.ending if end else "complete")
    else:
        tally.add("unreadable_file", "there is no response in it")


def setting_of(head: Head) -> Setting:
    """For an exchange that is known as it was."""
    return Setting(
        status=head.status_code,
        content_type=head.headers.get("content-type"),
        is_framed=head.headers.get("content-type") != bedrock.CONTENT_TYPE,
        wants_stream=nested(head.request, "stream") is True,
    )


def _setting(head: Head, form: Form, is_saved: bool) -> Setting:
    if form.kind == "exchanges":
        # A recording may be of another file, whose errors and JSON had no status of their own.
        is_known = head.url or head.status_code != 200 or not setting_of(head).is_framed
        return setting_of(head) if is_known else Setting()
    setting = Setting(
        is_framed=form.kind == "sse", is_saved=is_saved, is_gathered=form.kind == "log"
    )
    if form.headers is not None and form.kind in ("sse", "json"):
        setting.status = head.status_code
        setting.content_type = form.headers.get("content-type", "")
    return setting


def _check_opening(head: Head, form: Form, tally: Tally, is_saved: bool, goes_on: bool) -> None:
    """What the loader has taken off or made up for."""
    has_head = form.headers is not None
    if head.status_code != 200:
        return
    if form.kind == "json" and has_head and not head.is_json:
        tally.add("not_a_stream", "the status is 200, and the body is JSON with no `data:` lines")
    elif goes_on:
        if form.kind == "sse" and not is_saved:
            tally.add("saved_or_sent", "a second message follows the first", about="second")
    elif form.kind == "sse":
        for opening, code, detail in _BAD_OPENINGS:
            if re.match(opening, form.opening):
                is_unsure = is_saved and not has_head
                tally.add("saved_or_sent" if is_unsure else code, detail, about=code)


def _code_for(error: StreamError) -> str:
    codes = {FileFormatError: "unreadable_file", TruncatedError: "cut", LimitError: "too_large"}
    return codes.get(type(error), "not_a_stream")

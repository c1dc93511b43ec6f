"""Taking the secrets out of what was read from a file, before it is written again."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from .._body_blanker import BodyBlanker
from .._items import Chunk, Chunks, ClientResult, End, Head, Item, Prompt, Remark
from .._secrets import RequestSecrets, clean_headers, clean_url


def without_secrets(items: Iterable[Item], secrets: RequestSecrets) -> Iterator[Item]:
    blanker, is_json = BodyBlanker(secrets, 200), False
    try:
        for item in items:
            match item:
                case Head():
                    blanker, is_json = BodyBlanker(secrets, item.status_code), item.is_json
                    secrets.learn_url(item.url or "")
                    yield replace(
                        item,
                        headers=clean_headers(item.headers.items()),
                        request=secrets.clean_request(item.request),
                        url=item.url and clean_url(item.url),
                        request_headers=clean_headers(item.request_headers.items()),
                    )
                case Chunks():
                    for data, at in item.each():
                        if is_json:  # a log's whole message, with the commands that were run
                            text = data.decode("latin-1")
                            text = secrets.blank(text, secrets.learn_labelled(text))
                            data = text.encode("latin-1")
                        yield from _as_items(blanker.feed(Chunk(data, at)))
                case End():
                    yield from (*_as_items(blanker.flush()), item)
                case ClientResult():
                    yield replace(item, block=secrets.clean_content(item.block))
                case Prompt():
                    yield replace(item, text=secrets.clean_content(item.text))
                case Remark():
                    yield replace(item, detail=secrets.clean_text(item.detail))
    except (Exception, KeyboardInterrupt):
        yield from _as_items(blanker.flush())
        raise


def _as_items(chunks: Iterable[Chunk]) -> Iterator[Item]:
    return (Chunks.one(*chunk) for chunk in chunks)

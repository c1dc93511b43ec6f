"""One suite for both stores, and the stored format."""

import asyncio
import json
import sqlite3
from contextlib import asynccontextmanager, closing

import pytest

from streamparse.chat import StoreError
from streamparse.chat._setup import store_at
from streamparse.chat._stores.store import Key

from ..paths import FIXTURES
from .browser import Browser, decision, said, states, texts
from .replies import HELLO, asked

KEY = Key("ann", "c1")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def opened(place, on_message=None):
    store = store_at(place)
    await store.open(on_message)
    try:
        yield store
    finally:
        await store.close()


async def add(store, position, record, key=KEY):
    token, revision = store.new_token(), (await store.read(key)).revision
    assert await store.begin(key, token, revision, position, b"running", key.chat_id.encode())
    assert await store.save(key, token, record, release=True)


@pytest.mark.anyio
async def test_a_record_replaces_all_from_its_position_and_outlives_the_process(store):
    async with opened(store) as first:
        for position, record in (0, b"a"), (1, b"b"), (2, b"c"), (1, b"d"):
            await add(first, position, record)
    async with opened(store) as second:
        assert (await second.read(KEY)).records == [b"a", b"d"]
        assert (await second.read(KEY, last_only=True)).records == [b"d"]
        await add(second, 0, b"e")
        assert (await second.read(KEY)).records == [b"e"]


@pytest.mark.anyio
async def test_only_the_holder_writes(store):
    async with opened(store) as store:
        tokens = [store.new_token() for _ in range(5)]
        won = await asyncio.gather(*[store.begin(KEY, t, "", 0, b"a", b"s") for t in tokens])
        held = await store.read(KEY)
        assert won == [token == held.holder for token in tokens] and any(won)
        other = tokens[won.index(False)]
        assert not await store.save(KEY, other, b"b", release=True)
        assert not await store.begin(KEY, other, held.revision, 0, b"b", b"s")
        assert await store.save(KEY, held.holder, b"c", release=True)
        assert not await store.begin(KEY, other, held.revision, 0, b"b", b"s")
        assert not await store.save(KEY, held.holder, b"b", release=False)
        assert (await store.read(KEY)).records == [b"c"]


@pytest.mark.anyio
async def test_a_mark_fails_a_turn_that_was_planned_before_it(store):
    async with opened(store) as store:
        for ending in "stop", "delete", "stop":
            before = await store.read(KEY)
            await store.mark(KEY, ending)
            assert (await store.read(KEY)).marks[ending] != before.marks.get(ending)
            assert not await store.begin(KEY, store.new_token(), before.revision, 0, b"a", b"s")
        await add(store, 0, b"a")


@pytest.mark.anyio
async def test_chats_are_apart_listed_and_deleted(store):
    keys = [Key("a", "b:c"), Key("a:b", "c"), Key("a", "d")]
    async with opened(store) as store:
        for key in [*keys, keys[0]]:
            await add(store, 0, repr(key).encode(), key)
        assert await store.summaries("a") == [b"b:c", b"d"]
        await store.delete(keys[0])
        assert [len((await store.read(key)).records) for key in keys] == [0, 1, 1]
        assert await store.summaries("a") == [b"d"]


@pytest.mark.anyio
async def test_an_answer_is_owed_and_messages_arrive(store):
    heard = asyncio.Queue()
    async with opened(store, lambda *message: heard.put_nowait(message)) as store:
        changes = [None, False, True, True, None, False, None, False]
        before = [await store.set_owed("answer", change) for change in changes]
        assert before == [False, False, False, True, True, True, False, False]
        await store.tell(KEY, token := store.new_token(), "stop")
        assert await asyncio.wait_for(heard.get(), 20) == (KEY, token, "stop")


@pytest.mark.anyio
async def test_sqlite_names_what_is_wrong(tmp_path):
    (tmp_path / "text").write_text("This is no database, though it is long enough for one." * 9)
    async with opened(tmp_path / "db"):
        for name, words in ("db", "Redis"), ("text", "not a database"), ("no/db", "unable to open"):
            with pytest.raises(StoreError, match=words):
                await store_at(tmp_path / name).open(None)
        with closing(sqlite3.connect(tmp_path / "db")) as backup:
            assert backup.execute("SELECT count(*) FROM streamparse_turns").fetchone() == (0,)


def stored(store):
    async def read():
        async with opened(store) as reader:
            return (await reader.read(KEY)).records

    return asyncio.run(read())


def test_storage_grows_by_the_same_for_each_turn(start_chat, upstream, store):
    upstream.answer, ann = lambda request: HELLO, Browser(start_chat())
    for n in range(10, 30):
        ann.send(said("Question", f"u{n}"))
    start_chat.stop_all()
    records = stored(store)
    assert len(records) == 20 and len(records[-1]) <= len(records[0]) + 1
    assert not any(b"Secret prompt" in record for record in records)


def put(store, records):
    async def write():
        async with opened(store) as writer:
            for position, record in enumerate(records):
                await add(writer, position, record)

    asyncio.run(write())


def test_a_chat_of_version_1_opens_and_goes_on(start_chat, upstream, store, ran):
    put(store, (FIXTURES / "chat-v1.jsonl").read_bytes().splitlines())
    upstream.replies, ann = [HELLO], Browser(start_chat())
    assert texts(ann.history()) == ["One", "Hello", "Two", ""]
    assert states(ann.history()[-1]) == ["output-available", "approval-requested"]
    ann.send(ann.answering(pay=decision("pay", True)))
    assert (ran, asked(upstream)) == (["pay"], ["One", "Hello", "Two", "", ""])


def test_a_later_version_is_refused_and_left_alone(start_chat, store, caplog):
    put(store, [later := json.dumps({"version": 2}).encode()])
    assert Browser(start_chat()).post(said("One")).status_code == 503
    start_chat.stop_all()
    assert stored(store) == [later] and "version 2" in caplog.text

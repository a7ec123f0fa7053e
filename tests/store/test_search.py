import pytest

from ctx_mcp.records import Batch, Entry, Session
from ctx_mcp.settings import load_settings
from ctx_mcp.store.chunks import KEYS_PER_ENTRY, search_key
from ctx_mcp.store.packing import MAX_RESULT_BYTES
from ctx_mcp.store.save import save
from ctx_mcp.store.search import Filter, keys_matching, open_area
from ctx_mcp.store.sessions import Scope
from ctx_mcp.store.store import open_store


def test_the_last_chunk_of_the_largest_result_keeps_to_its_entry():
    assert search_key(7, MAX_RESULT_BYTES, 2**20) // KEYS_PER_ENTRY == 7


@pytest.mark.anyio
async def test_a_session_is_found_in_every_run_between_other_sessions(monkeypatch):
    monkeypatch.setattr("ctx_mcp.store.search._WIDE_GAP", 2)
    async with open_store(load_settings()) as store:
        for number in range(40):
            id = "other" if number % 5 else "ours"
            entry = Entry(str(number), id, number, "user", "user", "word")
            await save(store, Batch.of(Session(id, "test"), entry))
        area = await open_area(store.db, Filter(Scope(("ours",))))
        [keys] = await keys_matching(area, ["word"])
    assert len(area.spans) == 4
    assert [key // KEYS_PER_ENTRY for key in keys] == list(range(1, 41, 5))

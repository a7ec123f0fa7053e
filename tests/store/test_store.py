import asyncio
import os
import sqlite3
import stat
from contextlib import closing

import pytest

from ctx_mcp.errors import CtxError
from ctx_mcp.records import Batch, Entry, Session
from ctx_mcp.settings import load_settings
from ctx_mcp.store import migrate
from ctx_mcp.store.save import save
from ctx_mcp.store.store import open_store
from ctx_mcp.text.stub import footer
from tests.clients import cli, cli_json, connected
from tests.stores import assert_intact, contents, query
from tests.transcripts import ClaudeSession

CAPTURE = "0123456789abcd"


def capture(output):
    entry = Entry(CAPTURE, "captures", 1, "user", "result", "stub", output)
    return Batch.of(Session("captures", "run"), entry)


def store_capture(output):
    async def run():
        async with open_store(load_settings()) as store:
            await save(store, capture(output))

    asyncio.run(run())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("PRAGMA user_version = 999", "newer ctx-mcp"),
        ("PRAGMA application_id = 0", "another program"),
    ],
)
def test_a_store_that_is_not_ours_to_change_is_refused_untouched(home, change, cause):
    cli("sync")
    query(change)
    before = load_settings().store_path.read_bytes()
    ClaudeSession(home).user("new")
    assert cause in cli("sync", status=1).stderr
    assert load_settings().store_path.read_bytes() == before


@pytest.mark.parametrize("start", [0, 100, 8192])
def test_a_damaged_store_is_reported_and_never_overwritten(home, start):
    session = ClaudeSession(home)
    session.user("hello")
    cli("sync")
    path = load_settings().store_path
    damaged = path.read_bytes()[:start].ljust(path.stat().st_size, b"\xa5")
    path.write_bytes(damaged)
    session.user("more")
    for command in ("sync", "usage"):
        assert "damaged" in cli(command, status=1).stderr
    assert path.read_bytes() == damaged


@pytest.mark.anyio
async def test_a_server_with_a_damaged_store_lists_its_tools_and_explains(home):
    path = load_settings().store_path
    path.parent.mkdir(parents=True)
    path.write_bytes(b"not a database" * 100)
    async with connected() as tools:
        assert (await tools.client.list_tools()).tools
        assert "Move it aside" in await tools.error("list_sessions")


def test_a_new_migration_applies_whole_or_not_at_all(home, monkeypatch, tmp_path):
    call_id = ClaudeSession(home).bash("ls", "kept")
    cli("sync")
    added = tmp_path / "999_added.sql"
    monkeypatch.setattr(migrate, "MIGRATIONS", [*migrate.MIGRATIONS, added])
    added.write_text("CREATE TABLE added (x);\nNOT SQL;\n")
    cli("sync", status=1)
    assert not query("SELECT 1 FROM sqlite_master WHERE name = 'added'")
    added.write_text("CREATE TABLE added (x);\n")
    assert cli("fetch", call_id).stdout == "kept"
    assert query("PRAGMA user_version") == [(len(migrate.MIGRATIONS),)]


def test_migrations_are_numbered_without_gaps():
    numbers = [int(file.name[:3]) for file in migrate.MIGRATIONS]
    assert numbers == list(range(1, len(numbers) + 1))


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps the user's data folder private itself")
@pytest.mark.anyio
async def test_every_file_is_the_owners_only(home):
    async with open_store(load_settings()) as store:
        await save(store, capture(b"private"))
        files = [store.path.parent, *store.path.parent.iterdir()]
        assert any(file.name.endswith("-wal") for file in files)
        assert not [file for file in files if stat.S_IMODE(file.stat().st_mode) & 0o077]


def test_db_is_taken_before_or_after_the_command(home, monkeypatch):
    monkeypatch.setenv("CTX_MCP_DB", str(home / "a.db"))
    cli("sync")
    cli("--db", home / "b.db", "sync")
    cli("sync", "--db", home / "c.db")
    assert sorted(file.name for file in home.glob("*.db")) == ["a.db", "b.db", "c.db"]


@pytest.mark.anyio
async def test_a_write_cancelled_midway_is_rolled_back_and_the_next_works(home):
    async with open_store(load_settings()) as store:
        midway = asyncio.Event()

        async def interrupted(db):
            await db.rows("INSERT INTO forgotten VALUES (NULL, NULL, 9e15)")
            midway.set()
            await asyncio.Event().wait()

        writing = asyncio.create_task(store.write(interrupted))
        await midway.wait()
        assert await store.db.value("SELECT count(*) FROM forgotten") == 0
        writing.cancel()
        assert await save(store, capture(b"after"))
    assert_intact()


@pytest.mark.anyio
async def test_reading_does_not_wait_for_a_writer(home):
    async with open_store(load_settings()) as store:
        await save(store, capture(b"readable"))
    with closing(sqlite3.connect(load_settings().store_path, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        async with connected() as tools:
            assert "readable" in await tools.text("fetch_full_result", id=CAPTURE)


@pytest.mark.anyio
async def test_a_result_past_the_limit_is_refused(home, monkeypatch):
    monkeypatch.setattr("ctx_mcp.store.packing.MAX_RESULT_BYTES", 10)
    async with open_store(load_settings()) as store:
        with pytest.raises(CtxError, match="limit of 10 bytes"):
            await save(store, capture(b"x" * 11))


@pytest.mark.parametrize("capture_first", [True, False])
def test_a_stub_leads_to_its_capture_and_is_forgotten_with_it(home, capture_first):
    session = ClaudeSession(home)
    call_id = session.bash("ctx-mcp run -- make", f"the end\n{footer(CAPTURE, 15, 1)}")
    if not capture_first:
        cli("sync")
    store_capture(b"the whole qzqzq")
    assert cli_json("fetch", call_id)["text"] == "the whole qzqzq"
    cli("forget", session.id)
    assert b"qzqzq" not in contents()

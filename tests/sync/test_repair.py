"""A release whose reader is better reads old files again, and corrects what was stored."""

import asyncio
import os
import shutil
from contextlib import contextmanager

import pytest
from msgspec.structs import force_setattr

from ctx_mcp.settings import load_settings
from ctx_mcp.sources import claude_code, codex
from ctx_mcp.store.store import open_store
from tests.clients import cli, cli_json, connected
from tests.stores import assert_intact, contents, query, stored_entries, synced
from tests.transcripts import ClaudeSession, CodexThread, claude_usage


def as_first_release():
    """Leave the store as its migration leaves one that the first release wrote."""
    query("UPDATE files SET version = 1, format = NULL")
    query("UPDATE entries SET version = 1")
    query("UPDATE requests SET version = 1, marks = '', copied = 0")


@contextmanager
def next_version(format):
    force_setattr(format, "version", format.version + 1)
    try:
        yield
    finally:
        force_setattr(format, "version", format.version - 1)


def misread(session):
    """A store in which the session's records are wrong. Returns the right export."""
    session.user("Fix the build")
    session.bash("make", "built", cwd="/work/other")
    session.assistant("Fixed")
    right = cli("export").stdout
    as_first_release()
    query("UPDATE entries SET kind = 'system' WHERE kind = 'user'")
    query("UPDATE entries SET folder = NULL, parent = NULL, partial = 1, agent = 'aside'")
    query("UPDATE requests SET folder = NULL, agent = 'aside', output = 999")
    query("UPDATE sessions SET title = NULL")
    return right


def test_the_new_reading_corrects_records_once_and_rewrites_no_text(home):
    session = ClaudeSession(home)
    right = misread(session)
    chunks = query("SELECT * FROM chunks")
    assert cli_json("sync")["bytes_read_again"] == session.path.stat().st_size
    assert cli("export").stdout == right
    assert query("SELECT * FROM chunks") == chunks
    assert cli_json("sync")["bytes_read_again"] == 0


def test_stored_records_that_are_excluded_by_now_get_their_folders(home):
    misread(ClaudeSession(home))
    settings = home / "settings.toml"
    settings.write_text('exclude_projects = ["/work"]')
    cli("sync", "--config", settings)
    for table in ("entries", "requests"):
        assert query(f"SELECT DISTINCT folder FROM {table} WHERE folder > ''") == [("/work/other",)]


def test_a_recovered_entry_takes_its_place_among_those_of_the_same_time(home):
    session = ClaudeSession(home)
    for word in ("one", "two", "three", "four"):
        session.assistant(word, timestamp="2026-11-02T12:00:00Z", id="msg_1")
    whole = session.path.read_bytes()
    session.path.write_bytes(whole.replace(b'"two"', b"'two'"))
    cli("sync")
    as_first_release()
    read_at = session.path.stat().st_mtime_ns
    session.path.write_bytes(whole)
    os.utime(session.path, ns=(read_at, read_at))
    cli("sync")
    assert [entry.text for entry in stored_entries(session.id)] == ["one", "two", "three", "four"]
    assert cli_json("search", "--scope", "all", "three")["hits"]
    assert_intact()


def test_a_question_repairs_a_small_store_first(home):
    right = misread(ClaudeSession(home))
    assert cli("export").stdout == right


def test_a_question_that_has_no_time_for_the_repair_says_so(home, monkeypatch):
    misread(ClaudeSession(home))
    monkeypatch.setattr("ctx_mcp.cli.asking._REPAIR_SECONDS", 0)
    answer = cli("sessions")
    assert "`ctx-mcp sync`" in answer.stderr and "Incomplete" not in answer.stdout


@pytest.mark.anyio
async def test_a_server_repairs_in_the_background(home):
    session = ClaudeSession(home)
    await asyncio.to_thread(misread, session)
    async with connected() as tools, asyncio.timeout(60):
        while "Fix the build" not in (answer := await tools.text("list_sessions", scope="all")):
            assert "Incomplete" not in answer
            await asyncio.sleep(0.05)


def test_an_interrupted_repair_resumes_and_does_not_hold_up_new_rows(home, monkeypatch):
    session = ClaudeSession(home)
    misread(session)
    for module in ("sources.files.lines", "sync.parsing"):
        monkeypatch.setattr(f"ctx_mcp.{module}.STEP_BYTES", 1)

    def interrupt(progress):
        raise InterruptedError

    async def begin():
        async with open_store(load_settings()) as store:
            sync = await synced(store)
            await sync.find_outdated()
            with pytest.raises(InterruptedError):
                await sync.repair.read_all(interrupt)

    asyncio.run(begin())
    before = session.path.read_bytes()
    session.user("And the tests")
    size, done = session.path.stat().st_size, cli_json("sync")
    assert done["bytes_read"] == size - len(before)
    assert done["bytes_read_again"] == size - before.index(b"\n") - 1
    repaired = cli("export").stdout
    assert not query("SELECT * FROM rereads")
    shutil.rmtree(load_settings().store_path.parent)
    assert repaired == cli("export").stdout


def test_replies_that_were_stored_as_one_are_parted(home):
    sessions = [ClaudeSession(home, "a"), ClaudeSession(home, "b")]
    sessions[1].wait(days=1)
    for extra, session in enumerate(sessions):
        for size in (100, 200):
            session.user("go")
            session.assistant("done", claude_usage(size, output=size + extra), id="relay")
    right = cli_json("usage", "--group-by", "session")
    as_first_release()
    query("DELETE FROM requests WHERE id != 'relay'")
    query("UPDATE requests SET input = 200, output = 201")
    query("INSERT INTO request_claims SELECT 'relay', n FROM sessions")
    assert cli_json("usage", "--group-by", "session") == right
    assert right["totals"]["requests"] == 4


def test_what_is_gone_from_disk_stays_and_what_was_forgotten_stays_out(home):
    parent, secret = ClaudeSession(home), ClaudeSession(home)
    secret.user("The bonus is a gooseberry.")
    parent.user("build")
    parent.saved("make", b"the whole log")
    agent = parent.subagent("a1")
    row = agent.assistant("begun", claude_usage(output=1), id="msg_1")
    agent.assistant("done", claude_usage(output=50), id="msg_1")
    fork = parent.fork(says_whose=False)
    fork.row("progress", data={"type": "agent_progress", "agentId": "a1", "message": row})
    fork.assistant("its own")
    cli("forget", secret.id, "--yes")
    before = cli("export").stdout
    as_first_release()
    shutil.rmtree(parent.folder)
    parent.path.unlink()
    assert cli_json("sync")["bytes_read_again"]
    assert cli("export").stdout == before
    assert b"gooseberry" not in contents()
    assert_intact()


@pytest.mark.parametrize("changed", [False, True])
def test_an_imported_file_is_read_again_unless_it_has_changed(home, tmp_path, changed):
    session = ClaudeSession(tmp_path / "elsewhere")
    session.user("Fix the build")
    cli("import", session.path)
    as_first_release()
    query("UPDATE entries SET kind = 'system'")
    if changed:
        session.assistant("Nobody asked to store this")
        cli("sync")
        assert query("SELECT kind FROM entries") == [("system",)]
    cli(*(["import", session.path] if changed else ["sync"]))
    assert query("SELECT kind FROM entries")[0] == ("user",)


@pytest.mark.parametrize("named", [False, True])
def test_a_title_taken_from_the_hosts_own_text_is_corrected(home, monkeypatch, named):
    thread = CodexThread(home)
    thread.user("Continue working toward the goal.")
    thread.user("Round the invoices")
    cli("sync")
    if named:
        query("UPDATE sessions SET title = 'Mine'")

    def own_words(text):
        return "" if text.startswith("Continue") else text

    monkeypatch.setattr("ctx_mcp.messages.entries.own_words", own_words)
    with next_version(codex.FORMAT):
        cli("sync")
    assert [entry.kind for entry in stored_entries(thread.id)] == ["system", "user"]
    assert query("SELECT title FROM sessions") == [("Mine" if named else "Round the invoices",)]


def test_a_later_repair_corrects_the_search_index_and_the_times(home, monkeypatch):
    session = ClaudeSession(home)
    session.bash("ls", "medlar")
    with monkeypatch.context() as older:
        older.setattr("ctx_mcp.messages.thread.is_own_call", lambda *_: True)
        right = query_after_sync("SELECT started_at, last_at FROM sessions")
    assert not cli_json("search", "--scope", "all", "medlar")["hits"]
    for table in ("entries", "requests"):
        query(f"UPDATE {table} SET at = at + 3600000")
    query("UPDATE sessions SET started_at = started_at + 3600000, last_at = last_at + 3600000")
    with next_version(claude_code.FORMAT):
        assert query_after_sync("SELECT started_at, last_at FROM sessions") == right
    assert query("SELECT at FROM requests") == [right[0][:1]]
    assert cli_json("search", "--scope", "all", "medlar")["hits"]
    assert_intact()


def query_after_sync(sql):
    cli("sync")
    return query(sql)

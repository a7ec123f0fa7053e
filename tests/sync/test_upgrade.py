"""What the first release misread counts once after an upgrade, and what only it stored stays."""

import asyncio
import json
import shutil
from datetime import timedelta

import pytest

from ctx_mcp.records import Batch, Entry, Session
from ctx_mcp.settings import load_settings
from ctx_mcp.store.save import save
from ctx_mcp.store.store import open_store
from tests.clients import cli, cli_json
from tests.sources.test_claude_code_records import WORDS, play, totals
from tests.stores import assert_intact, contents, query, stored_entries
from tests.sync.test_repair import as_first_release
from tests.transcripts import START, ClaudeSession, CodexThread, claude_usage

ADDED_SINCE = ("pairing", "folders", "replies", "queue", "knows_queue", "past_copies")


@pytest.fixture
def first_release(monkeypatch):
    """Sync as the first release does: it skips a damaged line, and saves less state."""

    def sync(**state):
        with monkeypatch.context() as older:
            older.setattr("ctx_mcp.sources.files.lines._records_in", lambda line: ())
            cli("sync")
        as_first_release()
        for path, saved in query("SELECT path, state FROM files"):
            kept = {k: v for k, v in json.loads(saved).items() if k not in ADDED_SINCE} | state
            query("UPDATE files SET state = ? WHERE path = ?", json.dumps(kept).encode(), path)

    return sync


def lines_of(transcript):
    return transcript.path.read_bytes().splitlines(keepends=True)


def damage(transcript, word, nth=0):
    lines = lines_of(transcript)
    place = [n for n, line in enumerate(lines) if word.encode() in line][nth]
    lines[place] = b"\0\0" + lines[place]
    transcript.path.write_bytes(b"".join(lines))


def assert_as_if_read_afresh():
    upgraded = cli("export").stdout
    assert_intact()
    shutil.rmtree(load_settings().store_path.parent)
    assert upgraded == cli("export").stdout


def hits(word):
    return [hit["id"] for hit in cli_json("search", "--scope", "all", word)["hits"]]


def without_turn_ids(home):
    """A thread of an old version, whose ids count the prompts. The first prompt is damaged."""
    thread = CodexThread(home)
    for prompt, reply in (("Round the invoices", "rounded"), ("And the quince", "quince done")):
        thread.message("user", prompt)
        thread.message("assistant", reply)
        thread.usage(record=False)
    damage(thread, "Round the invoices")
    return thread


def with_a_repeated_count(home):
    """The first row of the count is damaged, so the first release charges the repeat."""
    thread = CodexThread(home)
    thread.user("go")
    thread.usage(record=False)
    thread.row("event_msg", **thread.rows()[-1]["payload"])
    damage(thread, "token_count")
    return thread


def test_a_codex_request_whose_rows_straddle_the_upgrade_counts_once(
    home, first_release, monkeypatch
):
    thread = CodexThread(home)
    thread.user("go")
    thread.usage()
    lines = lines_of(thread)
    thread.path.write_bytes(b"".join(lines[:-1]))
    first_release(has_usage_records=True)
    thread.path.write_bytes(b"".join(lines))
    thread.user("and in an older version")
    thread.usage(input=200, record=False)
    with monkeypatch.context() as hurried:
        hurried.setattr("ctx_mcp.cli.asking._REPAIR_SECONDS", 0)
        assert totals() == (1, 100, 10)
    assert totals() == (2, 300, 20)


@pytest.mark.parametrize("cut", range(2, 7))
def test_a_queued_prompt_whose_rows_straddle_the_upgrade_is_stored_once(home, first_release, cut):
    session = ClaudeSession(home)
    play(session, "enqueue result attachment absorb reply")
    lines = lines_of(session)
    session.path.write_bytes(b"".join(lines[:cut]))
    first_release()
    session.path.write_bytes(b"".join(lines))
    cli("sync")
    assert [each.text for each in stored_entries(session.id)].count(WORDS) == 1
    assert totals() == (2, 20, 10)


@pytest.mark.parametrize("step_bytes", [1, 10**6])
@pytest.mark.parametrize("archived", [False, True])
def test_entries_after_a_recovered_prompt_show_once_and_keep_their_old_ids(
    home, first_release, monkeypatch, step_bytes, archived
):
    thread = without_turn_ids(home)
    first_release()
    old_ids = [id for (id,) in query("SELECT id FROM entries ORDER BY n")]
    if archived:
        (home / ".codex/archived_sessions").mkdir()
        thread.path.rename(home / ".codex/archived_sessions" / thread.path.name)
    for module in ("sources.files.lines", "sync.parsing"):
        monkeypatch.setattr(f"ctx_mcp.{module}.STEP_BYTES", step_bytes)
    assert len(hits("quince")) == 2
    assert cli("fetch", old_ids[-1]).stdout == "quince done"
    assert_as_if_read_afresh()


def test_superseded_entries_are_forgotten_with_their_session(home, first_release):
    thread = without_turn_ids(home)
    first_release()
    cli("sync")
    cli("forget", thread.id, "--yes")
    assert b"quince" not in contents()
    assert_intact()


def test_a_fork_that_inherits_superseded_entries_shows_them_once(home, first_release):
    parent = without_turn_ids(home)
    base = {"thread_id": parent.id, "end_ordinal_exclusive": parent.ordinal}
    CodexThread(home, start=parent.clock, ordinal=parent.ordinal, history_base=base).user("More")
    first_release()
    assert len(hits("quince")) == 2
    assert_as_if_read_afresh()


def test_a_superseded_entry_that_the_file_gives_again_is_back_on_the_chain(home, first_release):
    thread = without_turn_ids(home)
    first_release()
    cli("sync")
    thread.path.write_bytes(b"".join(line for line in lines_of(thread) if b"\0" not in line))
    thread.message("user", "More")
    *earlier, last = stored_entries(thread.id)
    assert last.parent in {each.id for each in earlier}


@pytest.mark.parametrize("header", [0, 1])
@pytest.mark.parametrize("record", [False, True])
@pytest.mark.parametrize("gone", [False, True])
def test_a_replay_after_a_damaged_header_is_not_charged(home, first_release, header, record, gone):
    parent = CodexThread(home)
    parent.user("go")
    parent.usage(record=record)
    fork = CodexThread(home, start=START + timedelta(hours=1), forked_from_id=parent.id)
    burst = fork.tick()
    for row in parent.rows():
        fork.append(row | {"timestamp": burst})
    fork.user("go on")
    fork.usage(input=200, record=record)
    damage(fork, "session_meta", header)
    first_release()
    if gone:
        parent.path.unlink()
    assert (totals(parent.id), totals(fork.id)) == ((1, 100, 10), (1, 200, 10))
    assert_intact()


def test_an_old_export_brings_back_nothing_that_was_superseded(home, first_release, monkeypatch):
    with_a_repeated_count(home)
    without_turn_ids(home)
    first_release()
    with monkeypatch.context() as hurried:
        hurried.setattr("ctx_mcp.cli.asking._REPAIR_SECONDS", 0)
        cli("export", "-o", home / "old.jsonl")
    repaired = cli("export").stdout
    assert totals() == (3, 300, 30)
    cli("import", home / "old.jsonl")
    assert cli("export").stdout == repaired


@pytest.mark.parametrize("read_by", ["the first release", "this one"])
def test_what_a_rewrite_removed_and_what_a_hook_stored_stay(home, first_release, read_by):
    thread = CodexThread(home)
    header = lines_of(thread)[0]
    thread.user("The medlar plan")
    thread.usage(input=700)
    at = int(thread.clock.timestamp() * 1000)
    whole = Entry("0" * 14, thread.id, at, "user", "result", original=b"sloe", call_id="c")

    async def hook():
        async with open_store(load_settings()) as store:
            await save(store, Batch.of(Session(thread.id, "codex"), whole))

    asyncio.run(hook())
    first_release()
    thread.path.write_bytes(header)
    thread.wait(seconds=-10)  # The new rows have the times of the old ones.
    thread.user("Another plan")
    thread.usage()
    if read_by == "the first release":
        first_release()
    assert totals() == (2, 800, 20)
    assert hits("medlar") and hits("sloe")


def test_a_session_that_is_excluded_by_now_loses_nothing(home, first_release):
    with_a_repeated_count(home)
    first_release()
    settings = home / "settings.toml"
    settings.write_text('exclude_projects = ["/work"]')
    cli("sync", "--config", settings)
    assert query("SELECT count(*) FROM requests") == [(1,)]


def blended(home, first_release, first):
    """Two sessions whose replies had one id, stored with the time of one and the largest usage."""
    a, b = ClaudeSession(home, "a"), ClaudeSession(home, "b", start=START + timedelta(hours=1))
    for session, size in ((a, 1000), (a, 2000), (b, 7000)):
        session.user("go")
        session.assistant("thinking", claude_usage(size, output=1), id="relay")
        session.assistant("done", claude_usage(size, output=size // 100), id="relay")
    first_release()
    query("DELETE FROM requests WHERE input != ?", {"a": 1000, "b": 7000}[first])
    query("UPDATE requests SET id = 'relay', input = 7000, output = 70")
    query("INSERT INTO request_claims SELECT 'relay', n FROM sessions")
    return a, b


@pytest.mark.parametrize("first", ["a", "b"])
@pytest.mark.parametrize("gone", [False, True])
def test_a_blends_usage_stays_with_the_session_that_made_it(home, first_release, first, gone):
    _, b = blended(home, first_release, first)
    if gone:
        b.path.unlink()
    assert (totals("a"), totals("b")) == ((2, 3000, 30), (1, 7000, 70))
    assert_intact()


@pytest.mark.parametrize("first", ["a", "b"])
@pytest.mark.parametrize("gone", [False, True])
def test_an_old_export_does_not_blend_replies_again(home, first_release, monkeypatch, first, gone):
    _, b = blended(home, first_release, first)
    with monkeypatch.context() as hurried:
        hurried.setattr("ctx_mcp.cli.asking._REPAIR_SECONDS", 0)
        cli("export", "-o", home / "old.jsonl")
    if gone:
        b.path.unlink()
    cli("sync")
    cli("import", home / "old.jsonl")
    assert (totals("a"), totals("b")) == ((2, 3000, 30), (1, 7000, 70))


@pytest.mark.parametrize(("later", "title"), [(0, "Invoice rounding"), (1, "Exported")])
def test_only_a_newer_export_renames_a_session(home, later, title):
    thread = CodexThread(home)
    thread.user("look at this")
    rename = {"id": thread.id, "thread_name": "Invoice rounding", "updated_at": thread.tick()}
    (home / ".codex/session_index.jsonl").write_text(json.dumps(rename) + "\n")
    rows = [json.loads(line) for line in cli("export").stdout.splitlines()]
    rows[1]["session"]["title"] = "Exported"
    rows[1]["session"]["last_at"] += later
    (home / "export.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    cli("import", home / "export.jsonl")
    assert query("SELECT title FROM sessions") == [(title,)]

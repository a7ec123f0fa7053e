"""Hosts' records of edits are small, and go wherever their entries go."""

import shutil
from hashlib import sha256

import pytest

from ctx_mcp.sources import claude_code
from ctx_mcp.store import migrate
from tests.clients import cli
from tests.recall.files.editing import FILE, content, edit, texts
from tests.stores import assert_intact, query
from tests.sync.test_repair import next_version
from tests.transcripts import ClaudeSession

LINES = "".join(f"{sha256(bytes([n])).hexdigest()}\n" for n in range(200))


def edits(session, start, count, first_line="shared"):
    """Each has the whole file in its record. Returns the file after each."""
    for n in range(start, start + count):
        edit(session, f"v{n}.", f"v{n + 1}.", f"{first_line}\nv{n}.\n{LINES}")
    return [f"{first_line}\nv{n + 1}.\n{LINES}" for n in range(start, start + count)]


def test_an_edit_costs_far_less_than_a_copy_also_when_each_is_read_apart(home):
    session = ClaudeSession(home)
    for n in range(10):
        edits(session, n, 1)
        cli("sync")
    last = edits(session, 10, 60)[-1]
    assert content() == last
    [(size, depth)] = query("SELECT sum(length(body)), max(depth) FROM file_records")
    assert size < 2 * len(LINES)
    assert depth == 50


def test_forgetting_a_session_removes_its_records_and_leaves_anothers_whole(home):
    first = ClaudeSession(home)
    edits(first, 0, 2, "quince")
    cli("sync")
    second = ClaudeSession(home, start=first.clock)
    kept = edits(second, 2, 2)
    cli("sync")
    assert query("SELECT count(base) FROM file_records") == [(3,)]
    cli("forget", first.id, "--yes")
    with next_version(claude_code.FORMAT):
        assert texts() == kept
    assert query("SELECT count(*) FROM file_records") == [(2,)]
    assert "quince" not in cli("export").stdout
    assert_intact()


def test_the_part_of_a_session_that_is_not_forgotten_keeps_its_versions(home):
    session = ClaudeSession(home)
    edits(session, 0, 2)
    session.wait(days=2)
    kept = edits(session, 2, 2)
    cli("sync")
    cli("forget", "--before", "2026-11-04", "--yes")
    assert texts() == kept


@pytest.mark.parametrize("project", ["/work/shop", "/work/other"])
def test_no_excluded_file_is_kept_wherever_it_was_edited_from(home, project):
    edits(ClaudeSession(home, project=project), 0, 1)
    settings = home / "settings.toml"
    settings.write_text('exclude_projects = ["/work/shop"]')
    cli("sync", "--config", settings)
    assert not query("SELECT * FROM file_records")


def test_an_export_carries_them(home):
    versions = edits(ClaudeSession(home), 0, 3)
    export, other = home / "export.jsonl", home / "other.db"
    cli("export", "-o", export)
    shutil.rmtree(home / ".claude")
    for _ in range(2):
        cli("import", export, "--db", other)
    assert texts(FILE, "--db", other) == versions
    assert cli("export", "--db", other).stdout == export.read_text()


@pytest.mark.parametrize("transcript_is_gone", [False, True])
def test_a_store_of_format_5_gains_them_from_its_transcripts(home, transcript_is_gone):
    session = ClaudeSession(home)
    session.user("go", gitBranch="main")
    versions = edits(session, 0, 2)
    cli("sync")
    query("DROP TABLE file_records")
    query("ALTER TABLE sessions DROP COLUMN branch")
    query("PRAGMA user_version = 5")
    for table in ("files", "entries", "requests"):
        query(f"UPDATE {table} SET version = 2")
    if transcript_is_gone:
        session.path.unlink()
    assert texts() == ([None, None] if transcript_is_gone else versions)
    assert query("SELECT branch FROM sessions") == [(None if transcript_is_gone else "main",)]
    assert query("PRAGMA user_version") == [(len(migrate.MIGRATIONS),)]
    assert_intact()

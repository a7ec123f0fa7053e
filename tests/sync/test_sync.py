import asyncio
import codecs
import json
import os

import pytest
import zstandard

from ctx_mcp.settings import load_settings, settings_path
from ctx_mcp.store.locks import ProcessLock, Wait
from ctx_mcp.store.store import open_store
from ctx_mcp.sync.sync import Sync
from tests.clients import cli, cli_json, connected
from tests.stores import contents, dump, query, stored_entries
from tests.transcripts import ClaudeSession, CodexThread


def texts(session):
    return [entry.text for entry in stored_entries(session.id)]


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def cwd_last(row):
    """As Claude Code orders a row: a long prompt comes before its folder."""
    return json.dumps({"message": row["message"], **row}) + "\n"


def test_only_what_was_appended_is_read(home):
    session = ClaudeSession(home)
    session.user("x" * 5000)
    size = cli_json("sync")["bytes_read"]
    assert cli_json("sync")["bytes_read"] == 0
    session.assistant("more")
    assert cli_json("sync")["bytes_read"] == session.path.stat().st_size - size


def test_a_half_written_line_waits_for_its_end(home):
    session = ClaudeSession(home)
    session.user("first")
    session.user("second 日本")
    whole = session.path.read_bytes()
    session.path.write_bytes(whole[:-40])
    assert cli_json("sync")["bad_lines"] == 0
    assert texts(session) == ["first"]
    append(session.path, whole[-40:])
    assert texts(session) == ["first", "second 日本"]


def test_a_whole_last_line_needs_no_newline(home):
    session = ClaudeSession(home)
    session.user("only")
    session.path.write_bytes(session.path.read_bytes().rstrip())
    assert texts(session) == ["only"]
    append(session.path, b"\n")
    session.user("next")
    assert cli_json("sync")["bad_lines"] == 0
    assert texts(session) == ["only", "next"]


@pytest.mark.parametrize("replacement", ["new", "now", "newer and much longer " * 9])
def test_a_rewritten_file_is_read_again_and_deletes_nothing(home, replacement):
    session = ClaudeSession(home)
    session.user("the old")
    cli("sync")
    session.path.write_text(session.path.read_text().replace("old", replacement))
    os.utime(session.path, (1, 1))
    assert texts(session) == ["the old", f"the {replacement}"]


def test_reading_twice_changes_nothing(home):
    session, thread = ClaudeSession(home), CodexThread(home)
    session.user("go")
    session.saved("make", b"log\n" * 20_000)
    session.fork(says_whose=False).assistant("forked")
    thread.user("go")
    call_id = thread.call("exec_command", {})
    thread.executed(call_id, "ls", "a")
    thread.output(call_id, "Output:\na")
    thread.usage()
    cli("sync")
    before = dump()
    query("DELETE FROM files")
    assert cli_json("sync")["bytes_read"]
    assert dump() == before


def test_a_child_process_stores_what_a_thread_does(home, monkeypatch):
    session, thread = ClaudeSession(home), CodexThread(home)
    session.user("go")
    session.saved("make", b"caf\xe9\n" * 1_000_000)
    session.fork(says_whose=False).assistant(
        [{"type": "thinking", "thinking": "", "signature": "s"}]
    )
    thread.user("go")
    thread.usage()
    thread.path.with_name("broken.jsonl.zst").write_bytes(b"not compressed")
    errors, stores = [], []
    for threshold in (10**9, 0):
        monkeypatch.setattr("ctx_mcp.sync.parsing._WORTH_A_PROCESS_BYTES", threshold)
        monkeypatch.setenv("CTX_MCP_DB", str(home / f"{threshold}.db"))
        errors.append(cli("sync", status=1).stderr)
        stores.append(dump())
    assert stores[0]["requests"] and stores[0] == stores[1]
    assert "broken.jsonl.zst" in errors[0] and errors[0] == errors[1]


def test_a_parser_that_dies_is_reported(home, monkeypatch):
    ClaudeSession(home).user("go")
    monkeypatch.setattr("ctx_mcp.sync.parsing._WORTH_A_PROCESS_BYTES", 0)
    monkeypatch.setenv("PYTHONHASHSEED", "not a number")
    assert "ended early" in cli("sync", status=1).stderr


def test_bad_lines_are_counted_and_unknown_rows_passed_over(home):
    session = ClaudeSession(home)
    session.user("before")
    append(
        session.path, b'not JSON\n\n[1]\n{"type": "user", "message": 7}\n' + b"[" * 100_000 + b"\n"
    )
    session.append({"type": "from-the-future", "message": 7, "data": [], "timestamp": "soon"})
    session.user("after")
    assert "Skipped 4 bad lines" in cli("sync").stdout
    assert texts(session) == ["before", "after"]


def test_a_broken_character_does_not_cost_its_record(home):
    session = ClaudeSession(home)
    session.user("cut \ud83d and whole 😀 and written \\ud83d")
    session.user("BYTE")
    data = session.path.read_bytes().replace(b"BYTE", b"caf\xe9").replace(b"\n", b"\r\n")
    session.path.write_bytes(codecs.BOM_UTF8 + data)
    assert texts(session) == ["cut \ufffd and whole 😀 and written \\ud83d", "caf\ufffd"]


def test_an_unreadable_file_is_named_and_the_others_are_read(home):
    thread = CodexThread(home)
    thread.user("fine")
    broken = thread.path.with_name("rollout-broken.jsonl.zst")
    broken.write_bytes(b"not compressed at all")
    assert str(broken) in cli("sync", status=1).stderr
    report = cli_json("sessions")
    assert len(report["sessions"]) == 1
    assert str(broken) in report["notes"][0]


@pytest.mark.parametrize(
    ("limit", "data", "cause"),
    [
        ("MAX_LINE_BYTES", b"x" * 2000, "a line of over 1,000 bytes"),
        ("MAX_BAD_LINES", b"x\n" * 2000, "over 1,000 lines that are not JSON"),
        ("MAX_UNZIPPED_BYTES", (b" " * 100_000 + b"\n") * 50, "unpacks to over 1,000 bytes"),
    ],
    ids=["line", "bad lines", "unzipped"],
)
def test_input_past_a_limit_is_refused_by_name(home, monkeypatch, limit, data, cause):
    monkeypatch.setattr(f"ctx_mcp.sources.files.lines.{limit}", 1000)
    CodexThread(home).path.with_name("big.jsonl.zst").write_bytes(zstandard.compress(data))
    assert cause in cli("sync", status=1).stderr


def test_a_line_past_the_limit_does_not_cost_the_lines_after_it(home, monkeypatch):
    monkeypatch.setattr("ctx_mcp.sources.files.lines.MAX_LINE_BYTES", 1000)
    session = ClaudeSession(home)
    for text in ("before", "x" * 2000, "after"):
        session.user(text)
    assert "a line of over 1,000 bytes, which was skipped" in cli("sync", status=1).stderr
    session.user("later")
    assert texts(session) == ["before", "after", "later"]


def test_an_excluded_project_is_never_stored_until_it_is_let_in(home):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text('exclude_projects = ["/work/secret", "*/clients/*"]')
    for project in ("/work/secret/api", "/srv/clients/acme"):
        session = ClaudeSession(home, project=project)
        session.user("confidential words " * 20_000)
        session.path.write_text(cwd_last(session.rows()[0]))
        elsewhere = session.subagent()
        elsewhere.project = "/tmp/worktree"
        elsewhere.assistant("confidential findings")
        os.utime(session.path, (1, 1))
    ClaudeSession(home, project="/work/secretary").user("open words")
    assert [each["project"] for each in cli_json("sessions")["sessions"]] == ["/work/secretary"]
    assert b"confidential" not in contents()
    settings_path().unlink()
    assert cli_json("sessions")["total"] == 3


def test_hosts_folders_are_found_where_their_variables_say(home, monkeypatch):
    ClaudeSession(home / "a").user("one")
    CodexThread(home / "b").user("two")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "a" / ".claude"))
    monkeypatch.setenv("CODEX_HOME", str(home / "b" / ".codex"))
    assert cli_json("sync")["sessions_stored"] == 2


def test_bad_settings_are_named(home):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text("exclude_project = []")
    error = cli("sync", status=1).stderr
    assert str(settings_path()) in error and "exclude_project" in error


@pytest.mark.anyio
async def test_a_running_server_sees_new_lines_files_and_folders_at_the_next_call(home):
    async with connected() as tools:
        assert "store is empty" in await tools.text("list_sessions")
        session = ClaudeSession(home)
        writers = (session, session, session.subagent(), ClaudeSession(home, project="/new"))
        for count, writer in enumerate(writers, 1):
            writer.assistant("hello")
            assert f"for {count} request" in await tools.text("get_session_usage", scope="all")


@pytest.mark.anyio
async def test_with_a_backlog_the_caller_is_read_first_and_wider_answers_say_so(home, monkeypatch):
    monkeypatch.setattr("ctx_mcp.sync.sync._QUICK_BYTES", 10)
    # Another server holds the backlog, and is slow.
    load_settings().store_path.parent.mkdir(parents=True)
    backlog = ProcessLock(load_settings().store_path, "backlog")
    assert backlog.try_acquire()
    old, own = ClaudeSession(home), ClaudeSession(home)
    old.assistant("long ago")
    os.utime(old.path, (1, 1))
    meta = {"claudecode/toolUseId": own.call("mcp__ctx-mcp__get_session_usage", {})}
    async with connected() as tools:
        mine = await tools.text("get_session_usage", meta)
        assert own.id in mine and "Incomplete" not in mine
        assert "Incomplete" in await tools.text("get_session_usage", meta, scope="all")
        assert "Incomplete" not in await tools.text("get_session_usage", session=old.id)
    backlog.release()


def test_a_file_with_no_messages_makes_no_session(home):
    session = ClaudeSession(home)
    session.path.write_text(json.dumps({"type": "summary", "summary": "x", "leafUuid": "y"}) + "\n")
    assert cli_json("sync")["sessions_stored"] == 0


def test_the_lines_before_one_past_the_limit_are_kept(home, monkeypatch):
    monkeypatch.setattr("ctx_mcp.sources.files.lines.MAX_LINE_BYTES", 1000)
    session = ClaudeSession(home)
    session.user("before")
    session.user("x" * 2000)
    assert texts(session) == ["before"]


@pytest.mark.anyio
async def test_saved_outputs_count_towards_what_is_held_at_once(home, monkeypatch):
    for module in ("sources.files.lines", "sync.parsing"):
        monkeypatch.setattr(f"ctx_mcp.{module}.STEP_BYTES", 50_000)
    session = ClaudeSession(home)
    for number in range(6):
        session.saved("make", b"x" * 30_000, f"{number}.txt")
    stored, count = [], "SELECT count(*) FROM entries WHERE has_original"
    async with open_store(load_settings()) as store:
        sync = Sync(store)
        await sync.look()
        await sync.read_all(lambda _: stored.append(query(count)[0][0]))
    assert stored[:3] == [2, 4, 6]


@pytest.mark.parametrize("excluded", ["/work/parent", "/work/fork", "/elsewhere"])
def test_a_fork_made_in_another_folder_leaves_its_parents_project_alone(home, excluded):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text(f'exclude_projects = ["{excluded}"]')
    parent = ClaudeSession(home, project="/work/parent")
    parent.assistant("shared")
    fork = parent.fork(project="/work/fork")
    fork.assistant("only in /work/fork")
    parent.assistant("only in /work/parent")
    os.utime(parent.path, (1, 1))
    projects = {each["id"]: each["project"] for each in cli_json("sessions")["sessions"]}
    assert projects == {
        each.id: each.project for each in (parent, fork) if each.project != excluded
    }
    assert f"only in {excluded}".encode() not in contents()


@pytest.mark.parametrize("written", ["payroll", "$HOME/payroll", ""])
def test_an_exclusion_that_could_match_no_project_is_refused(home, written):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text(f'exclude_projects = ["{written}"]')
    assert f"{written!r} in exclude_projects" in cli("sync", status=1).stderr


@pytest.mark.anyio
async def test_a_call_is_answered_while_a_stuck_process_holds_the_store(home, monkeypatch):
    session = ClaudeSession(home)
    session.assistant("stored")
    async with connected() as tools:
        await tools.text("list_sessions")
        monkeypatch.setattr("ctx_mcp.store.locks._BRIEF_SECONDS", 0.05)
        stuck = ProcessLock(load_settings().store_path, "write")
        await Wait(load_settings().store_path).until(stuck.try_acquire)
        session.assistant("waiting")
        answer = await tools.text("get_session_usage", session=session.id)
        stuck.release()
    assert "Incomplete" in answer and "for 1 request" in answer


@pytest.mark.anyio
async def test_following_outlives_an_unforeseen_error_and_logs_it(home, monkeypatch, caplog):
    monkeypatch.setattr("ctx_mcp.sync.sync._SURVEY_SECONDS", 0)
    ClaudeSession(home).user("hello")
    failures, read_again = [MemoryError("no room")], asyncio.Event()

    async def read_all(self):
        if failures:
            raise failures.pop()
        read_again.set()

    monkeypatch.setattr(Sync, "read_all", read_all)
    async with connected():
        await asyncio.wait_for(read_again.wait(), 10)
    assert "no room" in caplog.text

import os
import subprocess
from datetime import UTC, datetime, timedelta

import anyio
import pytest

from tests.clients import COMMAND, cli, cli_json, connected
from tests.stores import assert_intact, contents, query, stored_entries
from tests.transcripts import START, ClaudeSession, CodexThread

SECRET = b"zqxjkvw"


def tell_secrets(session):
    session.user("remember zqxjkvw1")
    session.append({"type": "ai-title", "aiTitle": "About zqxjkvw2", "sessionId": session.id})
    session.subagent().assistant("found zqxjkvw3")
    session.tool("Write", {"content": "a\nzqxjkvw4 秘密"}, "\x1b[31mzqxjkvw5")
    return session.saved("cat key", b"filler words\n" * 9000 + b"zqxjkvw6")


@pytest.mark.parametrize("by", ["session", "project", "date"])
def test_forgotten_text_is_in_no_file_and_no_sync_brings_it_back(home, by):
    session = ClaudeSession(home, project="/work/private")
    call_id = tell_secrets(session)
    kept = ClaudeSession(home, start=START + timedelta(days=9))
    kept_call = kept.bash("ls", "filler stays")
    cli("sync")
    assert SECRET in contents()
    target = {
        "session": [session.id[:8]],
        "project": ["--project", "/work/private"],
        "date": ["--before", "2026-11-05"],
    }[by]
    assert "1 whole session" in cli("forget", *target).stdout
    assert SECRET not in contents()
    query("DELETE FROM files")
    assert [each["id"] for each in cli_json("sessions")["sessions"]] == [kept.id]
    assert SECRET not in contents()
    cli("fetch", call_id, status=1)
    assert cli("fetch", kept_call).stdout == "filler stays"
    assert query("SELECT count(*) FROM search WHERE search MATCH 'filler OR 秘'") == [(1,)]
    assert_intact()


def test_forgetting_before_a_date_keeps_the_rest_of_a_session(home):
    session = ClaudeSession(home)
    tell_secrets(session)
    session.wait(days=9)
    session.user("later")
    session.assistant("still here")
    cli("forget", "--before", "2026-11-05")
    os.utime(session.path, (1, 1))
    assert [entry.text for entry in stored_entries(session.id)] == ["later", "still here"]
    assert cli_json("usage")["totals"]["requests"] == 1
    assert SECRET not in contents()


def test_what_a_forgotten_session_says_afterwards_is_stored(home):
    session = ClaudeSession(home)
    tell_secrets(session)
    cli("forget", session.id)
    session.clock = datetime.now(UTC)
    session.user("a fresh start")
    assert [entry.text for entry in stored_entries(session.id)] == ["a fresh start"]


@pytest.mark.parametrize("target", [["--project", "/work/shop"], ["--before", "2026-11-05"]])
def test_a_title_that_the_host_writes_again_stays_forgotten(home, target):
    session = ClaudeSession(home)
    tell_secrets(session)
    cli("forget", *target)
    session.clock = datetime.now(UTC)
    session.user("a fresh start")
    session.append({"type": "ai-title", "aiTitle": "About zqxjkvw2", "sessionId": session.id})
    assert cli_json("sessions")["sessions"][0]["title"] == "a fresh start"


def test_a_fork_keeps_its_history_and_is_named(home):
    parent = ClaudeSession(home)
    tell_secrets(parent)
    fork = parent.fork()
    assert fork.id in cli("forget", parent.id).stdout
    assert stored_entries(fork.id)[0].text == "remember zqxjkvw1"
    cli("forget", fork.id)
    assert SECRET not in contents()


def test_a_codex_threads_subagents_go_with_it(home):
    parent = CodexThread(home)
    parent.user("go")
    CodexThread(home, parent_thread_id=parent.id).user("zqxjkvw")
    cli("forget", parent.id)
    assert SECRET not in contents()


def test_short_output_that_run_stored_goes_with_the_conversation_that_shows_it(home):
    session = ClaudeSession(home, start=datetime.now(UTC) - timedelta(seconds=2))
    call_id = session.call("Bash", {"command": "ctx-mcp run -- ./show"})
    for word in ("zqxjkvw", "from another terminal"):
        command = [*COMMAND, "run", "--", COMMAND[0], "-c", f"print({word!r})"]
        subprocess.run(command, check=True, capture_output=True)
    session.clock = datetime.now(UTC)
    session.result(call_id, "zqxjkvw")
    cli("forget", session.id)
    assert SECRET not in contents() and b"from another terminal" in contents()


def test_nothing_is_forgotten_without_a_target(home):
    ClaudeSession(home).user("hello")
    cli("forget", status=2)
    assert "No session is in or under" in cli("forget", "--project", "/nowhere", status=1).stderr
    assert cli_json("sessions")["total"] == 1


@pytest.mark.anyio
async def test_forgetting_while_a_server_has_the_store_open(home):
    session = ClaudeSession(home)
    call_id = tell_secrets(session)
    async with connected() as tools:
        await tools.text("fetch_full_result", id=call_id)
        await anyio.run_process([*COMMAND, "forget", session.id, "--yes"])
        await tools.error("fetch_full_result", id=call_id)
        assert SECRET not in contents()


def test_a_time_yet_to_come_does_not_keep_new_sessions_out(home):
    tell_secrets(ClaudeSession(home))
    cli("forget", "--before", "2999-01-01")
    later = ClaudeSession(home, start=datetime.now(UTC))
    later.user("hello")
    assert [each["id"] for each in cli_json("sessions")["sessions"]] == [later.id]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["", "--before", "1m"], 2),
        (["--project", "", "--before", "1m"], 2),
        (["--before", "6M"], 1),
    ],
)
def test_an_unset_variable_or_an_age_in_months_forgets_nothing(home, arguments, status):
    ClaudeSession(home).user("hello")
    cli("forget", *arguments, status=status)
    assert cli_json("sessions")["total"] == 1


@pytest.mark.parametrize("by", ["session", "project"])
def test_running_it_again_finishes_a_forget_that_was_stopped(home, monkeypatch, by):
    async def stop(db):
        raise KeyboardInterrupt

    session = ClaudeSession(home)
    tell_secrets(session)
    target = [session.id[:8]] if by == "session" else ["--project", session.project]
    with monkeypatch.context() as patch:
        patch.setattr("ctx_mcp.store.forget.scrub", stop)
        cli("forget", *target, status=1)
    assert cli_json("forget", *target)["entries"] == 0
    assert SECRET not in contents() and query("PRAGMA freelist_count") == [(0,)]

"""Which session or scope a call is about."""

import asyncio
import os
import shutil

import pytest

from ctx_mcp.settings import settings_path
from ctx_mcp.sync.sync import Sync
from tests.clients import cli_json, connected, connected_over_stdio
from tests.transcripts import ClaudeSession, CodexThread, claude_usage

pytestmark = pytest.mark.anyio

OWN_TOOL = "mcp__ctx-mcp__get_session_usage"


@pytest.fixture
def project(home, monkeypatch):
    folder = home / "shop"
    (folder / "src").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


async def test_each_caller_in_one_project_gets_its_own_usage(home, project, monkeypatch):
    first, second = (ClaudeSession(home, project=project) for _ in range(2))
    thread = CodexThread(home, project)
    thread.user("go")
    thread.usage(output=333)
    # Stale after /clear, and wrong after --continue.
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", first.id)
    async with connected_over_stdio() as tools:
        for session, output in ((first, 111), (second.subagent(), 222)):
            call_id = session.call(OWN_TOOL, {}, usage=claude_usage(output=output))
            answer = await tools.text("get_session_usage", {"claudecode/toolUseId": call_id})
            assert f"session {session.id} (this one)" in answer and f"{output} output" in answer
        answer = await tools.text("get_session_usage", {"threadId": thread.id})
        assert thread.id in answer and "333 output" in answer


async def test_a_call_that_reaches_its_transcript_late_is_waited_for(home, project):
    ClaudeSession(home, project=project).assistant("a busy neighbour")
    own = ClaudeSession(home, project=project)
    async with connected() as tools:
        await tools.text("list_sessions")
        asyncio.get_running_loop().call_later(0.1, own.call, OWN_TOOL, {}, "toolu_late")
        assert own.id in await tools.text(
            "get_session_usage", {"claudecode/toolUseId": "toolu_late"}
        )


async def test_without_a_hint_one_active_session_is_used_and_two_are_listed(home, project):
    old, active, elsewhere = (ClaudeSession(home, project=at) for at in (project, project, "/x"))
    for session in (old, active, elsewhere):
        session.assistant("hello")
    os.utime(old.path, (1, 1))
    async with connected() as tools:
        answer = await tools.text("get_session_usage")
        assert f"{active.id} (the only one active in this project)" in answer
        old.assistant("resumed")
        error = await tools.error("get_session_usage")
        assert old.id in error and active.id in error and elsewhere.id not in error


async def test_a_caller_that_is_not_stored_is_never_given_a_neighbours_session(
    home, project, monkeypatch
):
    monkeypatch.setattr("ctx_mcp.tools.subject._WAIT_SECONDS", 0)
    ClaudeSession(home, project=project).assistant("hello")
    async with connected() as tools:
        assert "Cannot tell" in await tools.error("get_session_usage", {"threadId": "unsaved"})


async def test_scope_is_this_project_unless_asked_wider(home, project, monkeypatch):
    mine, under, alike = (
        ClaudeSession(home, project=at) for at in (project, project / "docs", f"{project}-old")
    )
    for session in (mine, under, alike):
        session.user("hello")
    monkeypatch.chdir(project / "src")
    async with connected() as tools:
        listed = await tools.text("list_sessions")
        assert f"project {project}" in listed
        assert [each.id in listed for each in (mine, under, alike)] == [True, True, False]
        assert alike.id in await tools.text("list_sessions", scope="all")


async def test_with_no_project_the_scope_is_everything(home):
    for at in ("/work/a", "/work/b"):
        ClaudeSession(home, project=at).assistant("hello")
    async with connected() as tools:
        answer = await tools.text("get_session_usage")
    assert "all sessions" in answer and "2 requests" in answer


async def test_an_unknown_or_ambiguous_session_names_the_next_step(home):
    for id in ("abc-1", "abc-2"):
        ClaudeSession(home, id).user("hello")
    async with connected() as tools:
        assert "list_sessions" in await tools.error("get_session_usage", session="zzz")
        error = await tools.error("get_session_usage", session="abc")
        assert "abc-1" in error and "abc-2" in error


async def test_a_caller_in_an_excluded_project_is_not_given_a_session_from_above_it(
    home, project, monkeypatch
):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text(f"exclude_projects = ['{project / 'src'}']")
    ClaudeSession(home, project=project).assistant("hello")
    monkeypatch.chdir(project / "src")
    async with connected() as tools:
        assert "exclude_projects" in await tools.error("get_session_usage")


@pytest.mark.skipif(os.name == "nt", reason="Windows does not delete a working folder")
def test_a_command_works_in_a_folder_that_was_deleted(home, project):
    ClaudeSession(home).user("hello")
    shutil.rmtree(project)
    assert cli_json("sessions")["total"] == 1


async def test_an_old_session_that_its_caller_resumed_is_up_to_date(home, monkeypatch):
    monkeypatch.setattr("ctx_mcp.sync.watch._WATCHED_FILES", 1)
    monkeypatch.setattr("ctx_mcp.sources.format._CLOCK_TICK_NS", 0)
    monkeypatch.setattr(Sync, "follow", lambda _: asyncio.sleep(0))
    resumed = CodexThread(home)
    resumed.usage(output=1)
    os.utime(resumed.path, (1, 1))
    CodexThread(home).user("newer")
    async with connected() as tools:
        await tools.text("list_sessions")
        resumed.usage(output=20)
        assert "21 output" in await tools.text("get_session_usage", {"threadId": resumed.id})

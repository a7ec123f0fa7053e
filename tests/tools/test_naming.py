"""Projects by name or folder, `last`, months, and the filters of `list_sessions`."""

import asyncio
import json
import re
import shutil
from datetime import UTC, datetime

import pytest

from tests.clients import cli, cli_json, connected
from tests.transcripts import ClaudeSession, CodexThread, claude_usage

pytestmark = pytest.mark.anyio


def on(month, day=15):
    return datetime(2026, month, day, 12, tzinfo=UTC)


def worked(home, id, project="/work/shop", start=None, prompt="Fix the cart", output=5):
    session = ClaudeSession(home, id, project, start or on(4))
    session.user(prompt)
    session.assistant(f"Done in {id}.", claude_usage(output=output))
    return session


def listed(*options):
    return [each["id"] for each in cli_json("sessions", *options)["sessions"]]


async def test_a_name_covers_each_checkout_and_says_so(home):
    worked(home, "first", "/work/Git-Sync", output=1)
    worked(home, "second", "/other/git-sync", on(5), output=20)
    worked(home, "alike", "/work/gitsync", output=300)
    worked(home, "longer", "/work/my-git-sync", output=4000)
    async with connected() as tools:
        usage = await tools.text("get_session_usage", project="git-sync")
        assert "project git-sync (/other/git-sync, /work/Git-Sync)" in usage
        assert " 21 output" in usage and "named alike: /work/gitsync." in usage
        assert " 1 output" in await tools.text("get_session_usage", project="work/git-sync")
        hits = await tools.text("search_history", query="Done", project="git-sync", scope="all")
        assert sorted(re.findall(r"Done in (\w+)", hits)) == ["first", "second"]
        latest = await tools.text("get_session_usage", project="git-sync", scope="session")
        assert "session second (the latest in project /other/git-sync)" in latest
        error = await tools.error("list_sessions", project="git-snyc")
        assert "/other/git-sync" in error
        prompt = await tools.client.get_prompt("review_cost", {"project": "gitsync"})
        assert "Usage of session alike" in prompt.messages[0].content.text


def test_a_folder_means_the_project_that_it_is_in(home, monkeypatch):
    shop, tree = home / "work" / "shop", home / "trees" / "fix"
    for folder in (shop / ".git" / "worktrees" / "fix", shop / "src", tree):
        folder.mkdir(parents=True)
    (tree / ".git").write_text(f"gitdir: {shop / '.git' / 'worktrees' / 'fix'}")
    worked(home, "main", shop, on(3))
    worked(home, "branch", tree, on(4))
    worked(home, "blog", home / "work" / "blog", on(5))
    monkeypatch.chdir(shop)
    for written in (".", "src", "../shop/", "~/work/shop/src", tree, "fix", "SHOP", shop / "gone"):
        assert listed("--project", written) == ["branch", "main"], written
    assert listed("--project", "~/work") == ["blog", "branch", "main"]
    for written in ("nothing", "./nothing", "~/nothing", "/nothing", " "):
        assert "No project is named" in cli("sessions", "--project", written, status=1).output
    shutil.rmtree(tree)
    assert listed("--project", tree) == ["branch", "main"]


def test_export_and_report_take_a_project(home):
    worked(home, "in-shop")
    worked(home, "in-blog", "/work/blog")
    exported = cli("export", "--project", "blog")
    rows = map(json.loads, exported.stdout.splitlines())
    assert [row["session"]["id"] for row in rows if "session" in row] == ["in-blog"]
    assert "project /work/blog" in exported.stderr
    page = cli("report", "--project", "blog", "-o", "-").stdout
    assert "in-blog" in page and "in-shop" not in page
    cli("export", "--project", "", status=2)


async def test_a_month_lists_the_sessions_that_were_active_in_it(home):
    worked(home, "before", start=on(3))
    worked(home, "after", start=on(5))
    for id, month in (("went-on", 4), ("slept", 3)):
        session = worked(home, id, start=on(month))
        session.clock = on(6)
        session.assistant("Resumed in June.")
    parent = CodexThread(home, start=on(4))
    parent.user("Review the cart")
    child = CodexThread(
        home,
        start=on(4, 16),
        source={"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}},
    )
    child.user("Look at totals")
    april = {"project": "shop", "since": "2026-04", "until": "2026-04"}
    async with connected() as tools:
        answer = await tools.text("list_sessions", **april)
        hits = await tools.text("search_history", kind="assistant", **april)
        ranked = await tools.text("search_history", query="is it done", until="2026-03")
    assert answer.startswith(
        "2 sessions in project /work/shop, from 2026-04-01 00:00, before 2026-05-01"
    )
    assert re.findall(r"^(\S+) +2026", answer, re.M) == ["went-on", parent.id]
    assert "]: Done in went-on." in answer and "June" not in answer
    assert "Review the cart (+1 subagent)" in answer
    assert re.findall(r"^  (.+)", hits, re.M) == ["Done in went-on."]
    assert set(re.findall(r"Done in ([\w-]+)", ranked)) == {"before", "slept"}
    assert child.id in await asyncio.to_thread(listed, "--until", "2026-04")


@pytest.mark.parametrize(
    ("period", "start", "end"),
    [
        ("2026-12", "2026-12-01", "2027-01-01"),
        ("2026-2", "2026-02-01", "2026-03-01"),
        ("2024", "2024-01-01", "2025-01-01"),
        ("2026", "2026-01-01", "2027-01-01"),
    ],
)
def test_a_month_or_year_is_covered_whole(period, start, end):
    covers = cli_json("usage", "--since", period, "--until", period)["covers"]
    assert covers == f"all sessions, from {start} 00:00, before {end} 00:00"


def test_sessions_by_host_and_title(home):
    worked(home, "accent", prompt="Réparer le PANIER [50%]")
    worked(home, "plain", prompt="Fix the cart")
    thread = CodexThread(home)
    thread.user("The cart is slow")
    assert listed("--host", "Codex") == [thread.id]
    assert listed("--host", "claude code", "--title", "CART") == ["plain"]
    assert listed("--title", "panier RÉPARER [50%]") == ["accent"]
    assert listed("--title", "*") == []
    assert "hosts are: claude-code, codex." in cli("sessions", "--host", "cursor").output


async def test_the_caller_is_marked_although_its_call_comes_late(home, monkeypatch):
    monkeypatch.setattr("ctx_mcp.tools.sessions._MARK_SECONDS", 10)
    own = worked(home, "own")
    worked(home, "neighbour", start=on(5))
    async with connected() as tools:
        assert "(this one)" not in await tools.text("list_sessions")
        asyncio.get_running_loop().call_later(0.01, own.call, "list_sessions", {}, "toolu_late")
        answer = await tools.text("list_sessions", {"claudecode/toolUseId": "toolu_late"})
    assert re.findall(r"^(\w+) .*\(this one\)", answer, re.M) == ["own"]


async def test_last_passes_over_the_caller_and_sessions_without_work(home, monkeypatch):
    (shop := home / "shop").mkdir()
    monkeypatch.chdir(shop)
    worked(home, "older", shop, on(1))
    worked(home, "wanted", shop, on(2))
    ClaudeSession(home, "unanswered", shop, on(3)).user("hello")
    asking = ClaudeSession(home, "asking", shop, on(4))
    asking.user("What did this cost?")
    asking.tool("ToolSearch", {"query": "usage"}, "")
    asking.tool("mcp__ctx-mcp__get_session_usage", {}, "$1")
    asking.assistant("A dollar.")
    worked(home, "elsewhere", "/work/blog", on(6))
    own = worked(home, "own", shop, on(5))
    meta = {"claudecode/toolUseId": own.call("mcp__ctx-mcp__get_session_usage", {})}
    own.bash("ls", "cart.py")
    async with connected() as tools:
        answer = await tools.text("get_session_usage", meta, session="last")
        assert f"session wanted (the last in project {shop})" in answer
        answer = await tools.text("summarize_history", {"threadId": "own"}, session="last")
        assert "session wanted" in answer
        answer = await tools.text("search_history", meta, session="last", project="blog")
        assert "session elsewhere" in answer
        error = await tools.error("search_history", {"threadId": "elsewhere"}, session="last")
        assert "no other conversation in project /work/blog" in error
        rows = (await tools.text("list_sessions", meta)).splitlines()
        assert [row.split()[0] for row in rows if "(this one)" in row] == ["own"]


def test_last_in_a_command(home, monkeypatch):
    worked(home, "older", start=on(1))
    worked(home, "lastly", start=on(2))
    worked(home, "newest", start=on(3))
    child = CodexThread(home, source={"subagent": {"thread_spawn": {"parent_thread_id": "newest"}}})
    child.message("assistant", "Looked.")
    assert cli_json("usage", "last")["session"] == "newest"
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "newest")
    assert cli_json("usage", "last")["session"] == "lastly"
    assert [each["id"] for each in cli_json("sessions")["sessions"] if each["is_caller"]] == [
        "newest"
    ]
    worked(home, "last", start=on(1, 1))
    assert cli_json("usage", "last")["session"] == "last"


def test_forget_guesses_nothing(home):
    worked(home, "march", start=on(3))
    worked(home, "april", start=on(4))
    assert "not `last`" in cli("forget", "last", "--yes", status=1).output
    assert "not a project's name" in cli("forget", "--project", "shop", "--yes", status=1).output
    for time in ("3650", "2026-13"):
        assert "Cannot read" in cli("forget", "--before", time, "--yes", status=1).output
    cli("forget", "--before", "2026-04", "--yes")
    assert listed() == ["april"]

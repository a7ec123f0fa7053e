import os
import re
import subprocess
from datetime import timedelta

import pytest

from ctx_mcp.text.tokens import estimate_tokens
from tests.clients import COMMAND, cli, connected
from tests.recall.summary.sessions import GOAL, begin, work
from tests.transcripts import START, ClaudeSession, CodexThread


@pytest.mark.anyio
async def test_it_names_the_callers_session_and_every_id_can_be_fetched(home):
    begin(home)
    session = begin(home)
    work(session, 3)
    session.bash("pytest", "FAILED test_tax", failed=True)
    meta = {"claudecode/toolUseId": session.call("mcp__ctx-mcp__summarize_history", {})}
    async with connected() as tools:
        text = await tools.text("summarize_history", meta)
        assert text.startswith(f"Summary of session {session.id} (this one)")
        assert "ctx-mcp__summarize_history" not in text
        ids = set(re.findall(r"\[([0-9a-f]{14})\]", text))
        assert len(ids) >= 2
        for id in ids:
            assert id in await tools.text("fetch_full_result", id=id)


@pytest.mark.anyio
async def test_the_whole_answer_is_inside_its_bounds(home):
    session = begin(home)
    work(session, 400)
    async with connected() as tools:
        for budget in (50, 120, 300, 2000, 10**9):
            text = await tools.text("summarize_history", session=session.id, max_tokens=budget)
            assert session.id in text
            assert "widget 399" in text and ("Add CSV export" in text or budget < 300)
            assert min(budget, 8000) / 2 < estimate_tokens(text) <= budget
            assert len(text.encode()) <= 30_000


@pytest.mark.anyio
async def test_bad_arguments_are_explained(home):
    async with connected() as tools:
        assert "The store is empty" in await tools.error("summarize_history")
        assert ">= 50" in await tools.error("summarize_history", max_tokens=0)
        assert "No session has the id" in await tools.error("summarize_history", session="nope")


@pytest.mark.anyio
async def test_its_listing_is_small():
    async with connected() as tools:
        listed = {tool.name: tool for tool in (await tools.client.list_tools()).tools}
    assert len(listed["summarize_history"].model_dump_json(by_alias=True, exclude_none=True)) <= 700


def test_every_process_gives_the_same_text(home):
    session = begin(home)
    work(session, 60)
    session.bash("ls", " ".join(f"dir{n % 7}/file_{n % 30}.py some_name{n}" for n in range(90)))
    here = cli("summarize", session.id).stdout
    there = subprocess.check_output(
        [*COMMAND, "summarize", session.id], env=os.environ | {"PYTHONHASHSEED": "1"}, text=True
    )
    assert there == here


@pytest.mark.anyio
async def test_a_new_session_in_another_host_takes_up_the_previous_one(home):
    before = begin(home)
    work(before, 60)
    new = CodexThread(home, start=START + timedelta(days=1))
    new.user("Carry on from where we were.")
    meta = {"threadId": new.id}
    async with connected() as tools:
        text = await tools.text("summarize_history", meta)
        assert text.startswith(f"Summary of session {new.id} (this one)")
        assert f"Summary of session {before.id} (the previous one)" in text
        assert GOAL in text and estimate_tokens(text) <= 2000
        named = await tools.text("summarize_history", session=new.id)
        assert f'summarize_history(session="{before.id}")' in named and GOAL not in named
        for arguments in ({"session": "last"}, {"session": "last", "project": "shop"}):
            assert GOAL in await tools.text("summarize_history", meta, **arguments)
        new.output(new.call("apply_patch", {"input": "*** Begin Patch\n*** Add File: a\n+"}), "")
        assert before.id not in await tools.text("summarize_history", meta)


def test_a_later_session_is_not_called_the_previous_one(home):
    short = begin(home)
    later = ClaudeSession(home, start=START + timedelta(days=1))
    work(later, 3)
    assert later.id not in cli("summarize", short.id).stdout

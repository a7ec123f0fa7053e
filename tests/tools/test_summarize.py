import os
import re
import subprocess

import pytest

from ctx_mcp.text.tokens import estimate_tokens
from tests.clients import COMMAND, cli, connected
from tests.recall.summary.sessions import begin, work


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
        assert "summarize_history" not in text
        ids = set(re.findall(r"\[([0-9a-f]{14})\]", text))
        assert len(ids) > 6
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
            assert "Add CSV export" in text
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

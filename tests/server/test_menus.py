"""Resources and prompts."""

import pytest
from mcp import MCPError

from tests.clients import connected
from tests.recall.summary.sessions import GOAL, begin
from tests.transcripts import ClaudeSession

pytestmark = pytest.mark.anyio


async def test_a_listed_session_reads_as_its_summary(home):
    session = begin(home)
    async with connected() as tools:
        await tools.text("list_sessions")
        [listed] = (await tools.client.list_resources()).resources
        [read] = (await tools.client.read_resource(listed.uri)).contents
        assert listed.name == GOAL
        assert read.text == await tools.text("summarize_history", session=session.id)


async def test_a_result_is_read_through_its_template(home):
    call_id = begin(home).bash("make", "built 3 targets")
    async with connected() as tools:
        templates = (await tools.client.list_resource_templates()).resource_templates
        uri = {each.name: each.uri_template for each in templates}["result"].format(id=call_id)
        assert "built 3 targets" in (await tools.client.read_resource(uri)).contents[0].text
        for bad in ("ctx-mcp://result/nope", "ctx-mcp://session/", "other://thing"):
            with pytest.raises(MCPError, match=r"nope|Unknown resource"):
                await tools.client.read_resource(bad)


async def test_listing_works_without_a_store(home, monkeypatch):
    (home / "notes").write_text("This is no database. " * 100)
    monkeypatch.setenv("CTX_MCP_DB", str(home / "notes"))
    async with connected() as tools:
        assert (await tools.client.list_resources()).resources == []


async def test_prompts_carry_the_named_or_the_latest_session(home):
    older = begin(home)
    older.assistant("On it.")
    newer = ClaudeSession(home, start=older.clock)
    newer.user("Rename the cart module.")
    async with connected() as tools:

        async def prompt(name, **arguments):
            return (await tools.client.get_prompt(name, arguments)).messages[0].content.text

        listed = (await tools.client.list_prompts()).prompts
        assert [each.name for each in listed] == ["resume_session", "review_cost"]
        assert "Rename the cart module." in await prompt("resume_session", session="")
        assert GOAL in await prompt("resume_session", session=older.id[:8])
        assert f"Usage of session {older.id}" in await prompt("review_cost", session=older.id)
        with pytest.raises(MCPError, match="No session has the id"):
            await prompt("review_cost", session="nope")

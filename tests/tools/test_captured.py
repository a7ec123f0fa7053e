import re
from contextlib import asynccontextmanager

import pytest
from mcp_types import Implementation

from ctx_mcp.records import Batch, Entry, Request, Session, Usage, now
from ctx_mcp.settings import load_settings
from ctx_mcp.store.forget import forget
from ctx_mcp.store.save import save
from ctx_mcp.store.sessions import Scope
from ctx_mcp.store.store import open_store
from ctx_mcp.text.stub import stubbed_entry
from ctx_mcp.text.tokens import estimate_tokens, tokens_in_bytes
from tests.capture.wrap.clients import SDK_SERVER, WRAP, connect
from tests.clients import COMMAND, Tools

pytestmark = pytest.mark.anyio

DESKTOP = "claude-ai"


@asynccontextmanager
async def host(name, command=COMMAND, **options):
    info = Implementation(name=name, version="1")
    async with connect(command, client_info=info, **options) as client:
        yield Tools(client)


async def capture(name, **options):
    """Makes a small call and a large one, and returns the large one's stub."""
    async with host(name, [*WRAP, *SDK_SERVER], **options) as wrapped:
        await wrapped.text("count")
        return await wrapped.text("read", lines=9000)


async def store_conversation(project=None):
    batch = Batch.of(
        Session("chat", "gemini", project), Entry("a" * 14, "chat", now(), "user", "user", "Hi")
    )
    batch.requests = [Request("r", "chat", now(), "claude-haiku-4-5", Usage(input=1_000_000))]
    async with open_store(load_settings()) as store:
        await save(store, batch)


async def test_desktop_is_told_what_was_captured_and_what_cannot_be_known():
    stub = await capture(DESKTOP, mode="legacy")
    await capture("claude-code")
    async with host(DESKTOP, mode="legacy") as desktop:
        usage = await desktop.text("get_session_usage")
        assert "Claude Desktop's chat reveals no bill and no chat" in usage
        assert "2 calls to wrapped servers, 1 stored and shortened" in usage
        assert "$" not in usage
        returned, passed_on, saved = (
            int(number.replace(",", ""))
            for number in re.search(r"(\S+) returned, (\S+) passed on, (\S+) saved", usage).groups()
        )
        lines = "".join(f"línea {n}\n" for n in range(1, 9001))
        assert returned == tokens_in_bytes(len(f"{lines}counted".encode()))
        assert passed_on == estimate_tokens(f"{stub}counted")
        assert saved == returned - passed_on
        assert await desktop.text("get_session_usage", scope="all") == usage
        assert "2 calls" not in await desktop.text("get_session_usage", until="2020-01-01")

        summary = await desktop.text("summarize_history")
        assert "reveals no bill and no chat" in summary
        assert f"{saved:,} saved" in summary
        assert f"[{stubbed_entry(stub)}]" in summary

        await store_conversation()
        usage = await desktop.text("get_session_usage")
        assert usage.index("2 calls") < usage.index("From transcripts:") < usage.index("$1.00")


async def test_desktop_with_nothing_captured_is_told_how_to_start():
    async with host(DESKTOP) as desktop:
        for tool in ("get_session_usage", "summarize_history"):
            assert "--wrap NAME" in await desktop.text(tool)


async def test_captures_are_never_taken_for_the_conversation_of_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "tmp")
    await capture("an-editor")
    async with host("an-editor") as editor:
        assert "This host reveals no bill" in await editor.text("get_session_usage")
        await store_conversation(str(tmp_path / "tmp"))
        assert (await editor.text("get_session_usage")).startswith("Usage of session chat")


async def test_forgetting_removes_the_tally():
    await capture(DESKTOP)
    async with open_store(load_settings()) as store:
        last = await store.db.value("SELECT max(at) FROM wrapped_calls")
        await forget(store, Scope(), before=last)
        assert await store.db.column("SELECT at FROM wrapped_calls") == [last]
        await forget(store, Scope())
        assert await store.db.column("SELECT at FROM wrapped_calls") == []

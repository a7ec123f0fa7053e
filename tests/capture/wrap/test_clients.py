import json

import pytest

from ctx_mcp.text.stub import stubbed_entry
from tests.capture.commands import COMMAND
from tests.capture.wrap.clients import SDK_SERVER, WRAP, connect, page_through

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_a_strict_client_accepts_stubs_and_recovers_the_originals(mode, version):
    async with connect([*WRAP, *SDK_SERVER], mode=mode) as client:
        assert client.protocol_version == version
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["read"].output_schema
        assert tools["fetch_full_result"].annotations.read_only_hint

        assert (await client.call_tool("shelf", {"books": 2})).structured_content == {
            "books": [0, 1]
        }
        read = await client.call_tool("read", {"lines": 9000})
        shelf = await client.call_tool("shelf", {"books": 9000})
        assert len(read.model_dump_json()) < 6000 > len(shelf.model_dump_json())
        lines = await page_through(client, stubbed_entry(read.structured_content["result"]))
        assert lines == "".join(f"línea {n}\n" for n in range(1, 9001))
        books = await page_through(client, stubbed_entry(shelf.content[0].text))
        assert json.loads(books) == {"books": list(range(9000))}

        label = await client.call_tool(
            "fetch_full_result", {"id": stubbed_entry(shelf.content[0].text)}
        )
        assert "result of mcp__library__shelf" in label.content[0].text
        assert (await client.call_tool("fetch_full_result", {"id": "unknown"})).is_error

        steps = []

        async def on_progress(progress, total, message):
            steps.append(progress)

        await client.call_tool("count", progress_callback=on_progress)
        assert steps == [1, 2]


async def test_a_relay_around_a_relay_recovers_what_the_inner_one_stored(home):
    inner = [*COMMAND, "wrap", "--db", str(home / "inner.db"), "--", *SDK_SERVER]
    async with connect([*COMMAND, "wrap", "--threshold", "5000", "--", *inner]) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names.count("fetch_full_result") == 1
        stub = (await client.call_tool("read", {"lines": 9000})).content[0].text
        assert (await page_through(client, stubbed_entry(stub))).count("\n") == 9000

"""The reference servers from npm, wrapped and bare."""

import re

import mcp_types as types
import pytest

from ctx_mcp.text.stub import stubbed_entry
from tests.capture.wrap.clients import WRAP, connect, page_through
from tests.npm import installed

pytestmark = [pytest.mark.hosts, pytest.mark.anyio]

_VARYING = re.compile(r"\d+:\d\d:\d\d(?: [AP]M)?|(?<='blob': ')[^']*")


def reference(name, *arguments):
    package = f"@modelcontextprotocol/server-{name}"
    return ["node", *map(str, (installed(package, f"{package}/dist/index.js"), *arguments))]


async def conversation(command, calls, *, browse=False):
    """All that the client is told, with the server's clock left out."""
    told = []

    async def on_progress(progress, total, message):
        told.append((progress, total))

    async def on_sampling(context, params):
        told.append(params.messages)
        content = types.TextContent(text="sampled")
        return types.CreateMessageResult(role="assistant", content=content, model="scripted")

    async def on_elicitation(context, params):
        told.append(params.message)
        return types.ElicitResult(action="decline")

    async with connect(
        command, sampling_callback=on_sampling, elicitation_callback=on_elicitation
    ) as client:
        told += [client.server_info, client.instructions, client.server_capabilities]
        for name, arguments in calls:
            result = await client.call_tool(name, arguments, progress_callback=on_progress)
            told.append(result.model_dump())
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        if browse:
            told += [await client.list_prompts(), await client.get_prompt("simple-prompt")]
            resources = await client.list_resources()
            told += [resources, await client.read_resource(resources.resources[0].uri)]
    return tools, [_VARYING.sub("", repr(each)) for each in told]


async def test_the_everything_server_behaves_the_same():
    calls = [
        ("echo", {"message": "héllo"}),
        ("get-sum", {"a": 1, "b": 2}),
        ("get-sum", {"a": "not a number"}),
        ("no-such-tool", {}),
        ("get-tiny-image", {}),
        ("get-annotated-message", {"messageType": "error", "includeImage": True}),
        ("get-resource-links", {"count": 2}),
        ("get-resource-reference", {}),
        ("get-structured-content", {"location": "Chicago"}),
        ("trigger-long-running-operation", {"duration": 0.6, "steps": 3}),
        ("trigger-sampling-request", {"prompt": "say something"}),
        ("trigger-elicitation-request", {}),
    ]
    server = reference("everything")
    bare_tools, bare = await conversation(server, calls, browse=True)
    tools, wrapped = await conversation([*WRAP, *server], calls, browse=True)
    assert wrapped == bare
    assert all(word in "".join(wrapped) for word in ("sampled", "declined", "(2.0, 3.0)"))
    assert tools.pop("fetch_full_result")
    assert tools == bare_tools


async def test_the_filesystem_server_behaves_the_same(home):
    (home / "picture.png").write_bytes(bytes(range(256)) * 900)
    note = str(home / "note.txt")
    calls = [
        ("write_file", {"path": note, "content": "línea\n" * 4000}),
        ("read_text_file", {"path": note}),
        ("read_multiple_files", {"paths": [note]}),
        ("read_media_file", {"path": str(home / "picture.png")}),
        ("read_text_file", {"path": str(home / "absent")}),
        ("search_files", {"path": str(home), "pattern": "*.txt"}),
    ]
    server = reference("filesystem", home)
    bare_tools, bare = await conversation(server, calls)
    tools, wrapped = await conversation([*WRAP, *server], calls)
    assert wrapped == bare
    assert tools.pop("fetch_full_result")
    bare_tools["read_media_file"].output_schema = None  # A list, which could not hold a stub.
    assert tools == bare_tools


async def test_paging_through_a_50_mb_result_gives_the_original(home):
    original = "".join(f"línea {n} 日本語 {n * 7919:x}\r\n" for n in range(1_500_000))
    (home / "big.log").write_bytes(original.encode())
    assert (home / "big.log").stat().st_size > 50_000_000
    async with connect([*WRAP, *reference("filesystem", home)]) as client:
        result = await client.call_tool("read_text_file", {"path": str(home / "big.log")})
        assert len(result.model_dump_json()) < 6000
        is_exact = await page_through(client, stubbed_entry(result.content[0].text)) == original
        assert is_exact

"""The MCP project's own tools, pointed at the server. They need Node 22 on the PATH."""

import json
import os
import sys
import zipfile
from pathlib import Path

import anyio
import pytest
import uvicorn

from ctx_mcp.server.app import build_server
from ctx_mcp.server.http import http_app, listen
from ctx_mcp.server.service import Service
from ctx_mcp.settings import load_settings
from ctx_mcp.tools.catalog import AGENT_TOOLS, TOOLS
from tests.clients import COMMAND
from tests.real_hosts.drivers import expose, run
from tests.transcripts import ClaudeSession

pytestmark = pytest.mark.hosts

# The others call for tools, resources or prompts with set names, or for features not offered.
SCENARIOS = (
    *("server-initialize", "ping", "tools-list", "resources-list", "prompts-list"),
    *("server-sse-multiple-streams", "dns-rebinding-protection"),
)
TOKEN = "a token for this test"


def npm_program(name, package, folder):
    return expose(name, package, f".bin/{name}", folder)


def test_the_inspector_calls_every_tool(home, tmp_path):
    inspector = npm_program("mcp-inspector", "@modelcontextprotocol/inspector", tmp_path)
    session = ClaudeSession(home)
    session.user("Fix the cart")
    call_id = session.bash("make", "cart.c: 3 errors")
    config = tmp_path / "servers.json"
    server = {"command": COMMAND[0], "args": [*COMMAND[1:], "serve", "--agent-tools"]}
    config.write_text(json.dumps({"mcpServers": {"ctx": {**server, "env": dict(os.environ)}}}))
    said = json.dumps([{"role": "user", "content": "Name a fruit"}])
    calls = {
        "fetch_full_result": ([f"id={call_id}", "lines=1"], "3 errors"),
        "search_history": (["query=cart.c"], "3 errors"),
        "summarize_history": ([f"session={session.id}"], "Fix the cart"),
        "read_session": ([f"session={session.id}", "turns=1"], "`make`"),
        "file_history": (["path=cart.c"], "No change to cart.c"),
        "get_session_usage": ([f"session={session.id}", "explain=true"], "1 request"),
        "list_sessions": (["limit=5"], session.id),
        "record_messages": (["session=agent", f"messages={said}"], "agent"),
        "prepare_context": (["session=agent", "model=claude-opus-5-6"], "Name a fruit"),
    }
    assert set(calls) == {tool.name for tool in TOOLS + AGENT_TOOLS}
    for tool, (arguments, expected) in calls.items():
        command = [
            inspector,
            "--cli",
            "--config",
            config,
            "--server",
            "ctx",
            "--method",
            "tools/call",
        ]
        result = json.loads(run(*command, "--tool-name", tool, "--tool-arg", *arguments))
        assert not result.get("isError") and expected in result["content"][0]["text"]


@pytest.mark.anyio
@pytest.mark.parametrize("scenario", SCENARIOS)
async def test_conformance(tmp_path, scenario):
    conformance = npm_program("conformance", "@modelcontextprotocol/conformance", tmp_path)
    app = http_app(build_server(Service(load_settings(), local=False), TOOLS + AGENT_TOOLS), TOKEN)

    async def with_token(scope, receive, send):
        """The suite cannot send one."""
        headers = [*scope.get("headers", ()), (b"authorization", f"Bearer {TOKEN}".encode())]
        await app({**scope, "headers": headers}, receive, send)

    server = uvicorn.Server(uvicorn.Config(with_token, log_level="warning", ws="none"))
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(server.serve, [listener])
            command = [conformance, "server", "--url", url, "--scenario", scenario]
            done = await anyio.run_process(command, check=False)
            server.should_exit = True
    assert done.returncode == 0 and b" 0 failed" in done.stdout, done.stdout.decode()


def test_the_desktop_bundle_validates(tmp_path):
    mcpb = npm_program("mcpb", "@anthropic-ai/mcpb", tmp_path)
    bundle = tmp_path / "ctx-mcp.mcpb"
    run(sys.executable, Path(__file__).parents[2] / ".ci" / "bundle.py", bundle)
    run(mcpb, "unpack", bundle, tmp_path / "unpacked")
    assert "passes" in run(mcpb, "validate", tmp_path / "unpacked" / "manifest.json")
    with zipfile.ZipFile(bundle) as files:
        assert "ctx_mcp/store/migrations/001_transcripts.sql" in files.namelist()

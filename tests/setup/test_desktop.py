"""A Desktop user's whole path, through the installed program and real stdio clients."""

import os
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from ctx_mcp.setup import launch
from ctx_mcp.text.stub import stubbed_entry
from tests.clients import Tools
from tests.programs import program
from tests.setup.configs import command_line, save, servers_file

SERVER = """
import sys
from mcp.server import MCPServer

server = MCPServer("rows")

@server.tool(structured_output=False)
def read() -> str:
    return "".join(f"row {number} → {sys.argv[1:]}\\n" for number in range(1, 5001))

server.run()
"""


def run(*arguments):
    return subprocess.check_output([*launch.program(), *arguments], encoding="utf-8")


def started(name):
    start, *arguments = command_line("claude-desktop", name)
    return Client(StdioServerParameters(command=start, args=arguments, env=dict(os.environ)))


@pytest.mark.anyio
async def test_what_a_wrapped_server_returned_reaches_desktop_and_the_terminal(home):
    arguments = ["pa$$word", "*", "~", "two words"]
    entry = {"command": str(program(home / "npm", "rows", SERVER)), "args": arguments}
    save(servers_file("claude-desktop"), {"mcpServers": {"rows": entry}})
    assert "is installed in Claude Desktop" in run("install", "claude-desktop", "--wrap", "rows")
    async with started("rows") as wrapped:
        id = stubbed_entry(await Tools(wrapped).text("read"))
    row = f"row 2500 → {arguments}"
    async with started("ctx-mcp") as server:
        assert row in await Tools(server).text("fetch_full_result", id=id, lines="2500")
    assert row in run("fetch", id, "--lines", "2500")
    assert "Wraps rows." in run("doctor")

"""Calls the product as its users do: through an MCP client, or the command line."""

import json
import os
import sys
from contextlib import asynccontextmanager

from click.testing import CliRunner
from mcp import Client, StdioServerParameters

from ctx_mcp.cli import main
from ctx_mcp.server.app import build_server
from ctx_mcp.server.service import Service
from ctx_mcp.settings import load_settings
from ctx_mcp.tools.catalog import AGENT_TOOLS, TOOLS

COMMAND = [sys.executable, "-m", "ctx_mcp"]


class Tools:
    def __init__(self, client):
        self.client = client

    async def result(self, name, meta=None, **arguments):
        return await self.client.call_tool(name, arguments, meta=meta)

    async def text(self, name, meta=None, **arguments):
        result = await self.result(name, meta, **arguments)
        assert not result.is_error, result.content[0].text
        return result.content[0].text

    async def error(self, name, meta=None, **arguments):
        result = await self.result(name, meta, **arguments)
        assert result.is_error, result.content[0].text
        return result.content[0].text


@asynccontextmanager
async def connected():
    """A client of a server in this process, which is quick to start."""
    async with Client(build_server(Service(load_settings()), TOOLS + AGENT_TOOLS)) as client:
        yield Tools(client)


@asynccontextmanager
async def connected_over_stdio(*arguments, cwd=None):
    server = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], *arguments], env=dict(os.environ), cwd=cwd
    )
    async with Client(server) as client:
        yield Tools(client)


def cli(*arguments, status=0):
    """Run a command in this process. Not from an async test: it starts its own event loop."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)

import asyncio

import click

from ctx_mcp.cli.options import with_settings
from ctx_mcp.settings import Settings


@click.command("serve")
@click.option("--agent-tools", is_flag=True, help="Also list record_messages and prepare_context.")
@with_settings
def serve_command(settings: Settings, agent_tools: bool) -> None:
    """Start the MCP server on standard input and output."""
    from ctx_mcp.server.app import build_server, serve_stdio
    from ctx_mcp.server.service import Service
    from ctx_mcp.tools.catalog import AGENT_TOOLS, TOOLS

    tools = TOOLS + AGENT_TOOLS if agent_tools else TOOLS
    asyncio.run(serve_stdio(build_server(Service(settings), tools)))

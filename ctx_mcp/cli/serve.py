import asyncio

import click

from ctx_mcp.cli.options import with_settings
from ctx_mcp.settings import Settings


@click.command("serve")
@click.option("--agent-tools", is_flag=True, help="Also list record_messages and prepare_context.")
@click.option("--http", "over_http", is_flag=True, help="Use Streamable HTTP, with a bearer token.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8377, show_default=True)
@click.option(
    "--allow-host", metavar="NAME", multiple=True, help="A name that clients reach it by."
)
@with_settings
def serve_command(
    settings: Settings,
    agent_tools: bool,
    over_http: bool,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
) -> None:
    """Start the MCP server, by default on standard input and output."""
    from ctx_mcp.server.app import build_server, serve_stdio
    from ctx_mcp.server.service import Service
    from ctx_mcp.tools.catalog import AGENT_TOOLS, TOOLS

    tools = TOOLS + AGENT_TOOLS if agent_tools else TOOLS
    server = build_server(Service(settings, local=not over_http), tools)
    if not over_http:
        asyncio.run(serve_stdio(server))
        return

    from ctx_mcp.server import http

    token, source = http.bearer_token(settings)
    with http.listen(host, port) as listener:
        address = f"http://{http.in_url(host)}:{listener.getsockname()[1]}/mcp"
        click.echo(f"Serving {address}. Its bearer token is in {source}", err=True)
        asyncio.run(http.serve_http(http.http_app(server, token, (host, *allow_host)), listener))

import asyncio
import os
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import click

from ctx_mcp.errors import CtxError
from ctx_mcp.text import layout

SAMPLE = Path(__file__).with_name("sample")
SESSION = "5a3f0c1e-7d42-4b8a-9e61-2c90d7b4f8a3"

_STEPS: tuple[tuple[str, str, dict[str, Any]], ...] = (
    (
        "The test run printed too much, so the model saw only its start. Get the part it missed:",
        "fetch_full_result",
        {"id": "toolu_01TestRun", "grep": "^E ", "context": 2},
    ),
    ("Continue the work in a new conversation:", "summarize_history", {"session": SESSION[:8]}),
    ("Ask what it cost, and why:", "get_session_usage", {"session": SESSION[:8], "explain": True}),
)
_HOME_VARIABLES = (
    *("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
    *("WIN_PD_OVERRIDE_APPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA"),
)


@click.command("demo")
def demo_command() -> None:
    """Start the server on a made-up session, in a temporary store, and call three tools."""
    with tempfile.TemporaryDirectory(prefix="ctx-mcp-demo-") as home:
        names, results = asyncio.run(_tour(home))
    click.echo("Started ctx-mcp on stdio, over a made-up Claude Code session.")
    click.echo(f"Its tools: {', '.join(names)}")
    failures = []
    for (purpose, tool, arguments), result in zip(_STEPS, results, strict=True):
        click.echo(f"\n{purpose}")
        click.secho(f"> {layout.call(tool, **arguments)}\n", bold=True)
        for part in result.content:
            if part.type == "text":
                click.echo(textwrap.indent(part.text, "  "))
        if result.is_error:
            failures.append(tool)
    if failures:
        raise CtxError(f"{', '.join(failures)} failed. The server's message is above.")
    click.echo("\nTo use it on your own sessions: ctx-mcp install claude-desktop (or another host)")


async def _tour(home: str) -> tuple[list[str], list[Any]]:
    """The tools' names, and each step's result."""
    from mcp import Client, StdioServerParameters

    environment = dict.fromkeys(_HOME_VARIABLES, home) | {"CLAUDE_CONFIG_DIR": str(SAMPLE)}
    # The temporary home must not hide an installation that lives under the real one.
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "ctx_mcp"], env=environment, cwd=home
    )
    async with Client(server) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        return names, [await client.call_tool(tool, arguments) for _, tool, arguments in _STEPS]

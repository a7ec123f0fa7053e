from typing import Any

import click

from ctx_mcp.cli.asking import (
    ask,
    project_option,
    scope_option,
    screen_for,
    since_option,
    until_option,
)
from ctx_mcp.cli.options import json_option, print_json, print_text, with_settings
from ctx_mcp.settings import Settings
from ctx_mcp.text.tables import Screen
from ctx_mcp.tools.sessions import SessionList, SessionsArguments, list_sessions, render_sessions
from ctx_mcp.tools.tool import Call


@click.command("sessions")
@scope_option
@project_option
@since_option
@until_option
@click.option("--host", metavar="NAME", help="Only this host's, such as codex.")
@click.option("--title", metavar="WORDS", help="Only those with these words in the title.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, show_default=True)
@json_option
@with_settings
def sessions_command(settings: Settings, as_json: bool, **options: Any) -> None:
    """List sessions: this project's, or all if this folder has none."""
    arguments = SessionsArguments(**options)

    async def find(call: Call) -> tuple[SessionList, Screen | None]:
        found = await list_sessions(call, arguments, fold=not as_json)
        return found, await screen_for(call, (each.id for each in found.sessions))

    found, screen = ask(settings, find)
    if as_json:
        print_json(found)
        return
    heading, rows = render_sessions(found, arguments, screen)
    print_text("\n".join([*heading, *rows]))
    if more := found.total - len(found.sessions):
        print_text(f"[{more:,} more: add --limit {found.total}]")

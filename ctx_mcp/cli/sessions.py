from typing import Any

import click

from ctx_mcp.cli.asking import ask, scope_option, since_option
from ctx_mcp.cli.options import json_option, print_json, print_text, with_settings
from ctx_mcp.settings import Settings
from ctx_mcp.tools.sessions import SessionsArguments, list_sessions, render_sessions


@click.command("sessions")
@scope_option
@since_option
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, show_default=True)
@json_option
@with_settings
def sessions_command(settings: Settings, as_json: bool, **options: Any) -> None:
    """List sessions: this project's, or all if this folder has none."""
    found = ask(settings, lambda call: list_sessions(call, SessionsArguments(**options)))
    if as_json:
        print_json(found)
        return
    print_text("\n".join(render_sessions(found)))
    if more := found.total - len(found.sessions):
        print_text(f"[{more:,} more: add --limit {found.total}]")

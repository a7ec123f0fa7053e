from typing import Any, get_args

import click

from ctx_mcp.cli.asking import ask, project_option, scope_option, since_option, until_option
from ctx_mcp.cli.options import json_option, print_json, print_text, with_settings
from ctx_mcp.settings import Settings
from ctx_mcp.tools.search import (
    MOST_HITS,
    KindArgument,
    SearchArguments,
    render_hits,
    search_history,
)


# What looks like an option but is none of ours, such as --no-verify, is something to search for.
@click.command("search", context_settings={"ignore_unknown_options": True})
@click.argument("query", nargs=-1)
@click.option("--session", metavar="ID", help="Only this session: its id, its start, or last.")
@scope_option
@project_option
@click.option("--kind", type=click.Choice(get_args(KindArgument)), help="Only entries of a kind.")
@click.option("--tool", metavar="NAME", help="Only this tool's calls and results.")
@since_option
@until_option
@click.option("--limit", type=click.IntRange(1, MOST_HITS), default=10, show_default=True)
@click.option("--offset", type=click.IntRange(0, 10 * MOST_HITS), default=0, help="Hits to skip.")
@json_option
@with_settings
def search_command(
    settings: Settings, query: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Search messages, tool inputs and whole tool results.

    QUERY is words, a question, or exact text such as an identifier, a path or an error. With none,
    the newest entries are listed. To search for one of the options below, put -- before it.
    """
    arguments = SearchArguments(" ".join(query), **options)
    found = ask(settings, lambda call: search_history(call, arguments))
    if as_json:
        print_json(found)
        return
    heading, rows = render_hits(found)
    print_text("\n".join([*heading, *rows]))
    if found.more:
        print_text(f"[More: add --offset {arguments.offset + arguments.limit}]")

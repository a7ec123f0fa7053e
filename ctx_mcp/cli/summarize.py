from typing import Any

import click

from ctx_mcp.cli.asking import ask, project_option
from ctx_mcp.cli.options import json_option, print_json, print_text, with_settings
from ctx_mcp.settings import Settings
from ctx_mcp.tools.summarize import DEFAULT_TOKENS, LEAST_TOKENS, SummarizeArguments, summarize


@click.command("summarize")
@click.argument("session", required=False)
@click.option(
    "--max-tokens", type=click.IntRange(LEAST_TOKENS), default=DEFAULT_TOKENS, show_default=True
)
@click.option("--focus", metavar="TEXT", help="A topic, file or name to favour.")
@project_option
@json_option
@with_settings
def summarize_command(settings: Settings, as_json: bool, **options: Any) -> None:
    """Print a briefing to continue SESSION from: an id, its start, or last."""
    summary = ask(settings, lambda call: summarize(call, SummarizeArguments(**options)))
    if as_json:
        print_json(summary)
    else:
        print_text(summary.text)

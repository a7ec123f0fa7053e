from typing import Any, get_args

import click

from ctx_mcp.cli.asking import ask, scope_option, since_option
from ctx_mcp.cli.options import json_option, print_json, print_text, with_settings
from ctx_mcp.settings import Settings
from ctx_mcp.tools.explain import render_explanation
from ctx_mcp.tools.usage import EXPLAINED_ROWS, UsageArguments, render_usage, report_usage
from ctx_mcp.usage.totals import Grouping

until_option = click.option("--until", metavar="TIME", help="As --since. A date is included.")


@click.command("usage")
@click.argument("session", required=False)
@scope_option
@since_option
@until_option
@click.option(
    "--group-by", type=click.Choice(get_args(Grouping)), default="model", show_default=True
)
@click.option("--explain", is_flag=True, help="Also show what caused the cost.")
@json_option
@with_settings
def usage_command(settings: Settings, as_json: bool, **options: Any) -> None:
    """Show tokens and dollars for SESSION, or for the whole store."""
    arguments = UsageArguments(**options)
    if arguments.session is None:
        arguments.scope = arguments.scope or "all"
    report = ask(settings, lambda call: report_usage(call, arguments))
    if as_json:
        print_json(report)
        return
    lines = render_usage(report, report.groups)
    if report.explanation:
        across_sessions = report.session is None
        rebuilds = slice(EXPLAINED_ROWS if across_sessions else None)
        lines += render_explanation(report.explanation, across_sessions, slice(None), rebuilds)
    print_text("\n".join(lines))

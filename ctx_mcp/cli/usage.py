"""`ctx-mcp usage` and `report`."""

from pathlib import Path
from typing import Any, get_args

import click

from ctx_mcp.cli.asking import (
    ask,
    project_option,
    scope_option,
    screen_for,
    since_option,
    until_option,
)
from ctx_mcp.cli.options import exact_output, json_option, print_json, print_text, with_settings
from ctx_mcp.cli.paths import UserPath
from ctx_mcp.errors import CtxError
from ctx_mcp.settings import Settings
from ctx_mcp.text.tables import Screen
from ctx_mcp.text.times import parse_span
from ctx_mcp.tools.subject import find_subject
from ctx_mcp.tools.tool import Call
from ctx_mcp.tools.usage import (
    EXPLAINED_ROWS,
    UsageArguments,
    UsageReport,
    render_usage,
    report_usage,
)
from ctx_mcp.usage.totals import Grouping


@click.command("usage")
@click.argument("session", required=False)
@scope_option
@project_option
@since_option
@until_option
@click.option(
    "--group-by", type=click.Choice(get_args(Grouping)), default="model", show_default=True
)
@click.option("--explain", is_flag=True, help="Also show what caused the cost.")
@json_option
@with_settings
def usage_command(settings: Settings, as_json: bool, **options: Any) -> None:
    """Show tokens and dollars for SESSION (an id, or last), a project or the whole store."""

    async def find(call: Call) -> tuple[UsageReport, Screen | None]:
        report = await report_usage(call, _arguments(options))
        ids = [each.key for each in report.groups if report.group_by == "session"]
        ids += report.explanation.sessions if report.explanation else []
        return report, await screen_for(call, ids)

    report, screen = ask(settings, find)
    if as_json:
        print_json(report)
        return
    rebuilds = slice(EXPLAINED_ROWS if report.session is None else None)
    print_text("\n".join(render_usage(report, slice(None), rebuilds, screen)))


@click.command("report")
@click.argument("session", required=False)
@click.option(
    "-o",
    "--output",
    type=UserPath(dir_okay=False, allow_dash=True),
    default="ctx-mcp-report.html",
    show_default=True,
    help="The file to write, or - for standard output.",
)
@scope_option
@project_option
@since_option
@until_option
@with_settings
def report_command(settings: Settings, output: Path, **options: Any) -> None:
    """Write a one-file HTML cost report on SESSION, a project or the whole store."""
    from ctx_mcp.usage.report import render_report

    arguments = _arguments(options)

    async def render(call: Call) -> str:
        if output.exists() and output.samefile(call.store.path):
            raise CtxError(f"{output} is the store. Name another file with -o.")
        usage = await report_usage(call, arguments)
        subject = await find_subject(
            call, arguments.session, arguments.scope, "session", arguments.project
        )
        span = parse_span(arguments.since, arguments.until)
        return await render_report(
            call.store, subject.scope, span, usage, usage.covers, usage.notes
        )

    page = ask(settings, render).encode(errors="replace")
    file = None if str(output) == "-" else output
    with exact_output(file) as write:
        write(page)
    if file:
        print_text(f"Wrote {file.absolute()}")


def _arguments(options: dict[str, Any]) -> UsageArguments:
    """With no session, a command covers the whole store, where the tool covers its caller."""
    arguments = UsageArguments(**options)
    if arguments.session is None:
        arguments.scope = arguments.scope or "all"
    return arguments

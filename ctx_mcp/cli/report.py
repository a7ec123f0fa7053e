"""`ctx-mcp report`."""

from pathlib import Path
from typing import Any

import click

from ctx_mcp.cli.asking import ask, scope_option, since_option
from ctx_mcp.cli.options import print_text, with_settings
from ctx_mcp.cli.usage import until_option
from ctx_mcp.errors import CtxError
from ctx_mcp.private_file import private_file
from ctx_mcp.settings import Settings
from ctx_mcp.tools.subject import find_subject
from ctx_mcp.tools.tool import Call
from ctx_mcp.tools.usage import UsageArguments, report_usage


@click.command("report")
@click.argument("session", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, readable=False, path_type=Path),
    default="ctx-mcp-report.html",
    show_default=True,
    help="The file to write, or - for standard output.",
)
@scope_option
@since_option
@until_option
@with_settings
def report_command(settings: Settings, output: Path, **options: Any) -> None:
    """Write a one-file HTML cost report on SESSION, or on the whole store."""
    from ctx_mcp.usage.report import render_report

    arguments = UsageArguments(**options)
    if arguments.session is None:
        arguments.scope = arguments.scope or "all"

    async def render(call: Call) -> str:
        if output.exists() and output.samefile(call.store.path):
            raise CtxError(f"{output} is the store. Name another file with -o.")
        usage = await report_usage(call, arguments)
        subject = await find_subject(call, arguments.session, arguments.scope, "session")
        return await render_report(
            call.store, subject.scope, arguments.span(), usage, usage.covers, usage.notes
        )

    page = ask(settings, render).encode(errors="replace")
    if str(output) == "-":
        click.echo(page, nl=False)
        return
    try:
        with private_file(output) as write:
            write(page)
    except OSError as error:
        raise CtxError(f"Cannot write {output}: {error.strerror}. Name another with -o.") from error
    print_text(f"Wrote {output.absolute()}")

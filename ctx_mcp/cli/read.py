from typing import Any, get_args

import click

from ctx_mcp.cli.asking import ask, project_option
from ctx_mcp.cli.options import json_option, print_json, print_text, with_settings
from ctx_mcp.recall.reading import Detail
from ctx_mcp.settings import Settings
from ctx_mcp.tools.read import ReadArguments, read_session, render_reading


@click.command("read")
@click.argument("session", required=False)
@click.option("--around", metavar="ID", help="What came before and after this entry.")
@click.option("--turns", metavar="RANGE", help="12-15, or -3 for the last three.")
@click.option(
    "--detail",
    type=click.Choice(get_args(Detail)),
    default="actions",
    show_default=True,
    help="Only messages; a line for each action too; or inputs, outputs and subagents as well.",
)
@click.option("--offset", type=click.IntRange(-(10**9), 10**9), default=0, help="Where to go on.")
@project_option
@json_option
@with_settings
def read_command(settings: Settings, as_json: bool, **options: Any) -> None:
    """Print a page of SESSION's conversation. SESSION is an id, its start, or last."""
    reading = ask(settings, lambda call: read_session(call, ReadArguments(**options)))
    if as_json:
        print_json(reading)
        return
    offsets = {"Earlier": reading.earlier_offset, "More": reading.later_offset}
    endings = [f"[{way}: add --offset {at}]" for way, at in offsets.items() if at is not None]
    print_text("\n".join([*render_reading(reading), *endings]))

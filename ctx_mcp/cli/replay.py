"""`ctx-mcp replay`."""

from pathlib import Path

import click

from ctx_mcp.cli.options import json_option, print_json, print_text, terminal, with_settings
from ctx_mcp.cli.paths import expand_existing_paths
from ctx_mcp.settings import Settings


@click.command()
@click.argument("paths", nargs=-1, required=True, callback=expand_existing_paths)
@click.option(
    "--system-tokens",
    type=click.IntRange(0, 10_000_000),
    metavar="N",
    help="The size of the system prompt and tools. Default: as recorded.",
)
@click.option("--model", help="Use this model's prices and rules. Default: as recorded.")
@click.option("--strict", is_flag=True, help="Also charge for removed lines that an edit quotes.")
@click.option("--each", is_flag=True, help="List each conversation too.")
@json_option
@with_settings
def replay_command(
    settings: Settings,
    paths: tuple[Path, ...],
    system_tokens: int | None,
    model: str | None,
    strict: bool,
    each: bool,
    as_json: bool,
) -> None:
    """Simulate what recorded conversations would cost in each mode.

    PATHS are transcripts, or folders of them. No model is called and nothing is stored.
    """
    from ctx_mcp.pricing import PriceBook
    from ctx_mcp.replay import render, replay

    report = replay(paths, PriceBook(settings.prices), system_tokens, model, strict=strict)
    if as_json:
        print_json(report)
    else:
        print_text(render(report, each, terminal()))

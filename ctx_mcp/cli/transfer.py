import asyncio
from contextlib import aclosing
from pathlib import Path

import click

from ctx_mcp.cli.asking import progress_bar
from ctx_mcp.cli.options import json_option, print_text, with_settings
from ctx_mcp.cli.sync import Reading
from ctx_mcp.settings import Settings
from ctx_mcp.sources.importing import find_transcripts
from ctx_mcp.sources.ingest import ingest
from ctx_mcp.store.sessions import Scope, count_sessions
from ctx_mcp.store.store import open_store
from ctx_mcp.text import layout


class Importing(Reading, kw_only=True):
    passed_over: dict[str, str]


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@json_option
@with_settings
def import_command(settings: Settings, paths: tuple[Path, ...], as_json: bool) -> None:
    """Read transcripts from files and folders. Reading one again adds only what is new."""

    async def read() -> Importing:
        async with open_store(settings) as store:
            found = find_transcripts(paths)
            reading = Importing(problems=found.problems, passed_over=found.passed_over)
            transcripts = list(found.transcripts.values())
            with progress_bar(sum(each.stamp[0] for each in transcripts)) as advance:
                async with aclosing(ingest(store, transcripts)) as steps:
                    async for step in steps:
                        advance(step.bytes_read)
                        reading.add(step)
            reading.sessions_stored = await count_sessions(store.db, Scope())
        return reading

    reading = asyncio.run(read())
    if reading.passed_over and not as_json:
        others = layout.count(len(reading.passed_over), "file")
        print_text(f"Passed over {others} with no transcript; --json lists them.")
    reading.show(as_json)


@click.command("export")
def export_command() -> None:
    """Write sessions out."""
    raise click.UsageError("export is not available yet.")

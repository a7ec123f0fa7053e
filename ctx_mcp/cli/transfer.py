import asyncio
import os
from functools import partial
from pathlib import Path

import click

from ctx_mcp.cli.asking import ask, progress_bar, project_option, scope_option
from ctx_mcp.cli.options import exact_output, json_option, print_text, with_settings
from ctx_mcp.cli.paths import UserPath, expand_paths
from ctx_mcp.cli.sync import Reading
from ctx_mcp.errors import CtxError
from ctx_mcp.recall.export import archive_lines, markdown_pages
from ctx_mcp.settings import Settings
from ctx_mcp.store.sessions import Scope, count_sessions, latest_sessions
from ctx_mcp.store.store import open_store
from ctx_mcp.sync.importing import find_transcripts, import_found
from ctx_mcp.sync.parsing import Progress
from ctx_mcp.text import layout
from ctx_mcp.tools.subject import EMPTY_STORE, LAST, ScopeName, find_subject, with_subagents
from ctx_mcp.tools.tool import Call

_NO_LIMIT = -1


class Importing(Reading, kw_only=True):
    passed_over: dict[str, str]
    kept_out: bool = False

    def add(self, progress: Progress) -> None:
        super().add(progress)
        self.kept_out |= progress.kept_out


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, callback=expand_paths)
@json_option
@with_settings
def import_command(settings: Settings, paths: tuple[Path, ...], as_json: bool) -> None:
    """Read transcripts from files and folders. Reading one again adds only what is new.

    \b
    The format is told from the content:
      Claude Code, Codex and Gemini CLI transcripts
      claude.ai and ChatGPT exports, also zipped as downloaded
      Anthropic, OpenAI and Vercel AI SDK messages, as JSON or JSON Lines
      logs of API requests and responses
      what `ctx-mcp export` wrote
    """
    found = find_transcripts(paths)
    reading = Importing(problems=found.problems, passed_over=found.passed_over)

    async def read() -> None:
        total_bytes = sum(each.stamp[0] for each in found.transcripts.values())
        async with open_store(settings) as store:
            with progress_bar(total_bytes, reading.add) as advance:
                await import_found(store, found, advance)
            reading.sessions_stored = await count_sessions(store.db, Scope())

    asyncio.run(read())
    if reading.passed_over and not as_json:
        others = layout.count(len(reading.passed_over), "other file")
        print_text(f"Passed over {others}; --json says why.")
    if reading.kept_out and not as_json:
        print_text("Left out what `forget` removed or the exclude_projects setting names.")
    reading.show(as_json)


@click.command("export")
@click.argument("session", required=False)
@scope_option
@project_option
@click.option(
    "--format",
    type=click.Choice(["jsonl", "markdown"]),
    help="jsonl imports back whole. Default: that, or markdown if FILE ends in .md.",
)
@click.option(
    "--no-tool-output", is_flag=True, help="In Markdown, only the dialogue and a line per call."
)
@click.option("-o", "--output", metavar="FILE", type=UserPath(), help="Default: standard output.")
@with_settings
def export_command(
    settings: Settings,
    session: str | None,
    scope: ScopeName | None,
    project: str | None,
    format: str | None,
    no_tool_output: bool,
    output: Path | None,
) -> None:
    """Write out SESSION (an id, or last) with its subagents, a project or the whole store."""
    output = None if output == Path("-") else output
    if output and os.path.realpath(output) == os.path.realpath(settings.store_path):
        raise CtxError(f"{output} is the store itself. Name another file.")
    is_markdown = output is not None and output.suffix.lower() in (".md", ".markdown")
    is_markdown = format == "markdown" if format else is_markdown
    if project == "":
        raise click.UsageError("--project is empty. Leaving it out would export everything.")
    if no_tool_output and not is_markdown:
        raise click.UsageError("--no-tool-output needs --format markdown: jsonl is always whole.")
    writer = (
        partial(markdown_pages, tool_output=not no_tool_output) if is_markdown else archive_lines
    )

    async def export(call: Call) -> None:
        subject = await find_subject(call, session, scope, "all", project)
        if scope == "project" and subject.scope.project is None:
            raise CtxError(
                "No project is known here. Name a session or a --project, or use --scope all."
            )
        covered = await with_subagents(call, subject)
        sessions = await latest_sessions(call.store.db, covered, _NO_LIMIT)
        if not sessions:
            raise CtxError(EMPTY_STORE)
        sessions.sort(key=lambda each: (each.started_at, each.id))
        with exact_output(output) as write:
            async for data in writer(call.store.db, sessions):
                write(data)
        for note in (*subject.notes, *await call.notes_on(covered)):
            print_text(note, err=True)
        # A name, unlike an id, does not tell what it turned out to mean.
        if project or session == LAST:
            print_text(f"This covers {subject.label}.", err=True)
        if output:
            print_text(f"Wrote {layout.count(len(sessions), 'session')} to {output}.", err=True)

    ask(settings, export)

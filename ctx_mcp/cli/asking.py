"""Runs a command's question against an up-to-date store."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import click

from ctx_mcp.cli.options import terminal
from ctx_mcp.errors import StoreError
from ctx_mcp.hosts.catalog import COMMAND_LINE
from ctx_mcp.settings import Settings, working_project
from ctx_mcp.store.listing import telling_lengths
from ctx_mcp.store.locks import waiting_at_most
from ctx_mcp.store.store import open_store
from ctx_mcp.sync.parsing import Progress
from ctx_mcp.sync.sync import Sync
from ctx_mcp.text.tables import Screen
from ctx_mcp.tools.tool import Call, Caller

T = TypeVar("T")
OnProgress = Callable[[Progress], None]

_LONG_SYNC_BYTES = 30_000_000
_REPAIR_SECONDS = 5.0

scope_option = click.option(
    "--scope", type=click.Choice(["session", "project", "all"]), help="Which sessions to cover."
)
project_option = click.option("--project", metavar="NAME", help="A project's name or folder.")
since_option = click.option("--since", metavar="TIME", help="2027-01-02, 2027-01, 6h, 7d or today.")
until_option = click.option(
    "--until", metavar="TIME", help="As --since. A day or month is included."
)


def ask(settings: Settings, question: Callable[[Call], Awaitable[T]]) -> T:
    # As it ends, `asyncio.run` takes the repr of its task's result, which may be huge.
    answers: list[T] = []

    async def synced_and_asked() -> None:
        async with open_store(settings) as store:
            sync = Sync(store)
            with waiting_at_most():
                # A store that cannot be written can be read, and the answer says what it lacks.
                with suppress(StoreError):
                    await read_everything(sync)
                    await _repair_briefly(sync)
                answers.append(await question(Call(store, sync, _caller())))

    asyncio.run(synced_and_asked())
    return answers[0]


async def screen_for(call: Call, sessions: Iterable[str]) -> Screen | None:
    """The terminal, if there is one, with a start of each session's id that names only it."""
    if (screen := terminal()) is None:
        return None
    lengths = await telling_lengths(call.store.db, sessions)
    return Screen(screen.width, {id: _start_of(id, least) for id, least in lengths.items()})


def _start_of(id: str, least: int) -> str:
    if not (len(id) == 36 and id.count("-") == 4):
        return id[: max(least, 23)]
    # A UUID of version 7 begins with the time, so the next session may share eight characters.
    ends = (13, 18, 23, 36) if id[14] == "7" else (8, 13, 18, 23, 36)
    return id[: next((end for end in ends if end >= least), None)]


def _caller() -> Caller:
    """Codex and Claude Code tell the commands that they run which session runs them."""
    session = os.environ.get("CODEX_THREAD_ID") or os.environ.get("CLAUDE_CODE_SESSION_ID")
    return Caller(folder=working_project(), hint=session, client=COMMAND_LINE)


async def read_everything(sync: Sync, on_progress: OnProgress = lambda _: None) -> None:
    await sync.look()
    with progress_bar(sync.unread_bytes(), on_progress) as advance:
        await sync.read_all(advance)


async def repair_everything(sync: Sync, on_progress: OnProgress = lambda _: None) -> None:
    await sync.find_outdated()
    with progress_bar(sync.repair.known_bytes, on_progress) as advance:
        await sync.repair.read_all(advance)


async def _repair_briefly(sync: Sync) -> None:
    await sync.find_outdated()
    with suppress(TimeoutError):
        async with asyncio.timeout(_REPAIR_SECONDS):
            await sync.repair.read_all()
    if not sync.repair.is_done:
        note = "This release gets more from transcripts. `ctx-mcp sync` reads the old ones again."
        click.echo(note, err=True)


@contextmanager
def progress_bar(total_bytes: int, on_progress: OnProgress) -> Iterator[OnProgress]:
    """Yields `on_progress`, made to advance a bar too if the wait is long and on a terminal."""
    if total_bytes < _LONG_SYNC_BYTES or not sys.stderr.isatty():
        yield on_progress
        return
    from rich import console
    from rich import progress as widgets

    columns = (widgets.BarColumn(), widgets.DownloadColumn(), widgets.TimeRemainingColumn())
    errors = console.Console(stderr=True)
    with widgets.Progress("Reading transcripts", *columns, console=errors, transient=True) as bar:
        task = bar.add_task("", total=total_bytes)

        def advance(progress: Progress) -> None:
            bar.advance(task, progress.bytes_read)
            on_progress(progress)

        yield advance

"""Runs a command's question against an up-to-date store."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import click

from ctx_mcp.errors import StoreError
from ctx_mcp.settings import Settings, working_project
from ctx_mcp.store.locks import waiting_at_most
from ctx_mcp.store.store import open_store
from ctx_mcp.sync.parsing import Progress
from ctx_mcp.sync.sync import Sync
from ctx_mcp.tools.tool import Call, Caller

T = TypeVar("T")
OnProgress = Callable[[Progress], None]

_LONG_SYNC_BYTES = 30_000_000
_REPAIR_SECONDS = 5.0

scope_option = click.option(
    "--scope", type=click.Choice(["session", "project", "all"]), help="Which sessions to cover."
)
since_option = click.option("--since", metavar="TIME", help="2027-01-02, 6h, 7d, today and so on.")


def ask(settings: Settings, question: Callable[[Call], Awaitable[T]]) -> T:
    async def synced_and_asked() -> T:
        async with open_store(settings) as store:
            sync = Sync(store)
            with waiting_at_most():
                # A store that cannot be written can be read, and the answer says what it lacks.
                with suppress(StoreError):
                    await read_everything(sync)
                    await _repair_briefly(sync)
                return await question(Call(store, sync, Caller(folder=working_project())))

    return asyncio.run(synced_and_asked())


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

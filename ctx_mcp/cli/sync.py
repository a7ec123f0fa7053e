import asyncio

import click
from msgspec import Struct, field
from msgspec.structs import asdict

from ctx_mcp.cli.asking import read_everything, repair_everything
from ctx_mcp.cli.options import json_option, print_json, print_text, with_settings
from ctx_mcp.settings import Settings
from ctx_mcp.store.sessions import Scope, count_sessions
from ctx_mcp.store.store import open_store
from ctx_mcp.sync.parsing import Progress
from ctx_mcp.sync.sync import Sync
from ctx_mcp.text import layout
from ctx_mcp.tools.subject import EMPTY_STORE


class Reading(Struct):
    """What a sync or an import did."""

    files: set[str] = field(default_factory=set)
    bytes_read: int = 0
    bytes_read_again: int = 0
    """Of files that an older release had read."""
    bad_lines: int = 0
    problems: dict[str, str] = field(default_factory=dict)
    sessions_stored: int = 0

    def add(self, progress: Progress) -> None:
        self.files.update(progress.cursors)
        self.bytes_read += progress.bytes_read
        self.bad_lines += progress.bad_lines
        self.problems |= progress.problems

    def add_reread(self, progress: Progress) -> None:
        self.bytes_read_again += progress.bytes_read
        self.problems |= progress.problems

    def show(self, as_json: bool) -> None:
        """Print it, and fail if a file could not be read."""
        if as_json:
            print_json(asdict(self) | {"files": len(self.files)})
        else:
            size, files = layout.size(self.bytes_read), layout.count(len(self.files), "file")
            read = f"Read {size} from {files}." if self.bytes_read else "Nothing new."
            if self.bad_lines:
                read += f" Skipped {layout.count(self.bad_lines, 'bad line')}."
            if self.bytes_read_again:
                read += f" Read {layout.size(self.bytes_read_again)} again, with better readers."
            held = f"The store holds {layout.count(self.sessions_stored, 'session')}."
            print_text(f"{read} {held if self.sessions_stored else EMPTY_STORE}")
        for path, why in self.problems.items():
            print_text(f"Cannot read {path}: {why}", err=True)
        if self.problems:
            raise click.exceptions.Exit(1)


@click.command("sync")
@json_option
@with_settings
def sync_command(settings: Settings, as_json: bool) -> None:
    """Read what is new in the hosts' folders. Every other command does so too."""

    async def read() -> Reading:
        reading = Reading()
        async with open_store(settings) as store:
            sync = Sync(store)
            await read_everything(sync, reading.add)
            await repair_everything(sync, reading.add_reread)
            reading.problems |= sync.problems
            reading.sessions_stored = await count_sessions(store.db, Scope())
        return reading

    asyncio.run(read()).show(as_json)

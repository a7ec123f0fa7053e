"""All that sync needs of a format: to list its transcripts, see a change, and read on.

`Format` does this for files in folders. A host that keeps a database overrides its three public
methods. Sync treats a transcript's path as a name, and saves a cursor without looking inside.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import zstandard
from msgspec import Struct, field

from ctx_mcp.errors import CtxError
from ctx_mcp.records import Batch, Json
from ctx_mcp.settings import Settings
from ctx_mcp.sources.files.documents import read_document
from ctx_mcp.sources.files.lines import read_lines
from ctx_mcp.sources.reader import Reader
from ctx_mcp.store.files import Cursor, Stamp

SAVED_OUTPUT_FOLDERS = ("tool-results", "tool-outputs")
JUST_CHANGED = -2
"""Replaces a very recent folder time. Times are coarse, so a second change might not show."""

_CLOCK_TICK_NS = 50_000_000
_DEEPEST = 7
_NOT_WALKED = (*SAVED_OUTPUT_FOLDERS, "memory")


class Transcript(Struct, gc=False):
    path: str
    format: "Format"
    stamp: Stamp


class Listing(Struct):
    transcripts: dict[str, Transcript] = field(default_factory=dict)
    roots: set[str] = field(default_factory=set)
    """The hosts' own folders."""
    folder_times: dict[str, int] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


def _nowhere(settings: Settings) -> Iterable[Path]:
    return ()


class Format(Struct, frozen=True):
    host: str
    reader: Callable[..., Reader]
    recognises: Callable[[Json], bool]
    """Whether a row from the start of a file shows that it is of this format."""
    folders: Callable[[Settings], Iterable[Path]] = _nowhere
    """Where the host keeps its transcripts. An export has no such place."""
    suffixes: tuple[str, ...] = ()
    whole: bool = False
    """Read from the start at every change, as JSON in any layout. No reader state is saved."""
    version: int = 1
    """Raise it when the reader gets more from the same file. Stores then read their files again."""
    files: Callable[[Settings], Iterable[Path]] = _nowhere
    """Single files to follow, outside `folders`."""

    def list_into(self, listing: Listing, settings: Settings) -> None:
        for root in map(str, self.folders(settings)):
            listing.roots.add(root)
            self._walk(root, 0, listing)
        for file in self.files(settings):
            path, folder = str(file), str(file.parent)
            with suppress(OSError):
                if file.is_file():
                    listing.transcripts[path] = Transcript(path, self, self.stamp(path))
                    continue
            # A root is watched, so the file is noticed as soon as it appears.
            listing.roots.add(folder)
            listing.folder_times[folder] = _settled_time(folder)

    def stamp(self, path: str) -> Stamp:
        """A value that changes whenever the transcript does. Raises `OSError` if it is gone."""
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns

    def read(self, cursor: Cursor, batch: Batch) -> Iterator[tuple[Cursor, int]]:
        """Add the records after `cursor` to `batch`, pausing every few megabytes.

        Each pause gives the cursor so far and the bytes read since the last, and the caller may
        take the records out of the batch. Raises `CtxError` with the reason why it cannot go on.
        """
        try:
            yield from (read_document if self.whole else read_lines)(self.reader, cursor, batch)
        except (OSError, zstandard.ZstdError) as error:
            raise CtxError(getattr(error, "strerror", None) or str(error)) from error

    def _walk(self, folder: str, depth: int, listing: Listing) -> None:
        listing.folder_times[folder] = _settled_time(folder)
        try:
            with os.scandir(folder) as scan:
                children = list(scan)
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            listing.problems[folder] = error.strerror or str(error)
            return
        for child in children:
            path = child.path
            try:
                if child.name.endswith(self.suffixes) and child.is_file():
                    listing.transcripts[path] = Transcript(path, self, self.stamp(path))
                elif depth < _DEEPEST and child.name not in _NOT_WALKED and child.is_dir():
                    self._walk(path, depth + 1, listing)
            except OSError:
                continue  # The host removed the file a moment ago.


def _settled_time(folder: str) -> int:
    modified = folder_time(folder)
    return JUST_CHANGED if abs(time.time_ns() - modified) < _CLOCK_TICK_NS else modified


def folder_time(folder: str) -> int:
    """The folder's modification time, or -1 if there is no such folder."""
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return -1

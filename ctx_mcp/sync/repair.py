"""Reads again the files that an older reader read."""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from pathlib import Path

from ctx_mcp.sources.format import Transcript
from ctx_mcp.sources.formats import FORMATS
from ctx_mcp.store.files import GONE, Cursor, load_cursors, note_formats, read_versions
from ctx_mcp.store.store import Store
from ctx_mcp.store.tombstones import unmarked_files
from ctx_mcp.sync.ingest import ingest
from ctx_mcp.sync.parsing import Progress

OnProgress = Callable[[Progress], None]

_BYTES_AT_ONCE = 64_000_000
_IMPORTS_AT_ONCE = 500


class Repair:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._looked = self._has_marked = False
        self._followed: list[Transcript] = []
        """The outdated files in the hosts' folders, the newest first."""
        self._elsewhere: list[str] = []
        """The other files that may be outdated: imported once, or gone."""

    @property
    def is_done(self) -> bool:
        return not (self._followed or self._elsewhere)

    @property
    def known_bytes(self) -> int:
        return sum(each.stamp[0] for each in self._followed)

    async def look(self, surveyed: Mapping[str, Transcript]) -> None:
        """Once is enough: any file that is read later is read by this release."""
        if self._looked:
            return
        current = {each.host: each.version for each in FORMATS}
        followed, elsewhere = [], []
        for path, version, host in await read_versions(self._store.db):
            if path in surveyed:
                if version < surveyed[path].format.version:
                    followed.append(surveyed[path])
            elif host != GONE and (host not in current or version < current[host]):
                elsewhere.append((path, version, host))
        if elsewhere:
            # Most commands need none of the readers of exports, so they load only here.
            from ctx_mcp.sync.importing import FoundFiles, import_formats

            current = {each.host: each.version for each in import_formats(FoundFiles())}
        self._elsewhere = [
            path
            for path, version, host in elsewhere
            if host not in current or version < current[host]
        ]
        self._followed = sorted(followed, key=lambda each: each.stamp[1], reverse=True)
        self._looked = True

    async def mark_forgotten(self, surveyed: Mapping[str, Transcript]) -> None:
        """Format 3 kept no marks of what it forgot. Its files give them, before a fork is read."""
        if not self._has_marked:
            paths = await unmarked_files(self._store.db)
            if found := [surveyed[path] for path in paths if path in surveyed]:
                await self._read_again(found, lambda _: None)
            self._has_marked = True

    async def read_all(self, on_progress: OnProgress = lambda _: None) -> None:
        while not self.is_done:
            await self.read_some(on_progress)

    async def read_some(self, on_progress: OnProgress = lambda _: None) -> None:
        """A few seconds' work, unless one file is larger. If it is interrupted, it resumes."""
        if not self._followed:
            await self._import_again(self._elsewhere[:_IMPORTS_AT_ONCE], on_progress)
            del self._elsewhere[:_IMPORTS_AT_ONCE]
            return
        count = size = 0
        while count < len(self._followed) and size < _BYTES_AT_ONCE:
            count, size = count + 1, size + self._followed[count].stamp[0]
        await self._read_again(self._followed[:count], on_progress)
        del self._followed[:count]

    async def _read_again(self, transcripts: list[Transcript], on_progress: OnProgress) -> None:
        async with aclosing(ingest(self._store, transcripts, again=True)) as steps:
            async for progress in steps:
                on_progress(progress)

    async def _import_again(self, paths: list[str], on_progress: OnProgress) -> None:
        from ctx_mcp.sync.importing import find_transcripts, import_found

        store = self._store
        cursors = await load_cursors(store.db, store.settings, paths)
        unchanged = await asyncio.to_thread(_unchanged, cursors)
        found = await asyncio.to_thread(find_transcripts, map(Path, unchanged))
        found.transcripts = {
            path: found.transcripts[path] for path in unchanged if path in found.transcripts
        }
        hosts = {path: each.format.host for path, each in found.transcripts.items()}
        await store.write(lambda db: note_formats(db, dict.fromkeys(paths, GONE) | hosts))
        refused: dict[str, str] = {}

        def note(progress: Progress) -> None:
            # What such a file gave is stored, and nobody asked for it to be read again.
            refused.update(dict.fromkeys(progress.problems, GONE))
            progress.problems = {}
            on_progress(progress)

        await import_found(store, found, note)
        if refused:
            await store.write(lambda db: note_formats(db, refused))


def _unchanged(cursors: list[Cursor]) -> list[str]:
    """A file that changed after its import may hold what the user did not ask to store."""
    paths = []
    for cursor in cursors:
        with suppress(OSError):
            status = os.stat(cursor.path)
            if cursor.stamp == (status.st_size, status.st_mtime_ns):
                paths.append(cursor.path)
    return paths

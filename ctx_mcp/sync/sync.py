"""Keeps the store up to date with the hosts' folders."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import aclosing, suppress

from ctx_mcp.errors import StoreError
from ctx_mcp.sources.format import Transcript
from ctx_mcp.store.files import UNFINISHED, Stamp, read_stamps
from ctx_mcp.store.locks import ProcessLock, waiting_at_most
from ctx_mcp.store.store import Store
from ctx_mcp.sync.ingest import ingest
from ctx_mcp.sync.parsing import Progress
from ctx_mcp.sync.repair import Repair
from ctx_mcp.sync.spool import collect
from ctx_mcp.sync.watch import Survey, survey

RECENT_MS = 10 * 60_000
"""A session written to within this time counts as active."""

_SURVEY_SECONDS = 2.0
_IDLE_SHARE = 0.01
"""The share of a core that surveys may use while no file changes."""
_QUICK_BYTES = 64_000_000
"""With no more than this unread, a call reads it all before it answers."""
_FRESHEN_SECONDS = 10.0
"""The longest that a call spends on reading before it answers."""

logger = logging.getLogger(__name__)


class Sync:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.unread: dict[str, Transcript] = {}
        """The files that hold something the store lacks."""
        self.problems: dict[str, str] = {}
        """Why a file or folder could not be read, by path. It is tried again when it changes."""
        self.write_error: StoreError | None = None
        self.repair = Repair(store)
        """The files that an older reader read. They are not `unread`: no call waits for them."""
        self._read: dict[str, Stamp] = {}
        self._survey: Survey | None = None

    async def look(self, *, everywhere: bool = False) -> None:
        """Notice what has changed. Unless `everywhere`, only where changes are likely."""
        changed = None if everywhere or self._survey is None else self._survey.glance()
        if changed is None:
            if self._survey is None:
                self._read = await read_stamps(self.store.db, self.store.settings)
            self._survey = found = await asyncio.to_thread(survey, self.store.settings)
            still_there = {
                path: why for path, why in self.problems.items() if path in found.transcripts
            }
            self.problems, self.unread = still_there | found.problems, {}
            changed = list(found.transcripts.values())
        for transcript in changed:
            if self._read.get(transcript.path) != transcript.stamp:
                self.unread[transcript.path] = transcript
        with suppress(StoreError):
            self.problems |= await collect(self.store)

    def unread_bytes(self, transcripts: Iterable[Transcript] | None = None) -> int:
        return sum(
            abs(each.stamp[0] - self._read.get(each.path, (0, 0))[0])
            for each in (self.unread.values() if transcripts is None else transcripts)
        )

    async def read_all(self, on_progress: Callable[[Progress], None] | None = None) -> None:
        """Read every unread file, the newest first."""
        await self._read_files(self._newest_first(), on_progress)

    async def find_outdated(self) -> None:
        """After `look`: give `repair` its work."""
        if self._survey:
            await self.repair.look(self._survey.transcripts)

    async def freshen(self, *names: str) -> None:
        """Before a call: read the files with one of `names` in their path, and the active ones.

        If the store cannot be written in time, the call still gets an answer, which says so.
        """
        if self._survey:
            for name in names:
                self._survey.watch(name)
        with waiting_at_most():
            await self.look()
        if not self.unread:
            return
        unread = self._newest_first()
        if self.unread_bytes() > _QUICK_BYTES:
            named = {each.path: each for each in unread if any(name in each.path for name in names)}
            others = (each for each in unread if each.path not in named)
            unread = [*named.values(), *self._active(others)]
        with suppress(StoreError, TimeoutError), waiting_at_most():
            async with asyncio.timeout(_FRESHEN_SECONDS):
                await self._read_files(unread)

    async def follow(self) -> None:
        """Read the backlog, then whatever comes. Of several servers, one does it at a time."""
        backlog = ProcessLock(self.store.path, "backlog")
        while not self.store.why_outdated():
            began = time.monotonic()
            try:
                await self.look(everywhere=True)
                took = time.monotonic() - began
                if self.unread and backlog.try_acquire():
                    try:
                        await self.read_all()
                    finally:
                        backlog.release()
                elif self.unread:
                    self._read |= await read_stamps(self.store.db, self.store.settings)
                    await self.look(everywhere=True)
                await self.find_outdated()
                if not self.repair.is_done and backlog.try_acquire():
                    try:
                        await self.repair.read_some()
                    finally:
                        backlog.release()
                    continue
                await asyncio.sleep(min(took / _IDLE_SHARE, 5 * _SURVEY_SECONDS))
            except StoreError:
                pass  # The error is kept, and reported in the notes of each answer.
            except Exception:
                logger.exception("Reading the hosts' folders failed, and will be tried again.")
                await asyncio.sleep(30 * _SURVEY_SECONDS)
            await asyncio.sleep(_SURVEY_SECONDS)

    def _newest_first(self) -> list[Transcript]:
        return sorted(self.unread.values(), key=lambda each: each.stamp[1], reverse=True)

    def _active(self, newest_first: Iterable[Transcript]) -> list[Transcript]:
        active: list[Transcript] = []
        size, since = 0, time.time_ns() - RECENT_MS * 1_000_000
        for transcript in newest_first:
            if transcript.stamp[1] < since or size > _QUICK_BYTES / 4:
                break
            active.append(transcript)
            size += self.unread_bytes([transcript])
        return active

    async def _read_files(
        self, transcripts: list[Transcript], on_progress: Callable[[Progress], None] | None = None
    ) -> None:
        stamps = {each.path: each.stamp for each in transcripts}
        try:
            if transcripts and self._survey:
                await self.repair.mark_forgotten(self._survey.transcripts)
            async with aclosing(ingest(self.store, transcripts)) as steps:
                async for progress in steps:
                    for path, cursor in progress.cursors.items():
                        if cursor.stamp != UNFINISHED:
                            self._mark_read(path, cursor.stamp, stamps[path])
                            self.problems.pop(path, None)
                    for path in progress.problems:
                        self._mark_read(path, stamps[path], stamps[path])
                    self.problems |= progress.problems
                    if on_progress:
                        on_progress(progress)
        except StoreError as error:
            self.write_error = error
            raise
        self.write_error = None

    def _mark_read(self, path: str, read: Stamp, noticed: Stamp) -> None:
        self._read[path] = read
        # The file stays unread if `look` has noticed a further change meanwhile.
        if path in self.unread and self.unread[path].stamp in (read, noticed):
            del self.unread[path]

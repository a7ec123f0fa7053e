"""A command's output on its way to the spool, the store and standard output."""

import asyncio
import os
import signal
import threading
from contextlib import suppress

from msgspec.structs import replace

from ctx_mcp.capture.child import Child, seconds_to_wait, warn, write_all
from ctx_mcp.errors import CtxError
from ctx_mcp.projects import is_excluded
from ctx_mcp.settings import Settings, working_project
from ctx_mcp.store.packing import MAX_RESULT_BYTES
from ctx_mcp.store.store import open_store
from ctx_mcp.sync.spool import SpooledRun
from ctx_mcp.sync.spool_places import is_temporary
from ctx_mcp.text import layout
from ctx_mcp.text.digest import DEFAULT_BUDGET, digest

_LINGER_SECONDS = 0.5
_READ_BYTES = 2**20


class Output:
    """Output goes to the spool. Once the spool fails, all of it goes to standard output."""

    def __init__(self, settings: Settings, child: Child) -> None:
        self._settings, self._child = settings, child
        self._spool: SpooledRun | None = None
        self._size = 0
        self.is_undelivered = False
        self._writing = threading.Lock()
        if not is_excluded(settings, project := working_project()):
            try:
                self._spool = SpooledRun.start(settings, project)
            except OSError as error:
                _warn_not_stored(error)
        self._copier = threading.Thread(target=self._copy, daemon=True)
        self._copier.start()

    def close(self) -> bool:
        """False if a process in the background still holds the output open."""
        # What the command wrote is in the chunk being written or the next. A slow reader of
        # standard output may hold up each of them for any length of time.
        for _ in range(2):
            with self._writing:
                pass
            self._copier.join(_LINGER_SECONDS)
        self._writing.acquire()
        self._copier.join(_LINGER_SECONDS / 10)
        return not self._copier.is_alive()

    def deliver(self, threshold: int, failed: bool, partial: bool) -> None:
        if not (spool := self._spool):
            return None
        if not self._size:
            return spool.remove()
        with spool.output() as output:
            is_short = len(output[: 4 * threshold].decode(errors="replace")) < threshold
        if is_short:
            self._print_spooled(spool)
        try:
            with spool.output() as output:
                budget = min(DEFAULT_BUDGET, threshold)
                stub = None if is_short else digest(output, spool.id, budget)
            spool.describe(replace(spool.about(), stub=stub, failed=failed, partial=partial))
            self._store(spool, announce=not is_short)
        except Exception as error:  # Whatever failed, the output must arrive.
            _warn_not_stored(error)
            if not is_short:
                self._print_spooled(spool)
            return spool.remove()
        if stub:
            self._print(f"{stub}\n".encode())
        return None

    def _store(self, spool: SpooledRun, announce: bool) -> None:
        """The output stays in the spool if the store is unavailable or busy."""

        async def save() -> bool:
            async with (
                asyncio.timeout(seconds_to_wait(self._size)),
                open_store(self._settings) as store,
            ):
                return await spool.save(store)

        if not is_temporary(spool.folder):
            with suppress(TimeoutError):
                if not asyncio.run(save()):
                    raise CtxError("it falls under what `ctx-mcp forget` removed")
                return spool.remove()
        if announce:
            warn("the store is out of reach. The server or `ctx-mcp sync` collects this output.")
        return spool.release()

    def _copy(self) -> None:
        assert self._child.process.stdout
        while chunk := os.read(self._child.process.stdout.fileno(), _READ_BYTES):
            with self._writing:
                if self._spool:
                    self._keep(self._spool, chunk)
                else:
                    self._print(chunk)

    def _keep(self, spool: SpooledRun, chunk: bytes) -> None:
        try:
            if self._size + len(chunk) > MAX_RESULT_BYTES:
                raise OSError(f"it is past the store's limit of {layout.size(MAX_RESULT_BYTES)}")
            spool.append(chunk)
            self._size += len(chunk)
        except OSError as error:
            _warn_not_stored(error)
            self._print_spooled(spool)
            self._print(chunk)
            spool.remove()
            self._spool = None

    def _print_spooled(self, spool: SpooledRun) -> None:
        # Read only up to `_size`: a write that failed may have left part of its chunk.
        with spool.output() as output:
            for start in range(0, self._size, _READ_BYTES):
                self._print(output[start : min(start + _READ_BYTES, self._size)])

    def _print(self, data: bytes) -> None:
        try:
            write_all(1, data)
        except OSError as error:  # As if the command had written to the closed pipe itself.
            if not (self.is_undelivered or isinstance(error, BrokenPipeError)):
                warn(f"cannot print the output: {error.strerror}.")
                self.is_undelivered = True
            self._child.stop(getattr(signal, "SIGPIPE", signal.SIGTERM))


def _warn_not_stored(error: Exception) -> None:
    warn(f"the output is printed whole, as it cannot be stored: {error}")

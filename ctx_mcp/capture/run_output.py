"""A command's output on its way to the spool, the store and standard output."""

import asyncio
import os
import shutil
import signal
import threading
from contextlib import suppress
from typing import BinaryIO

from msgspec.structs import replace

from ctx_mcp.capture.child import Child, seconds_to_wait, warn, write_all, write_text
from ctx_mcp.capture.progress import Progress
from ctx_mcp.errors import CLOSED_PIPE, CtxError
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
    """Output goes to the spool. Once the spool fails, all of it goes to standard output.

    The spool's file is held open, so that the output is still there if its folder is deleted.
    """

    _file: BinaryIO

    def __init__(self, settings: Settings, child: Child) -> None:
        self._settings, self._child = settings, child
        self._spool: SpooledRun | None = None
        self._size = 0
        self.is_undelivered = False
        self._writing = threading.Lock()
        self._project = working_project()
        if not is_excluded(settings, self._project):
            try:
                self._spool, self._file = self._new_spool()
            except OSError as error:
                _warn_not_stored(error)
        self.progress = Progress()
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
        if not self._spool:
            return None
        if not self._size:
            return self._remove_spool()
        self._file.seek(0)
        start = self._file.read(min(4 * threshold, self._size))
        is_short = len(start.decode(errors="replace")) < threshold
        if is_short:
            self._print_spooled()
        try:
            spool = self._spool if self._is_intact(self._spool) else self._spool_again()
            with spool.output() as output:
                budget = min(DEFAULT_BUDGET, threshold)
                stub = None if is_short else digest(output, spool.id, budget)
            spool.describe(replace(spool.about(), stub=stub, failed=failed, partial=partial))
            self._store(spool, announce=not is_short)
        except Exception as error:  # Whatever failed, the output must arrive.
            _warn_not_stored(error)
            if not is_short:
                self._print_spooled()
            return self._remove_spool()
        if stub:
            self._print(f"{stub}\n")
        return None

    def _new_spool(self) -> tuple[SpooledRun, BinaryIO]:
        spool = SpooledRun.start(self._settings, self._project)
        return spool, spool.output_path.open("r+b", buffering=0)

    def _is_intact(self, spool: SpooledRun) -> bool:
        """Whether a sync would find the whole output in the spool."""
        with suppress(OSError):
            spool.about()
            return os.path.samestat(os.fstat(self._file.fileno()), spool.output_path.stat())
        return False

    def _spool_again(self) -> SpooledRun:
        spool, file = self._new_spool()
        try:
            self._file.seek(0)
            with spool.output_path.open("wb") as copy:
                shutil.copyfileobj(self._file, copy)
        except OSError:
            file.close()
            spool.remove()
            raise
        self._remove_spool()
        self._spool, self._file = spool, file
        return spool

    def _remove_spool(self) -> None:
        if self._spool:
            self._file.close()  # Windows cannot remove an open file.
            self._spool.remove()
            self._spool = None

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
                    raise CtxError("its project is excluded, or `ctx-mcp forget` covers it")
                return self._remove_spool()
        if not self._is_intact(spool):
            raise CtxError(f"{spool.folder} was deleted")
        if announce:
            warn("the store is out of reach. The server or `ctx-mcp sync` collects this output.")
        self._file.close()
        return spool.release()

    def _copy(self) -> None:
        while chunk := os.read(self._child.output, _READ_BYTES):
            with self._writing:
                if self._spool:
                    self._keep(chunk)
                else:
                    self._print(chunk)

    def _keep(self, chunk: bytes) -> None:
        try:
            if self._size + len(chunk) > MAX_RESULT_BYTES:
                raise OSError(f"it is past the store's limit of {layout.size(MAX_RESULT_BYTES)}")
            write_all(self._file.fileno(), chunk)
            self._size += len(chunk)
            self.progress.add(chunk)
        except OSError as error:
            _warn_not_stored(error)
            self._print_spooled()
            self._print(chunk)
            self._remove_spool()

    def _print_spooled(self) -> None:
        self._file.seek(0)
        # Read only up to `_size`: a write that failed may have left part of its chunk.
        for start in range(0, self._size, _READ_BYTES):
            self._print(self._file.read(min(_READ_BYTES, self._size - start)))

    def _print(self, data: bytes | str) -> None:
        try:
            if isinstance(data, str):
                write_text(1, data)
            else:
                write_all(1, data)
        except OSError as error:  # As if the command had written to the closed pipe itself.
            if not (self.is_undelivered or error.errno in CLOSED_PIPE):
                warn(f"cannot print the output: {error.strerror}.")
                self.is_undelivered = True
            self._child.stop(getattr(signal, "SIGPIPE", signal.SIGTERM))


def _warn_not_stored(error: Exception) -> None:
    warn(f"the output is printed whole, as it cannot be stored: {error}")

"""Where `ctx-mcp run` keeps a command's output until the store has it.

Each run has a folder, which it holds locked. One that is left behind, because a sandbox kept the
store out of reach or the run was killed, is collected by the next sync.
"""

import errno
import mmap
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta, Struct

from ctx_mcp.errors import CtxError, StoreError
from ctx_mcp.records import LATEST_TIME, Batch, Entry, entry_id, now
from ctx_mcp.settings import Settings
from ctx_mcp.store.captures import RUN, capture_session
from ctx_mcp.store.locks import ProcessLock, Wait
from ctx_mcp.store.save import save
from ctx_mcp.store.store import Store
from ctx_mcp.sync import spool_places

_MAPPED_FROM_BYTES = 1_000_000
_RESIDENT_BYTES = 8_000_000


class RunInfo(Struct):
    """What is known of a run. Until it ends, its output counts as partial."""

    at: Annotated[int, Meta(ge=0, le=LATEST_TIME)]
    project: str | None
    stub: str | None = None
    """What was printed in place of the output."""
    failed: bool = True
    partial: bool = True


class SpooledRun:
    def __init__(self, folder: Path) -> None:
        """Raises TimeoutError if another process holds the run."""
        from filelock import FileLock

        self.folder = folder
        self.output_path = folder / "output"
        # The id comes from the folder's name, so that a forged run cannot replace another entry.
        self.id = entry_id(RUN, folder.name)
        self._lock = FileLock(folder / "lock", mode=0o600, thread_local=False)
        self._lock.acquire(blocking=False)

    @classmethod
    def start(cls, settings: Settings, project: str | None) -> Self:
        try:
            folder = spool_places.new_beside_store(settings)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise  # A later sync could not store the run either.
            folder = spool_places.new_in_temporary_folder(settings)
        try:
            run = cls(folder)
            run.output_path.touch(0o600)
            run.describe(RunInfo(now(), project))
        except OSError:
            spool_places.remove(folder)
            raise
        return run

    def describe(self, about: RunInfo) -> None:
        draft = self.folder / "draft"
        draft.touch(0o600)
        draft.write_bytes(msgspec.json.encode(about))
        draft.replace(self.folder / "about")

    def about(self) -> RunInfo:
        with _read(self.folder / "about") as written:
            return msgspec.json.decode(written, type=RunInfo)

    def output(self) -> AbstractContextManager[bytes | mmap.mmap]:
        return _read(self.output_path)

    async def save(self, store: Store) -> bool:
        """False if the store refuses the run, because its project is excluded or forgotten."""
        about = self.about()
        name = Path(about.project or "").name
        session = capture_session(RUN, f"Commands run in {name or '/'}", about.project, about.at)
        entry = Entry(self.id, session.id, about.at, "user", "result", about.stub or "", tool=RUN)
        entry.failed, entry.partial = about.failed, about.partial
        with self.output() as output:
            entry.original = output
            return await save(store, Batch.of(session, entry))

    def release(self) -> None:
        self._lock.release()

    def remove(self) -> None:
        with suppress(OSError):
            (self.folder / "about").unlink()
        self.release()  # Windows cannot remove an open file.
        spool_places.remove(self.folder)


async def collect(store: Store) -> dict[str, str]:
    """Store the runs left behind. Returns why any could not be read, by its path."""
    folders = spool_places.run_folders(_spools_of(store))
    if not folders:
        return {}
    # Waiting for another collector lets a call that names one of these runs find it.
    turn = ProcessLock(store.path, "spool")
    await Wait(store.path).until(turn.try_acquire)
    problems = {}
    try:
        for folder in folders:
            try:
                if (folder / "about").exists():
                    await _collect_one(store, SpooledRun(folder))
            except (TimeoutError, FileNotFoundError):
                continue  # The run is still going, or has just stored itself.
            except StoreError:
                raise
            except (OSError, ValueError, CtxError) as error:
                problems[str(folder)] = str(error)
    finally:
        turn.release()
    return problems


@lru_cache(maxsize=1)
def _spools_of(store: Store) -> dict[Path, str]:
    """The paths are cached, since working them out takes longer than checking them."""
    return spool_places.places(store.settings)


async def _collect_one(store: Store, run: SpooledRun) -> None:
    try:
        await run.save(store)
        run.remove()
    finally:
        run.release()


@contextmanager
def _read(path: Path) -> Iterator[bytes | mmap.mmap]:
    """A link or a pipe is refused: a sandboxed command may have put it there."""

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0))

    with open(path, "rb", opener=opener) as file:
        state = os.fstat(file.fileno())
        if not stat.S_ISREG(state.st_mode):
            raise OSError(f"{path} is not a plain file")
        if state.st_size < _MAPPED_FROM_BYTES:
            yield file.read()
        else:
            with _Streamed(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                yield mapped


class _Streamed(mmap.mmap):
    """A memory map that releases the pages once read, so they do not count as memory in use."""

    _read_bytes = 0

    def __getitem__(self, key: Any) -> Any:
        piece = super().__getitem__(key)
        self._read_bytes += len(piece) if isinstance(key, slice) else 1
        if sys.platform != "win32" and self._read_bytes > _RESIDENT_BYTES:
            self.madvise(mmap.MADV_DONTNEED)
            self._read_bytes = 0
        return piece

"""Moves transcript files into the store: one thread parses while another writes."""

import asyncio
from collections.abc import AsyncGenerator, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor

import zstandard
from msgspec import Struct, field

from ctx_mcp.errors import CtxError
from ctx_mcp.records import Batch
from ctx_mcp.sources.documents import read_transcript
from ctx_mcp.sources.lines import STEP_BYTES
from ctx_mcp.sources.watch import Transcript
from ctx_mcp.store.files import Cursor, load_cursors
from ctx_mcp.store.save import Packed, pack, save_packed
from ctx_mcp.store.store import Store


class Step(Struct):
    """What one transaction stored."""

    bytes_read: int = 0
    bad_lines: int = 0
    kept_out: bool = False
    """Some records were not stored, because they are excluded or were forgotten."""
    cursors: dict[str, Cursor] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """Why a file could not be read, by its path."""


async def ingest(store: Store, transcripts: Sequence[Transcript]) -> AsyncGenerator[Step, None]:
    """Read what is new in each file, in order."""
    cursors = await load_cursors(store.db, store.settings, [each.path for each in transcripts])
    steps = _steps(transcripts, cursors)
    # Always the same thread, since the allocator holds on to memory for each one.
    parser = ThreadPoolExecutor(1, "ctx-mcp parser")

    def read_ahead() -> asyncio.Future[tuple[Step, Packed] | None]:
        return asyncio.get_running_loop().run_in_executor(parser, next, steps, None)

    ahead = read_ahead()
    try:
        while parsed := await asyncio.shield(ahead):
            step, packed = parsed
            ahead = read_ahead()
            if packed.sessions or any(each.state for each in step.cursors.values()):
                step.kept_out = not await save_packed(
                    store, packed, [each for each in step.cursors.values() if each.state]
                )
            yield step
    finally:
        parser.submit(steps.close)
        parser.shutdown(wait=False)


def _steps(
    transcripts: Sequence[Transcript], cursors: Sequence[Cursor]
) -> Generator[tuple[Step, Packed], None, None]:
    step, batch = Step(), Batch()
    for transcript, cursor in zip(transcripts, cursors, strict=True):
        path, bad_before = transcript.path, cursor.bad_lines
        if cursor.stamp == transcript.stamp:
            # Another process has read it. Without a state, the cursor is not saved again.
            step.cursors[path] = Cursor(path, cursor.stamp)
            continue
        try:
            for so_far, size in read_transcript(transcript.format, cursor, batch):
                step.cursors[path] = so_far
                step.bytes_read += size
                step.bad_lines += max(so_far.bad_lines - bad_before, 0)
                bad_before = so_far.bad_lines
                if step.bytes_read + batch.saved_bytes > STEP_BYTES:
                    yield step, _take(batch)
                    step = Step()
        except OSError as error:
            step.problems[path] = error.strerror or str(error)
        except (CtxError, zstandard.ZstdError) as error:
            step.problems[path] = str(error)
    yield step, _take(batch)


def _take(batch: Batch) -> Packed:
    packed = pack(batch)
    batch.sessions, batch.entries, batch.requests, batch.saved_bytes = {}, [], [], 0
    return packed

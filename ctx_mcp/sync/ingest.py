"""Moves transcript files into the store: the next step is parsed while one is written."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from concurrent.futures import ThreadPoolExecutor

from ctx_mcp.sources.format import Transcript
from ctx_mcp.store.files import load_cursors
from ctx_mcp.store.packing import Packed
from ctx_mcp.store.save import save_packed
from ctx_mcp.store.store import Store
from ctx_mcp.sync.parsing import Progress, parse


async def ingest(store: Store, transcripts: Sequence[Transcript]) -> AsyncGenerator[Progress, None]:
    """Read what is new in each file, in order."""
    cursors = await load_cursors(store.db, store.settings, [each.path for each in transcripts])
    steps = parse(list(zip(transcripts, cursors, strict=True)))
    # One thread does all the parsing, since the allocator keeps memory for each thread.
    parser = ThreadPoolExecutor(1, "ctx-mcp parser")

    def read_ahead() -> asyncio.Future[tuple[Progress, Packed] | None]:
        return asyncio.get_running_loop().run_in_executor(parser, next, steps, None)

    ahead = read_ahead()
    try:
        while parsed := await asyncio.shield(ahead):
            progress, packed = parsed
            ahead = read_ahead()
            moved = [each for each in progress.cursors.values() if each.state]
            if packed.sessions or moved:
                progress.kept_out = not await save_packed(store, packed, moved)
            yield progress
    finally:
        parser.submit(steps.close)
        parser.shutdown(wait=False)

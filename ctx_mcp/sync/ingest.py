"""Moves transcript files into the store: the next step is parsed while one is written."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from concurrent.futures import ThreadPoolExecutor

from ctx_mcp.sources.format import Transcript
from ctx_mcp.store.files import Cursor, load_cursors, load_rereads
from ctx_mcp.store.packing import Packed
from ctx_mcp.store.save import save_packed
from ctx_mcp.store.store import Store
from ctx_mcp.sync.parsing import Progress, parse
from ctx_mcp.sync.superseding import set_aside


async def ingest(
    store: Store, transcripts: Sequence[Transcript], *, again: bool = False
) -> AsyncGenerator[Progress, None]:
    """Read what is new in each file, in order. `again` reads an outdated one from its start."""
    cursors = await load_cursors(store.db, store.settings, [each.path for each in transcripts])
    files = list(zip(transcripts, cursors, strict=True))
    earlier = {each.path: each for each in cursors}
    if again:
        begun = await load_rereads(store.db)
        files = [(each, _for_a_reread(each, cursor, begun)) for each, cursor in files]
    steps = parse(files)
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
                also = await set_aside(store, packed, moved, earlier)
                progress.kept_out = not await save_packed(store, packed, moved, also)
            yield progress
    finally:
        parser.submit(steps.close)
        parser.shutdown(wait=False)


def _for_a_reread(transcript: Transcript, cursor: Cursor, begun: dict[str, Cursor]) -> Cursor:
    version = transcript.format.version
    if not 0 < cursor.version < version:
        return cursor
    resumed = begun.get(cursor.path)
    return (
        resumed if resumed and resumed.version == version else Cursor(cursor.path, rereading=True)
    )

"""One open store for all of a process's conversations, on the bridge's loop."""

import asyncio
import os

import msgspec

from ctx_mcp.settings import Settings
from ctx_mcp.store.store import Store

_opened: dict[tuple[int, bytes], asyncio.Task[Store]] = {}
"""By process id too, since a forked child must not use its parent's connections."""


async def shared_store(settings: Settings) -> Store:
    """A store that could not be opened is tried again."""
    key = os.getpid(), msgspec.json.encode(settings)
    opening = _opened.get(key)
    if opening is None or (opening.done() and opening.exception()):
        opening = _opened[key] = asyncio.create_task(Store.open(settings))
    return opening.result() if opening.done() else await asyncio.shield(opening)


def has_stores() -> bool:
    return any(process == os.getpid() for process, _ in list(_opened))


async def close_stores() -> None:
    for key in [key for key in _opened if key[0] == os.getpid()]:
        opening = _opened.pop(key)
        if opening.done() and not opening.exception():
            await opening.result().close()

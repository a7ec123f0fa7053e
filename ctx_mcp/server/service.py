"""The store and its sync, for as long as a server runs."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio

from ctx_mcp.errors import CtxError
from ctx_mcp.settings import Settings, working_project
from ctx_mcp.store.store import Store
from ctx_mcp.sync.sync import Sync
from ctx_mcp.tools.tool import Call, Caller

_HANDSHAKE_SECONDS = 0.25
"""The backlog waits this long, so that it does not slow the host's first requests."""

logger = logging.getLogger(__name__)


class Service:
    """Opens the store on first use: a host gets its tool list even if the store cannot be had."""

    def __init__(self, settings: Settings, *, local: bool = True) -> None:
        """`local` says that the host started this process, so its folder is the host's project."""
        self.settings = settings
        self._local = local
        self._opening = asyncio.Lock()
        self._sync: Sync | None = None
        self._following: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        starting = asyncio.create_task(self._start_soon())
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True):
                try:
                    await _cancel(starting)
                    await _cancel(self._following)
                finally:
                    if self._sync:
                        await self._sync.store.close()
                    self._sync = None

    async def call(self, meta: Mapping[str, Any] | None, client: str | None = None) -> Call:
        """`meta` is the request's `_meta`, where hosts say who is calling."""
        sync = self._sync or await self._open()

        def told(key: str) -> str | None:
            value = (meta or {}).get(key)
            return value if isinstance(value, str) and value else None

        caller = Caller(
            folder=_project_folder() if self._local else None,
            session=told("threadId"),
            call_id=told("claudecode/toolUseId"),
            hint=os.environ.get("CLAUDE_CODE_SESSION_ID") if self._local else None,
            client=client,
        )
        return Call(sync.store, sync, caller)

    async def _start_soon(self) -> None:
        await asyncio.sleep(_HANDSHAKE_SECONDS)
        try:
            await self._open()
        except CtxError as error:
            logger.warning("%s", error)

    async def _open(self) -> Sync:
        async with self._opening:
            if self._sync is None:
                self._sync = Sync(await Store.open(self.settings))
                self._following = asyncio.create_task(self._sync.follow())
            return self._sync


def _project_folder() -> str | None:
    return os.environ.get("CLAUDE_PROJECT_DIR") or working_project()


async def _cancel(task: asyncio.Task[None] | None) -> None:
    if task is not None:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

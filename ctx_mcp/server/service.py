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
_CHECK_SECONDS = 2.0

logger = logging.getLogger(__name__)


class Service:
    """Opens the store on first use, so a host gets its tool list even if the store cannot be had,
    and again when the store's file or the settings change."""

    def __init__(self, settings: Settings, *, local: bool = True) -> None:
        """`local` says that the host started this process, so its folder is the host's project."""
        self.settings = settings
        self._local = local
        self._opening = asyncio.Lock()
        self._sync: Sync | None = None
        self._following: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        checking = asyncio.create_task(self._keep_open())
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True):
                try:
                    await _cancel(checking)
                finally:
                    await self._close()

    async def call(self, meta: Mapping[str, Any] | None, client: str | None = None) -> Call:
        """`meta` is the request's `_meta`, where hosts say who is calling."""
        sync = await self._current()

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

    async def _keep_open(self) -> None:
        """The hosts' folders are followed also while no call comes."""
        await asyncio.sleep(_HANDSHAKE_SECONDS)
        reported = None
        while True:
            try:
                await self._current()
            except CtxError as error:
                if str(error) != reported:
                    logger.warning("%s", reported := str(error))
            await asyncio.sleep(_CHECK_SECONDS)

    async def _current(self) -> Sync:
        async with self._opening:
            if self._sync and self._sync.store.why_outdated():
                with anyio.CancelScope(shield=True):
                    await self._close()
            if self._sync is None:
                self._sync = Sync(await Store.open(self.settings))
                self._following = asyncio.create_task(self._sync.follow())
            return self._sync

    async def _close(self) -> None:
        sync, self._sync = self._sync, None
        try:
            await _cancel(self._following)
        finally:
            if sync:
                await sync.store.close()


def _project_folder() -> str | None:
    return os.environ.get("CLAUDE_PROJECT_DIR") or working_project()


async def _cancel(task: asyncio.Task[None] | None) -> None:
    if task is not None:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

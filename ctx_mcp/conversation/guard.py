"""Keeps a slow or failing store from holding up, or failing, a model call."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ctx_mcp.errors import CtxError, StoreError

WAIT_SECONDS = 5.0
_WAIT_WHEN_STUCK_SECONDS = 0.1

logger = logging.getLogger("ctx_mcp.agent")


class StoreGuard:
    def __init__(self, session: str, store: Path) -> None:
        self._session = session
        self._store = store
        self._said: set[str] = set()
        self.stuck = False
        """The store made a caller wait in vain, so the next ones hardly wait."""

    @asynccontextmanager
    async def time_limit(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_WAIT_WHEN_STUCK_SECONDS if self.stuck else WAIT_SECONDS):
                yield
        except TimeoutError:
            self.stuck = True
            raise StoreError(
                f"The store {self._store} is not answering. Another process may be holding it;"
                " run `ctx-mcp doctor`."
            ) from None

    @asynccontextmanager
    async def or_warn(self, consequence: str) -> AsyncIterator[None]:
        try:
            async with self.time_limit():
                yield
        except Exception as error:
            self.warn(f"{consequence}. {error}", with_trace=not isinstance(error, CtxError))

    def warn(self, text: str, with_trace: bool = False) -> None:
        """Once. Not through `warnings`, which a filter could turn into a failed model call."""
        if text not in self._said:
            self._said.add(text)
            logger.warning("ctx-mcp, session %s: %s", self._session, text, exc_info=with_trace)

"""Keeps a slow or failing store from holding up, or failing, a model call."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ctx_mcp.errors import StoreError

WAIT_SECONDS = 5.0
_WAIT_WHEN_STUCK_SECONDS = 0.1

logger = logging.getLogger("ctx_mcp.agent")


class StoreGuard:
    def __init__(self, session: str, store: Path) -> None:
        self._session = session
        self._store = store
        self._warned: set[str] = set()
        self.stuck = False
        """A call to the store timed out, so the next calls get a much shorter time limit."""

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

    def warn(self, text: str, with_trace: bool = False) -> None:
        """Log each text once. A filter on `warnings` could turn one into a failed model call."""
        if text not in self._warned:
            self._warned.add(text)
            logger.warning("ctx-mcp, session %s: %s", self._session, text, exc_info=with_trace)

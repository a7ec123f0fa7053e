"""Copies a response's body as the caller reads it, and reads the model's reply from the copy."""

from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import httpx2
from msgspec import Struct

from ctx_mcp.agent.waiting import finished, wait_briefly
from ctx_mcp.messages.replies import Reply, read_reply

_BILLED_HEADER = "x-litellm-response-cost"

open_taps: WeakSet["_Tap"] = WeakSet()


class ReceivedResponse(Struct):
    """A response, as far as its caller read it."""

    body: bytes
    headers: httpx2.Headers
    streamed: bool
    decoded: bool = False

    def reply(self) -> Reply | None:
        body = self.body if self.decoded else _decompressed(self.body, self.headers)
        reply = read_reply(body, self.streamed)
        with suppress(KeyError, ValueError):
            if reply and 0 < (billed := float(self.headers[_BILLED_HEADER])) < 1e6:
                reply.message["cost_usd"] = billed
        return reply


class _Tap:
    """When the body is closed, at its end or midway, `record` gets what was read."""

    def __init__(self, body: Any, record: Callable[[bytes], Future[None]]) -> None:
        self._body = body
        self._record = record
        self._chunks: list[bytes] = []
        self._recording: Future[None] | None = None
        open_taps.add(self)

    def end(self) -> Future[None]:
        if self._recording is None:
            open_taps.discard(self)
            self._recording = self._record(b"".join(self._chunks))
        return self._recording

    def __getattr__(self, name: str) -> Any:
        # The SDK keeps its timing and tracing on a response's body.
        return getattr(self._body, name)


class Tap(_Tap, httpx2.SyncByteStream):
    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._body:
            self._chunks.append(chunk)
            yield chunk

    def close(self) -> None:
        recording = self.end()
        self._body.close()
        wait_briefly(recording)


class AsyncTap(_Tap, httpx2.AsyncByteStream):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._body:
            self._chunks.append(chunk)
            yield chunk

    async def aclose(self) -> None:
        recording = self.end()
        await self._body.aclose()
        await finished(recording)


def _decompressed(raw: bytes, headers: httpx2.Headers) -> bytes:
    chunks: list[bytes] = []
    with suppress(httpx2.DecodingError):
        chunks += httpx2.Response(200, headers=headers, content=iter([raw])).iter_bytes()
    return b"".join(chunks)

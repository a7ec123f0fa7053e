"""Reads and writes a host's pipes in the event loop.

The SDK hands each read, write and flush to a thread, which makes a small call a quarter slower.
"""

import os
import select
import stat
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

import anyio

_READ_BYTES = 2**16
_SAFE_WRITE_BYTES = getattr(select, "PIPE_BUF", 512)
"""A pipe that is ready accepts this many bytes without blocking."""


class Pipe:
    """As much of a text file as the SDK's stdio transport uses."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    async def __aiter__(self) -> AsyncIterator[str]:
        unfinished = bytearray()
        while data := await self._read():
            *ends, rest = data.split(b"\n")
            for end in ends:
                yield (unfinished + end).decode(errors="replace")
                unfinished.clear()
            unfinished += rest
        if unfinished:
            yield unfinished.decode(errors="replace")

    async def write(self, text: str) -> None:
        left = memoryview(text.encode())
        while left:
            if not select.select([], [self._descriptor], [], 0)[1]:
                await anyio.wait_writable(self._descriptor)
            left = left[os.write(self._descriptor, left[:_SAFE_WRITE_BYTES]) :]

    async def flush(self) -> None:
        """Writes are not buffered, so there is nothing to flush."""

    async def _read(self) -> bytes:
        await anyio.wait_readable(self._descriptor)
        return os.read(self._descriptor, _READ_BYTES)


@contextmanager
def standard_pipes() -> Iterator[tuple[Any, ...]]:
    """The arguments for `stdio_server`: none where the loop cannot wait on these streams.

    As under the SDK, stray reads meet an empty file, and stray prints go to standard error.
    """
    if sys.platform == "win32" or not (_is_pipe(0) and _is_pipe(1)):
        yield ()
        return
    with (
        open(os.devnull, "rb") as empty,
        _taken(0, empty.fileno()) as input,
        _taken(1, 2) as output,
    ):
        yield Pipe(input), Pipe(output)


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


@contextmanager
def _taken(descriptor: int, stand_in: int) -> Iterator[int]:
    private = os.dup(descriptor)
    os.dup2(stand_in, descriptor)
    try:
        yield private
    finally:
        os.dup2(private, descriptor)
        os.close(private)

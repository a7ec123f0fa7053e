"""What `wrap` and `run` both need around the process that they start."""

import os
import select
from contextlib import suppress


def patience(byte_count: int) -> float:
    """Seconds to wait for the store before doing without it. A host is waiting in turn."""
    return 10 + byte_count / 2_000_000


def write_all(descriptor: int, data: bytes) -> None:
    """Also to a pipe that the host left non-blocking."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def warn(message: str) -> None:
    with suppress(OSError):
        write_all(2, f"ctx-mcp: {message}\n".encode(errors="replace"))

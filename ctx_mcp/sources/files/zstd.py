"""Unpacks Zstandard. The library's own stream takes a file that is cut off for a shorter one."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import zstandard

_INPUT_BYTES = 1024
"""This much can unpack to 32 MB."""
_BUFFER_BYTES = 1 << 18


def decompressed(file: BinaryIO) -> BinaryIO:
    return io.BufferedReader(_Unpacking(file), _BUFFER_BYTES)


class _Unpacking(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self.parts, self.ready = filter(None, _parts(file)), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        ready = self.ready or memoryview(next(self.parts, b""))
        size = min(len(buffer), len(ready))
        buffer[:size], self.ready = ready[:size], ready[size:]
        return size


def _parts(file: BinaryIO) -> Iterator[bytes]:
    decompressor, left_over = zstandard.ZstdDecompressor(), b""
    while data := left_over or file.read(_INPUT_BYTES):
        frame = decompressor.decompressobj()
        yield frame.decompress(data)
        while not frame.eof:
            if not (data := file.read(_INPUT_BYTES)):
                raise zstandard.ZstdError("the compressed data is cut off")
            yield frame.decompress(data)
        left_over = frame.unused_data

"""Writes a file that only its owner can read, and that appears whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def private_file(path: Path, *, keep_access: bool = False) -> Iterator[Callable[[bytes], object]]:
    """Yields a function that writes bytes. A failure leaves any earlier file as it was.

    A link is written through, and a device or pipe is written to. With `keep_access`, a file that
    is replaced keeps its mode and owner.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device.write
        return
    path = path.resolve()
    descriptor, draft = tempfile.mkstemp(prefix=".ctx-mcp-", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            yield file.write
            file.flush()
            os.fsync(descriptor)
        if keep_access and path.exists():
            shutil.copymode(path, draft)
            if hasattr(os, "chown"):
                with suppress(PermissionError):
                    os.chown(draft, path.stat().st_uid, path.stat().st_gid)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)

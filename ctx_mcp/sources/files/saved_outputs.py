"""Opens the files that hosts save large outputs to."""

import mmap
import os
import re
from pathlib import Path

from ctx_mcp.store.packing import MAX_RESULT_BYTES

_READ_WHOLE_BYTES = 4_000_000
_PLAIN_NAME = re.compile(r"\.?\w[\w.-]*")


def read_saved_output(folder: Path, *names: str) -> bytes | mmap.mmap | None:
    """The file that plain `names` lead to from the host's `folder`, through no link.

    The names come from a transcript, where any tool's output could have put them.
    """
    if not all(map(_PLAIN_NAME.fullmatch, names)):
        return None
    try:
        path = folder.resolve().joinpath(*names)
        if path.resolve() != path or not path.is_file():
            return None
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size <= _READ_WHOLE_BYTES:
                return file.read()
            if size <= MAX_RESULT_BYTES:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, RuntimeError):
        pass
    return None

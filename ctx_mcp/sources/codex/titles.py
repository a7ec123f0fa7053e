"""The names of threads, which Codex appends to one index beside its folders of rollouts.

The store drops a title for a session that it lacks. So the index is followed for later renames,
and is also looked up whenever a rollout is read.
"""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec import Raw

from ctx_mcp.errors import CtxError
from ctx_mcp.records import Batch, Session
from ctx_mcp.sources.codex import rows
from ctx_mcp.sources.files.lines import read_lines
from ctx_mcp.sources.reader import Reader
from ctx_mcp.store.files import Cursor, Stamp

INDEX = "session_index.jsonl"
ROLLOUT_FOLDERS = ("sessions", "archived_sessions")


def add_title(line: bytes, batch: Batch) -> None:
    """Read a row of the index. A session that only the index names has no host in the batch."""
    row = rows.decode(Raw(line), type=rows.Rename)
    if row.thread_name and (name := row.thread_name.strip()):
        batch.sessions.setdefault(row.id, Session(row.id, host="")).title = name


def indexed_title(rollout: Path, thread: str) -> str | None:
    folder = next((each for each in rollout.parents if each.name in ROLLOUT_FOLDERS), rollout)
    index = folder.with_name(INDEX)
    try:
        if not index.is_file():
            return None
        status = index.stat()
        named = _sessions_in(str(index), (status.st_size, status.st_mtime_ns)).get(thread)
    except OSError:
        return None  # Sync reports this when it reads the index itself.
    return named.title if named else None


class _IndexReader(Reader):
    def read(self, line: bytes, path: Path, batch: Batch) -> None:
        add_title(line, batch)


@lru_cache(maxsize=8)
def _sessions_in(index: str, _stamp: Stamp) -> dict[str, Session]:
    batch = Batch()
    with suppress(CtxError):
        for _ in read_lines(_IndexReader, Cursor(index), batch):
            pass
    return batch.sessions

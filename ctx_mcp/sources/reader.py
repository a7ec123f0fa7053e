"""What a format's reader does: it turns one record of a file at a time into ours."""

from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from ctx_mcp.records import LATEST_TIME, Batch


class Reader(Struct, omit_defaults=True):
    """Reads one file. Its fields are saved between reads, and must hold no transcript text:
    `forget` does not look there."""

    session: str | None = None
    at: int = 0
    """The latest time seen, for rows that have none. It starts as the file's."""

    @property
    def session_id(self) -> str:
        return self.session or ""

    def read(self, line: bytes, path: Path, batch: Batch) -> None:
        """Add the line's records to the batch. Raises `ValueError` for a bad line."""
        raise NotImplementedError

    def finish(self, batch: Batch) -> None:
        """In a file that is read whole: add what was held back until the end of a list."""

    def note_time(self, time: datetime | None) -> None:
        if time is not None:
            utc = time if time.tzinfo else time.replace(tzinfo=UTC)
            at = round(utc.timestamp() * 1000)
            self.at = at if 0 <= at <= LATEST_TIME else self.at

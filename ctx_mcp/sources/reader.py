"""What a format's reader does: it turns one record of a file at a time into ours."""

from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from ctx_mcp.records import LATEST_TIME, Batch
from ctx_mcp.text.times import with_zone


class Reader(Struct, omit_defaults=True):
    """Reads one file. Its fields are saved between reads, and must hold no transcript text:
    `forget` does not look there."""

    session: str | None = None
    at: int = 0
    """The latest time seen, for rows that have none. It starts as the file's."""
    utc_offset: int = 0
    """The local offset that `at` was read with, in milliseconds, if its row named no zone."""

    @property
    def session_id(self) -> str:
        return self.session or ""

    @property
    def written_at(self) -> int:
        """`at` for use in ids: it is the same in every time zone."""
        return self.at + self.utc_offset

    def read(self, line: bytes, path: Path, batch: Batch) -> None:
        """Add the line's records to the batch. Raises `ValueError` for a bad line."""
        raise NotImplementedError

    def read_recovered(self, line: bytes, path: Path, batch: Batch) -> None:
        """In a file that is read whole: as `read`, for a record from a damaged line."""
        self.read(line, path, batch)

    def finish(self, batch: Batch) -> None:
        """In a file that is read whole: add what was held back until the end of a list."""

    def note_time(self, time: datetime | None) -> None:
        if time is None:
            return
        written = round((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() * 1000)
        if 0 <= written <= LATEST_TIME:
            self.at = written
            if not time.tzinfo:
                self.at = min(max(round(with_zone(time).timestamp() * 1000), 0), LATEST_TIME)
            self.utc_offset = written - self.at

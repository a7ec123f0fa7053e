"""Lists what a rollout holds, to tell a misreading of its rows from history that it has lost.

Ids hang on earlier rows. So a reader that skipped a damaged line gave later rows other ids, and
charged rows that only repeat or replay a request.
"""

from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from ctx_mcp.records import Batch, Entry, Request, Usage, entry_id
from ctx_mcp.sources.codex import FORMAT, rows
from ctx_mcp.sources.codex.reader import CodexReader, time_in
from ctx_mcp.store.files import Cursor


class Inventory(Struct):
    ids: set[tuple[str | None, str]] = field(default_factory=set)
    """Each record's session and id. A copy has no session, since it may be any ancestor's."""
    contents: set[str] = field(default_factory=set)
    times: set[int] = field(default_factory=set)
    """Of the rows, and of the turns, which a copied entry takes its time from."""
    counts: set[tuple[int, tuple[int, int] | None]] = field(default_factory=set)
    """The time of each row of usage, charged or not, and its size if it states one."""

    def gives(self, session: str, id: str) -> bool:
        return (session, id) in self.ids or (None, id) in self.ids

    def has_content_of(self, entry: Entry) -> bool:
        return _content(entry) in self.contents

    def has_row_of(self, request: Request) -> bool:
        return not self.counts.isdisjoint({(request.at, _size(request.usage)), (request.at, None)})


def take_inventory(path: str) -> Inventory:
    found, batch = Inventory(), Batch()

    class Taker(CodexReader):
        def read(self, line: bytes, path: Path, batch: Batch) -> None:
            super().read(line, path, batch)
            found.times.update((self.at, time_in(self.turn) or self.at))

        def _note_usage(self, tokens: rows.Tokens | None) -> None:
            found.counts.add((self.at, _size(tokens.usage()) if tokens else None))

        def _charge(self, id: str, model: str | None, usage: Usage, batch: Batch) -> None:
            super()._charge(id, model, usage, batch)
            if self.replaying and self.about and self.about.forked_from:
                found.ids.add((self.about.forked_from, id))

    for _ in replace(FORMAT, reader=Taker).read(Cursor(path), batch):
        for entry in batch.entries:
            found.ids.add((None if entry.copied else entry.session, entry.id))
            found.contents.add(_content(entry))
        found.ids.update((request.session, request.id) for request in batch.requests)
        batch.entries, batch.requests, batch.file_records = [], [], []
    return found


def _content(entry: Entry) -> str:
    return entry_id(entry.role, entry.kind == "result", entry.call_id, entry.text)


def _size(usage: Usage) -> tuple[int, int]:
    return usage.context, usage.output

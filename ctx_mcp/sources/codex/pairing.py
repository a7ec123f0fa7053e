"""Pairs the two rows that Codex may write for one request, so that only the first is charged.

Every version writes a token count, and newer ones a usage record too. Versions can take turns in
one file, since any of them can resume a thread.
"""

from msgspec import Struct

from ctx_mcp.records import Usage
from ctx_mcp.sources.codex.rows import Tokens, UsageRecord


class Pairing(Struct, omit_defaults=True):
    records: int = 0
    """How many of this turn's records still lack their count."""
    count: tuple[int, int] | None = None
    """The input and output of this turn's last count, if it lacks its record."""
    recorded_total: Tokens | None = None
    """The thread's total in the last record. A count in a later turn may restate it."""

    def begin_turn(self) -> None:
        self.records, self.count = 0, None

    def is_new_record(self, record: UsageRecord) -> bool:
        usage = record.usage.usage()
        is_new = self.count != (usage.context, usage.output)
        self.count, self.recorded_total = None, record.thread_token_usage
        self.records += is_new
        return is_new

    def is_new_count(self, usage: Usage, total: Tokens) -> bool:
        is_new = not self.records and total != self.recorded_total
        self.records = max(self.records - 1, 0)
        self.count = (usage.context, usage.output) if is_new else None
        return is_new

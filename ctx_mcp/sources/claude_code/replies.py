"""Groups a file's assistant rows into replies.

A reply has a row for each block, and results may come between them. Its message id is not enough to
go by: relays, and at times the API, give separate replies the same one.
"""

from msgspec import Struct, field

from ctx_mcp.messages.thread import keep_newest
from ctx_mcp.messages.usage import AnthropicUsage
from ctx_mcp.records import Entry, Sighting, entry_id
from ctx_mcp.sources.claude_code.rows import Row

_KEPT = 6


class _Reply(Struct, array_like=True):
    at: int
    mark: str
    """That of its first row."""
    request_id: str | None
    size: int
    """Of the prompt. This and the next two fields are as the latest row gave them."""
    output: int
    stop_reason: str | None
    has_own_id: bool
    """The thread's reply before it had another id, so ids are not simply repeated here."""
    answered: bool = False
    prompted: bool = False
    """Whether any row of the user's side has come since, and whether a prompt has."""

    def goes_on_in(self, row: Row, size: int) -> bool:
        same_call = bool(row.request_id) and row.request_id == self.request_id
        if row.api_block_index == 0 or (row.request_id and self.request_id and not same_call):
            return False
        is_streaming = self.stop_reason is None
        if self.prompted or (self.answered and self.stop_reason == "end_turn"):
            # Old versions write a prompt as it is typed, even between the rows of a reply.
            return size == self.size and same_call + is_streaming + self.has_own_id >= 2
        # A later request has a larger prompt. Some relays give no counts before the last row.
        if (size and size == self.size) or not (self.size or self.output or self.stop_reason):
            return True
        # Before the last row, the size may be a relay's estimate, or lack a server tool's results.
        if self.answered:
            return (
                is_streaming and self.has_own_id and bool(row.message and row.message.stop_reason)
            )
        may_grow = same_call or self.has_own_id or self.output <= 1
        return size == self.size or (may_grow and not self.stop_reason)


class Replies(Struct, omit_defaults=True):
    recent: dict[str, dict[str, _Reply]] = field(default_factory=dict)
    """Each thread's latest replies, by message id."""

    def read(
        self, row: Row, usage: AnthropicUsage, entries: list[Entry], agent: str, at: int
    ) -> tuple[Sighting, int, bool]:
        """The row's sighting, the time when its reply began, and whether it begins the reply."""
        assert row.message
        counts = usage.usage()
        size, stop_reason = counts.context, row.message.stop_reason
        marks = [entry_id(row.original_uuid or f"{at}:{size}")]
        if row.request_id and entries:
            # This finds a copy whose row was given a new id.
            content = entries[0].call_id or entries[0].text[:200]
            marks.append(entry_id(f"{row.request_id} {at} {size} {counts.output} {content}"))
        if agent and size:
            # Progress rows may copy only some of a reply's rows.
            marks.append(entry_id(agent, size))
        id = row.message.id or row.request_id or ""
        recent = self.recent.setdefault(agent, {})
        known = recent.pop(id, None)
        if known and known.goes_on_in(row, size):
            began, first, is_new, has_own_id = known.at, known.mark, False, known.has_own_id
        else:
            began, first, is_new = at, marks[0], True
            has_own_id = known.request_id != row.request_id if known else bool(recent)
        recent[id] = _Reply(
            began, first, row.request_id, size, counts.output, stop_reason, has_own_id
        )
        keep_newest(recent, _KEPT)
        return Sighting([first, *marks], row.copied_from is not None), began, is_new

    def note_input(self, agent: str, *, is_prompt: bool) -> None:
        for reply in self.recent.get(agent, {}).values():
            reply.answered, reply.prompted = True, reply.prompted or is_prompt

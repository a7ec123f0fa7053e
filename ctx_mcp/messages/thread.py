"""Follows one conversation as a reader goes through it, and links its entries."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from msgspec import Struct, field

from ctx_mcp.hosts.own_calls import is_own_call
from ctx_mcp.messages.entries import mark_if_report
from ctx_mcp.messages.revisions import is_inserted
from ctx_mcp.records import Entry, Role
from ctx_mcp.text.stub import stubbed_entry

_OPEN_CALLS_KEPT = 256


class Thread(Struct, omit_defaults=True):
    last: str | None = None
    """The newest entry in the model's context."""
    last_role: Role | None = None
    answering: str | None = None
    """The last entry that the model had seen when it began its newest reply."""
    open_calls: dict[str, tuple[str, bool]] = field(default_factory=dict)
    """By call id: the tool, and whether the call is searchable."""
    moved_anchor: tuple[str | None, Role | None] | None = None
    """The `anchor`, where it is not the last entry."""

    @property
    def anchor(self) -> tuple[str | None, Role | None]:
        """The id and role of the entry that the next id in a list is made from."""
        return self.moved_anchor or (self.last, self.last_role)

    def add(self, entry: Entry) -> Entry:
        self.moved_anchor = self.anchor if is_inserted(entry) else None
        if entry.role == "assistant" and self.last_role != "assistant":
            self.answering = self.last
        entry.parent, self.last, self.last_role = self.last, entry.id, entry.role
        if entry.kind == "call" and entry.call_id is not None:
            tool = entry.tool or ""
            entry.searchable = not is_own_call(tool, entry.text)
            self.open_calls[entry.call_id] = (tool, entry.searchable)
            keep_newest(self.open_calls, _OPEN_CALLS_KEPT)
        elif entry.kind == "result":
            if entry.call_id in self.open_calls:
                entry.tool, entry.searchable = self.open_calls.pop(entry.call_id)
            if entry.searchable:
                entry.stub_of = stubbed_entry(entry.text)
        elif entry.kind == "system":
            # Only now is it settled who wrote the text, and readers make a result's id otherwise.
            mark_if_report(entry)
        return entry

    def restart(self, after: str | None = None) -> None:
        """The context begins again: empty after a compaction, or from an entry after a rewind."""
        self.last, self.last_role = after, None


def thread_after(context: Sequence[Entry]) -> Thread:
    """The thread as it stands after `context`, for linking further messages."""
    if not context:
        return Thread()
    thread = Thread(context[-1].id, context[-1].role)
    if is_inserted(context[-1]):
        anchors = ((each.id, each.role) for each in reversed(context) if not is_inserted(each))
        thread.moved_anchor = next(anchors, (None, None))
    replying = False
    for entry in reversed(context):
        if replying and entry.role != "assistant":
            thread.answering = entry.id
            break
        replying = entry.role == "assistant"
        if entry.kind == "call" and entry.call_id:
            thread.open_calls[entry.call_id] = (entry.tool or "", entry.searchable)
    return thread


def keep_newest(recent: dict[str, Any], most: int) -> None:
    """Drops the oldest keys beyond `most`, to bound state that is saved or long-lived."""
    if len(recent) > most:
        for key in list(islice(recent, len(recent) - most)):
            del recent[key]

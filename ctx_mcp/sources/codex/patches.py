"""Keeps Codex's own account of each patch with the call that applied it."""

import msgspec
from msgspec import Struct, field

from ctx_mcp.messages.thread import keep_newest
from ctx_mcp.records import Batch, Entry, FileRecord
from ctx_mcp.sources.codex.rows import SCRIPTED_CALL, Execution

_CALLS_KEPT = 256


class Patches(Struct, omit_defaults=True):
    calls: dict[str, str] = field(default_factory=dict)
    """The entry of each open call, by call id."""
    script: str | None = None
    """The entry of the latest script. Its patches have ids of their own, and may outlast it."""

    def follow(self, entry: Entry) -> None:
        if entry.kind == "call" and entry.tool == "exec":
            self.script = entry.id
        elif entry.kind == "call" and entry.call_id:
            self.calls[entry.call_id] = entry.id
            keep_newest(self.calls, _CALLS_KEPT)
        elif entry.kind == "result":
            self.calls.pop(entry.call_id or "", None)

    def keep(self, patch: Execution, call_id: str, batch: Batch) -> None:
        entry = self.script if call_id.startswith(SCRIPTED_CALL) else self.calls.get(call_id)
        applied = patch.success is not False and patch.status in (None, "completed")
        if entry and applied and isinstance(patch.changes, dict):
            batch.file_records += [
                FileRecord(entry, path, msgspec.json.encode(change).decode(), call_id)
                for path, change in patch.changes.items()
            ]

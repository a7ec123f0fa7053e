"""Turns Gemini CLI's rows into records."""

from collections.abc import Container, Iterator
from itertools import takewhile
from pathlib import Path

import msgspec
from msgspec import field

from ctx_mcp.hosts.catalog import GEMINI, kind_of
from ctx_mcp.messages.blocks import call_block, text_block
from ctx_mcp.messages.entries import entry_from_block
from ctx_mcp.messages.thread import Thread, keep_newest
from ctx_mcp.records import Batch, Entry, FileRecord, Json, Request, Role, Session, Usage, entry_id
from ctx_mcp.sources.gemini.results import media_block, project_of, recover, response_block
from ctx_mcp.sources.gemini.rows import Message, Part, Row, ToolCall, parts_of
from ctx_mcp.sources.reader import Reader

HOST = GEMINI.name

_KEPT = 256
_SUMMARY = "<state_snapshot>"
_HOSTS_OWN = ("System: Potential loop", "System: Please continue", "[The previous response was")
_FAILURES = ("error", "cancelled")

_decode_row = msgspec.json.Decoder(Row, strict=False).decode


class GeminiReader(Reader, omit_defaults=True):
    """A message is written again whenever it gains usage, a call or a result."""

    about: Session | None = None
    thread: Thread = field(default_factory=Thread)
    model: str = "unknown"
    before: dict[str, str | None] = field(default_factory=dict)
    """The context's end before each recent message in it, in order. A rewind returns to one."""
    added: dict[str, None] = field(default_factory=dict)
    """The ids of the recent entries."""
    callers: dict[str, str] = field(default_factory=dict)
    """The message that made each recent call."""
    prompts: dict[str, None] = field(default_factory=dict)
    """Hashes of the user's recent messages. Only one of these can be a copy."""
    latest: int = 0
    """The time of the newest message."""
    copying: bool = False
    """After a compaction's summary, the host writes the turns that it kept once more."""

    def read(self, line: bytes, path: Path, batch: Batch) -> None:
        row = _decode_row(line)
        if self.about is None or row.session_id not in (None, self.session):
            self._begin(row, path)
        assert self.about is not None
        session = batch.sessions.setdefault(self.about.id, msgspec.structs.replace(self.about))
        session.title = (row.change or row).summary or session.title
        if row.rewind_to is not None:
            self._rewind(row.rewind_to)
        elif row.patch:
            self._remove(set(row.patch.remove_ids))
            self.copying = False
        elif row.change and row.change.messages is not None:
            self._replace_history(row.change.messages, path, batch)
        else:
            for message in [row] if row.id else row.messages or ():
                self._read_message(message, path, batch)

    def _begin(self, header: Row, path: Path) -> None:
        self.note_time(header.start_time)
        self.session = header.session_id or path.name.partition(".")[0]
        self.about = Session(self.session, HOST, project_of(path, header.project_hash))
        self.about.project_hash = None if self.about.project else header.project_hash
        self.thread, self.before, self.latest = Thread(), {}, 0
        if header.kind == "subagent" and path.parent.parent.name == "chats":
            self.about.subagent_of = path.parent.name

    def _rewind(self, first_dropped: str) -> None:
        self.thread.restart(self.before.get(first_dropped))
        while self.before and self.before.popitem()[0] != first_dropped:
            pass

    def _remove(self, ids: Container[str]) -> None:
        """If `ids` are the newest messages, the context goes back to before them."""
        if dropped := list(takewhile(ids.__contains__, reversed(self.before))):
            self._rewind(dropped[-1])

    def _replace_history(self, messages: list[Message], path: Path, batch: Batch) -> None:
        """Older versions restate the history when they resume, compact or drop a failed turn."""
        self._remove(self.before.keys() - {message.id for message in messages})
        latest = self.latest
        for message in messages:
            self.note_time(message.timestamp)
            if message.id not in self.before and self.at >= latest:
                self._read_message(message, path, batch)
        self.copying, self.at = False, max(self.at, latest)

    def _read_message(self, message: Message, path: Path, batch: Batch) -> None:
        if message.type not in ("user", "gemini"):
            return
        self.before.setdefault(message.id, self.thread.last)
        self.copying &= message.model is None
        parts = parts_of(message.content)
        said = entry_id(*(part.text for part in parts if part.text))
        if not (self.copying and (message.type == "gemini" or said in self.prompts)):
            self.note_time(message.timestamp)
            self.latest = max(self.latest, self.at)
            self._read_words(message, parts, batch)
            self._read_calls(message, parts, path, batch)
        if message.type == "user":
            self.prompts[said] = None
        for recent in (self.before, self.added, self.callers, self.prompts):
            keep_newest(recent, _KEPT)

    def _read_words(self, message: Message, parts: list[Part], batch: Batch) -> None:
        role: Role = "user" if message.type == "user" else "assistant"
        is_delegated = self.about is not None and self.about.subagent_of is not None
        for index, block in enumerate(_said(message, parts)):
            # The key includes the session, since every session's opening message has the same id.
            entry = self._entry(block, role, f"{self.session}:{message.id}:{index}")
            if role == "user" and entry.text.lstrip().startswith(_SUMMARY):
                entry.kind, self.copying = "summary", True
                self.thread.restart()
            elif entry.text.startswith(_HOSTS_OWN) or (is_delegated and entry.kind == "user"):
                entry.kind = "system"
            self._add(entry, index > 0, batch)

    def _read_calls(self, message: Message, parts: list[Part], path: Path, batch: Batch) -> None:
        calls = message.tool_calls or [
            ToolCall(asked.id or asked.name, asked.name, asked.args)
            for part in parts
            if (asked := part.function_call)
        ]
        for call in calls:
            self.callers[call.id] = message.id
            block = call_block(call.id, call.name, call.args)
            self._add_once_per_call(block, "assistant", call.id, batch)
        self._charge(message, batch)
        for call in calls:
            if call.result is not None:
                self.note_time(call.timestamp)
                self._read_result(call, path, batch)
        for part in parts:
            if answer := part.function_response:
                id = answer.id or answer.name
                self.callers.setdefault(id, message.id)
                self._read_result(ToolCall(id, result=part), path, batch)

    def _read_result(self, call: ToolCall, path: Path, batch: Batch) -> None:
        block = response_block(call.id, parts_of(call.result))
        if result := self._add_once_per_call(block, "user", call.id, batch):
            result.failed |= call.status in _FAILURES
            recover(result, call.result_display, path)
            batch.saved_bytes += len(result.original or b"")
        if kind_of(call.name) == "change" and isinstance(call.args, dict):
            # The row that first gives the result may lack this, so every row counts.
            shown, file = bytes(call.result_display), call.args.get("file_path")
            if shown.startswith(b"{") and isinstance(file, str):
                id = self._id_for(call.id, "result")
                batch.file_records.append(FileRecord(id, file, shown.decode(errors="replace")))

    def _add_once_per_call(
        self, block: Json, role: Role, call_id: str, batch: Batch
    ) -> Entry | None:
        """The id leaves the text out, since the host may mask or edit it in a later row."""
        entry = self._entry(block, role, "")
        entry.id = self._id_for(call_id, entry.kind)
        return entry if self._add(entry, role == self.thread.last_role, batch) else None

    def _id_for(self, call_id: str, kind: str) -> str:
        return entry_id(self.session, self.callers[call_id], call_id, kind)

    def _entry(self, block: Json, role: Role, key: str) -> Entry:
        return entry_from_block(block, role, key, self.session_id, self.at)

    def _add(self, entry: Entry, continues: bool, batch: Batch) -> bool:
        if entry.id in self.added:
            return False
        self.added[entry.id], entry.continues = None, continues
        batch.entries.append(self.thread.add(entry))
        return True

    def _charge(self, message: Message, batch: Batch) -> None:
        self.model = message.model or self.model
        usage = message.tokens.usage() if message.tokens else Usage()
        if usage.context or usage.output:
            after = self.before[message.id]
            id = entry_id(message.id, message.timestamp)
            batch.requests.append(Request(id, self.session_id, self.at, self.model, usage, after))


def _said(message: Message, parts: list[Part]) -> Iterator[Json]:
    thoughts = [f"{each.subject}: {each.description}" for each in message.thoughts or ()]
    thoughts = thoughts or [part.text for part in parts if part.thought and part.text]
    if thoughts:
        yield {"type": "thinking", "thinking": "\n".join(thoughts)}
    for part in parts:
        if part.text and not part.thought:
            yield text_block(part.text)
        elif part.inline_data:
            yield media_block(part.inline_data)

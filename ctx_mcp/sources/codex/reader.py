"""Turns Codex's rows into records."""

from pathlib import Path
from uuid import UUID

import msgspec
from msgspec import Raw, field
from msgspec.structs import replace

from ctx_mcp.hosts.catalog import CODEX
from ctx_mcp.hosts.own_calls import is_own_call
from ctx_mcp.hosts.reports import REPORT
from ctx_mcp.messages.entries import entry_from_block
from ctx_mcp.messages.responses import ResponseItem, blocks_of_item
from ctx_mcp.messages.thread import Thread
from ctx_mcp.records import Batch, Entry, Request, Session, Usage, entry_id
from ctx_mcp.sources.codex import rows
from ctx_mcp.sources.codex.folders import Folders, elsewhere, folder_told_in, workdir_of
from ctx_mcp.sources.codex.pairing import Pairing
from ctx_mcp.sources.codex.patches import Patches
from ctx_mcp.sources.codex.results import (
    arguments_json,
    judge_result,
    output_of,
    result_id,
    was_cut,
)
from ctx_mcp.sources.codex.rows import decode
from ctx_mcp.sources.codex.titles import add_title, indexed_title
from ctx_mcp.sources.reader import Reader

HOST = CODEX.name

_READ_EVENTS = (
    *("token_count", "task_started", "exec_command_end", "item_completed"),
    *("thread_settings_applied", "thread_name_updated", "thread_rolled_back", "patch_apply_end"),
)
_REPLAY_GAP_MS = 1000
"""A fork writes its copied history in one burst."""

_decode_row = msgspec.json.Decoder(rows.Row, strict=False).decode


class CodexReader(Reader, omit_defaults=True):
    about: Session | None = None
    thread: Thread = field(default_factory=Thread)
    position: int | None = None
    model: str = "unknown"
    tier: str = ""
    window: int | None = None
    turn: str = ""
    has_turn_ids: bool = False
    repeats: dict[str, int] = field(default_factory=dict)
    """Each item's count in this turn. Ids come from content, so a repeat needs its number."""
    scripted: list[str] = field(default_factory=list)
    """The results of the calls that the running script has made."""
    before_prompts: list[str | None] = field(default_factory=list)
    """The context's end before each recent prompt. A rollback returns to one."""
    replaying: bool = False
    replay_ends_at: int | None = None
    total: rows.Tokens | None = None
    has_usage_records: bool = False
    """Only the first release set this, in place of `pairing`. A read that goes on from its state
    charges records alone, and leaves the rest to the reread."""
    pairing: Pairing = field(default_factory=Pairing)
    folders: Folders = field(default_factory=Folders)
    patches: Patches = field(default_factory=Patches)

    def read(self, line: bytes, path: Path, batch: Batch) -> None:
        row = _decode_row(line)
        if row.thread_name and row.type is None:
            add_title(line, batch)
            return
        previous_at, self.position = self.written_at, row.ordinal
        self.note_time(row.timestamp)
        payload = row.payload or Raw(line)
        if row.type == "session_meta" or (row.type is None and row.id):
            header = decode(payload, type=rows.Header)
            self._read_header(header)
            if header.id == self.session:
                self._session_in(batch, path).branch = header.branch
        elif self.replay_ends_at is not None and row.ordinal is not None:
            self.replaying = row.ordinal < self.replay_ends_at
        elif self.written_at - previous_at > _REPLAY_GAP_MS:
            self.replaying = False
        session = self._session_in(batch, path)

        if row.type == "response_item" or (row.type and not row.payload):
            self._read_item(decode(payload, type=ResponseItem), session.subagent_of, batch)
        elif row.type == "event_msg" and decode(payload, type=rows.Typed).type in _READ_EVENTS:
            self._read_event(decode(payload, type=rows.Event), path, batch)
        elif row.type == "turn_context":
            settings = decode(payload, type=rows.TurnSettings)
            self.model = settings.model or self.model
            if settings.turn_id is None:
                self.pairing.begin_turn()
            self._begin_turn(settings.turn_id)
            self._move_to(settings.cwd, batch)
        elif row.type == "token_usage_record":
            record = decode(payload, type=rows.UsageRecord)
            self._note_usage(record.usage)
            if self.pairing.is_new_record(record):
                id = record.response_id or entry_id(session.id, self.position, self.written_at)
                self._charge(id, record.model, record.usage.usage(), batch)
        elif row.type == "compacted":
            self.thread.restart()
            text = decode(payload, type=rows.Compaction).message
            id = entry_id(self.turn, "compacted", text)
            self._add(Entry(id, session.id, 0, "user", "summary", text), batch)

    def _session_in(self, batch: Batch, path: Path) -> Session:
        if self.about is None:
            self._read_header(rows.Header(path.name.partition(".")[0][-36:]))
        assert self.about is not None
        id = self.about.id
        if id not in batch.sessions or not batch.sessions[id].host:
            named = batch.sessions.get(id, self.about)
            batch.sessions[id] = replace(self.about, title=indexed_title(path, id) or named.title)
        return batch.sessions[id]

    def _read_header(self, header: rows.Header) -> None:
        if self.about is not None:
            # A resume repeats the file's own header; a fork's copy opens with its parent's.
            self.replaying = header.id != self.about.id
            if self.replaying:
                self.folders.replayed = self._elsewhere(header.cwd)
            return
        base = header.history_base
        self.session = self.turn = header.id
        self.replay_ends_at = header.subagent_history_start_ordinal
        self.about = Session(
            header.id,
            HOST,
            header.cwd,
            subagent_of=header.parent_agent,
            forked_from=base.thread_id if base else header.forked_from_id,
            fork_position=base.end_ordinal_exclusive if base else None,
        )

    def _begin_turn(self, turn: str | None) -> None:
        if turn and turn != self.turn:
            self.turn, self.has_turn_ids, self.repeats = turn, True, {}
            self.pairing.begin_turn()
            began, forked = time_in(turn), time_in(self.session_id)
            if began and forked and began >= forked and self.replay_ends_at is None:
                self.replaying = False

    def _elsewhere(self, named: object) -> str | None:
        project = self.about.project if self.about else None
        return elsewhere(named, self.folders.current(self.replaying), project)

    def _move_to(self, named: object, batch: Batch) -> None:
        if not named or not isinstance(named, str) or self.about is None:
            return
        if self.about.project is None and not self.replaying:
            # The header is lost, or is of a version that named no folder.
            self.about.project = batch.sessions[self.about.id].project = self._elsewhere(named)
        folder = self._elsewhere(named)
        if folder == self.folders.current(self.replaying):
            return
        self.folders.move(folder, self.replaying)
        # A turn's instructions, and in some versions its prompt, come before its folder is named.
        for entry in reversed(batch.entries):
            if entry.id not in self.repeats or entry.kind not in ("user", "system"):
                break
            entry.folder = folder

    def _folder_of(self, entry: Entry) -> str | None:
        folder = None
        if entry.kind == "call":
            folder = self._elsewhere(workdir_of(entry))
            self.folders.note_call(entry.call_id or "", folder)
        elif entry.kind == "result":
            folder = self.folders.calls.pop(entry.call_id or "", None)
        return folder or self.folders.current(self.replaying)

    def _read_item(self, item: ResponseItem, subagent_of: str | None, batch: Batch) -> None:
        self._begin_turn(item.provenance.turn_id)
        role, blocks = blocks_of_item(item)
        if item.type == "message" and role == "user" and not self.has_turn_ids:
            self.turn, self.repeats = entry_id(self.turn), {}
        origins = item.provenance.content_item_kinds or ["user"]
        by_user = item.type == "message" and any(each.startswith("user") for each in origins)
        is_prompt = by_user and (self.replaying or not subagent_of)
        key = f"{self.turn}:{role}:{item.call_id}"
        before, prompted = self.thread.last, False
        for index, block in enumerate(blocks):
            entry = entry_from_block(block, role, key, self.session_id, 0)
            entry.continues, entry.searchable = index > 0, role != "system"
            self._move_to(folder_told_in(entry), batch)
            if entry.kind == "result":
                entry.id = result_id(self.turn, entry.call_id or "")
                judge_result(entry)
            elif entry.kind == "user" and not is_prompt:
                entry.kind = "system"
            if entry.kind == "user" and not prompted:
                self.before_prompts = [*self.before_prompts[-63:], before]
                prompted = True
            self._add(entry, batch)
            if entry.kind == "result" and entry.tool != REPORT and self.scripted:
                if entry.partial and len(self.scripted) == 1:
                    entry.stub_of = entry.stub_of or self.scripted[0]
                self.scripted = []

    def _add(self, entry: Entry, batch: Batch) -> None:
        repeat = self.repeats.get(entry.id, 0)
        self.repeats[entry.id] = repeat + 1
        if repeat and entry.kind == "result":
            entry.id = result_id(self.turn, entry.call_id or "", repeat)
        elif repeat:
            entry.id = entry_id(entry.id, repeat)
        # A copied row has the fork's time, but its turn's id still holds the original time.
        entry.at = (self.replaying and time_in(self.turn)) or self.at
        entry.position, entry.copied = self.position, self.replaying
        entry.folder = self._folder_of(entry)
        self.patches.follow(entry)
        batch.entries.append(self.thread.add(entry))

    def _read_event(self, event: rows.Event, path: Path, batch: Batch) -> None:
        self.window = event.model_context_window or self.window
        if event.type == "task_started":
            self._begin_turn(event.turn_id)
        elif event.info and event.info.total_token_usage:
            self._read_token_count(event.info, event.info.total_token_usage, batch)
        elif event.info and event.info.last_token_usage and not self.pairing.records:
            raise ValueError("without a total, a token count cannot be told from its repeats")
        elif event.type == "exec_command_end" and event.call_id:
            self._read_execution(event, event.call_id, event.turn_id, batch)
        elif event.item and event.item.type in ("CommandExecution", "McpToolCall"):
            self._read_execution(event.item, event.item.id, event.turn_id, batch)
        elif event.type == "patch_apply_end":
            self.patches.keep(event, event.call_id or "", batch)
        elif event.item and event.item.type == "FileChange":
            self.patches.keep(event.item, event.item.id, batch)
        elif event.type == "thread_rolled_back":
            if 0 < event.num_turns <= len(self.before_prompts):
                self.thread.restart(self.before_prompts[-event.num_turns])
                del self.before_prompts[-event.num_turns :]
        elif event.thread_settings:
            self.model = event.thread_settings.model or self.model
            self.tier = event.thread_settings.service_tier or ""
            self._move_to(event.thread_settings.cwd, batch)
        elif event.thread_name and not self.replaying:
            title = indexed_title(path, self.session_id) or event.thread_name
            batch.sessions[self.session_id].title = title

    def _read_token_count(self, count: rows.TokenCount, total: rows.Tokens, batch: Batch) -> None:
        self.window = count.model_context_window or self.window
        self._note_usage(count.last_token_usage)
        before, self.total = self.total, total
        # The event is repeated, and only a new total means a new request.
        if total != before and not self.has_usage_records:
            last = count.last_token_usage
            usage = last.usage() if last else total.usage(less=before)
            if (usage.context or usage.output) and self.pairing.is_new_count(usage, total):
                self._charge(entry_id(self.session_id, total, self.written_at), None, usage, batch)

    def _note_usage(self, tokens: rows.Tokens | None) -> None:
        """For a subclass: called for each row of usage, whether or not it is charged."""

    def _charge(self, id: str, model: str | None, usage: Usage, batch: Batch) -> None:
        if not self.replaying:
            after = self.thread.answering
            request = Request(id, self.session_id, self.at, model or self.model, usage, after)
            request.tier, request.window = self.tier, self.window
            request.folder = self.folders.own
            batch.requests.append(request)

    def _read_execution(
        self, execution: rows.Execution, call_id: str, turn: str | None, batch: Batch
    ) -> None:
        """Store output that the model did not see. The store joins it to the part that it did."""
        turn = turn if turn and self.has_turn_ids else self.turn
        output, failed = output_of(execution)
        tool = f"mcp__{execution.server}__{execution.tool}" if execution.server else "exec_command"
        arguments = arguments_json(execution)
        is_open = call_id in self.thread.open_calls
        repeat = self.repeats.get(result_id(turn, call_id), 0) if is_open else 0
        folder = self._elsewhere(execution.cwd) or self.folders.calls.get(call_id)
        if is_open:
            self.folders.note_call(call_id, folder)
        result = Entry(
            result_id(turn, call_id, repeat),
            self.session_id,
            (self.replaying and time_in(turn)) or self.at,
            "user",
            "result",
            original=output.encode(),
            position=self.position,
            tool=tool,
            call_id=call_id,
            failed=failed,
            partial=was_cut(output),
            searchable=not is_own_call(tool, arguments.decode()),
            copied=self.replaying,
            folder=folder or self.folders.current(self.replaying),
        )
        if call_id.startswith(rows.SCRIPTED_CALL):
            self.scripted.append(result.id)
            # The script's own result shows the output too.
            self.folders.note_call(next(reversed(self.thread.open_calls), ""), folder)
            id = entry_id(turn, call_id)
            call = replace(result, id=id, role="assistant", kind="call", original=arguments)
            call.failed = call.partial = False
            batch.entries.append(call)
        batch.entries.append(result)


def time_in(id: str) -> int | None:
    """When a version 7 UUID was made."""
    try:
        uuid = UUID(id)
    except ValueError:
        return None
    return uuid.int >> 80 if uuid.version == 7 else None

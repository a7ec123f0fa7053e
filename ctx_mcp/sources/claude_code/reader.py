"""Turns Claude Code's rows into records."""

from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import field

from ctx_mcp.hosts.catalog import CHANGED_OUTSIDE, CLAUDE_CODE, kind_of
from ctx_mcp.hosts.reports import REPORT
from ctx_mcp.messages.blocks import as_blocks
from ctx_mcp.messages.entries import entry_from_block
from ctx_mcp.messages.thread import Thread, keep_newest
from ctx_mcp.messages.usage import AnthropicUsage
from ctx_mcp.projects import path_key
from ctx_mcp.records import Batch, Entry, FileRecord, Json, Role, Session, Sighting, entry_id
from ctx_mcp.sources.claude_code.other_files import (
    folders_of_copies,
    main_project,
    parent_project,
    recover,
    subagent_folder,
)
from ctx_mcp.sources.claude_code.queue import Queue
from ctx_mcp.sources.claude_code.replies import Replies
from ctx_mcp.sources.claude_code.rows import (
    NOT_A_MODEL,
    Attachment,
    Origin,
    Row,
    decode_changed_file,
    decode_queue_row,
    decode_row,
)
from ctx_mcp.sources.reader import Reader

HOST = CLAUDE_CODE.name

_HOSTS_OWN_CALLS = "model-calls"
"""The name that Claude Code files its own model calls under, as if they were a subagent's."""


class ClaudeCodeReader(Reader, omit_defaults=True, dict=True):
    project: str | None = None
    parents: dict[str, str | None] = field(default_factory=dict)
    """The projects of the sessions that this one was forked from."""
    named_by_user: bool = False
    threads: dict[str, Thread] = field(default_factory=dict)
    """Each subagent's thread, and the main thread under ""."""
    sidechains: dict[str, str] = field(default_factory=dict)
    """Each recent row's subagent, since old versions mix unnamed subagents into the main file."""
    before_prompts: dict[str, str | None] = field(default_factory=dict)
    """The context's end at each prompt, by the prompt's parent row. A rewind returns to one."""
    models_asked: dict[str, str] = field(default_factory=dict)
    """The model of each of the host's own calls, by purpose. The row with the usage omits it."""
    last_request: str | None = None
    replies: Replies = field(default_factory=Replies)
    queue: Queue = field(default_factory=Queue)
    folder: str | None = None
    """Where the latest row was written, if not in the project's folder."""
    call_folders: dict[str, str] = field(default_factory=dict)
    """The same for each call that awaits its result."""
    past_copies: bool = False
    """The session has made a request of its own, so no rows of a parent's are left."""
    knows_queue: bool = False
    """False in a state that the first release saved. The reread finds such a file's prompts."""

    def __post_init__(self) -> None:
        self.knows_queue |= self.session is None

    @cached_property
    def _copies(self) -> dict[Path, dict[str | None, str]]:
        return {}

    @cached_property
    def _subagent_folders(self) -> dict[str, str | None]:
        return {}

    def read(self, line: bytes, path: Path, batch: Batch) -> None:
        row = decode_row(line)
        if row is None:
            return
        if row.type == "progress" and row.data and row.data.type != "agent_progress":
            self._agent_of(row)  # The row holds nothing to store, but later rows name it as parent.
            return
        self.note_time(row.timestamp)
        self.session = row.session_id or self.session or path.name.partition(".")[0]
        if self.project is None and row.cwd:
            self.project = main_project(path) or row.cwd
        if (parent := row.request_session_id) and parent not in self.parents:
            self.parents[parent] = parent_project(path, parent)
        session = self._session_in(batch, self.session)
        agent = self._agent_of(row)
        if isinstance(row.git_branch, str) and not agent:
            session.branch = "" if row.git_branch == "HEAD" else row.git_branch
        if row.cwd:
            folder = row.cwd if self.past_copies else self._first_written_in(row, path)
            self.folder = None if folder == self.project else folder
        if row.type == "progress":
            # Old versions put a subagent's rows in progress rows, and some appear nowhere else.
            if row.data and (inner := decode_row(row.data.message)):
                self._read_progress(inner, row.data.agent_id or "unnamed", path, batch)
        elif row.attachment:
            self._read_attachment(row, row.attachment, agent, path, batch)
        elif row.type == "queue-operation" and self.knows_queue:
            self.queue.read(decode_queue_row(line), session.id, self.at, self.folder, path, batch)
        elif row.subtype == "compact_boundary":
            if not agent:
                self.queue.chain_taken(self._thread(""), self.at)
            self._thread(agent).restart()
        elif row.custom_title or (row.ai_title and not self.named_by_user):
            session.title = row.custom_title or row.ai_title
            self.named_by_user = bool(row.custom_title)
        else:
            self._read_message(row, agent, path, batch)
        if self.queue.taken:
            self.queue.store_taken(self._thread(""), path, batch)

    def _first_written_in(self, row: Row, path: Path) -> str | None:
        if path not in self._copies:
            self._copies[path] = folders_of_copies(path)
        parent_folder = row.copied_from and self.parents.get(row.copied_from)
        return self._copies[path].get(row.uuid) or parent_folder or row.cwd

    def _read_progress(self, row: Row, agent: str, path: Path, batch: Batch) -> None:
        entries, requests, own_folder = len(batch.entries), len(batch.requests), self.folder
        self.note_time(row.timestamp)
        if agent not in self._subagent_folders:
            self._subagent_folders[agent] = subagent_folder(path, self.session_id, agent)
        if folder := row.cwd or self._subagent_folders[agent]:
            self.folder = None if folder == self.project else folder
        try:
            self._read_message(row, agent, path, batch)
        finally:
            self.folder = own_folder
        # Progress rows have gaps, so the order in the subagent's own file overrides this.
        for entry in batch.entries[entries:]:
            entry.copied = True
        for request in batch.requests[requests:]:
            assert request.sighting
            request.sighting.copied = True

    def _session_in(self, batch: Batch, id: str) -> Session:
        session = batch.sessions.get(id) or batch.sessions.setdefault(id, Session(id, HOST))
        session.project = session.project or self.parents.get(id) or self.project
        return session

    def _agent_of(self, row: Row) -> str:
        if not row.is_sidechain or row.agent_id:
            return row.agent_id or ""
        uuid = row.uuid or "unnamed"
        agent = self.sidechains[uuid] = self.sidechains.get(row.parent_uuid or "", uuid[:8])
        keep_newest(self.sidechains, 256)
        return agent

    def _thread(self, agent: str) -> Thread:
        if agent not in self.threads:
            self.threads[agent] = Thread()
        return self.threads[agent]

    def _read_message(self, row: Row, agent: str, path: Path, batch: Batch) -> None:
        message = row.message
        if message is None or row.type not in ("user", "assistant"):
            return
        role: Role = "user" if row.type == "user" else "assistant"
        blocks = as_blocks(message.content)
        entries = self._entries(row, role, blocks, agent)
        if message.model == NOT_A_MODEL or row.is_meta or not _is_human(row.origin):
            _disown(entries, "user", "assistant")
        if row.is_compact_summary:
            for entry in entries:
                entry.kind = "summary"
        usage = message.usage if role == "assistant" and message.model != NOT_A_MODEL else None
        is_prompt = role == "user" and "user" in [entry.kind for entry in entries]
        sighting, began, starts_turn = None, self.at, False
        if usage:
            sighting, began, starts_turn = self.replies.read(row, usage, entries, agent, self.at)
        elif role == "user":
            self.replies.note_input(agent, is_prompt=is_prompt)
        if is_prompt:
            starts_turn = not self.queue.note_row(blocks, path, batch, is_attachment=False)
        elif role == "user" and not agent and isinstance(message.content, str):
            self.queue.dequeued = 0  # What left the queue was the host's.
        if agent != _HOSTS_OWN_CALLS:
            thread = self._thread(agent)
            follows_queued = starts_turn and not agent and self.queue.chain_taken(thread, self.at)
            if is_prompt and row.parent_uuid:
                self._follow_rewind(row.parent_uuid)
            if follows_queued and entries and thread.last:
                batch.parents[entries[0].id] = thread.last  # A fork copies no queue rows.
            self._add(entries, agent, batch)
        for entry in entries:
            if entry.kind == "result" and entry.tool != REPORT:
                recover(entry, row.tool_use_result, path)
                batch.saved_bytes += len(entry.original or b"")
                if kind_of(entry.tool or "") == "change":
                    _keep_change(entry, bytes(row.tool_use_result), batch)
        if usage and sighting:
            self.past_copies = self.past_copies or not (agent or sighting.copied)
            self.last_request = row.request_id
            id = message.id or row.request_id
            purpose = "compaction" if agent.startswith("acompact") else ""
            self._charge(row, id, message.model, usage, agent, purpose, sighting, began, batch)

    def _read_attachment(
        self, row: Row, attachment: Attachment, agent: str, path: Path, batch: Batch
    ) -> None:
        if attachment.type == "edited_text_file" and (last := self._thread(agent).last):
            changed = str(attachment.filename)
            batch.file_records.append(FileRecord(last, changed, "{}", CHANGED_OUTSIDE))
        if attachment.type == "model_call":
            source = str(msgspec.json.decode(attachment.source))
            came = attachment.came
            if attachment.sent and attachment.sent.model:
                self.models_asked[source] = attachment.sent.model
            if came and came.usage and (came.request_id or "") != self.last_request:
                model = came.model or self.models_asked.get(source)
                purpose = "compaction" if source == "compact" else source
                seen = Sighting([entry_id(came.usage.usage().context)])
                self._charge(
                    row, came.request_id, model, came.usage, "", purpose, seen, self.at, batch
                )
        elif attachment.type == "queued_command":
            # What the user typed while the model was working.
            blocks = as_blocks(attachment.prompt)
            entries = self._entries(row, "user", blocks, agent)
            if any(entry.kind == "user" for entry in entries):
                self.queue.note_row(blocks, path, batch, is_attachment=True)
            if attachment.command_mode != "prompt" or not _is_human(attachment.origin):
                _disown(entries, "user")
            self._add(entries, agent, batch)
        elif row.rendered and agent != _HOSTS_OWN_CALLS:
            blocks = [block for message in row.rendered for block in as_blocks(message.content)]
            entries = self._entries(row, "user", blocks, agent)
            for entry in entries:
                entry.kind, entry.searchable = "system", False
            self._add(entries, agent, batch)

    def _entries(self, row: Row, role: Role, blocks: list[Json], agent: str) -> list[Entry]:
        key = row.uuid or f"{self.session_id}@{self.written_at}:{role}"
        entries = [
            entry_from_block(block, role, f"{key}:{index}", self.session_id, self.at)
            for index, block in enumerate(blocks)
        ]
        if agent:
            # A subagent's prompt was written by a model.
            _disown(entries, "user")
        return entries

    def _add(self, entries: list[Entry], agent: str, batch: Batch) -> None:
        thread = self._thread(agent)
        for entry in entries:
            # The host writes a row for each block, and sends neighbours of one role as one message.
            entry.agent, entry.continues = agent, entry.role == thread.last_role
            entry.folder = self.folder
            if entry.call_id and (self.folder or self.call_folders):
                self._follow_call(entry, entry.call_id)
            batch.entries.append(thread.add(entry))

    def _follow_call(self, entry: Entry, call_id: str) -> None:
        """A command may leave the folder where it began, and its result's row names the last."""
        if entry.kind == "call" and entry.folder:
            self.call_folders[call_id] = entry.folder
            keep_newest(self.call_folders, 256)
        elif entry.kind == "result":
            began = self.call_folders.pop(call_id, None)
            # An entry has one folder, and one outside the project says more than one inside.
            if began and not (entry.folder and _is_within(began, self.project or "")):
                entry.folder = began

    def _follow_rewind(self, parent_row: str) -> None:
        thread = self._thread("")
        before = self.before_prompts.setdefault(parent_row[-12:], thread.last)
        if before != thread.last:
            thread.restart(before)
        keep_newest(self.before_prompts, 256)

    def _charge(
        self,
        row: Row,
        id: str | None,
        model: str | None,
        usage: AnthropicUsage,
        agent: str,
        purpose: str,
        sighting: Sighting,
        at: int,
        batch: Batch,
    ) -> None:
        id = id or row.uuid or f"{self.session}@{self.written_at}"
        payer = self._session_in(batch, row.request_session_id or self.session_id)
        if payer.id != self.session:
            batch.sessions[self.session_id].forked_from = payer.id
        after = self._thread(agent).answering
        requests = usage.requests(id, payer.id, at, model or "unknown", after, agent)
        requests[0].purpose = purpose
        for request in requests:
            request.sighting = sighting
            request.folder = None if self.folder == payer.project else self.folder
        batch.requests += requests


def _keep_change(result: Entry, details: bytes, batch: Batch) -> None:
    if details.startswith(b"{"):
        named = decode_changed_file(details)
        if isinstance(path := named.filePath or named.notebook_path, str):
            batch.file_records.append(FileRecord(result.id, path, details.decode(errors="replace")))


def _is_within(folder: str, project: str) -> bool:
    return path_key(folder).startswith(path_key(project))


def _is_human(origin: Origin | None) -> bool:
    return origin is None or origin.kind == "human"


def _disown(entries: list[Entry], *kinds: str) -> None:
    for entry in entries:
        if entry.kind in kinds:
            entry.kind = "system"

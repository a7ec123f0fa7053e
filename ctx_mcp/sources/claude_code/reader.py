"""Turns Claude Code's rows into records."""

from pathlib import Path

import msgspec
from msgspec import field

from ctx_mcp.hosts.catalog import CLAUDE_CODE
from ctx_mcp.messages.blocks import as_blocks
from ctx_mcp.messages.entries import entry_from_block
from ctx_mcp.messages.thread import Thread, keep_newest
from ctx_mcp.messages.usage import AnthropicUsage
from ctx_mcp.records import Batch, Entry, Json, Role, Session
from ctx_mcp.sources.claude_code.other_files import main_project, parent_project, recover
from ctx_mcp.sources.claude_code.rows import Attachment, Origin, Row, decode_row
from ctx_mcp.sources.reader import Reader

HOST = CLAUDE_CODE.name

_HOSTS_OWN_CALLS = "model-calls"
"""The name that Claude Code files its own model calls under, as if they were a subagent's."""
_NOT_A_MODEL = "<synthetic>"


class ClaudeCodeReader(Reader, omit_defaults=True):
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
        if row.type == "progress":
            # Old versions put a subagent's rows in progress rows, and some appear nowhere else.
            if row.data and (inner := decode_row(row.data.message)):
                known = len(batch.entries)
                self.note_time(inner.timestamp)
                self._read_message(inner, row.data.agent_id or "unnamed", path, batch)
                # Progress rows have gaps, so the order in the subagent's own file overrides this.
                for entry in batch.entries[known:]:
                    entry.copied = True
        elif row.attachment:
            self._read_attachment(row, row.attachment, agent, batch)
        elif row.subtype == "compact_boundary":
            self._thread(agent).restart()
        elif row.custom_title or (row.ai_title and not self.named_by_user):
            session.title = row.custom_title or row.ai_title
            self.named_by_user = bool(row.custom_title)
        else:
            self._read_message(row, agent, path, batch)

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
        entries = self._entries(row, role, as_blocks(message.content), agent)
        if message.model == _NOT_A_MODEL or row.is_meta or not _is_human(row.origin):
            _disown(entries, "user", "assistant")
        if row.is_compact_summary:
            for entry in entries:
                entry.kind = "summary"
        if agent != _HOSTS_OWN_CALLS:
            if row.parent_uuid and any(entry.kind == "user" for entry in entries):
                self._follow_rewind(row.parent_uuid)
            self._add(entries, agent, batch)
        for entry in entries:
            if entry.kind == "result":
                recover(entry, row.tool_use_result, path)
                batch.saved_bytes += len(entry.original or b"")
        if role == "assistant" and message.usage and message.model != _NOT_A_MODEL:
            self.last_request = row.request_id
            id = message.id or row.request_id
            purpose = "compaction" if agent.startswith("acompact") else ""
            self._charge(row, id, message.model, message.usage, agent, purpose, batch)

    def _read_attachment(self, row: Row, attachment: Attachment, agent: str, batch: Batch) -> None:
        if attachment.type == "model_call":
            source = str(msgspec.json.decode(attachment.source))
            came = attachment.came
            if attachment.sent and attachment.sent.model:
                self.models_asked[source] = attachment.sent.model
            if came and came.usage and (came.request_id or "") != self.last_request:
                model = came.model or self.models_asked.get(source)
                purpose = "compaction" if source == "compact" else source
                self._charge(row, came.request_id, model, came.usage, "", purpose, batch)
        elif attachment.type == "queued_command":
            # What the user typed while the model was working.
            entries = self._entries(row, "user", as_blocks(attachment.prompt), agent)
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
            batch.entries.append(thread.add(entry))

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
        batch: Batch,
    ) -> None:
        id = id or row.uuid or f"{self.session}@{self.written_at}"
        payer = self._session_in(batch, row.request_session_id or self.session_id).id
        if payer != self.session:
            batch.sessions[self.session_id].forked_from = payer
        after = self._thread(agent).answering
        requests = usage.requests(id, payer, self.at, model or "unknown", after, agent)
        requests[0].purpose = purpose
        batch.requests += requests


def _is_human(origin: Origin | None) -> bool:
    return origin is None or origin.kind == "human"


def _disown(entries: list[Entry], *kinds: str) -> None:
    for entry in entries:
        if entry.kind in kinds:
            entry.kind = "system"

"""Recovers the prompts that stand only in `queue-operation` rows.

What the user types during a turn is enqueued. It leaves the queue by `dequeue`, and then has a user
row; by `popAll`, back into the editor; or by `remove`, when the model takes it in mid-turn. Only
some versions then write it a row. So a removed prompt is stored at once, and withdrawn if its own
row follows.
"""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from zlib import crc32

from msgspec import Struct, field

from ctx_mcp.hosts.boilerplate import own_words
from ctx_mcp.messages.blocks import as_blocks
from ctx_mcp.messages.entries import entry_from_block
from ctx_mcp.messages.thread import Thread
from ctx_mcp.records import Batch, Entry, Json
from ctx_mcp.sources.claude_code.other_files import lines_with
from ctx_mcp.sources.claude_code.rows import QueueRow, decode_queue_row

_KEPT = 64
_UNSENT = ("popAll", "popOne")
_SENT_REASONS = ("absorbed", "delivered")
# The host queues its notifications too, and a slash command always waits for the turn's end.
_NO_PROMPT = re.compile(r'\s*(?:<[a-z]+-[a-z-]+[ >]|\{"task_id"|/[\w:-]+(?:\s|$))')


class _Prompt(Struct, omit_defaults=True):
    checksum: int
    has_row: bool = False
    key: str = ""
    """This and the fields below are set once the model has taken the prompt."""
    session: str = ""
    at: int = 0
    folder: str | None = None
    parent: str | None = None
    continues: bool = False
    entries: list[str] = field(default_factory=list)


class Queue(Struct, omit_defaults=True, dict=True):
    """Only checksums are saved. A later read finds a prompt's text in the file again."""

    waiting: list[_Prompt] = field(default_factory=list)
    taken: list[_Prompt] = field(default_factory=list)
    """Stored beside the chain, since the running tools' results may still come before them."""
    chained: list[_Prompt] = field(default_factory=list)
    dequeued: int = 0
    unqueued: list[int] = field(default_factory=list)
    """The prompts since the last reply whose own row came before any queue row."""

    @cached_property
    def _blocks(self) -> dict[int, list[Json]]:
        return {}

    def read(
        self, row: QueueRow, session: str, at: int, folder: str | None, path: Path, batch: Batch
    ) -> None:
        if row.operation == "dequeue":
            self.dequeued += 1
            return
        checksum = None
        if row.content:
            blocks = as_blocks(row.content)
            text = _text_of(blocks)
            if not own_words(text) or _NO_PROMPT.match(text):
                return
            checksum = _checksum(blocks)
            self._blocks[checksum] = blocks
        if row.operation == "enqueue" and checksum is not None:
            has_row = checksum in self.unqueued
            if has_row:
                self.unqueued.remove(checksum)
            self.waiting = [*self.waiting[-_KEPT:], _Prompt(checksum, has_row)]
        elif row.operation in _UNSENT and checksum is None:
            self.waiting = []
        elif row.operation in _UNSENT:
            if not _pop(self.waiting, checksum):
                self._take_back(checksum, path, batch)
        elif row.operation == "remove":
            prompt = _pop(self.waiting, checksum) or (checksum and _Prompt(checksum))
            was_sent = row.reason is None or row.reason.startswith(_SENT_REASONS)
            if prompt and was_sent and not prompt.has_row:
                twins = sum(each.checksum == prompt.checksum for each in self.taken)
                prompt.key = f"{session}@{at}:queued:{twins}"
                prompt.session, prompt.at, prompt.folder = session, at, folder
                self.taken.append(prompt)

    def note_row(
        self, blocks: list[Json], path: Path, batch: Batch, *, is_attachment: bool
    ) -> bool:
        """Take note of a prompt's own row. False if the prompt did not come through the queue."""
        checksum = _checksum(blocks)
        dequeued, self.dequeued = self.dequeued, 0
        unwritten = (each for each in self.waiting if not each.has_row)
        waiting = next((each for each in unwritten if each.checksum == checksum), None)
        if waiting and dequeued:
            self.waiting.remove(waiting)
        elif _pop_entries(self.taken, checksum, batch):
            pass
        elif waiting:
            waiting.has_row = True
        elif (dequeued or is_attachment) and self._take_back(checksum, path, batch):
            pass
        elif dequeued:
            # The host changed the text, or joined several prompts.
            if not own_words(_text_of(blocks)).startswith("/"):
                del self.waiting[:dequeued]
        else:
            self.unqueued = [*self.unqueued[-_KEPT:], checksum]
            if not is_attachment:
                self.waiting = []  # The host was idle, so its queue was empty.
            return False
        return True

    def store_taken(self, thread: Thread, path: Path, batch: Batch) -> None:
        """Store the taken prompts as the end of the context, without moving the thread on."""
        beside = Thread(thread.last, thread.last_role)
        for prompt in self.taken:
            if not prompt.entries or prompt.parent != beside.last:
                self._store(prompt, beside, path, batch)
            else:
                beside.last, beside.last_role = prompt.entries[-1], "user"

    def chain_taken(self, thread: Thread, at: int) -> bool:
        """The next entry, of the time `at`, follows the prompts taken by then. False if none."""
        self.unqueued, self.dequeued = [], 0
        last = thread.last
        while self.taken and self.taken[0].at <= at:
            prompt = self.taken.pop(0)
            if prompt.entries:
                thread.last, thread.last_role = prompt.entries[-1], "user"
                self.chained = [*self.chained[-_KEPT:], prompt]
        return thread.last != last

    def _take_back(self, checksum: int | None, path: Path, batch: Batch) -> bool:
        """A `remove` with no content was taken for this prompt, or its own row came late."""
        if _pop_entries(self.taken, checksum, batch):
            return True
        if prompt := _pop(self.chained, checksum):
            # Later entries name it as their parent, so it stays, as the host's.
            before = Thread(prompt.parent, "user" if prompt.continues else None)
            for entry in self._store(prompt, before, path, batch):
                entry.kind, entry.searchable = "system", False
        return prompt is not None

    def _store(self, prompt: _Prompt, thread: Thread, path: Path, batch: Batch) -> list[Entry]:
        if prompt.checksum not in self._blocks:
            self._recall(prompt.checksum, path)
        entries = [
            entry_from_block(block, "user", f"{prompt.key}:{index}", prompt.session, prompt.at)
            for index, block in enumerate(self._blocks.get(prompt.checksum, ()))
        ]
        if not entries:
            return []  # The file does not yield the text again, so what is stored stays.
        batch.withdraw(prompt.entries)
        prompt.parent, prompt.continues = thread.last, thread.last_role == "user"
        prompt.entries = [entry.id for entry in entries]
        for entry in entries:
            entry.folder, entry.continues = prompt.folder, thread.last_role == "user"
            batch.entries.append(thread.add(entry))
        return entries

    def _recall(self, checksum: int, path: Path) -> None:
        self._blocks[checksum] = []
        for line in lines_with(path, b'"queue-operation"'):
            with suppress(ValueError):
                blocks = as_blocks(decode_queue_row(line).content)
                if _checksum(blocks) == checksum:
                    self._blocks[checksum] = blocks
                    return


def _pop(prompts: list[_Prompt], checksum: int | None) -> _Prompt | None:
    """The oldest with this checksum, or of all."""
    for index, prompt in enumerate(prompts):
        if checksum in (None, prompt.checksum):
            return prompts.pop(index)
    return None


def _pop_entries(prompts: list[_Prompt], checksum: int | None, batch: Batch) -> bool:
    prompt = _pop(prompts, checksum)
    if prompt:
        batch.withdraw(prompt.entries)
    return prompt is not None


def _text_of(blocks: list[Json]) -> str:
    return "\n".join(str(block["text"]) for block in blocks if "text" in block)


def _checksum(blocks: list[Json]) -> int:
    return crc32(own_words(_text_of(blocks)).encode(errors="replace"))

"""Recorded entries and requests, as the conversations that a client would have sent."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.blocks import text_block
from ctx_mcp.messages.entries import block_from_entry
from ctx_mcp.messages.history import history_of
from ctx_mcp.records import Batch, Entry, Json, Request
from ctx_mcp.store.sightings import Ledger
from ctx_mcp.sync.importing import find_transcripts, read_records


class RecordedRequest(Struct):
    request: Request
    at: int
    """When the request was sent. `request.at` is the time of the answer."""
    messages: list[Json]
    """A message that several requests have in common is the same object in each."""
    reply: list[Json]


class Recording(Struct):
    """A session's main thread, or one subagent's."""

    name: str
    steps: list[RecordedRequest]
    entries: dict[str, Entry]
    blocks: dict[str, Json]
    """By entry id: the block that stands for the entry in the messages."""


def read_recordings(paths: Sequence[Path], skipped: dict[str, str]) -> Iterator[Recording]:
    """Each request is in only one recording. `skipped` gets the reason for each unread file."""
    found = find_transcripts(paths)
    skipped |= found.problems
    taken: set[str] = set()
    ledger = Ledger(())
    # A subagent's own file is fuller than the reports of it in its session's file.
    for path in sorted(found.transcripts, key=lambda path: (-len(Path(path).parts), path)):
        try:
            batch = read_records(found.transcripts[path])
            # Separate replies may have been given one id.
            batch.requests = [replace(each, id=ledger.add(each, None)) for each in batch.requests]
            yield from _recordings_in(batch, taken)
        except CtxError as error:
            skipped[path] = str(error)


def _recordings_in(batch: Batch, taken: set[str]) -> Iterator[Recording]:
    """The recordings in one file. Requests in `taken` are skipped, and the rest are added to it."""
    entries: dict[str, Entry] = {}
    replies: dict[str | None, Entry] = {}
    for entry in batch.entries:
        # A parent comes before its child, so keeping an id's first entry rules out cycles.
        if entries.setdefault(entry.id, entry) is entry and entry.role == "assistant":
            replies.setdefault(entry.parent, entry)
    threads: dict[str, list[RecordedRequest]] = defaultdict(list)
    histories = _Histories(entries)
    for request in _final_requests(batch):
        if request.id in taken or request.purpose or request.after not in entries:
            continue
        messages, at = histories.ending_at(request.after)
        if messages[-1]["role"] != "user":
            continue
        taken.add(request.id)
        reply, last = [], request.after
        while following := replies.get(last):
            reply.append(block_from_entry(_as_sent(following)))
            last = following.id
        name = f"{request.session}/{request.agent}" if request.agent else request.session
        steps = threads[name]
        sent_at = max(at, steps[-1].at if steps else 0)
        steps.append(RecordedRequest(request, sent_at, messages, reply))
    return (Recording(name, steps, entries, histories.blocks) for name, steps in threads.items())


def _final_requests(batch: Batch) -> list[Request]:
    """A streamed answer is recorded several times, and its output count only grows."""
    final: dict[str, Request] = {}
    for request in batch.requests:
        first = final.setdefault(request.id, request)
        if request.usage.output > first.usage.output:
            first.usage = request.usage
    return list(final.values())


class _Histories:
    """Builds each message once, however many requests hold it."""

    def __init__(self, entries: dict[str, Entry]) -> None:
        self._entries = entries
        self._built: dict[str | None, tuple[list[Json], int]] = {}
        self.blocks: dict[str, Json] = {}
        """The blocks of the messages, by entry id."""

    def ending_at(self, last: str) -> tuple[list[Json], int]:
        """The messages up to an entry, and the time of the latest entry among them."""
        chain: list[Entry] = []
        link: str | None = last
        while link in self._entries:
            if link in self._built and (not chain or chain[-1].role == "assistant"):
                break
            chain.append(self._entries[link])
            link = chain[-1].parent
        earlier, at = self._built.get(link, ([], 0))
        added = history_of(list(map(_as_sent, reversed(chain))), was_sent=True)
        for message, entries in zip(added.messages, added.entries, strict=True):
            for block, entry in zip(message["content"], entries, strict=True):
                self.blocks.setdefault(entry.id, block)
        messages = earlier + added.messages
        if not messages or messages[0]["role"] != "user":
            messages.insert(0, {"role": "user", "content": [text_block("[Not recorded]")]})
        self._built[last] = messages, max([at, *(entry.at for entry in chain)])
        return self._built[last]


def _as_sent(entry: Entry) -> Entry:
    """Hosts send adjacent entries of one role as one message, and their own text as the user's."""
    sent = replace(entry, continues=True, role="assistant" if entry.role == "assistant" else "user")
    if entry.kind == "thinking":
        # Thoughts are told apart by their signatures, which published transcripts may lack.
        block = entry.block or {"type": "thinking"}
        signature = block.get("signature") or block.get("encrypted_content") or ""
        sent.block = block | {"signature": signature + entry.id}
    return sent

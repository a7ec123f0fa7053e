"""Recorded entries and requests, as the conversations that a client would have sent."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from msgspec import Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.blocks import result_text, text_block
from ctx_mcp.messages.entries import block_from_entry
from ctx_mcp.records import Batch, Entry, Json, Request
from ctx_mcp.sync.importing import find_transcripts, read_records

_NOT_RECORDED = "[Not recorded]"


class Step(Struct):
    """One recorded request."""

    request: Request
    at: int
    """When it was sent. The request's own time is that of the answer."""
    messages: list[Json]
    """Steps share the very objects of the messages that they have in common."""
    reply: list[Json]


class Conversation(Struct):
    """A session's main thread, or one subagent's."""

    name: str
    steps: list[Step]


def read_recordings(paths: Sequence[Path], skipped: dict[str, str]) -> Iterator[Conversation]:
    """Each request is in one of them. `skipped` is told why any file could not be read."""
    found = find_transcripts(paths)
    skipped |= found.problems
    taken: set[str] = set()
    # A subagent's own file is fuller than the reports of it in its session's file.
    for path in sorted(found.transcripts, key=lambda path: (-len(Path(path).parts), path)):
        try:
            yield from _recordings_in(read_records(found.transcripts[path]), taken)
        except CtxError as error:
            skipped[path] = str(error)


def _recordings_in(batch: Batch, taken: set[str]) -> Iterator[Conversation]:
    """Those of one file. Requests in `taken` are skipped, and the others are added to it."""
    entries: dict[str, Entry] = {}
    replies: dict[str | None, Entry] = {}
    for entry in batch.entries:
        # A parent comes before its child, so keeping an id's first entry rules out cycles.
        if entries.setdefault(entry.id, entry) is entry and entry.role == "assistant":
            replies.setdefault(entry.parent, entry)
    threads: dict[str, list[Step]] = defaultdict(list)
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
            reply.append(following)
            last = following.id
        name = f"{request.session}/{request.agent}" if request.agent else request.session
        steps = threads[name]
        steps.append(Step(request, max(at, steps[-1].at if steps else 0), messages, _blocks(reply)))
    return (Conversation(name, steps) for name, steps in threads.items())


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
        messages = list(earlier)
        for is_reply, run in groupby(reversed(chain), lambda entry: entry.role == "assistant"):
            blocks = _blocks(run)
            if not is_reply:
                blocks = _paired(blocks, messages[-1]["content"] if messages else [])
            elif not messages:
                messages.append({"role": "user", "content": [text_block(_NOT_RECORDED)]})
            role = "assistant" if is_reply else "user"
            messages.append({"role": role, "content": blocks or [text_block(_NOT_RECORDED)]})
        self._built[last] = messages, max([at, *(entry.at for entry in chain)])
        return self._built[last]


def _blocks(entries: Iterable[Entry]) -> list[Json]:
    blocks = []
    for entry in entries:
        block = block_from_entry(entry)
        if block["type"] == "thinking":
            # Thoughts are told apart by their signatures, which published transcripts may lack.
            sealed = block.get("signature") or block.get("encrypted_content") or ""
            block["signature"] = sealed + entry.id
        if block["type"] != "text" or block["text"].strip():
            blocks.append(block)
    return blocks


def _paired(blocks: list[Json], previous: list[Json]) -> list[Json]:
    """Transcripts lose rows, and hosts mend what they send: each call gets one result, first."""
    results = {block["tool_use_id"]: block for block in blocks if block["type"] == "tool_result"}
    answers = [
        results.pop(
            call["id"], {"type": "tool_result", "tool_use_id": call["id"], "content": _NOT_RECORDED}
        )
        for call in previous
        if call["type"] == "tool_use"
    ]
    orphans = [text_block(text) for text in map(result_text, results.values()) if text.strip()]
    return [*answers, *orphans, *(block for block in blocks if block["type"] != "tool_result")]

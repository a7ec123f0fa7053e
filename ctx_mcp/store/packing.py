"""Turns a batch into rows. It needs no store, so it can run beside the writer, even in another
process."""

from collections.abc import Iterable, Iterator, Set
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from ctx_mcp.errors import CtxError
from ctx_mcp.hosts.boilerplate import own_words
from ctx_mcp.records import Batch, Entry, FileRecord, Request, Session
from ctx_mcp.store.chunks import Chunk, count_lines, split, unpack
from ctx_mcp.store.corrections import PROMPT_KEPT
from ctx_mcp.store.entries import FIELDS, fill_texts
from ctx_mcp.store.merge import merge
from ctx_mcp.store.requests import without_repeats
from ctx_mcp.text import layout

MAX_RESULT_BYTES = 512_000_000
_PACK_AHEAD_BYTES = 4_000_000

_fields_of = attrgetter(*FIELDS)
_AT, _FOLDER = FIELDS.index("at"), FIELDS.index("folder")

Link = tuple[str, str, int]
"""Session id, entry id and time."""


class PackedEntry(Struct, array_like=True, gc=False):
    columns: tuple[Any, ...]
    """The columns of `entries` after `n`: the `FIELDS`, and then the sizes."""
    id: str
    stub_of: str | None
    has_original: bool
    copied: bool
    packed_chunks: list[Chunk]
    large: Any = None
    """The `Entry` of a large text, which is cut up while it is written, so memory stays flat."""

    @property
    def at(self) -> int:
        return int(self.columns[_AT])

    @property
    def folder(self) -> str | None:
        folder: str | None = self.columns[_FOLDER]
        return folder

    def chunks(self) -> Iterable[Chunk]:
        return _chunks(self.large, _seen(self.large)) if self.large else self.packed_chunks

    def unpacked(self) -> Entry:
        fields = dict(zip(FIELDS, self.columns, strict=False))
        entry: Entry = self.large or Entry(session="", **fields)
        pieces: dict[str, list[bytes]] = {}
        for chunk in self.packed_chunks:
            pieces.setdefault(chunk.part, []).append(unpack(chunk.packed, chunk.body)[: chunk.size])
        fill_texts(entry, pieces, with_original=self.has_original and not self.large)
        return entry


class Revisions(Struct):
    """What lets a batch change entries and requests that are stored already."""

    withdrawn: list[str] = field(default_factory=list)
    parents: dict[str, str] = field(default_factory=dict)
    """These two are as in a `Batch`."""
    version: int | None = None
    """That of the reader that gave the records. None if no file did."""


class Packed(Struct):
    """A batch with the slow work done, ready for a short transaction."""

    sessions: dict[str, Session]
    entries: list[PackedEntry]
    links: list[Link]
    requests: list[Request]
    prompts: list[tuple[str, str, str]]
    """Session id, entry id and the start of what the user wrote. The first is the default title."""
    folders: set[str]
    """Every folder that the entries and requests name."""
    revisions: Revisions = field(default_factory=Revisions)
    file_records: list[FileRecord] = field(default_factory=list)

    @property
    def record_count(self) -> int:
        return len(self.links) + len(self.requests)

    def without(self, links: list[Link], requests: list[Request], titles: Set[str]) -> "Packed":
        """The sessions in `titles` lose title and branch, which may come from what is left out."""
        if not (links or requests or titles):
            return self
        refused, unpaid = set(links), set(map(id, requests))
        kept = [link for link in self.links if link not in refused]
        pairs = {link[:2] for link in kept}
        ids = {entry for _, entry in pairs}
        left_out = {entry for _, entry, _ in links} - ids
        untitled = {
            name: replace(each, title=None, branch="")
            for name, each in self.sessions.items()
            if name in titles
        }
        return replace(
            self,
            sessions=self.sessions | untitled,
            entries=[entry for entry in self.entries if entry.id in ids],
            links=kept,
            requests=[request for request in self.requests if id(request) not in unpaid],
            prompts=[prompt for prompt in self.prompts if prompt[:2] in pairs],
            file_records=[each for each in self.file_records if each.entry not in left_out],
        )


def pack(batch: Batch, *, portable: bool = False) -> Packed:
    """With `portable`, even large texts are chunked now, so the result can be pickled."""
    unique: dict[str, Entry] = {}
    for entry in batch.entries:
        unique[entry.id] = merge(unique[entry.id], entry) if entry.id in unique else entry
    entries = [pack_entry(entry, portable) for entry in unique.values()]
    links = [(entry.session, entry.id, entry.at) for entry in batch.entries]
    prompts = [
        (entry.session, entry.id, own_words(entry.text)[:PROMPT_KEPT])
        for entry in batch.entries
        if entry.kind == "user" and entry.text and not entry.copied
    ]
    requests, revisions = without_repeats(batch.requests), Revisions(batch.withdrawn, batch.parents)
    folders = {entry.folder for entry in unique.values() if entry.folder}
    folders.update(request.folder for request in requests if request.folder)
    return Packed(
        batch.sessions, entries, links, requests, prompts, folders, revisions, batch.file_records
    )


def pack_entry(entry: Entry, portable: bool = False) -> PackedEntry:
    seen = _seen(entry)
    whole = seen if entry.original is None else entry.original
    if len(whole) > MAX_RESULT_BYTES:
        raise CtxError(
            f"A result of {layout.size(len(whole))} is past the store's limit of"
            f" {layout.size(MAX_RESULT_BYTES)}. Write such output to a file instead."
        )
    has_original = entry.original is not None
    columns = (*_fields_of(entry), len(seen), has_original, len(whole), count_lines(whole))
    packed = PackedEntry(columns, entry.id, entry.stub_of, has_original, entry.copied, [])
    if portable or len(whole) <= _PACK_AHEAD_BYTES:
        packed.packed_chunks += _chunks(entry, seen)
    else:
        packed.large = entry
    return packed


def _seen(entry: Entry) -> bytes:
    return entry.text.encode(errors="replace")


def _chunks(entry: Entry, seen: bytes) -> Iterator[Chunk]:
    yield from split(seen, "seen", entry.searchable and entry.original is None)
    if entry.original is not None:
        yield from split(entry.original, "original", entry.searchable)
    if entry.block is not None:
        yield from split(msgspec.json.encode(entry.block), "block", False)

"""The types that everything shares. Times are milliseconds since the Unix epoch."""

import time
from hashlib import blake2b
from mmap import mmap
from operator import add
from typing import Any, Literal, Self

from msgspec import Struct, field
from msgspec.structs import astuple

Role = Literal["user", "assistant", "system"]
Kind = Literal["user", "assistant", "thinking", "call", "result", "summary", "system"]
"""`user` is only what the user wrote. What a host put in the user's turn is `system`."""

Json = dict[str, Any]

ID_LENGTH = 14

LATEST_TIME = 32_503_680_000_000
"""The year 3000. A later timestamp is treated as corrupt."""
NEVER = 2**63 - 1

_UNUSED_HASHER = blake2b(digest_size=ID_LENGTH // 2)
"""Copying it takes half the time of making one."""


def now() -> int:
    return time.time_ns() // 1_000_000


def entry_id(*parts: object) -> str:
    """A short id that depends on `parts` alone, so that it survives restarts and re-imports."""
    hasher = _UNUSED_HASHER.copy()
    hasher.update("\0".join(map(str, parts)).encode())
    return hasher.hexdigest()


class Session(Struct, gc=False):
    """One conversation, under the id that its host gave it."""

    id: str
    host: str
    project: str | None = None
    """The folder where the session began."""
    title: str | None = None
    subagent_of: str | None = None
    """Set where the host runs a subagent as a session of its own, as Codex does."""
    forked_from: str | None = None
    fork_position: int | None = None
    """Set for a fork that inherits `forked_from`'s entries before this position, with no copy."""
    started_at: int | None = None
    last_at: int | None = None
    """The store derives both times from the session's entries and requests."""
    repository: str | None = None
    """The project that the folder `project` belongs to. The store works it out."""
    project_hash: str | None = None
    """The SHA-256 of the folder, where the host records only that."""
    branch: str | None = None
    """The git branch that the host last recorded for the main thread. In a batch, None leaves the
    stored one as it is, and "" clears it."""


class Entry(Struct, gc=False):
    """One content block of a message: some text, a thought, a tool call or a tool result."""

    id: str
    session: str
    at: int
    role: Role
    kind: Kind
    text: str = ""
    """What the model saw. For a call, its input as JSON."""
    original: bytes | mmap | None = None
    """The whole output, where the model saw less of it or nothing."""
    block: Json | None = None
    """The block's other fields, such as a signature or an image, for rebuilding it exactly."""
    parent: str | None = None
    """The entry before this one in the model's context. None starts a context."""
    continues: bool = False
    """True for every block of a message but the first."""
    position: int | None = None
    """The host's own number for the row, where forks refer to it."""
    agent: str = ""
    """The subagent that the entry belongs to. Empty on the main thread."""
    tool: str | None = None
    call_id: str | None = None
    """The host's id for a tool call, on the call and on its result. Need not be unique."""
    saved_as: str | None = None
    """The name of the file that the host saved the whole output to."""
    stub_of: str | None = None
    """The entry that holds the whole of this result: a capture, or a call made by a script."""
    failed: bool = False
    partial: bool = False
    """The host cut the text before anything could save it."""
    searchable: bool = True
    copied: bool = False
    """The entry is a copy in a fork's file. The parent session's own record overrides it."""
    folder: str | None = None
    """Where the host was working, if not in the folder where the session began."""


def text_of(entry: Entry) -> str:
    """What the model saw, or the whole output if it saw none."""
    return entry.text or bytes(entry.original or b"").decode(errors="replace")


class FileRecord(Struct, gc=False):
    """What a host recorded about a change to a file, beyond what the model saw."""

    entry: str
    """The id of the call or result. The record is stored and forgotten with that entry."""
    path: str
    text: str
    """The host's own JSON, which `hosts/edits.py` interprets."""
    step: str = ""
    """Tells apart one entry's records of one file: a script may patch it several times."""


class Usage(Struct, gc=False):
    """Billed units. The token counts do not overlap."""

    input: int = 0
    """Uncached input only."""
    cache_read: int = 0
    cache_write_5m: int = 0
    cache_write_1h: int = 0
    output: int = 0
    """Reasoning tokens are included."""
    web_searches: int = 0

    @property
    def cache_write(self) -> int:
        return self.cache_write_5m + self.cache_write_1h

    @property
    def context(self) -> int:
        """All input, cached or not."""
        return self.input + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))


class Sighting(Struct, array_like=True, gc=False):
    """Where a reader saw a request whose id may not be unique: relays give replies the same one."""

    marks: list[str]
    """Hashes of rows of the reply, starting with its first row's. Records with one id are one
    request if they share a mark."""
    copied: bool = False
    """The rows are copies. The record from the thread that made the request overrides this one."""


class Request(Struct, gc=False):
    """One call to a model."""

    id: str
    session: str
    at: int
    model: str
    usage: Usage
    after: str | None = None
    """The last entry in the request's context. Parent links lead from there to the rest."""
    agent: str = ""
    purpose: str = ""
    """Empty for a step of the conversation; else "compaction", "advisor", "summary" and so on."""
    tier: str = ""
    speed: str = ""
    region: str = ""
    window: int | None = None
    """The context window, where the host states its own."""
    billed_usd: float | None = None
    """The amount that the provider reported, which overrides the list price."""
    cost_usd: float | None = None
    """Filled in by the store. None when the price is unknown."""
    context: int | None = None
    """The prompt's size, if the source states it separately. `usage` may sum several steps."""
    folder: str | None = None
    """As for an entry."""
    sighting: Sighting | None = None
    """Set by a reader, for the store. Without one, the id alone identifies the request."""

    @property
    def context_tokens(self) -> int:
        """The size of the prompt, which decides the price tier."""
        return min(self.usage.context, self.context or self.usage.context)


class Batch(Struct):
    """Records on their way to the store. Storing a batch twice changes nothing."""

    sessions: dict[str, Session] = field(default_factory=dict)
    """Every session that the entries and requests name, by id."""
    entries: list[Entry] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    saved_bytes: int = 0
    """The size of the saved outputs among the entries: a short line can bring in a large one."""
    withdrawn: list[str] = field(default_factory=list)
    """The ids of entries in earlier batches that are removed before this one is stored."""
    parents: dict[str, str] = field(default_factory=dict)
    """By entry id, a parent that overrides the one in any other file's copy of the entry."""
    file_records: list[FileRecord] = field(default_factory=list)

    def withdraw(self, ids: list[str]) -> None:
        """Take back entries that later rows have shown to be repeated or misplaced."""
        for id in ids:
            places = reversed(range(len(self.entries)))
            place = next((each for each in places if self.entries[each].id == id), None)
            if place is None:
                self.withdrawn.append(id)
            else:
                del self.entries[place]

    @classmethod
    def of(cls, session: Session, *entries: Entry) -> Self:
        return cls({session.id: session}, list(entries))

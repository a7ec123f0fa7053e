"""Decides which session a list of messages is, where the file does not say.

A hash of its start will not do: a longer export must stay the same session, while another chat
may open in just the same way. So a list is compared with those that are already stored.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from msgspec import Struct, field

from ctx_mcp.messages.lists import PROVIDERS_IDS, Linked, ParsedMessage, link_messages, time_in
from ctx_mcp.messages.reply_ids import ReplyIds
from ctx_mcp.messages.revisions import Inserted, is_inserted
from ctx_mcp.messages.shapes import Segment
from ctx_mcp.messages.thread import Thread
from ctx_mcp.records import Entry, Request, entry_id
from ctx_mcp.store import tombstones
from ctx_mcp.store.conversations import AGENT
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import host_links
from ctx_mcp.store.reply_usage import usage_of_hosts
from ctx_mcp.text.times import with_zone

HOST = "messages"
_SHORTEST_RANDOM_ID = 12


class ListPlace(Struct):
    session: str
    added: list[Entry]
    """The entries that the session lacks."""
    stored_at: int | None
    """The time of the list's last entry that is stored already, if any is."""
    mended: list[Entry]
    """Entries up to that one which the session lacks, or may hold in another form or place."""


class Forgotten(Struct):
    """Release 0.1.0 marked no record that it forgot. A file that it read shows which are gone."""

    sessions: set[str] = field(default_factory=set)
    whole: set[str] = field(default_factory=set)
    """Those of the sessions of which nothing is left."""
    records: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    """The files that an older reader stored as they are, before `forget` may have cut into them."""
    found_entries: set[str] = field(default_factory=set)
    found_requests: set[tuple[str, int, str | None]] = field(default_factory=set)
    """These two are the records of the forgotten lists in those files, which need marks."""

    def add(self, linked: Linked) -> None:
        self.found_entries.update(entry.id for entry in linked.entries)
        self.found_requests.update((each.id, each.at, each.after) for each in linked.requests)

    async def mark_found(self, db: Database) -> None:
        # The sets are copied, since an interrupted reader may still be adding to them.
        await tombstones.mark_ids(db, list(self.found_entries))
        await tombstones.mark_requests(db, list(self.found_requests))


class KnownLists(Struct):
    entries: dict[str, tuple[str, int]] = field(default_factory=dict)
    """The first session to hold each entry, and the entry's time."""
    ends: dict[str, str] = field(default_factory=dict)
    """The session that ends with an entry, by that entry."""
    replies: ReplyIds = field(default_factory=ReplyIds)
    sessions: set[str] = field(default_factory=set)
    stored_requests: set[str] = field(default_factory=set)
    """Those that the store held before any file was read."""
    reordered: set[str] = field(default_factory=set)
    """The entries that were put in among stored ones, and all that follow them."""
    forgotten: Forgotten = field(default_factory=Forgotten)

    async def load(self, db: Database) -> None:
        self.add(await host_links(db, HOST))
        self.forgotten.sessions, self.forgotten.records = await tombstones.all_marks(db)
        # A log may hold replies that an agent has recorded too.
        self.replies.usage |= await usage_of_hosts(db, (HOST, AGENT))
        self.stored_requests = set(self.replies.usage)
        self.forgotten.whole = self.forgotten.sessions - self.sessions

    def add(self, links: Iterable[tuple[str, str | None, str, int]]) -> None:
        """Each link is an entry's id, parent, session and time."""
        followed = []
        for id, parent, session, at in links:
            self.entries.setdefault(id, (session, at))
            self.ends[id] = session
            self.sessions.add(session)
            followed.append((parent, session))
        for parent, session in followed:
            if parent and self.ends.get(parent) == session:
                del self.ends[parent]

    def has_met(self, entry: str) -> bool:
        """Whether the entry is stored, or was."""
        is_forgotten = entry in self.forgotten.records or f"chat-{entry}" in self.forgotten.sessions
        return is_forgotten or entry in self.entries

    def lacks_some(self, chain: list[Entry]) -> bool:
        """Whether an entry is missing that any release would have stored."""
        ids = [entry.id for entry in chain if not is_inserted(entry)]
        return not ids or any(id not in self.entries for id in ids)

    def forgotten_holders(self, chain: list[Entry]) -> dict[str, str]:
        """By entry, the unnamed session that first held it, if `forget` took from that session.

        Such a session is named after the first entry that no other held.
        """
        holders, holder = {}, None
        for entry in chain if self.forgotten.sessions else ():
            if (name := f"chat-{entry.id}") in self.forgotten.sessions:
                holder = name
            elif name in self.sessions:
                holder = None
            if holder:
                holders[entry.id] = holder
        return holders

    def forgotten_session(self, chain: list[Entry], own_id: str | None = None) -> str | None:
        """The chain's session, if `forget` took from it."""
        id = own_id or (self.forgotten_holders(chain).get(chain[-1].id) if chain else None)
        return id if id in self.forgotten.sessions else None

    def place(self, linked: Linked, own_id: str | None, salt: str, at: int | None) -> ListPlace:
        """`at` is the time that the file gives the whole list."""
        chain = linked.entries
        shared = self._shared(chain)
        first_new = next((entry.id for entry in chain[shared:] if not is_inserted(entry)), None)
        id = own_id
        if first_new is None or first_new in self.forgotten.records:
            # Other sessions may still hold a forgotten list's opening.
            id = id or self.forgotten_session(chain)
        id = id or self._session_of(chain, shared, first_new is None)
        mended = []
        if id is not None and id not in self.forgotten.whole:
            mended = self._mend(chain[:shared], linked.revised, id, at)
        return ListPlace(
            session=id or f"chat-{first_new or salt}",
            added=chain if id is None else chain[shared:],
            stored_at=self.entries[chain[shared - 1].id][1] if shared else None,
            mended=mended,
        )

    def _mend(
        self, shared: list[Entry], revised: set[str], session: str, list_at: int | None
    ) -> list[Entry]:
        """A missing entry takes the time of the one before it, and goes ahead of the rest."""
        mended = []
        at = next((self.entries[each.id][1] for each in shared if each.id in self.entries), 0)
        for entry in shared:
            if entry.id not in self.entries or entry.parent in self.reordered:
                self.reordered.add(entry.id)
            holder, at = self.entries.setdefault(entry.id, (session, at))
            own_at = entry.at or list_at or at
            if is_moved := own_at != at and own_at == _as_local(at):
                at = own_at
                self.entries[entry.id] = holder, at
            if is_moved or entry.id in self.reordered or entry.id in revised:
                entry.at = at
                mended.append(entry)
        return mended

    def _shared(self, chain: list[Entry]) -> int:
        """How many of the chain's first entries are stored. Each id hashes all those before it."""
        return next((n for n in range(len(chain), 0, -1) if chain[n - 1].id in self.entries), 0)

    def _session_of(self, chain: list[Entry], shared: int, is_held: bool) -> str | None:
        """The session that holds the chain or that it extends. None if it diverges from all."""
        if not shared:
            return None
        last = chain[shared - 1].id
        return self.ends.get(last) or (self.entries[last][0] if is_held else None)


def opening_of(messages: list[ParsedMessage]) -> str:
    """A hash of all up to the user's first message, which salts the ids of an unnamed list."""
    opening = _opening(messages)
    thread = Thread()
    link_messages(opening, "", thread, 0)
    stamps = [(time_in(each.about, UTC), each.about.get("id")) for each in opening]
    return entry_id(thread.anchor[0] or "", stamps)


def is_stamped(messages: list[ParsedMessage]) -> bool:
    """Whether the list's opening has a time or a random id, which identifies it as a name does."""
    return any(
        time_in(each.about, UTC) or len(str(each.about.get("id"))) >= _SHORTEST_RANDOM_ID
        for each in _opening(messages)
    )


def tell_apart(linked: Linked, known: KnownLists, session: str) -> None:
    """In lists without names, the same words may well be different requests.

    They are, if their usage differs, or if the lists diverge right after their first exchange: any
    two chats may start with "Hi" and "Hello!". Lists that share more are branches of one chat.
    """
    opening: set[str | None] = set()
    asked = replied = False
    for entry in linked.entries:
        if not is_inserted(entry):
            if replied and entry.kind == "user":
                holder, _ = known.entries.get(entry.id, (session, 0))
                session = known.forgotten_holders(linked.entries).get(entry.id, holder)
                break
            asked, replied = (
                asked or entry.role != "assistant",
                replied or entry.role == "assistant",
            )
        if asked:
            opening.add(entry.id)
    for charge in linked.charges:
        usages = [charge.first_usage, *(request.usage for request in charge.requests[1:])]
        for request, usage in zip(charge.requests, usages, strict=True):
            distinguish(request, session if request.after in opening else "", request.model, usage)


def distinguish(request: Request, *marks: object) -> None:
    """Hash `marks` into the request's id, unless the id is a provider's and so already unique."""
    if not request.id.startswith(PROVIDERS_IDS):
        request.id = entry_id(request.id, *marks)


def _as_local(at: int) -> int:
    """The right time for one that had no zone, and that release 0.1.0 stored as UTC."""
    written = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=at)
    return round(with_zone(written.replace(tzinfo=None)).timestamp() * 1000)


def _opening(messages: list[ParsedMessage]) -> list[ParsedMessage]:
    prompts = (n for n, each in enumerate(messages, 1) if any(map(_is_prompt, each.segments)))
    return messages[: next(prompts, 1)]


def _is_prompt(segment: Segment) -> bool:
    is_new = bool(segment.blocks) and all(isinstance(block, Inserted) for block in segment.blocks)
    return segment.role == "user" and not is_new

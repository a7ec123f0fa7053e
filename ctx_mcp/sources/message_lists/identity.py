"""Decides which session a list of messages is, where the file does not say.

A hash of its start will not do: a longer export must stay the same session, while another chat
may open in just the same way. So a list is compared with those that are already stored.
"""

from collections.abc import Iterable
from datetime import UTC

from msgspec import Struct, field

from ctx_mcp.messages.lists import PROVIDERS_IDS, Linked, ParsedMessage, link_messages, time_in
from ctx_mcp.messages.reply_ids import ReplyIds
from ctx_mcp.messages.revisions import Inserted, is_inserted
from ctx_mcp.messages.shapes import Segment
from ctx_mcp.messages.thread import Thread
from ctx_mcp.records import Entry, Request, entry_id
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import host_links
from ctx_mcp.store.reply_usage import usage_of_hosts

HOST = "messages"
_SHORTEST_RANDOM_ID = 12


class ListPlace(Struct):
    session: str
    added: list[Entry]
    """The entries that the session lacks."""
    stored_at: int | None
    """The time of the list's last entry that is stored already, if any is."""
    mended: list[Entry]
    """Entries before that one which the session lacks, or may hold in another form."""


class KnownLists(Struct):
    entries: dict[str, tuple[str, int]] = field(default_factory=dict)
    """The first session to hold each entry, and the entry's time."""
    ends: dict[str, str] = field(default_factory=dict)
    """The session that ends with an entry, by that entry."""
    replies: ReplyIds = field(default_factory=ReplyIds)

    async def load(self, db: Database) -> None:
        self.add(await host_links(db, HOST))
        # A log may hold replies that an agent has recorded too.
        self.replies.usage |= await usage_of_hosts(db, (HOST, "agent"))

    def add(self, links: Iterable[tuple[str, str | None, str, int]]) -> None:
        """Each link is an entry's id, parent, session and time."""
        followed = []
        for id, parent, session, at in links:
            self.entries.setdefault(id, (session, at))
            self.ends[id] = session
            followed.append((parent, session))
        for parent, session in followed:
            if parent and self.ends.get(parent) == session:
                del self.ends[parent]

    def place(self, linked: Linked, own_id: str | None, salt: str) -> ListPlace:
        chain = linked.entries
        shared = self._shared(chain)
        first_new = next((entry.id for entry in chain[shared:] if not is_inserted(entry)), None)
        id = own_id or self._session_of(chain, shared, first_new is None)
        return ListPlace(
            session=id or f"chat-{first_new or salt}",
            added=chain if id is None else chain[shared:],
            stored_at=self.entries[chain[shared - 1].id][1] if shared else None,
            mended=[] if id is None else self._mend(chain[:shared], linked.revised, id),
        )

    def _mend(self, shared: list[Entry], revised: set[str], session: str) -> list[Entry]:
        """A missing entry takes the time of the one before it, and the one after a new parent."""
        mended, missing = [], set()
        at = next((self.entries[each.id][1] for each in shared if each.id in self.entries), 0)
        for entry in shared:
            if entry.id not in self.entries:
                missing.add(entry.id)
            _, at = self.entries.setdefault(entry.id, (session, at))
            if entry.id in missing or entry.parent in missing or entry.id in revised:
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
                session = known.entries[entry.id][0]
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


def _opening(messages: list[ParsedMessage]) -> list[ParsedMessage]:
    prompts = (n for n, each in enumerate(messages, 1) if any(map(_is_prompt, each.segments)))
    return messages[: next(prompts, 1)]


def _is_prompt(segment: Segment) -> bool:
    is_new = bool(segment.blocks) and all(isinstance(block, Inserted) for block in segment.blocks)
    return segment.role == "user" and not is_new

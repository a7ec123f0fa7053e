"""Decides which session a list of messages is, where the file does not say.

A hash of its start will not do: a longer export must stay the same session, while another chat
may open in just the same way. So a list is compared with those that are already stored.
"""

from collections.abc import Iterable
from datetime import UTC

from msgspec import Struct, field

from ctx_mcp.messages.lists import PROVIDERS_IDS, ParsedMessage, link_messages, time_in
from ctx_mcp.messages.thread import Thread
from ctx_mcp.records import Entry, Request, entry_id

HOST = "messages"
_SHORTEST_RANDOM_ID = 12


class ListPlace(Struct):
    session: str
    added: list[Entry]
    """The entries that the session lacks."""
    stored_at: int | None
    """The time of the list's last entry that is stored already, if any is."""


class KnownLists(Struct):
    entries: dict[str, tuple[str, int]] = field(default_factory=dict)
    """The first session to hold each entry, and the entry's time."""
    ends: dict[str, str] = field(default_factory=dict)
    """The session that ends with an entry, by that entry."""

    def add(self, links: Iterable[tuple[str, str | None, str, int]]) -> None:
        """Each link is an entry's id, parent, session and time. Parents come first."""
        for id, parent, session, at in links:
            self.entries.setdefault(id, (session, at))
            if parent and self.ends.get(parent) == session:
                del self.ends[parent]
            self.ends[id] = session

    def place(self, chain: list[Entry], own_id: str | None, salt: str) -> ListPlace:
        shared = self._shared(chain)
        id = own_id or self._session_of(chain, shared)
        return ListPlace(
            session=id or f"chat-{chain[shared].id if chain else salt}",
            added=chain if id is None else chain[shared:],
            stored_at=self.entries[chain[shared - 1].id][1] if shared else None,
        )

    def _shared(self, chain: list[Entry]) -> int:
        """How many of the chain's first entries are stored. Each id hashes all those before it."""
        return next((n for n in range(len(chain), 0, -1) if chain[n - 1].id in self.entries), 0)

    def _session_of(self, chain: list[Entry], shared: int) -> str | None:
        """The session that holds the chain or that it extends. None if it diverges from all."""
        if not shared:
            return None
        last = chain[shared - 1].id
        return self.ends.get(last) or (self.entries[last][0] if shared == len(chain) else None)


def opening_of(messages: list[ParsedMessage]) -> str:
    """A hash of all up to the user's first message, which salts the ids of an unnamed list."""
    opening = _opening(messages)
    entries, _ = link_messages(opening, "", Thread(), 0)
    stamps = [(time_in(each.about, UTC), each.about.get("id")) for each in opening]
    return entry_id(entries[-1].id if entries else "", stamps)


def is_stamped(messages: list[ParsedMessage]) -> bool:
    """Whether the list's opening has a time or a random id, which identifies it as a name does."""
    return any(
        time_in(each.about, UTC) or len(str(each.about.get("id"))) >= _SHORTEST_RANDOM_ID
        for each in _opening(messages)
    )


def tell_apart(
    requests: list[Request], chain: list[Entry], known: KnownLists, session: str
) -> None:
    """In lists without names, the same words may well be different requests.

    They are, if their usage differs, or if the lists diverge right after their first exchange: any
    two chats may start with "Hi" and "Hello!". Lists that share more are branches of one chat.
    """
    opening: set[str | None] = set()
    replied = False
    for entry in chain:
        if replied and entry.kind == "user":
            session = known.entries[entry.id][0]
            break
        replied = replied or entry.role == "assistant"
        opening.add(entry.id)
    for request in requests:
        owner = session if request.after in opening else ""
        distinguish(request, owner, request.model, request.usage)


def distinguish(request: Request, *marks: object) -> None:
    """Hash `marks` into the request's id, unless the id is a provider's and so already unique."""
    if not request.id.startswith(PROVIDERS_IDS):
        request.id = entry_id(request.id, *marks)


def _opening(messages: list[ParsedMessage]) -> list[ParsedMessage]:
    roles = ([segment.role for segment in each.segments] for each in messages)
    return messages[: next((n for n, said in enumerate(roles, 1) if "user" in said), 1)]

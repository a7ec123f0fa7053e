"""Puts a session in the order that it happened, without what the user rewound."""

from collections.abc import Sequence
from typing import TypeVar

from ctx_mcp.records import Entry
from ctx_mcp.sources.chat_tree import KEPT_BRANCH

E = TypeVar("E", bound=Entry)


def current_branch(entries: Sequence[E]) -> list[E]:
    """The entries that lead to the newest one, through every compaction.

    An entry on no chain, such as a subagent's or a script's call, goes with the one before it.
    """
    if entries and (entries[-1].kind, entries[-1].tool) == ("system", KEPT_BRANCH):
        return _leading_to(entries[-1].parent, entries)
    parents = {entry.parent for entry in entries if not entry.agent}
    places = {
        entry.id: place
        for place, entry in enumerate(entries)
        if not entry.agent and (entry.parent or entry.id in parents)
    }
    current: set[str] = set()
    reached = len(entries)
    for tip, place in reversed(places.items()):
        if place < reached and tip not in parents:
            link: str | None = tip
            while link in places and link not in current:
                current.add(link)
                reached = min(reached, places[link])
                link = entries[places[link]].parent
    kept, keeping = [], True
    for entry in entries:
        if entry.id in places:
            keeping = entry.id in current
        if keeping:
            kept.append(entry)
    return _parents_first(kept)


def _parents_first(entries: list[E]) -> list[E]:
    """Times can mislead: on a resume, some hosts date the old replies anew, but not the prompts."""
    unplaced = {entry.id for entry in entries}
    waiting: dict[str | None, list[E]] = {}
    ordered = []
    for entry in entries:
        if entry.parent in unplaced:
            waiting.setdefault(entry.parent, []).append(entry)
            continue
        ready = [entry]
        for each in ready:
            unplaced.discard(each.id)
            if waiting:
                ready += waiting.pop(each.id, ())
        ordered += ready
    return ordered + [entry for entries in waiting.values() for entry in entries]


def _leading_to(last: str | None, entries: Sequence[E]) -> list[E]:
    by_id = {entry.id: entry for entry in entries}
    branch = []
    while entry := by_id.pop(last or "", None):
        branch.append(entry)
        last = entry.parent
    return branch[::-1]

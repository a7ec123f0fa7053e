"""Tells a forgotten exchange that a caller sends again from words that are being said anew."""

from collections.abc import Sequence, Set
from itertools import groupby

from ctx_mcp.records import Entry
from ctx_mcp.store.tombstones import text_hash


def resent_in(entries: Sequence[Entry], forgotten: Set[int]) -> set[str]:
    """The ids of the unstored `entries` that repeat `forgotten` texts, in whatever place.

    These are said anew: a message that comes alone, the prompt at the end, a prompt that gets a new
    reply, and the reply to a new prompt.
    """
    if not forgotten:
        return set()
    starts = [at for at, entry in enumerate(entries) if not entry.continues]
    if len(starts) < 2:
        return set()

    def was_said(entry: Entry) -> bool:
        return not entry.text or text_hash(entry.text.encode(errors="replace")) in forgotten

    earlier = entries[: starts[-1]] if entries[-1].role == "user" else entries
    resent: set[str] = set()
    end = 0
    for is_forgotten, group in groupby(earlier, was_said):
        run = list(group)
        start, end = end, end + len(run)
        roles = {entry.role for entry in run if entry.text}
        if "assistant" in roles:
            is_anew = start > 0 and roles == {"assistant"}
        else:
            is_anew = "user" not in roles or "user" not in (e.role for e in entries[end : end + 1])
        if is_forgotten and not is_anew:
            resent.update(entry.id for entry in run)
    return resent

"""A turn is what the user asked, the actions taken, and what the assistant answered."""

from collections.abc import Sequence
from typing import TypeVar

from ctx_mcp.records import Entry

E = TypeVar("E", bound=Entry)

_ANSWERING = ("assistant", "thinking", "call")


def split_turns(entries: Sequence[E]) -> list[list[E]]:
    """Each turn's entries. This needs no texts, so any reader of a session gets the same numbers.

    Prompts with no reply between them share a turn.
    """
    turns: list[list[E]] = [[]]
    is_answered = False
    for entry in entries:
        if not entry.agent:
            if entry.kind == "user" and is_answered:
                turns.append([])
                is_answered = False
            is_answered = is_answered or entry.kind in _ANSWERING
        turns[-1].append(entry)
    return turns if entries else []

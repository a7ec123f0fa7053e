"""A turn is what the user asked, the actions taken, and what the assistant answered."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

from ctx_mcp.hosts.git import Commit, mark_undone
from ctx_mcp.recall.turns.actions import RecordedAction, actions_in
from ctx_mcp.records import Entry, Kind

E = TypeVar("E", bound=Entry)

_ANSWERING = ("assistant", "thinking", "call")


class Turn(Struct, gc=False):
    number: int
    """From 1."""
    entries: Sequence[Entry]
    """Those of its subagents are among them."""
    actions: list[RecordedAction]
    """Without calls to ctx-mcp itself, whose answers only repeat the past."""

    def own(self, kind: Kind) -> list[Entry]:
        """The main thread's entries of this kind whose texts are loaded."""
        return [each for each in self.entries if each.kind == kind and each.text and not each.agent]

    def commits(self) -> list[Commit]:
        """Those that still stand."""
        made = (commit for action in self.actions if action.git for commit in action.git.commits)
        return [commit for commit in made if not commit.is_undone]

    def replies(self) -> tuple[list[Entry], list[Entry]]:
        """The assistant's remarks between calls, and the messages with which it stopped.

        It can stop several times in a turn, when a background job's end wakes it.
        """
        remarks, closing, latest = list[Entry](), list[Entry](), list[Entry]()
        for entry in self.entries:
            if entry.agent:
                continue
            if entry.kind == "assistant" and entry.text.strip():
                latest.append(entry)
            elif latest and entry.role != "assistant":
                closing, latest = closing + latest, []
            elif latest and entry.kind == "call":
                remarks += latest
                latest = []
        return remarks, closing + latest


def turns_in(entries: Sequence[Entry]) -> list[Turn]:
    """`entries` are a session's current branch."""
    turns, actions = [], [each for each in actions_in(entries) if each.call.searchable]
    mark_undone(action.git for action in actions if action.git)
    end = first = last = 0
    for number, its_entries in enumerate(split_turns(entries), 1):
        end += len(its_entries)
        first = last
        while last < len(actions) and actions[last].place < end:
            last += 1
        turns.append(Turn(number, its_entries, actions[first:last]))
    return turns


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

"""Pages of a session's conversation, in order."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import chain, takewhile, zip_longest

from msgspec import Struct

from ctx_mcp.recall.reading.passages import Detail, is_shown, passage_of
from ctx_mcp.recall.turns import split_turns
from ctx_mcp.recall.turns.actions import RecordedAction, actions_in
from ctx_mcp.recall.turns.stored import load_as_recorded
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry
from ctx_mcp.text.lines import size_of

__all__ = ["Conversation", "Detail", "Page", "Passage"]

_MOST_PASSAGES = 160
_TURN_HEADING_BYTES = 40
_LOOKED_BACK = 40
"""Entries. A call that waits for a command names it only by the number of an earlier job."""


class Passage(Struct, gc=False):
    id: str
    turn: int
    time: datetime
    text: str
    after_gap: bool = False
    """Passages before it are left out."""


class Page(Struct):
    passages: list[Passage]
    earlier: int | None = None
    later: int | None = None
    """The places, from 0, of the nearest passages on each side that it does not reach."""


class Conversation:
    """The entries of a branch that are shown at one level of detail."""

    def __init__(
        self,
        db: Database,
        entries: Sequence[StoredEntry],
        project: str | None,
        detail: Detail,
        hit: StoredEntry | None = None,
    ) -> None:
        self._db, self._entries, self._project, self._detail = db, entries, project, detail
        self._hit = hit.id if hit else None
        turns = split_turns(entries)
        self.turn_count = len(turns)
        self._turn_at = [number for number, turn in enumerate(turns, 1) for _ in turn]
        thread, call_id = (hit.agent, hit.call_id) if hit else ("", None)
        self._places = [
            place
            for place, entry in enumerate(entries)
            if entry.id == self._hit
            or is_shown(entry, detail, thread)
            or (call_id and entry.call_id == call_id and entry.kind == "call")
        ]
        self._actions: dict[str, RecordedAction] = {}

    def __len__(self) -> int:
        return len(self._places)

    def keep_turns(self, first: int, last: int) -> None:
        self._places = [each for each in self._places if first <= self._turn_at[each] <= last]

    def number_of_hit(self) -> int:
        return next(n for n in range(len(self)) if self._entry(n).id == self._hit)

    async def forward(self, start: int, room: int) -> Page:
        return await self._page(range(start, min(start + _MOST_PASSAGES, len(self))), [], room)

    async def backward(self, end: int, room: int) -> Page:
        return await self._page(range(end, max(end - _MOST_PASSAGES, -1), -1), [], room)

    async def around_hit(self, room: int) -> Page:
        """Its neighbours. In a long turn, also the turn's prompt and its last reply."""
        hit, reach = self.number_of_hit(), _MOST_PASSAGES // 2
        turn = self._turn_at[self._places[hit]]
        own = [n for n, place in enumerate(self._places) if self._turn_at[place] == turn]
        prompts = [n for n in own if self._entry(n).kind == "user"]
        replies = [
            n for n in own if self._entry(n).kind == "assistant" and not self._entry(n).agent
        ]
        sides = zip_longest(
            range(hit - 1, max(hit - reach, -1), -1), range(hit + 1, min(hit + reach, len(self)))
        )
        nearby = [hit, *(n for n in chain.from_iterable(sides) if n is not None)]
        return await self._page(nearby, prompts[:1] + replies[-1:], room)

    async def _page(self, wanted: Sequence[int], pinned: Sequence[int], room: int) -> Page:
        """`wanted` are neighbours, in order of need. The page ends where one does not fit."""
        if not wanted:
            return Page([])
        await self._load(wanted, pinned)
        longest = room // 4 if pinned else room - 500
        shown: dict[int, Passage] = {}
        turns: set[int] = set()
        for number in chain(wanted[:1], pinned, wanted[1:]):
            if number not in shown:
                passage = self._passage(number, longest)
                room -= size_of(passage.text) + bool(passage.text)
                room -= _TURN_HEADING_BYTES * (passage.turn not in turns)
                if room < 0:
                    break
                shown[number] = passage
                turns.add(passage.turn)
        reached = list(takewhile(shown.__contains__, wanted))
        for number in sorted(shown)[1:]:
            shown[number].after_gap = number - 1 not in shown
        earlier, later = min(reached) - 1, max(reached) + 1
        passages = [
            shown[number]
            for number in sorted(shown)
            if shown[number].text or shown[number].after_gap
        ]
        return Page(
            passages, earlier if earlier >= 0 else None, later if later < len(self) else None
        )

    async def _load(self, wanted: Sequence[int], pinned: Iterable[int]) -> None:
        entries, shown = self._entries, [self._entry(number) for number in chain(wanted, pinned)]
        first = max(self._places[min(wanted)] - _LOOKED_BACK, 0)
        calls = {(each.agent, each.call_id) for each in shown}
        calls |= {(each.agent, each.call_id) for each in entries[first : first + _LOOKED_BACK]}
        # A result may come long after its call, but the ids of older calls may be used again.
        end = self._places[max(wanted)] + _MOST_PASSAGES * 10
        paired = [e for e in entries[first:end] if e.call_id and (e.agent, e.call_id) in calls]
        await load_as_recorded(self._db, list({each.id: each for each in shown + paired}.values()))
        self._actions = {action.call.id: action for action in actions_in(paired)}

    def _passage(self, number: int, longest: int) -> Passage:
        entry = self._entry(number)
        is_hit = entry.id == self._hit
        detail: Detail = "full" if is_hit else self._detail
        text = passage_of(entry, self._actions.get(entry.id), detail, self._project, longest)
        text = f">>> {text or f'[{entry.id}] It has no text.'}" if is_hit else text
        time = datetime.fromtimestamp(entry.at / 1000, UTC)
        return Passage(entry.id, self._turn_at[self._places[number]], time, text)

    def _entry(self, number: int) -> StoredEntry:
        return self._entries[self._places[number]]

"""Decides which request each record is of, and joins the records of one request.

A request is stored under the id that its reader gave it. Where separate replies were given one id,
all but the first to arrive get a suffix: `ID~TIME-MARK`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from ctx_mcp.records import Request

_SUFFIX = re.compile(r"~\d{14}-\w+$")
_LONGEST_REPLY_MS = 10 * 60_000


class Known(Struct, eq=False, gc=False):
    """A request as it is stored, or is about to be."""

    request: Request
    version: int | None
    marks: set[str]
    copied: bool
    claimants: set[str] = field(default_factory=set)
    """The sessions that the batch shows to hold it."""
    changed: bool = False
    corrected: bool = False
    """A better reader has replaced the stored record, whose claims may be wrong too."""
    holders: tuple[str, ...] = ()
    """The sessions that share a stored record without marks. It may be a blend: the time of one's
    reply with the usage of another's."""


def given_id(stored_id: str) -> str:
    return _SUFFIX.sub("", stored_id) if "~" in stored_id else stored_id


def suffixed(id: str, at: int, mark: str = "") -> str:
    return f"{id}~{max(at, 0):014}-{mark}"


class Ledger:
    def __init__(self, stored: Iterable[Known]) -> None:
        self.by_id: dict[str, Known] = {}
        self.absorbed: dict[str, Known] = {}
        """By id, the requests that turned out to be part of another, and that other."""
        self._by_mark: dict[tuple[str, str], Known] = {}
        self._by_place: dict[tuple[str, str, int], Known] = {}
        self._unmarked: defaultdict[str, list[Known]] = defaultdict(list)
        self._seen_in: defaultdict[str, set[str]] = defaultdict(set)
        """By the id of an unmarked request, the sessions that gave other replies of that id."""
        for known in stored:
            self.by_id[known.request.id] = known
            id = given_id(known.request.id)
            self._by_mark.update(((id, mark), known) for mark in known.marks)
            self._by_place[id, known.request.session, known.request.at] = known
            if not known.marks:
                self._unmarked[id].append(known)

    def add(self, request: Request, version: int | None) -> str:
        """Returns the id that the request is stored under."""
        id, sighting = request.id, request.sighting
        marks = sighting.marks if sighting else []
        new = Known(request, version, set(marks), bool(sighting and sighting.copied), changed=True)
        if marks:
            known = self._with_marks(request, marks) or self._take_unmarked(request)
        else:
            # Another store's export may have given the suffix to another of the replies.
            place = (given_id(id), request.session, request.at)
            known = self._by_place.get(place) or self.by_id.get(id)
            if known and self._is_outdated(new, known):
                return known.request.id
        if known:
            _join(known, new)
        else:
            if id in self.by_id:
                new.request = replace(request, id=suffixed(id, request.at, marks[0]))
            known = self.by_id[new.request.id] = new
        known.claimants.add(request.session)
        for mark in marks:
            self._by_mark[id, mark] = known
        return known.request.id

    def disown_blends(self) -> list[tuple[str, str]]:
        """Leave each blend to the sessions that were not read again, whose files may be gone.

        Returns the claims that are void, as request id and session.
        """
        void = []
        for id, read in self._seen_in.items():
            for blend in self._unmarked[id]:
                if others := set(blend.holders) - read:
                    void += [(blend.request.id, each) for each in read]
                    blend.request.session = min(others)
                    blend.claimants, blend.changed = others, True
        return void

    def _is_outdated(self, new: Known, known: Known) -> bool:
        """An export's record of a request that a later reader gave can only finish its reply."""
        if not (new.version and known.version and new.version < known.version):
            return False
        old, given = known.request, new.request
        if (old.at, old.usage.context) != (given.at, given.usage.context):
            return True
        if given.usage.output <= old.usage.output:
            return old.session == given.session
        id = given_id(old.id)
        return any(
            each.request.usage == given.usage and given_id(other) == id
            for other, each in self.by_id.items()
        )

    def _with_marks(self, request: Request, marks: list[str]) -> Known | None:
        id = request.id
        found = {self._by_mark[id, mark] for mark in marks if (id, mark) in self._by_mark}
        if found and id in self._unmarked:
            # Only a later row of the reply may show that a blend's usage is this reply's.
            blends = [
                b for b in self._unmarked[id] if b.holders and b.request.usage == request.usage
            ]
            if blends:
                self._unmarked[id].remove(blends[0])
                found.add(blends[0])
        if len(found) < 2:
            return next(iter(found), None)
        kept, *others = sorted(found, key=lambda each: each.request.id)
        for other in others:
            _join(kept, other)
            kept.claimants |= {other.request.session, *other.claimants}
            self._by_mark.update(((id, mark), kept) for mark in other.marks)
            self.absorbed[other.request.id] = kept
            del self.by_id[other.request.id]
        return kept

    def _take_unmarked(self, request: Request) -> Known | None:
        """The same request from an older reader or another source, which left no marks."""
        unmarked = self._unmarked.get(request.id)
        if not unmarked:
            return None
        known = max(unmarked, key=lambda each: _likeness(each.request, request))
        likeness = _likeness(known.request, request)
        if not any(likeness[2:] if known.holders else likeness):
            self._seen_in[request.id].add(request.session)
            return None
        unmarked.remove(known)
        return known


def _likeness(old: Request, new: Request) -> tuple[bool, ...]:
    """Two signs in the time, and then two in the usage."""
    is_near = abs(old.at - new.at) < _LONGEST_REPLY_MS
    return (
        old.at == new.at and old.session == new.session,
        old.at == new.at,
        old.usage == new.usage,
        # The older record may be of a later row of this reply.
        is_near and new.usage.context in (0, old.usage.context),
    )


def _join(known: Known, new: Known) -> None:
    old, given = known.request, new.request
    ours, theirs = (not old.agent, not known.copied), (not given.agent, not new.copied)
    is_newer = known.version is not None and (new.version or 0) > known.version
    if new.marks:
        # Without marks, the stored record may be a blend of separate replies.
        is_blend = not known.marks and old.usage.context != given.usage.context
        corrects = is_newer and (theirs >= ours or is_blend)
    else:
        corrects = is_newer and (old.session == given.session or old.at == given.at)
    if corrects or (new.marks and theirs > ours):
        joined = replace(given, id=old.id, session=old.session, after=given.after or old.after)
        known.copied, known.version = new.copied, new.version
        known.corrected |= corrects
    else:
        joined = replace(old)
        joined.folder = old.folder or (given.folder if is_newer or theirs == ours else None)
    # A streamed reply is written several times, and the row with the most output is the last.
    final = max(old, given, key=lambda each: (each.usage.output, each.billed_usd is not None))
    if corrects and (old.billed_usd is None or given.billed_usd is not None):
        final = given
    joined.usage, joined.context = final.usage, final.context
    joined.billed_usd, joined.cost_usd = final.billed_usd, final.cost_usd
    joined.after = joined.after or final.after
    known.changed |= corrects or joined != old or not new.marks <= known.marks
    known.request = joined
    known.marks |= new.marks

"""Keeps each request once, with one session that pays for it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec.structs import astuple

from ctx_mcp.records import Request, Usage
from ctx_mcp.store.database import EACH, Database, json_list

UNITS = Usage.__struct_fields__
_DETAILS = Request.__struct_fields__[5:]
_COLUMNS = ("id", "session", "at", "model", *UNITS, *_DETAILS)
_identity = attrgetter("id", "session", "usage", "billed_usd")
_FINAL = ", ".join(f"{name} = excluded.{name}" for name in (*UNITS, "billed_usd", "cost_usd"))

SUMS = f"""count(*), {", ".join(f"sum(r.{unit})" for unit in UNITS)}, total(r.cost_usd),
           count(*) - count(r.cost_usd), count(r.billed_usd)"""
"""SQL that sums the requests `r`, in the order of the columns of `session_usage`."""


def without_repeats(requests: Sequence[Request]) -> list[Request]:
    """Leaves out each request that only repeats the one before it."""
    return [next(repeats) for _, repeats in groupby(requests, _identity)]


async def add_requests(db: Database, requests: Sequence[Request], sessions: dict[str, int]) -> None:
    if not requests:
        return
    claimants: defaultdict[str, set[int]] = defaultdict(set)
    for request in requests:
        claimants[request.id].add(sessions[request.session])
    for id, owner in await db.rows(
        f"SELECT id, session FROM requests WHERE id IN {EACH}", [json_list(claimants)]
    ):
        claimants[id].add(owner)
    # A streamed reply is written several times, and the row with the most output is the last.
    await db.insert(
        f"""INSERT INTO requests ({", ".join(_COLUMNS)}) {{}} ON CONFLICT (id) DO UPDATE
            SET {_FINAL}, after = coalesce(after, excluded.after)
            WHERE (excluded.output, excluded.billed_usd IS NOT NULL)
                > (output, billed_usd IS NOT NULL)""",
        [
            (id, sessions[session], at, model, *astuple(usage), *details)
            for id, session, at, model, usage, *details in map(astuple, requests)
        ],
    )
    claims = [(id, n) for id, rivals in claimants.items() if len(rivals) > 1 for n in rivals]
    await db.insert("INSERT OR IGNORE INTO request_claims {}", claims)
    changed = set().union(*claimants.values())
    await sum_up(db, changed | await _settle_claims(db, changed))


async def sum_up(db: Database, sessions: Iterable[int]) -> None:
    numbers = [json_list(sessions)]
    await db.rows(f"DELETE FROM session_usage WHERE session IN {EACH}", numbers)
    await db.rows(
        f"""INSERT INTO session_usage SELECT session, model, min(at), max(at), {SUMS}
            FROM requests r WHERE session IN {EACH} GROUP BY session, model""",
        numbers,
    )


async def _settle_claims(db: Database, changed: set[int]) -> set[int]:
    """Choose who pays for the requests that older hosts copied into forks without saying so.

    A fork begins after the history that it copies. So of the sessions that hold a request, the one
    that made it is the one that stops first or, where they part, goes on first. That depends on the
    transcripts alone, not on the order of reading. Returns the sessions concerned.
    """
    claims = await db.rows(
        f"""WITH RECURSIVE rivals (session) AS (
                SELECT session FROM request_claims WHERE session IN {EACH}
                UNION SELECT theirs.session FROM rivals JOIN request_claims ours USING (session)
                JOIN request_claims theirs USING (request))
            SELECT r.id, r.at, r.session, s.n, s.id FROM request_claims c
            JOIN requests r ON r.id = c.request JOIN sessions s ON s.n = c.session
            WHERE c.session IN rivals""",
        [json_list(changed)],
    )
    if not claims:
        return set()
    held: defaultdict[int, set[tuple[int, str]]] = defaultdict(set)
    rivals: defaultdict[tuple[int, str, int], list[tuple[str, int]]] = defaultdict(list)
    for request, at, owner, n, session in claims:
        held[n].add((at, request))
        rivals[at, request, owner].append((session, n))
    for n, at, request in await db.rows(
        f"SELECT session, at, id FROM requests WHERE session IN {EACH}", [json_list(held)]
    ):
        held[n].add((at, request))
    timelines = {n: sorted(requests) for n, requests in held.items()}
    moves = []
    for (at, request, owner), sessions in rivals.items():
        *_, maker = min(
            (timelines[n][bisect_left(timelines[n], (at, request)) :], session, n)
            for session, n in sessions
        )
        if maker != owner:
            moves.append((maker, request))
    await db.each("UPDATE requests SET session = ? WHERE id = ?", moves)
    return set(held)


async def session_requests(db: Database, sessions: Iterable[str]) -> list[Request]:
    """The requests that these sessions pay for, oldest first."""
    return await select_requests(
        db, f"WHERE s.id IN {EACH} ORDER BY r.at, r.n", [json_list(sessions)]
    )


async def select_requests(db: Database, clauses: str, parameters: Sequence[Any]) -> list[Request]:
    """For this package's modules: the requests `r`, of sessions `s`, that `clauses` pick."""
    selected = ", ".join("s.id" if name == "session" else f"r.{name}" for name in _COLUMNS)
    rows = await db.rows(
        f"SELECT {selected} FROM requests r JOIN sessions s ON s.n = r.session {clauses}",
        parameters,
    )
    details = 4 + len(UNITS)
    return [
        Request(row[0], row[1], row[2], row[3], Usage(*row[4:details]), *row[details:])
        for row in rows
    ]

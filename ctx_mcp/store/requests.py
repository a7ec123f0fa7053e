"""Keeps each request once, with one session that pays for it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import astuple, replace

from ctx_mcp.records import Request, Usage, entry_id
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.sightings import Known, Ledger, given_id, suffixed

UNITS = Usage.__struct_fields__
_DETAILS = Request.__struct_fields__[5:-1]
"""Without the last field, `sighting`."""
_COLUMNS = ("id", "session", "at", "model", *UNITS, *_DETAILS)
_WRITTEN = (*_COLUMNS, "version", "marks", "copied")
_SELECTED = ", ".join("s.id" if name == "session" else f"r.{name}" for name in _COLUMNS)
_DAY_MS = 86_400_000
"""No two records of one reply are further apart in time."""

SUMS = f"""count(*), {", ".join(f"sum(r.{unit})" for unit in UNITS)}, total(r.cost_usd),
           count(*) - count(r.cost_usd), count(r.billed_usd)"""
"""SQL that sums the requests `r`, in the order of the columns of `session_usage`."""


def without_repeats(requests: Sequence[Request]) -> list[Request]:
    """Leaves out each request that only repeats the one before it, but for its marks."""
    kept = []
    for _, (first, *repeats) in groupby(requests, _identity):
        if first.sighting and repeats:
            more = [mark for each in repeats if each.sighting for mark in each.sighting.marks[1:]]
            sighting = replace(first.sighting, marks=first.sighting.marks + more)
            kept.append(replace(first, sighting=sighting))
        else:
            kept.append(first)
    return kept


def _identity(request: Request) -> tuple[object, ...]:
    seen = request.sighting and (request.sighting.marks[:1], request.sighting.copied)
    return request.id, request.session, request.agent, request.usage, request.billed_usd, seen


async def add_requests(
    db: Database, requests: Sequence[Request], sessions: dict[str, int], version: int | None
) -> None:
    """`version` is that of the reader that gave the requests."""
    if version == 1:
        requests = await _without_superseded(db, requests)
    if not requests:
        return
    stored, owners = await _stored_as(db, requests)
    owners |= await _note_holders(db, stored)
    numbers, ledger = owners | sessions, Ledger(stored)
    for request in requests:
        ledger.add(request, version)
    changed = set(owners.values())
    for id, kept in ledger.absorbed.items():
        moved = "UPDATE OR REPLACE request_claims SET request = ? WHERE request = ?"
        await db.rows(moved, [kept.request.id, id])
        await db.rows("DELETE FROM requests WHERE id = ?", [id])
    disowned = [(id, numbers[session]) for id, session in ledger.disown_blends()]
    await db.each("DELETE FROM request_claims WHERE request = ? AND session = ?", disowned)
    touched = [each for each in ledger.by_id.values() if each.claimants]
    changed |= await _drop_false_claims(db, [each for each in touched if each.corrected], numbers)
    await db.insert(
        f"""INSERT INTO requests ({", ".join(_WRITTEN)}) {{}} ON CONFLICT (id) DO UPDATE
            SET {", ".join(f"{name} = excluded.{name}" for name in _WRITTEN[1:])}""",
        [_row(each, numbers) for each in touched if each.changed],
    )
    claims = []
    for each in touched:
        each.claimants.add(each.request.session)
        if len(each.claimants) > 1:
            claims += [(each.request.id, numbers[session]) for session in each.claimants]
    changed.update(numbers[id] for id in set().union(*(each.claimants for each in touched)))
    await db.insert("INSERT OR IGNORE INTO request_claims {}", claims)
    await sum_up(db, changed | await _settle_claims(db, changed))


async def remove_requests(db: Database, requests: Sequence[Request]) -> None:
    """Their sessions did not make them. One that another session holds too passes to that."""
    owners = await db.column(
        f"SELECT n FROM sessions WHERE id IN {EACH}", [json_list({r.session for r in requests})]
    )
    ids = json_list(each.id for each in requests)
    theirs = [ids, json_list(owners)]
    await db.rows(
        f"DELETE FROM request_claims WHERE request IN {EACH} AND session IN {EACH}", theirs
    )
    heirs = await db.column(
        f"""UPDATE requests SET session = c.session FROM request_claims c
            WHERE c.request = id AND id IN {EACH} RETURNING session""",
        [ids],
    )
    await db.rows(f"DELETE FROM requests WHERE id IN {EACH} AND session IN {EACH}", theirs)
    hashes = [(_hash(each),) for each in requests]
    await db.insert("INSERT OR IGNORE INTO superseded_requests {}", hashes)
    await sum_up(db, {*owners, *heirs, *await _settle_claims(db, set(heirs))})


async def _without_superseded(db: Database, requests: Sequence[Request]) -> Sequence[Request]:
    """An export, whose version is always the first, may hold what a repair has removed."""
    sql = f"SELECT hash FROM superseded_requests WHERE hash IN {EACH}"
    removed = set(await db.column(sql, [json_list(map(_hash, requests))]))
    return [each for each in requests if _hash(each) not in removed] if removed else requests


def _hash(request: Request) -> str:
    return entry_id(request.id, request.session, request.at)


async def _note_holders(db: Database, stored: list[Known]) -> dict[str, int]:
    """Fill in `holders`, and return their numbers."""
    unmarked = {each.request.id: each for each in stored if not each.marks}
    if not unmarked:
        return {}
    claims = await db.rows(
        f"""SELECT c.request, s.id, s.n FROM request_claims c JOIN sessions s ON s.n = c.session
            WHERE c.request IN {EACH}""",
        [json_list(unmarked)],
    )
    for request, session, _ in claims:
        unmarked[request].holders += (session,)
    return {session: n for _, session, n in claims}


def _row(known: Known, sessions: dict[str, int]) -> tuple[Any, ...]:
    id, session, at, model, usage, *details, _ = astuple(known.request)
    reading = (known.version, " ".join(sorted(known.marks)), known.copied)
    return id, sessions[session], at, model, *astuple(usage), *details, *reading


async def _stored_as(
    db: Database, requests: Sequence[Request]
) -> tuple[list[Known], dict[str, int]]:
    """The stored requests that these may be records of, and the numbers of their sessions."""
    ids = json_list({given_id(request.id) for request in requests})
    times = [request.at for request in requests]
    rows = await db.rows(
        f"""SELECT {_SELECTED}, r.version, r.marks, r.copied, s.n
            FROM requests r JOIN sessions s ON s.n = r.session WHERE r.n IN (
                SELECT n FROM requests WHERE id IN {EACH}
                UNION SELECT n FROM json_each(?) CROSS JOIN requests
                WHERE requests.id BETWEEN value || ? AND value || ?)
            ORDER BY r.n""",
        [ids, ids, suffixed("", min(times) - _DAY_MS), suffixed("", max(times) + _DAY_MS)],
    )
    stored = [
        Known(_request(row), version, set(marks.split()), bool(copied))
        for *row, version, marks, copied, _ in rows
    ]
    return stored, {row[1]: row[-1] for row in rows}


async def _drop_false_claims(
    db: Database, corrected: list[Known], sessions: dict[str, int]
) -> set[int]:
    """An older reader may have taken separate replies for one that several sessions hold.

    A session that holds a request holds its context too. Returns the sessions that lost a claim.
    """
    if not corrected:
        return set()
    lacks_context = """NOT EXISTS (SELECT 1 FROM entries e JOIN session_entries l ON l.entry = e.n
                                   WHERE e.id = ? AND l.session = {})"""
    ids = json_list(each.request.id for each in corrected)
    shared = set(
        await db.column(f"SELECT request FROM request_claims WHERE request IN {EACH}", [ids])
    )
    dropped = set()
    for each in corrected:
        request = each.request
        if request.after and request.id in shared:
            sql = f"""DELETE FROM request_claims WHERE request = ?
                      AND {lacks_context.format("request_claims.session")} RETURNING session"""
            dropped.update(await db.column(sql, [request.id, request.after]))
        if request.after and request.session not in each.claimants:
            owner = sessions[request.session]
            if await db.value(f"SELECT {lacks_context.format('?')}", [request.after, owner]):
                request.session = min(each.claimants)
    return dropped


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
    rows = await db.rows(
        f"SELECT {_SELECTED} FROM requests r JOIN sessions s ON s.n = r.session {clauses}",
        parameters,
    )
    return list(map(_request, rows))


def _request(row: Sequence[Any]) -> Request:
    details = 4 + len(UNITS)
    return Request(row[0], row[1], row[2], row[3], Usage(*row[4:details]), *row[details:])

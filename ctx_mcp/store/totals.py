"""Sums of requests."""

from operator import add
from typing import Literal, Self

from msgspec import Struct, field
from msgspec.structs import astuple

from ctx_mcp.records import NEVER, Request, Usage
from ctx_mcp.store.database import Database
from ctx_mcp.store.requests import SUMS, UNITS, select_requests
from ctx_mcp.store.sessions import Scope

Key = Literal["model", "session", "project", "day"]

_KEYS: dict[Key, str] = {
    "model": "r.model",
    "session": "s.id",
    "project": "coalesce(s.repository, '')",
    "day": "date(r.at / 1000, 'unixepoch', 'localtime')",
}
_SUMS_OF_SUMS = ", ".join(
    f"sum(r.{column})" for column in ("requests", *UNITS, "cost_usd", "unpriced", "billed")
)


class Sum(Struct, gc=False):
    requests: int = 0
    usage: Usage = field(default_factory=Usage)
    known_cost: float = 0.0
    unpriced: int = 0
    billed: int = 0

    @classmethod
    def of(cls, request: Request) -> Self:
        cost, billed = request.cost_usd, request.billed_usd is not None
        return cls(1, request.usage, cost or 0.0, int(cost is None), int(billed))

    def __add__(self, other: "Sum") -> "Sum":
        return Sum(*map(add, astuple(self), astuple(other)))

    @property
    def cost_usd(self) -> float | None:
        """None when no request has a known price."""
        return None if self.requests and self.unpriced == self.requests else self.known_cost


async def sum_by(
    db: Database, key: Key, scope: Scope, since: int = 0, until: int = NEVER
) -> dict[str, Sum]:
    """Sums the requests from `since` up to, but not at, `until`."""
    condition, parameters = scope.condition()
    span = [since, until]
    of_sessions = f"JOIN sessions s ON s.n = r.session WHERE {condition}"
    one_by_one = (
        f"SELECT {_KEYS[key]}, {SUMS} FROM requests r {of_sessions} AND r.at >= ? AND r.at < ?"
    )
    if key == "day":
        rows = await db.rows(f"{one_by_one} GROUP BY 1", [*parameters, *span])
    else:
        # Use the stored sums. Only a sum that lies partly outside the span is added up again.
        rows = await db.rows(
            f"""SELECT {_KEYS[key]}, {_SUMS_OF_SUMS} FROM session_usage r {of_sessions}
                AND r.first_at >= ? AND r.last_at < ? GROUP BY 1
                UNION ALL {one_by_one} AND (r.session, r.model) IN (
                    SELECT session, model FROM session_usage
                    WHERE last_at >= ? AND first_at < ? AND (first_at < ? OR last_at >= ?))
                GROUP BY 1""",
            [*parameters, *span, *parameters, *span, *span, *span],
        )
    sums: dict[str, Sum] = {}
    for name, requests, *units, cost, unpriced, billed in rows:
        part = Sum(requests, Usage(*units), cost, unpriced, billed)
        sums[name] = sums[name] + part if name in sums else part
    return sums


async def last_request(db: Database, session: str) -> Request | None:
    """The main thread's latest step, whose input is the size of the context."""
    requests = await select_requests(
        db,
        "WHERE s.id = ? AND r.agent = '' AND r.purpose = '' ORDER BY r.at DESC, r.n DESC LIMIT 1",
        [session],
    )
    return requests[0] if requests else None

"""Takes apart the bills of a scope's costliest sessions."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from ctx_mcp.pricing import tariff_key
from ctx_mcp.records import Request
from ctx_mcp.store.contexts import ContextItem, context_items, requests_with_ancestors
from ctx_mcp.store.prices import keep_prices_current, price
from ctx_mcp.store.sessions import Scope
from ctx_mcp.store.store import Store
from ctx_mcp.store.totals import Sum, sum_by
from ctx_mcp.usage.attribution import SessionBill, attribute, charge_of

MOST_SESSIONS = 20
_ENOUGH_REQUESTS = 5000
"""No further session is examined once this many requests have been."""


class Audit(Struct):
    """The bills of a scope's costliest sessions, and the sums of its other sessions."""

    bills: list[SessionBill]
    rest: list[Sum]
    in_dollars: bool
    total: float

    def amount(self, value: float) -> tuple[float | None, float]:
        share = round(value / self.total, 6) if self.total else 0.0
        return round(value, 12) if self.in_dollars else None, share


async def audit_usage(store: Store, scope: Scope, since: int, until: int) -> Audit:
    await keep_prices_current(store)
    sums = await sum_by(store.db, "session", scope, since, until)
    in_dollars = any(each.cost_usd is not None for each in sums.values())
    ranked = sorted(sums, key=lambda id: (-sums[id].known_cost, -sums[id].usage.context, id))
    bills: list[SessionBill] = []
    for session in ranked[:MOST_SESSIONS]:
        if sum(len(bill.charges) for bill in bills) >= _ENOUGH_REQUESTS:
            break
        # Requests first: an entry is stored no later than the request that saw it.
        requests = await requests_with_ancestors(store.db, session)
        items = await context_items(store.db, session)
        requests = _own_and_inherited(session, requests, items)
        paid = [each for each in requests if each.session == session and since <= each.at < until]
        await price(store, list({tariff_key(each): each for each in paid}.values()))
        charges = {
            each.id: charge_of(each, store.prices.tariff_of(each), in_dollars) for each in paid
        }
        bills.append(await asyncio.to_thread(attribute, session, requests, items, charges))
    rest = [sums[session] for session in ranked[len(bills) :]]
    examined = sum(charge.total for bill in bills for charge in bill.charges.values())
    return Audit(bills, rest, in_dollars, examined + sum(each.known_cost for each in rest))


def _own_and_inherited(
    session: str, requests: Sequence[Request], items: dict[str, ContextItem]
) -> list[Request]:
    """A fork does not pay for its parent's requests, but they tell how large its entries are."""
    began = next((each.at for each in requests if each.session == session), 0)
    return [
        each
        for each in requests
        if each.session == session or (each.after in items and each.at <= began)
    ]

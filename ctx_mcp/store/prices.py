"""Prices requests as they are stored, and again when the prices change."""

import asyncio
from collections.abc import Sequence

import msgspec

from ctx_mcp.pricing import Tariff, tariff_key
from ctx_mcp.records import Request
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.requests import select_requests, sum_up
from ctx_mcp.store.store import Store

_REPRICED_AT_ONCE = 5_000
_tariff_decoder = msgspec.json.Decoder(Tariff | None)


async def price(store: Store, requests: Sequence[Request]) -> list[tuple[str, str]]:
    """Fill in each request's cost. Returns the newly looked-up rows for `tariffs`."""
    if not requests:
        return []
    await keep_prices_current(store)
    book = store.prices
    missing = {tariff_key(request): request for request in requests}
    missing = {key: request for key, request in missing.items() if key not in book.known}
    if missing:
        sql = f"SELECT key, value FROM tariffs WHERE key IN {EACH}"
        for key, value in await store.db.rows(sql, [json_list(missing)]):
            book.known[key] = _tariff_decoder.decode(value)
            del missing[key]
    if missing:
        await asyncio.to_thread(list, map(book.tariff_of, missing.values()))
    for request in requests:
        request.cost_usd = book.cost(request)
    return [
        (key, msgspec.json.encode(book.known[key]).decode()) for key in missing if key in book.known
    ]


async def tariff_for(store: Store, request: Request) -> Tariff | None:
    """The request's tariff, without the price table's slow import if the store has it."""
    await price(store, [request])
    return store.prices.tariff_of(request)


async def keep_prices_current(store: Store) -> None:
    """Reprice every request if the price table or the user's prices changed."""
    if store.is_read_only:
        return
    fingerprint = store.prices.fingerprint
    if await store.db.value("SELECT value FROM tariffs WHERE key = ''") == fingerprint:
        return

    async def reprice(db: Database) -> None:
        last = await db.value("SELECT max(n) FROM requests") or 0
        for start in range(0, last, _REPRICED_AT_ONCE):
            bounds = [start, start + _REPRICED_AT_ONCE]
            requests = await select_requests(db, "WHERE r.n > ? AND r.n <= ?", bounds)
            costs = await asyncio.to_thread(list, map(store.prices.cost, requests))
            priced = zip(requests, costs, strict=True)
            changes = [(cost, request.id) for request, cost in priced if cost != request.cost_usd]
            await db.each("UPDATE requests SET cost_usd = ? WHERE id = ?", changes)
        await sum_up(db, await db.column("SELECT n FROM sessions"))
        await db.rows("DELETE FROM tariffs")
        await db.rows("INSERT INTO tariffs VALUES ('', ?)", [fingerprint])

    await store.write(reprice)

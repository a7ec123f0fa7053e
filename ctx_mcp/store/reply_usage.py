"""Reads requests' usage by id, by which replies that share a provider's id are told apart."""

from collections.abc import Iterable

from ctx_mcp.records import Usage
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.requests import UNITS

_SELECTED = "SELECT r.id, " + ", ".join(f"r.{unit}" for unit in UNITS)


async def usage_by_id(
    db: Database, ids: Iterable[str], prefixes: Iterable[str]
) -> dict[str, Usage]:
    """The requests that have one of `ids`, or one of `prefixes` and then a number."""
    rows = await db.rows(
        f"""{_SELECTED} FROM requests r WHERE r.id IN {EACH}
            UNION ALL {_SELECTED} FROM json_each(?) prefix
            CROSS JOIN requests r ON r.id > prefix.value AND r.id < prefix.value || ':'""",
        [json_list(ids), json_list(prefixes)],
    )
    return {id: Usage(*units) for id, *units in rows}


async def usage_of_hosts(db: Database, hosts: Iterable[str]) -> dict[str, Usage]:
    rows = await db.rows(
        f"""{_SELECTED} FROM requests r JOIN sessions s ON s.n = r.session
            WHERE s.host IN {EACH}""",
        [json_list(hosts)],
    )
    return {id: Usage(*units) for id, *units in rows}

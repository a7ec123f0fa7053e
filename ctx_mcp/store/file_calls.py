"""Finds the tool calls that may concern a file, and their results."""

from collections.abc import Iterable, Sequence

from ctx_mcp.projects import keys_upwards
from ctx_mcp.store.chunks import KEYS_PER_ENTRY
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.entries import StoredEntry, select_entries
from ctx_mcp.store.search import phrase
from ctx_mcp.text.words import indexable


async def calls_naming(db: Database, name: str) -> list[StoredEntry]:
    """The calls whose input has the words of `name` in a row."""
    words = indexable(name.encode(errors="replace")).decode()
    return await select_entries(
        db,
        f"""WHERE e.n IN (SELECT rowid / {KEYS_PER_ENTRY} FROM search WHERE search MATCH ?)
            AND e.kind = 'call'""",
        [phrase([words])],
    )


async def calls_during(
    db: Database, session: str, tools: Iterable[str], since: int
) -> list[StoredEntry]:
    """The calls to these tools in the session's project, until it and its subagents ended."""
    return await select_entries(
        db,
        """WHERE e.n IN (
               SELECT l.entry FROM sessions own
               JOIN sessions s ON s.n = own.n OR s.subagent_of = own.id OR (
                   s.repository = own.repository AND s.last_at >= :since
                   AND s.started_at <= own.last_at)
               JOIN session_entries l ON l.session = s.n JOIN entries c ON c.n = l.entry
               WHERE own.id = :session AND NOT l.superseded
               AND c.kind = 'call' AND c.tool IN (SELECT value FROM json_each(:tools))
               AND c.at >= :since AND (c.at <= own.last_at OR s.subagent_of = own.id))""",
        {"session": session, "tools": json_list(tools), "since": since},
    )


async def results_of(db: Database, calls: Sequence[StoredEntry]) -> dict[str, StoredEntry]:
    """By the call's id: the first result after it with its call id, since logs reuse those."""
    pairs = await db.rows(
        f"""SELECT c.id, (
                SELECT r.n FROM entries r WHERE r.call_id = c.call_id AND r.kind = 'result'
                AND EXISTS (SELECT 1 FROM session_entries a JOIN session_entries b USING (session)
                            WHERE a.entry = r.n AND b.entry = c.n)
                AND (r.at > c.at OR r.n > c.n) ORDER BY r.at, r.n LIMIT 1)
            FROM entries c WHERE c.n IN {EACH}""",
        [json_list(call.n for call in calls)],
    )
    found = await select_entries(db, f"WHERE e.n IN {EACH}", [json_list(n for _, n in pairs)])
    results = {result.n: result for result in found}
    return {call: results[n] for call, n in pairs if n in results}


async def main_keys(db: Database, keys: Sequence[str]) -> dict[str, str]:
    """For each file's key, that of the same file in the main checkout."""
    above = json_list({folder for key in keys for folder in keys_upwards(key)})
    sql = f"SELECT key, main_key FROM folders WHERE key IN {EACH} AND key != main_key"
    worktrees = dict(await db.rows(sql, [above]))

    def main_key(key: str) -> str:
        folder = next((each for each in keys_upwards(key) if each in worktrees), None)
        return worktrees[folder] + key[len(folder) :] if folder else key

    return {key: main_key(key) for key in keys}

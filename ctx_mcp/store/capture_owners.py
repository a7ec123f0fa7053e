"""Finds the captures of tool calls whose results show no id.

`run` prints short output without one, and a pipe such as `| head` can cut it off.
"""

from collections.abc import Collection

from ctx_mcp.places import APP
from ctx_mcp.records import text_of
from ctx_mcp.store.captures import RUN, WRAP
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.entries import StoredEntry, load_texts, select_entries

_CLOCK_SLACK_MS = 5_000
"""Hosts stamp a row when they write it, which can be after its command has started."""
_LEAST_QUOTE = 20
"""The characters that a result must share with a longer output to count as its quotation."""
_LARGEST_COMPARED_BYTES = 1_000_000


async def captures_made_for(
    db: Database, entries: Collection[int]
) -> tuple[set[int], list[StoredEntry]]:
    """Of the uncited captures made during these calls: those that a result quotes, and the rest."""
    overlaps = await db.rows(
        f"""SELECT capture.n, call.n, coalesce(result.n, call.n) FROM entries call
            LEFT JOIN entries result ON result.call_id = call.call_id AND result.kind = 'result'
                AND +result.n IN {EACH}
            JOIN entries capture ON capture.at
                BETWEEN call.at - ? AND coalesce(result.at, call.at) + ?
            WHERE call.n IN {EACH} AND call.kind = 'call'
            AND capture.has_original AND capture.call_id IS NULL
            AND NOT EXISTS (SELECT 1 FROM entries WHERE stub_of = capture.id)
            AND EXISTS (SELECT 1 FROM session_entries l JOIN sessions s ON s.n = l.session
                        WHERE l.entry = capture.n AND s.host IN (?, ?))""",
        [json_list(entries), _CLOCK_SLACK_MS, _CLOCK_SLACK_MS, json_list(entries), RUN, WRAP],
    )
    numbers = json_list({n for overlap in overlaps for n in overlap})
    found = {e.n: e for e in await select_entries(db, f"WHERE e.n IN {EACH}", [numbers])}
    await load_texts(db, list(found.values()))
    unshortened = [each for each in found.values() if not each.seen_bytes]
    small = [each for each in unshortened if each.whole_bytes <= _LARGEST_COMPARED_BYTES]
    await load_texts(db, small, "original")
    quoted = {each[0] for each in overlaps if _is_quoted(*(_shown(found[n]) for n in each))}
    return quoted, [found[n] for n in sorted({each[0] for each in overlaps} - quoted)]


def _shown(entry: StoredEntry) -> str:
    return text_of(entry).strip()


def _is_quoted(printed: str, call: str, result: str) -> bool:
    """A part of the output counts only in the result of a call that ran ctx-mcp."""
    is_part = len(result) >= _LEAST_QUOTE and result in printed and APP in call.replace("_", "-")
    return bool(printed) and (printed in result or is_part)

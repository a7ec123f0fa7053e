"""Lets a better reader correct the entries that an older one stored."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from ctx_mcp.hosts.boilerplate import own_words
from ctx_mcp.records import Entry
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.entries import FIELDS, StoredEntry, load_texts, session_entries
from ctx_mcp.store.merge import merge, outranks
from ctx_mcp.text.masking import masked_line

PROMPT_KEPT = 1000
TITLE_LENGTH = 80

_fields_of = attrgetter(*FIELDS)


async def correct_entries(
    db: Database,
    pairs: Sequence[tuple[StoredEntry, Entry]],
    version: int | None,
    titles: Mapping[str, str],
) -> dict[str, bool]:
    """Correct the columns of each stored entry whose new record is from a later reader.

    Returns, for each of those by id, whether its texts must be written again, by `corrected`.
    `titles` has the default title that the batch gives each session.
    """
    pairs = [pair for pair in pairs if not outranks(*pair)]
    if not pairs or version is None or version == 1:
        return {}
    rows = await db.rows(
        f"""SELECT id, version,
                   (SELECT total(size) FROM chunks WHERE entry = e.n AND part = 'block')
            FROM entries e WHERE n IN {EACH} AND version IS NOT NULL""",
        [json_list(old.n for old, _ in pairs)],
    )
    block_bytes = {id: size for id, stored, size in rows if stored < version}
    pairs = [pair for pair in pairs if pair[0].id in block_bytes]
    await _retitle(db, [pair for pair in pairs if pair[0].kind == "user"], titles)
    await _move_sessions(db, [(new.at, old.at, old.n) for old, new in pairs if new.at != old.at])
    rewritten, changes = dict.fromkeys(block_bytes, False), []
    for old, new in pairs:
        block_size = 0 if new.block is None else len(msgspec.json.encode(new.block))
        is_longer = len(new.text.encode(errors="replace")) > old.seen_bytes
        if is_longer or block_size != block_bytes[old.id] or new.searchable != old.searchable:
            rewritten[old.id] = True
        elif (fields := _fields_of(_with_columns_of(new, old))) != _fields_of(old):
            changes.append((*fields[1:], old.n))
            for name, value in zip(FIELDS, fields, strict=True):
                setattr(old, name, value)
    assignments = ", ".join(f"{name} = ?" for name in FIELDS[1:])
    await db.each(f"UPDATE entries SET {assignments} WHERE n = ?", changes)
    await db.insert(
        "UPDATE entries SET version = new.column2 FROM ({}) new WHERE n = new.column1",
        [(old.n, version) for old, _ in pairs],
    )
    return rewritten


def corrected(old: StoredEntry, new: Entry) -> Entry:
    """`old` must be loaded. A host may have shortened a text since, so the longer one stays."""
    text = max(new.text, old.text, key=len) if new.block == old.block else new.text
    return merge(replace(_with_columns_of(new, old), text=text, original=old.original), new)


def _with_columns_of(new: Entry, old: StoredEntry) -> Entry:
    """`new`, but for what the stored original says: its file may be gone, or a hook gave it."""
    if not old.has_original:
        return new
    is_same = new.original is not None and len(new.original) == old.whole_bytes
    return replace(
        new,
        partial=new.partial if is_same and not old.saved_as else old.partial,
        failed=new.failed or old.failed,
        saved_as=new.saved_as or old.saved_as,
    )


async def _retitle(
    db: Database, prompts: list[tuple[StoredEntry, Entry]], titles: Mapping[str, str]
) -> None:
    """Replace each title that was made from one of the `prompts`, as its session's first."""
    firsts = await db.rows(
        f"""SELECT s.id, s.title, (
                SELECT e.id FROM session_entries l JOIN entries e ON e.n = l.entry
                WHERE l.session = s.n AND e.kind = 'user' AND e.seen_bytes AND NOT e.copied
                AND coalesce(e.position >= s.fork_position, 1) ORDER BY e.at, e.n LIMIT 1)
            FROM sessions s WHERE s.title IS NOT NULL
            AND s.n IN (SELECT session FROM session_entries WHERE entry IN {EACH})""",
        [json_list(old.n for old, _ in prompts)],
    )
    by_id = {old.id: old for old, _ in prompts}
    disowned = {new.id for _, new in prompts if new.kind != "user"}
    await load_texts(db, [by_id[first] for *_, first in firsts if first in by_id])
    changes = [
        (titles.get(session), session)
        for session, title, first in firsts
        if first in by_id and masked_line(title, TITLE_LENGTH) in _titles_from(by_id[first])
        if session in titles or first in disowned
    ]
    await db.each("UPDATE sessions SET title = ? WHERE id = ?", changes)


async def retitle_without(db: Database, session: str, superseded: Sequence[Entry]) -> None:
    """If the title was made from one of these entries, make it from the present first prompt."""
    title = await db.value("SELECT title FROM sessions WHERE id = ?", [session])
    made = (made for each in superseded if each.kind == "user" for made in _titles_from(each))
    if title and masked_line(title, TITLE_LENGTH) in made:
        prompts = await session_entries(db, session, ["user"])
        first = [each for each in prompts if each.seen_bytes and not each.copied][:1]
        await load_texts(db, first)
        titles = [(_titles_from(each)[0], session) for each in first]
        await db.each("UPDATE sessions SET title = ? WHERE id = ?", titles)


def _titles_from(prompt: Entry) -> list[str]:
    # An older release may have known less of what hosts add to a prompt.
    texts = (own_words(prompt.text), prompt.text.strip())
    return [masked_line(text[:PROMPT_KEPT], TITLE_LENGTH) for text in texts]


async def _move_sessions(db: Database, moves: list[tuple[int, int, int]]) -> None:
    """Each move is an entry's new time, its old time and its number."""
    for column in ("started_at", "last_at") if moves else ():
        await db.each(
            f"""UPDATE sessions SET {column} = ? WHERE {column} = ?
                AND n IN (SELECT session FROM session_entries WHERE entry = ?)""",
            moves,
        )

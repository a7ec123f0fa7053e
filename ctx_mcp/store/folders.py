"""Remembers each folder's project, so that a worktree keeps its own after it is removed."""

import glob
from collections.abc import Collection, Iterable, Mapping
from typing import Literal
from unicodedata import normalize

from msgspec.structs import replace

from ctx_mcp.projects import (
    Place,
    excluded_forms,
    keys_upwards,
    path_key,
    place_on_disk,
    presumed_place,
    project_hash,
)
from ctx_mcp.records import Session
from ctx_mcp.settings import Settings
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.sessions import sessions_by_id

_COLUMNS = "path, repository, main_key"


async def places_of(db: Database, folders: Mapping[str, str | None]) -> dict[str, Place]:
    """Call this inside a write. `folders` gives each one's project, where a source states it."""
    if not folders:
        return {}
    on_disk = {folder: place_on_disk(folder) for folder in folders}
    presumed = {
        folder: on_disk[folder] or _stated(folder, project) or presumed_place(folder)
        for folder, project in folders.items()
    }
    wanted = {key for place in presumed.values() for key in keys_upwards(place.key)}
    wanted |= {path_key(place.project) for place in presumed.values()}
    sql = f"SELECT key, {_COLUMNS} FROM folders WHERE key IN {EACH} ORDER BY rowid"
    rows = [(key, Place(*row)) for key, *row in await db.rows(sql, [json_list(wanted)])]
    known, stored = dict(rows), {place for _, place in rows}
    # The first spelling of a project's folder stays its name.
    names = {path_key(place.project): place.project for _, place in rows}
    places, new = {}, []
    for folder in folders:
        place = on_disk[folder] or _remembered(folder, known) or presumed[folder]
        name = names.setdefault(path_key(place.project), normalize("NFC", place.project))
        place = replace(place, project=name)
        places[folder] = place
        if place not in stored:
            new += [place, *_roots(place)]
    await db.insert(
        f"INSERT OR IGNORE INTO folders (key, {_COLUMNS}) {{}}",
        [(each.key, each.folder, each.project, each.main_key) for each in new],
    )
    return places


async def with_projects(
    db: Database, settings: Settings, sessions: Collection[Session], visited: Iterable[str] = ()
) -> tuple[dict[str, Session], dict[str, Place]]:
    """The sessions with their repositories, by id; and the places of theirs and other folders."""
    hashed = {}
    if any(each.project_hash and not each.project for each in sessions):
        hashed = await _by_hash(db, settings)
    named = [
        replace(each, project=each.project or hashed.get(each.project_hash)) for each in sessions
    ]
    # A batch that only renames a session does not say where the session is.
    if unplaced := {each.id: each for each in named if each.project is None}:
        for stored in await sessions_by_id(db, unplaced):
            given = unplaced[stored.id]
            given.project, given.repository = stored.project, stored.repository
    began_in = {each.project: each.repository for each in named if each.project}
    places = await places_of(db, dict.fromkeys(visited) | began_in)
    for each in named:
        each.repository = places[each.project].project if each.project else None
    return {each.id: each for each in named}, places


async def place_stored_sessions(db: Database) -> None:
    """Gives a repository to each session that an earlier format stored without one."""
    unplaced = "repository IS NULL AND project IS NOT NULL"
    folders = await db.column(
        f"SELECT project FROM sessions WHERE {unplaced} ORDER BY last_at DESC"
    )
    places = await places_of(db, dict.fromkeys(folders))
    await db.each(
        "UPDATE sessions SET repository = ? WHERE project = ? AND repository IS NULL",
        [(place.project, folder) for folder, place in places.items()],
    )


async def nearest_project(
    db: Database, keys: list[str], by: Literal["main_key", "key"] = "main_key"
) -> str | None:
    """The project of the first of these folders in which, or in whose worktree, a session began.

    By `key`, the folders may be worktrees themselves, also removed ones.
    """
    rows = await db.rows(
        f"""SELECT {by}, repository FROM folders f WHERE {by} IN {EACH} AND EXISTS (
                SELECT 1 FROM sessions s WHERE s.repository = f.repository) ORDER BY rowid""",
        [json_list(keys)],
    )
    return next(filter(None, map(dict(rows).get, keys)), None)


async def session_folders(db: Database) -> list[tuple[str, str]]:
    """Each folder in which a session began, with its project; the last used first."""
    return await db.rows(
        """SELECT project, repository FROM sessions WHERE repository NOT NULL AND project NOT NULL
           GROUP BY repository, project ORDER BY max(last_at) DESC"""
    )


def _stated(folder: str, project: str | None) -> Place | None:
    if project is None:
        return None
    is_inside = path_key(folder).startswith(path_key(project))
    return Place(folder, project, path_key(folder if is_inside else project))


def _remembered(folder: str, known: dict[str, Place]) -> Place | None:
    """The folder as it was last seen, or a folder inside a worktree that was seen."""
    key = path_key(folder)
    for above in keys_upwards(key):
        if (place := known.get(above)) and (above == key or place.main_key != above):
            return Place(folder, place.project, place.main_key + key[len(above) :])
    return None


def _roots(place: Place) -> list[Place]:
    """The main checkout, and the top folder of the worktree that the place is in."""
    main_key = path_key(place.project)
    depth = place.main_key.count("/") - main_key.count("/")
    worktree = keys_upwards(place.key)[depth : depth + 1] if place.key != place.main_key else []
    return [Place(each, place.project, main_key) for each in (place.project, *worktree)]


async def _by_hash(db: Database, settings: Settings) -> dict[str | None, str]:
    """A hash cannot be turned back, so it is compared with every folder that is known."""
    excluded = [each for form in excluded_forms(settings) for each in (form, *glob.glob(form))]
    known = await db.column("SELECT path FROM folders")
    return {project_hash(folder): folder for folder in (*known, *excluded)}

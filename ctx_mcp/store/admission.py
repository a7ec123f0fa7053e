"""Keeps out what the user excluded or asked to forget. Call these inside a write."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from ctx_mcp.hosts.catalog import HOSTS
from ctx_mcp.projects import Place, is_excluded
from ctx_mcp.records import NEVER, Session
from ctx_mcp.settings import Settings
from ctx_mcp.store import tombstones
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.folders import with_projects
from ctx_mcp.store.packing import Packed

_FORKING_HOSTS = {host.name for host in HOSTS}


class Admission(Struct):
    packed: Packed
    """What may be stored. Its sessions have their repositories."""
    excluded: set[str]
    """The sessions of which `exclude_projects` kept something out."""


async def admit(db: Database, settings: Settings, packed: Packed) -> Admission:
    sessions, places = await with_projects(db, settings, packed.sessions.values(), packed.folders)
    admission = Admission(replace(packed, sessions=sessions), set())
    if settings.exclude_projects:
        admission = await _without_excluded(db, settings, admission.packed, places)
    if await tombstones.has_any(db):
        admission.packed = await _without_forgotten(db, admission.packed, places)
    return admission


async def admit_session(db: Database, settings: Settings, session: Session) -> tuple[Session, int]:
    """The session with its repository, and the time before which its records are refused."""
    sessions, places = await with_projects(db, settings, [session])
    if is_excluded(settings, places.get(session.project or "")):
        return session, NEVER
    limits = await tombstones.time_limits(db, sessions.values())
    return sessions[session.id], limits.of(session, places.get(session.project or ""))


async def excluded_sessions(
    db: Database, settings: Settings, sessions: Iterable[str]
) -> dict[str, str | None]:
    """Those of which the exclusions kept something out, with the folder if they began in one."""
    sql = (
        f"SELECT session, folder FROM excluded_sessions WHERE session IN {EACH} AND excluded_by = ?"
    )
    return dict(await db.rows(sql, [json_list(sessions), json_list(settings.exclude_projects)]))


async def _without_excluded(
    db: Database, settings: Settings, packed: Packed, places: dict[str, Place]
) -> Admission:
    folders = {folder for folder, place in places.items() if is_excluded(settings, place)}
    # A session stays excluded, whatever has become of its folder since.
    earlier = await excluded_sessions(db, settings, packed.sessions)
    whole = {
        id: each.project
        for id, each in packed.sessions.items()
        if each.project in folders or earlier.get(id)
    }
    there = {entry.id for entry in packed.entries if entry.folder in folders}
    links = [link for link in packed.links if link[0] in whole or link[1] in there]
    requests = [r for r in packed.requests if r.session in whole or r.folder in folders]
    cut = whole.keys() | {link[0] for link in links} | {request.session for request in requests}
    exclusions = json_list(settings.exclude_projects)
    await db.insert(
        "REPLACE INTO excluded_sessions {}", [(id, exclusions, whole.get(id)) for id in cut]
    )
    excluded = cut | earlier.keys()
    # A record may hold the whole of an excluded project's file that was edited from elsewhere.
    paths = {each.path for each in packed.file_records}
    private = {path for path in paths if is_excluded(settings, path)}
    kept = replace(packed, file_records=[r for r in packed.file_records if r.path not in private])
    return Admission(kept.without(links, requests, excluded), excluded)


async def _without_forgotten(db: Database, packed: Packed, places: dict[str, Place]) -> Packed:
    sessions = packed.sessions
    limits = await tombstones.time_limits(db, sessions.values())

    def is_too_old(session: str, at: int, folder: str | None) -> bool:
        where = (places.get(folder or ""), places.get(sessions[session].project or ""))
        return at < limits.of(sessions[session], *where)

    folders = {entry.id: entry.folder for entry in packed.entries}
    old = {link for link in packed.links if is_too_old(link[0], link[2], folders[link[1]])}
    forkable = {id for session, id, _ in packed.links if sessions[session].host in _FORKING_HOSTS}
    known = await tombstones.marked(db, folders)
    known |= await tombstones.renamed_copies(db, [e for e in packed.entries if e.id in forkable])
    links = [link for link in packed.links if link in old or link[1] in known]
    requests = [r for r in packed.requests if is_too_old(r.session, r.at, r.folder)]
    requests += await tombstones.forgotten_requests(db, packed.requests)

    # A session that was forgotten by time alone gets its marks as its file is read again.
    unmarked = {id for session, id, _ in old if limits.by_session.get(session)} - known
    if unmarked := unmarked - {link[1] for link in packed.links if link not in old}:
        await tombstones.mark_refused(db, [each for each in packed.entries if each.id in unmarked])
    cut = {session for session, _, _ in links}
    await tombstones.mark_sessions(db, dict.fromkeys(cut - limits.by_session.keys(), 0))
    return packed.without(links, requests, cut | limits.by_session.keys())

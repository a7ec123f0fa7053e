"""Works out which session or sessions a call is about, and never by guessing."""

import asyncio
import time
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.hosts.catalog import COMMAND_LINE, HOSTS
from ctx_mcp.projects import holds_home, is_excluded, keys_upwards, path_key, place_of
from ctx_mcp.records import Session, now
from ctx_mcp.store import sessions as stored
from ctx_mcp.store.captures import RUN, WRAP
from ctx_mcp.store.folders import nearest_project
from ctx_mcp.store.listing import last_conversation
from ctx_mcp.store.sessions import Scope
from ctx_mcp.sync.sync import RECENT_MS
from ctx_mcp.text import layout
from ctx_mcp.text.masking import masked_line
from ctx_mcp.tools.project_names import Projects, find_projects
from ctx_mcp.tools.tool import Call

ScopeName = Literal["session", "project", "all"]
SessionArgument = Annotated[
    str | None, Meta(description="Id, its start, or last. Default: this one")
]
SessionName = Annotated[str, Meta(description="Your own name for the conversation")]
SinceArgument = Annotated[str | None, Meta(description="2027-01-02, 2027-01, 7d, today")]
UntilArgument = Annotated[str | None, Meta(description="As since; inclusive")]
ProjectArgument = Annotated[str | None, Meta(description="A folder or its name")]

LAST = "last"

EMPTY_STORE = (
    "The store is empty. ctx-mcp reads the transcripts of Claude Code, Codex and Gemini CLI by"
    " itself once there are some; `ctx-mcp import PATH` reads others, and `ctx-mcp doctor` shows"
    " where it looks."
)

_WAIT_SECONDS = 2.0
"""Claude Code writes a call to its transcript only when the model's reply has ended."""
_POLL_SECONDS = 0.02
_CANDIDATES = 8


class Subject(Struct):
    scope: Scope
    label: str
    """Says what an answer covers: "session 1a2b…", "project /work/shop", "all sessions"."""
    session: Session | None = None
    notes: tuple[str, ...] = ()
    """What the caller may have meant, and the answer does not cover."""


async def find_subject(
    call: Call,
    session: str | None,
    scope: ScopeName | None,
    default: ScopeName,
    project: str | None = None,
) -> Subject:
    """Bring the store up to date, and resolve a tool's `session`, `scope` and `project`.

    A caller with no project or session of its own, such as Claude Desktop's chat, gets everything
    unless it asks for a session. A `project` outranks a wider scope, and with the scope "session"
    it gives its latest one.
    """
    await call.freshen(session)
    is_last = await means_last(call, session)
    if session is not None and not is_last:
        return _widened(_of_session(await _named(call, session)), scope)
    if is_last:
        projects = (
            await find_projects(call, project) if project else Projects.at(await project_of(call))
        )
        return _widened(await _newest(call, projects, "last", await own_session(call)), scope)
    if project:
        projects = await find_projects(call, project)
        if scope == "session":
            return await _newest(call, projects, "latest", None)
        return _of_projects(projects)
    if (scope or default) == "all":
        return _of_project(None)
    project = await project_of(call)
    if (scope or default) == "session" and (scope or project or has_session(call)):
        return await _callers_session(call, project)
    return _of_project(project)


async def previous_session(
    call: Call, project: str | None, other_than: str | None
) -> Session | None:
    """The newest conversation that did some work, in the project with this folder or in any."""
    return await last_conversation(
        call.store.db, Scope(project=project), other_than, with_work=True
    )


async def own_session(call: Call, wait: float | None = None) -> str | None:
    """The id of the caller's conversation, if that can be told. For a subagent, its parent's."""
    caller, db = call.caller, call.store.db
    # A host sets its variable afresh for each command, but only once for a server.
    told = caller.hint if caller.client == COMMAND_LINE else caller.session
    if told:
        found = await stored.sessions_by_id(db, [told])
        return (found[0].subagent_of if found else None) or told
    if caller.call_id and len(found := await stored.sessions_with_call(db, caller.call_id)) == 1:
        return found[0].id
    hosts = [host.name for host in HOSTS if host.client and host.client == caller.client]
    project = await project_of(call) if hosts else None
    conversations = await active_conversations(call, project) if project else []
    active = [each.id for each in conversations if each.host in hosts]
    if not caller.call_id:
        return active[0] if len(active) == 1 and not call.notes() else None
    # The call may reach its transcript late. A hint that agrees with the activity saves the wait.
    if active != [caller.hint] and (own := await _await_own_session(call, wait)):
        return own.id
    return caller.hint if active[:1] == [caller.hint] else None


def has_session(call: Call) -> bool:
    """Whether the caller is a host that keeps a transcript of this call."""
    return bool(call.caller.session or call.caller.call_id)


async def project_of(call: Call) -> str | None:
    """The caller's repository, or else the nearest folder above it that has sessions."""
    if call.caller.session:
        for own in await stored.sessions_by_id(call.store.db, [call.caller.session]):
            if own.repository:
                return own.repository
    if call.caller.folder is None:
        return None
    # Hosts without a project start in the root or the home folder.
    upwards = keys_upwards(place_of(call.caller.folder).main_key)[:-1]
    keys = [key for key in upwards if not holds_home(key)]
    return await nearest_project(call.store.db, keys) if keys else None


async def active_conversations(call: Call, project: str) -> list[Session]:
    scope = Scope(project=project)
    active = await stored.sessions_written_since(call.store.db, scope, now() - RECENT_MS)
    active = [each for each in active if not each.subagent_of and each.host not in (RUN, WRAP)]
    # Sessions run side by side in a project's worktrees, so the caller's own folder decides.
    began_in = [path_key(each.project or "") for each in active]
    upwards = keys_upwards(path_key(call.caller.folder or ""))
    here = next((key for key in upwards if key in began_in), "")
    return [each for each, key in zip(active, began_in, strict=True) if key.startswith(here)]


async def means_last(call: Call, session: str | None) -> bool:
    """A session that really has the id "last" outranks the word."""
    return session == LAST and not await stored.sessions_by_id(call.store.db, [LAST])


async def with_subagents(call: Call, subject: Subject) -> Scope:
    """The subject's scope, with the subagents that a host keeps as sessions of their own."""
    if subject.session is None:
        return subject.scope
    subagents = await stored.subagent_sessions(call.store.db, subject.session.id)
    return Scope((subject.session.id, *(each.id for each in subagents)))


def title_of(session: Session, limit: int = 60) -> str:
    return masked_line(session.title or "(untitled)", limit)


def _of_session(session: Session, how: str = "") -> Subject:
    return Subject(Scope((session.id,)), f"session {session.id}{how}", session)


def _of_project(project: str | None) -> Subject:
    return _of_projects(Projects.at(project))


def _of_projects(projects: Projects) -> Subject:
    return Subject(projects.scope, projects.label, notes=projects.notes)


def _widened(subject: Subject, scope: ScopeName | None) -> Subject:
    if subject.session is None or scope in (None, "session"):
        return subject
    return _of_project(subject.session.repository if scope == "project" else None)


async def _newest(call: Call, projects: Projects, word: str, own: str | None) -> Subject:
    """The newest conversation other than `own`. One that did no work is the last resort."""
    where = projects.label if projects.scope.project else "any project"
    for with_work in (True, False):
        if found := await last_conversation(
            call.store.db, projects.scope, own, with_work=with_work
        ):
            so_far = " read so far" * bool(call.sync and call.sync.unread)
            await call.freshen(found.id)
            place = f"project {found.repository}" if projects.scope.more_projects else where
            return _of_session(found, f" (the {word}{so_far} in {place})")
    missing = f"There is no {'other ' * bool(own)}conversation in {where}. See list_sessions."
    is_empty = not await stored.count_sessions(call.store.db, Scope())
    raise CtxError(" ".join([EMPTY_STORE if is_empty else missing, *call.notes()]))


async def _named(call: Call, name: str) -> Session:
    found = await stored.sessions_named(call.store.db, name, _CANDIDATES)
    if not found and call.sync:
        await call.sync.look(everywhere=True)
        await call.freshen(name)
        found = await stored.sessions_named(call.store.db, name, _CANDIDATES)
    if len(found) == 1:
        return found[0]
    if found:
        raise CtxError(_choice(f"Several sessions start with {name!r}.", found))
    missing = f"No session has the id {name[:200]!r}. See list_sessions or `ctx-mcp sessions`."
    raise CtxError(" ".join([missing, *call.notes()]))


async def _callers_session(call: Call, project: str | None) -> Subject:
    db = call.store.db
    if has_session(call) and (own := await _await_own_session(call)):
        return _of_session(own, " (this one)")
    if is_excluded(call.store.settings, call.caller.folder):
        raise CtxError(
            f"Sessions in {call.caller.folder} are not stored, because of the exclude_projects"
            ' setting. Name another as `session`, or use scope "all".'
        )
    scope = Scope(project=project)
    active = await active_conversations(call, project) if project else []
    # A host that names its session is never given another one.
    if len(active) == 1 and not call.caller.session and not call.notes():
        return _of_session(active[0], " (the only one active in this project)")
    candidates = active[:_CANDIDATES] or await stored.latest_sessions(db, scope, _CANDIDATES)
    if not candidates:
        raise CtxError(" ".join(call.notes() or [EMPTY_STORE]))
    raise CtxError(_choice("Cannot tell which session is meant.", candidates))


async def _await_own_session(call: Call, wait: float | None = None) -> Session | None:
    caller, deadline = call.caller, time.monotonic() + (wait or _WAIT_SECONDS)
    pause = _POLL_SECONDS
    while True:
        if caller.session:
            found = await stored.sessions_by_id(call.store.db, [caller.session])
        else:
            found = await stored.sessions_with_call(call.store.db, caller.call_id or "")
        if len(found) == 1:
            await call.freshen(found[0].id)
            return found[0]
        if found or call.sync is None or time.monotonic() > deadline:
            return None
        await asyncio.sleep(pause)
        # A resumed session may be among the old files, which a glance passes over.
        await call.sync.look(everywhere=pause > _POLL_SECONDS)
        await call.freshen()
        pause = min(pause * 1.5, 0.2)


def _choice(problem: str, sessions: list[Session]) -> str:
    listed = [
        f"{each.id}  {layout.moment(each.last_at or 0)}  {each.host}  {title_of(each)}"
        for each in sessions
    ]
    return "\n".join([f"{problem} Name one as `session`:", *listed])

"""An agent's own conversation: its stored records, and those that are waiting to be saved.

The state stays in memory between steps, so a step's cost does not grow with the history.
"""

import asyncio
from collections.abc import Iterable, Sequence
from functools import lru_cache
from uuid import uuid4

import msgspec
from msgspec import Struct, field

from ctx_mcp.context.edits import AppliedEdit
from ctx_mcp.context.plan import State
from ctx_mcp.conversation.resent import resent_in
from ctx_mcp.errors import CtxError, StoreError
from ctx_mcp.recall.lookup import bare_id
from ctx_mcp.records import Batch, Entry, Request, Session
from ctx_mcp.store import conversations, tombstones
from ctx_mcp.store.conversations import load_state, put_states
from ctx_mcp.store.database import Database
from ctx_mcp.store.requests import session_requests
from ctx_mcp.store.save import save
from ctx_mcp.store.store import Store

HOST = conversations.AGENT
UNKNOWN_MODEL = "unknown"

_HEAD = "head"
_PLANS = ("plan 0", "plan 1")
"""Two slots for the planner's state: the next is written while the current one stays valid."""
_LONGEST_NAME = 200


class _Head(Struct):
    last: str | None
    plan: int
    """The index in `_PLANS` of the current state."""
    stamp: str
    """A random value for each write, by which a process notices another process's writes."""


class _Unsaved(Struct):
    entries: dict[str, Entry] = field(default_factory=dict)
    requests: list[Request] = field(default_factory=list)
    edits: list[tuple[str, AppliedEdit]] = field(default_factory=list)
    notes: dict[str, object] = field(default_factory=dict)
    just_said: set[str] = field(default_factory=set)
    """The entries that are new, even if a forgotten entry had the same words in the same place."""

    def then(self, later: "_Unsaved") -> "_Unsaved":
        return _Unsaved(
            self.entries | later.entries,
            self.requests + later.requests,
            self.edits + later.edits,
            self.notes | later.notes,
            self.just_said | later.just_said,
        )


def check_name(session: str) -> str:
    if not (isinstance(session, str) and session.strip() and session.isprintable()):
        raise CtxError(f'{session!r:.60} cannot name a session. Use a line of text: "support-42".')
    if len(session) > _LONGEST_NAME:
        raise CtxError(f"A session's name has at most {_LONGEST_NAME} characters. Shorten it.")
    return session


class Conversation:
    """Hold `lock` from `refresh` until the last change that depends on the refreshed state."""

    def __init__(self, store: Store, session: Session) -> None:
        self.store = store
        self.session = session
        self.lock = asyncio.Lock()
        self.last: str | None = None
        """The id of the last entry in the current history."""
        self.planner: State | None = None
        self.stored: set[str] = set()
        """The ids of the committed entries."""
        self.requests: dict[str, Request] = {}
        self.forgotten_texts: set[int] = set()
        """The hashes of what `forget` removed from the session, which a caller may still send."""
        self._context: Sequence[Entry] = ()
        self._plan = 0
        self._proposed: State | None = None
        self._head: bytes | None = None
        self._needs_reload = False
        """The state in memory may differ from the store's."""
        self._refused: set[str] = set()
        """The entries that the store has refused, which later writes skip."""
        self._unsaved = _Unsaved()
        self._writing: asyncio.Task[bool] | None = None

    @property
    def is_saved(self) -> bool:
        return self._unsaved == _Unsaved() and (self._writing is None or self._writing.done())

    @property
    def model(self) -> str | None:
        """The model of the newest conversation request that names one."""
        steps = (each.model for each in reversed(self.requests.values()) if not each.purpose)
        return next((model for model in steps if model != UNKNOWN_MODEL), None)

    async def refresh(self) -> None:
        """Catch up with what another process, or `forget`, did to the session."""
        if not self.is_saved:
            return
        db, id = self.store.db, self.session.id
        head = await load_state(db, id, _HEAD)
        if head is not None and head == self._head and not self._needs_reload:
            return
        if head is None:
            self.last = await conversations.newest_in_context(db, id)
        else:
            found = msgspec.json.decode(head, type=_Head)
            self.last, self._plan = found.last, found.plan
        self.stored = await conversations.entry_ids(db, id)
        self.requests = {request.id: request for request in await session_requests(db, [id])}
        self.planner = _planner_state(await load_state(db, id, _PLANS[self._plan]))
        self.forgotten_texts = await tombstones.forgotten_texts(db, id)
        self._proposed = None
        self._context, self._head, self._needs_reload = (), head, False

    def take_over(self, earlier: "Conversation") -> None:
        """Carry on from a conversation whose store has been closed."""
        self.add([*earlier._context, *earlier._unsaved.entries.values()], earlier._unsaved.requests)
        if earlier._context:
            self.move_to(earlier._context)
        if earlier.planner and not self.forgotten_texts:
            self.keep_plan(earlier.planner)

    async def context(self, last: str | None) -> list[Entry]:
        """The entries that lead to `last`, with their texts."""
        if last is None:
            return []
        for end in range(len(self._context), 0, -1):
            if self._context[end - 1].id == last:
                return list(self._context[:end])
        loaded = await conversations.load_context(self.store.db, self.session.id, last)
        if last == self.last:
            self._context = loaded
        return list(loaded)

    async def entry_named(self, name: str) -> str:
        """The id of this conversation's entry that has `name` as its id, or as its call's id."""
        name = bare_id(name)
        named = await conversations.named_in_session(self.store.db, self.session.id, name)
        if len(named) > 1:
            # An edited history leaves copies behind.
            current = {entry.id for entry in await self.context(self.last)}
            named = [entry for entry in named if entry.id in current] or named
        if len(named) == 1:
            return named[0].id
        if named:
            ids = ", ".join(entry.id for entry in named[-20:])
            raise CtxError(
                f"Several calls have the id {name!r}. Their results, oldest first: {ids}."
            )
        raise CtxError(
            f"Nothing in this conversation has the id {name[:200]!r}. Give the id in a stub, or a"
            " tool call's id."
        )

    def add(self, entries: Iterable[Entry], requests: Iterable[Request] = ()) -> list[Entry]:
        """Returns the entries that are not committed yet."""
        new = [entry for entry in entries if entry.id not in self.stored]
        for entry in new:
            self._unsaved.entries.setdefault(entry.id, entry)
        if resent := resent_in(new, self.forgotten_texts):
            self._refused |= resent
        elif self.forgotten_texts:
            self._unsaved.just_said.update(entry.id for entry in new)
        for request in requests:
            known = self.requests.get(request.id)
            if not known or (known.usage, known.billed_usd) != (request.usage, request.billed_usd):
                self.requests[request.id] = request
                self._unsaved.requests.append(request)
        return new

    def add_edits(self, request: str, edits: Iterable[AppliedEdit]) -> None:
        self._unsaved.edits += [(request, edit) for edit in edits]

    def move_to(self, context: Sequence[Entry]) -> None:
        self._context = context
        self.return_to(context[-1].id if context else None)

    def return_to(self, last: str | None) -> None:
        self.last = last
        self.note(_HEAD, None)

    def propose_plan(self, state: State) -> None:
        if state is not self._proposed and state != (self.planner or State()):
            self._proposed = state
            self.note(_PLANS[1 - self._plan], state)

    def keep_plan(self, state: State) -> None:
        """Make `state` current. Call this only for a plan whose request is, or will be, sent."""
        self.propose_plan(state)
        if state is self._proposed:
            self.planner, self._proposed, self._plan = state, None, 1 - self._plan
            self.note(_HEAD, None)

    def note(self, name: str, value: object) -> None:
        """Keep a value with the session, as JSON."""
        self._unsaved.notes[name] = value

    def start_saving(self) -> asyncio.Task[bool]:
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_all())
            # Retrieve the exception so that asyncio does not log it. The next commit retries.
            self._writing.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._writing

    async def commit(self) -> bool:
        """False if the store refused records. After a `StoreError`, the next commit tries again."""
        return await asyncio.shield(self.start_saving())

    async def commit_or_fail(self) -> None:
        """Commit, or raise and discard the unsaved records, since the caller may send others."""
        try:
            kept = await self.commit()
        except StoreError:
            self._unsaved, self._needs_reload = _Unsaved(), True
            raise
        if not kept:
            raise self.kept_out()

    def kept_out(self) -> CtxError:
        return CtxError(
            f"Messages of the session {self.session.id!r} were not stored: its folder is in"
            " exclude_projects, or `ctx-mcp forget` removed them."
        )

    async def _write_all(self) -> bool:
        kept = True
        while self._unsaved != _Unsaved():
            unsaved, self._unsaved = self._unsaved, _Unsaved()
            try:
                kept &= await self._write(unsaved)
            except StoreError:
                self._unsaved = unsaved.then(self._unsaved)
                raise
            except Exception:
                self._needs_reload = True
                raise
        return kept

    async def _write(self, unsaved: _Unsaved) -> bool:
        id = self.session.id
        values = unsaved.notes | {_HEAD: _Head(self.last, self._plan, uuid4().hex)}
        notes = {name: msgspec.json.encode(value) for name, value in values.items()}

        async def write_notes(db: Database) -> None:
            if (head := await load_state(db, id, _HEAD)) != self._head:
                self._needs_reload = True
                if head is None:
                    # The session was forgotten meanwhile, and the planner's state quotes it.
                    for name in _PLANS:
                        notes.pop(name, None)
            await put_states(db, id, notes)
            await conversations.add_edits(db, unsaved.edits)

        if unsaved.just_said:
            await self.store.write(lambda db: tombstones.unmark(db, unsaved.just_said))
            self._refused -= unsaved.just_said
        entries = [entry for entry in unsaved.entries.values() if entry.id not in self.stored]
        admitted = [entry for entry in entries if entry.id not in self._refused]
        batch = Batch({id: self.session}, admitted, unsaved.requests)
        kept = await save(self.store, batch, write_notes) and len(admitted) == len(entries)
        self._head = notes[_HEAD]
        if kept:
            self.stored.update(unsaved.entries)
        else:
            self._needs_reload = True
            stored = await conversations.entry_ids(self.store.db, id)
            self._refused |= {entry.id for entry in admitted} - stored
        return kept


@lru_cache(maxsize=32)
def conversation_of(store: Store, session: str, project: str | None) -> Conversation:
    """The session's `Conversation`, shared by all of a server's callers."""
    return Conversation(store, Session(check_name(session), HOST, project))


def _planner_state(saved: bytes | None) -> State | None:
    try:
        return msgspec.json.decode(saved, type=State) if saved else None
    except msgspec.DecodeError:
        # Another release wrote this state. Starting afresh costs one cache write.
        return None

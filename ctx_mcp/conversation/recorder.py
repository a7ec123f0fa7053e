"""What the middleware does with a conversation: record a request, plan it, record the reply.

A failure here gives the caller a warning, and never fails the model call. This code runs on the
event loop of `store/bridge.py`, and knows nothing of the SDK.
"""

import asyncio
import copy
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ctx_mcp.context.edits import AppliedEdit, applied_edits
from ctx_mcp.context.plan import Options, Plan, Removed, State, plan, plan_whole
from ctx_mcp.context.truncation import offers_fetch
from ctx_mcp.conversation.conversation import Conversation
from ctx_mcp.conversation.guard import StoreGuard
from ctx_mcp.conversation.placement import LinkedMessages, left_out_by
from ctx_mcp.conversation.planning import plan_step
from ctx_mcp.conversation.shared_ids import tell_apart
from ctx_mcp.errors import CtxError
from ctx_mcp.messages.history import history_of, unbroken
from ctx_mcp.messages.lists import (
    PROVIDERS_IDS,
    SHORTEST_UNIQUE_ID,
    link_messages,
    parse_messages,
    read_messages,
)
from ctx_mcp.messages.replies import Reply
from ctx_mcp.messages.thread import keep_newest, thread_after
from ctx_mcp.records import NEVER, Json, Session, now
from ctx_mcp.settings import Settings
from ctx_mcp.store.bridge import shared_store
from ctx_mcp.store.conversations import load_state, session_edits
from ctx_mcp.store.sessions import Scope
from ctx_mcp.usage.totals import Grouping, UsageTotals, total_usage

_SENDING_SECONDS = 0.01
_THREADS_KEPT = 64

unsaved: set["Recorder"] = set()
"""The recorders that have records which are not committed yet."""


class Exchange(Struct):
    """One call to the model, from its request until its reply is recorded."""

    given: Json
    """The request as the caller made it."""
    plan: Plan
    linked: LinkedMessages | None = None
    """The request's messages as entries. None if the store was unavailable."""
    before: str | None = None
    """The conversation's last entry before this request."""
    state: State | None = None
    """The planner's state, to keep once the model has answered."""

    @property
    def continued(self) -> str | None:
        """The id of the reply that the request continues, in a thread that the server holds."""
        thread = self.given.get("thread")
        return thread.get("previous_message_id") if isinstance(thread, dict) else None


class _HeldThread(Struct):
    """A thread that the server holds, as of one reply."""

    last: str | None = None
    marked: bool = False
    """The planner added `cache_control`, which the API then requires of each continuation."""


class Recorder:
    def __init__(
        self, settings: Settings, session: Session, options: Options, rolled_back: bool
    ) -> None:
        """`rolled_back` says that the code asks for `managed`, and the environment overrides it."""
        self._settings = settings
        self._session = session
        self._options = options
        self._rolled_back = rolled_back
        self._conversation: Conversation | None = None
        self._linked = LinkedMessages()
        self._threads: dict[str, _HeldThread] = {}
        self._guard = StoreGuard(session.id, settings.store_path)

    async def begin(self, body: Json) -> Exchange:
        exchange = Exchange(body, Plan(body, (), Removed(), State()))
        options, continued, previous = self._options, exchange.continued, self._linked
        async with self._guarded("The request goes out whole"):
            options = self._options_for(body)
            conversation = await self.conversation()
            async with conversation.lock:
                await conversation.refresh()
                uncommitted = await self._record(conversation, exchange)
                if not continued:
                    await self._plan(conversation, exchange, options, uncommitted)
            # Delay saving this request, and freeing `previous`, until the caller has sent it.
            loop = asyncio.get_running_loop()
            loop.call_later(_SENDING_SECONDS, lambda _: conversation.start_saving(), previous)
        if continued:
            if self._threads.get(continued, _HeldThread()).marked:
                marked = {"cache_control": {"type": "ephemeral"}} | body
                exchange.plan = replace(exchange.plan, body=marked)
        elif exchange.state is None:
            # If the request is too malformed to plan, it goes out as it is and the API refuses it.
            with suppress(Exception):
                self._plan_without_store(exchange, options)
        return exchange

    async def finish(self, exchange: Exchange, read_reply: Callable[[], Reply | None]) -> None:
        async with self._guarded("A reply is not stored yet"):
            if (reply := read_reply()) is None:
                return
            held = _HeldThread(
                marked="cache_control" in exchange.plan.body.keys() - exchange.given.keys()
            )
            if "thread" in exchange.given:
                self._threads[reply.message["id"]] = held
                keep_newest(self._threads, _THREADS_KEPT)
            conversation = await self.conversation()
            async with conversation.lock:
                if exchange.linked is None:
                    await conversation.refresh()
                    await self._record(conversation, exchange)
                held.last = await self._record_reply(conversation, exchange, reply)
                if "thread" in exchange.given:
                    conversation.note(f"thread {reply.message['id']}", held)
            await conversation.commit()
            self._guard.stuck = False

    async def withdraw(self, exchange: Exchange) -> None:
        """Undo a request that the API refused, so that its messages leave the history."""
        async with self._guarded("The refused request stays in the history"):
            if exchange.linked is not None:
                conversation = await self.conversation()
                conversation.return_to(exchange.before)
                await conversation.commit()

    async def settle(self) -> None:
        self._guard.stuck = False
        async with self._guarded("The newest records are lost"):
            await (await self.conversation()).commit()

    async def history(self, *following: Json) -> list[Json]:
        conversation = await self._current()
        context = await conversation.context(conversation.last)
        context += read_messages(following, self._session.id, thread_after(context), now())[0]
        return copy.deepcopy(history_of(unbroken(context)).messages)

    async def usage(self, group_by: Grouping) -> UsageTotals:
        store, session = (await self._current()).store, self._session
        return await total_usage(store, Scope((session.id,)), session, group_by, 0, NEVER)

    async def applied_edits(self) -> dict[str, list[AppliedEdit]]:
        return await session_edits((await self._current()).store.db, self._session.id)

    async def _current(self) -> Conversation:
        """The conversation, up to date, for reading. Raises `StoreError`."""
        async with self._guard.time_limit():
            conversation = await self.conversation()
            if not conversation.is_saved:
                await conversation.commit()
            async with conversation.lock:
                await conversation.refresh()
            return conversation

    async def conversation(self) -> Conversation:
        store = await shared_store(self._settings)
        earlier = self._conversation
        if earlier and earlier.store is store:
            return earlier
        conversation = self._conversation = Conversation(store, self._session)
        if earlier:
            async with conversation.lock:
                await conversation.refresh()
                conversation.take_over(earlier)
                await conversation.commit()
        return conversation

    async def _record(self, conversation: Conversation, exchange: Exchange) -> list[str]:
        """Returns the ids of the request's entries that are not committed yet."""
        id, messages = self._session.id, exchange.given["messages"]
        if continued := exchange.continued:
            if continued not in self._threads:
                saved = await load_state(conversation.store.db, id, f"thread {continued}")
                self._threads[continued] = msgspec.json.decode(saved or "{}", type=_HeldThread)
            context = await conversation.context(self._threads[continued].last)
            exchange.linked = LinkedMessages(context).changed_to(messages, id, now())
        else:
            if messages[:1] != self._linked.messages[:1]:
                self._linked = LinkedMessages(await left_out_by(messages, conversation, now()))
            exchange.linked = self._linked = self._linked.changed_to(messages, id, now())
        exchange.before = conversation.last
        conversation.move_to(exchange.linked.context)
        return [entry.id for entry in conversation.add(exchange.linked.context)]

    async def _plan(
        self,
        conversation: Conversation,
        exchange: Exchange,
        options: Options,
        uncommitted: list[str],
    ) -> None:
        """Plan the request, and commit every entry that the plan shortens before it is sent."""
        linked = exchange.linked
        assert linked

        async def commit() -> None:
            if not await conversation.commit():
                raise conversation.kept_out()

        # The newest message is usually sent whole, so it can be saved while the model works.
        newest = {entry.id for entries in linked.entries[-1:] for entry in entries}
        if options.mode == "managed" and not newest.issuperset(uncommitted):
            await commit()
        planned, cited = await plan_step(
            conversation, exchange.given, options, linked.entries, now()
        )
        if not cited <= conversation.stored:
            await commit()
        conversation.propose_plan(planned.state)
        exchange.plan, exchange.state = planned, planned.state

    def _plan_without_store(self, exchange: Exchange, options: Options) -> None:
        # After a rollback, the state tells which thinking the API would now refuse.
        known = self._conversation.planner if self._conversation else None
        if options.mode == "managed" or (self._rolled_back and known is None):
            exchange.plan = plan_whole(exchange.given, options)
            exchange.state = exchange.plan.state
        else:
            exchange.plan = plan(exchange.given, options, known, at=now())

    async def _record_reply(
        self, conversation: Conversation, exchange: Exchange, reply: Reply
    ) -> str | None:
        """Returns the reply's last entry. An unfinished reply is stored, but not in the history."""
        assert exchange.linked
        message = {"model": exchange.given["model"]} | reply.message | {"role": "assistant"}
        # Some local servers repeat their ids, and each request must count.
        id = str(message.get("id"))
        if len(id) < SHORTEST_UNIQUE_ID or not id.startswith(PROVIDERS_IDS):
            message["id"] = f"msg_{uuid4().hex}"
        thread = thread_after(exchange.linked.context)
        thread.answering = thread.last
        linked = link_messages(parse_messages([message]), self._session.id, thread, now())
        await tell_apart(conversation, linked.charges)
        entries, requests = linked.entries, linked.requests
        exchange.linked.reply = entries
        conversation.add(entries, requests)
        if exchange.state is not None:
            conversation.keep_plan(exchange.state)
        if reply.finished:
            conversation.move_to(exchange.linked.context + entries)
        if requests:
            conversation.add_edits(requests[0].id, applied_edits(message))
        return thread.last

    def _options_for(self, body: Json) -> Options:
        options = self._options
        if options.mode == "managed" and body.get("thread"):
            self._guard.warn(
                "Managed mode cannot shorten a thread that the server holds, so this one is only"
                " cached and recorded. Pass thread=False to tool_runner."
            )
        elif options.mode == "managed" and body.get("tools") and not offers_fetch(body):
            self._guard.warn(
                "Managed mode shortens results only if the model can get them back. Add the"
                " middleware's fetch_tool to the request's tools."
            )
        if body.get("thread") and options.mode != "off":
            # No marker can be moved in messages that only the server has.
            return replace(options, mode="auto")
        return options

    @asynccontextmanager
    async def _guarded(self, consequence: str) -> AsyncIterator[None]:
        try:
            async with self._guard.time_limit():
                yield
        except Exception as error:
            self._guard.warn(f"{consequence}. {error}", with_trace=not isinstance(error, CtxError))
        if self._conversation and not self._conversation.is_saved:
            unsaved.add(self)
        else:
            unsaved.discard(self)

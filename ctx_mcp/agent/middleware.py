"""The middleware for `Anthropic` and `AsyncAnthropic` clients."""

import asyncio
import atexit
from concurrent.futures import Future
from pathlib import Path
from typing import Any, cast

import httpx2
from anthropic import APIRequest, APIResponse, AsyncAPIResponse, AsyncCallNext, CallNext, Middleware
from anthropic.types import MessageParam, ToolParam, ToolResultBlockParam, ToolUseBlock
from anthropic.types.beta import BetaToolUseBlock

from ctx_mcp.agent.fetching import AsyncFetchTool, FetchTool, fetch_result
from ctx_mcp.agent.requests import as_planned, asks_model, call_key
from ctx_mcp.agent.responses import AsyncTap, ReceivedResponse, Tap, open_taps
from ctx_mcp.agent.waiting import finished, wait_briefly
from ctx_mcp.context.edits import AppliedEdit
from ctx_mcp.context.modes import DEFAULT_WINDOW, Mode, Options
from ctx_mcp.conversation.conversation import HOST, check_name
from ctx_mcp.conversation.planning import asked_mode, choose_mode
from ctx_mcp.conversation.recorder import Exchange, Recorder, unsaved
from ctx_mcp.messages.thread import keep_newest
from ctx_mcp.records import Json, Session
from ctx_mcp.settings import load_settings, working_project
from ctx_mcp.store.bridge import close_stores, has_stores, submit, wait_for
from ctx_mcp.tools.fetch import fetch_definition
from ctx_mcp.usage.totals import Grouping, UsageTotals

_REFUSALS = (400, 413, 422)
_ATTEMPTS_KEPT = 16


class ContextMiddleware(Middleware):
    """Records one conversation, and shapes its requests to cost less.

    `mode` is "off", "auto", "pinned" (the default) or "managed", and the environment variable
    `CONTEXT_MANAGEMENT_MODE` overrides it. `max_messages` turns on managed mode's window; True
    means 30. `db` names the store's file. `tuning` takes the other fields of `Options`.
    """

    def __init__(
        self,
        session: str,
        mode: Mode | None = None,
        *,
        max_messages: int | bool | None = None,
        db: str | Path | None = None,
        **tuning: Any,
    ) -> None:
        window = DEFAULT_WINDOW if max_messages is True else max_messages
        window = None if window is False else window
        self.session = check_name(session)
        self.mode = choose_mode(mode, window)
        options = Options(mode=self.mode, max_messages=window, **tuning)
        # The store's path is fixed now, since the program may change its folder later.
        settings = load_settings(load_settings(db).store_path)
        rolled_back = asked_mode(mode, window) == "managed" != self.mode
        stored_as = Session(session, HOST, working_project())
        self._recorder = Recorder(settings, stored_as, options, rolled_back)
        self._attempts: dict[str, Exchange] = {}

        self.fetch_definition = cast(ToolParam, fetch_definition())
        """The fetch tool's definition, for your own loop. Pass the tool's calls to `fetch`."""
        self.fetch_tool = FetchTool(lambda given: self._fetch(given).result())
        """The fetch tool for `tool_runner`."""
        self.async_fetch_tool = AsyncFetchTool(lambda given: finished(self._fetch(given)))
        """The fetch tool for an async client's `tool_runner`."""

    def history(self) -> list[MessageParam]:
        """The conversation as it stands. Raises `CtxError` if the store fails."""
        return cast(list[MessageParam], wait_for(self._recorder.history()))

    def messages_for(self, prompt: str | list[Json]) -> list[MessageParam]:
        """The history and a new prompt. A call that was left without a result gets a failed one."""
        message = {"role": "user", "content": prompt}
        return cast(list[MessageParam], wait_for(self._recorder.history(message)))

    def usage(self, group_by: Grouping = "model") -> UsageTotals:
        """The session's `totals`, `last_turn`, `context` and `groups`, as in `ctx-mcp usage`."""
        return wait_for(self._recorder.usage(group_by))

    def applied_edits(self) -> dict[str, list[AppliedEdit]]:
        """What the API cleared from the prompt, by the id of each reply."""
        return wait_for(self._recorder.applied_edits())

    def fetch(self, call: ToolUseBlock | BetaToolUseBlock) -> ToolResultBlockParam:
        """The result of a call to `fetch_full_result`. A failure is a result too."""
        result = {"type": "tool_result", "tool_use_id": call.id}
        return cast(ToolResultBlockParam, result | self._fetch(call.input).result())

    def handle(self, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        if not asks_model(request):
            return call_next(request)
        exchange = self._earlier_attempt(request) or wait_for(self._begin(request))
        response = call_next(as_planned(request, exchange.plan))
        if recording := self._watch(request, exchange, response.http_response, Tap):
            wait_briefly(recording)
        return response

    async def handle_async(
        self, request: APIRequest, call_next: AsyncCallNext
    ) -> AsyncAPIResponse[Any]:
        if not asks_model(request):
            return await call_next(request)
        if (exchange := self._earlier_attempt(request)) is None:
            beginning = submit(self._begin(request))
            exchange = await finished(beginning)
        response = await call_next(as_planned(request, exchange.plan))
        if recording := self._watch(request, exchange, response.http_response, AsyncTap):
            await finished(recording)
        return response

    def _fetch(self, arguments: object) -> Future[Json]:
        return submit(fetch_result(self._recorder, arguments))

    async def _begin(self, request: APIRequest) -> Exchange:
        exchange = await self._recorder.begin(cast(Json, request.json))
        self._attempts[call_key(request)] = exchange
        keep_newest(self._attempts, _ATTEMPTS_KEPT)
        return exchange

    def _earlier_attempt(self, request: APIRequest) -> Exchange | None:
        """The exchange of a retried call, so that the retry sends the same bytes."""
        exchange = self._attempts.get(call_key(request))
        return exchange if exchange and exchange.given == request.json else None

    def _watch(
        self,
        request: APIRequest,
        exchange: Exchange,
        response: httpx2.Response,
        tap: type[Tap | AsyncTap],
    ) -> Future[None] | None:
        """Record the response. Returns the future, or None if the call failed or is unread."""
        if response.status_code in _REFUSALS:
            return submit(self._recorder.withdraw(exchange))
        if not response.is_success:
            return None
        key, headers, streamed = call_key(request), response.headers, request.stream

        def record(body: bytes, decoded: bool = False) -> Future[None]:
            received = ReceivedResponse(body, headers, streamed, decoded)
            return submit(self._finish(key, exchange, received))

        if response.is_closed:
            return record(response.content, decoded=True)
        response.stream = tap(response.stream, record)
        return None

    async def _finish(self, key: str, exchange: Exchange, received: ReceivedResponse) -> None:
        self._attempts.pop(key, None)
        await self._recorder.finish(exchange, received.reply)


@atexit.register
def shut_down() -> None:
    """Record the streams that are still open, and give a failing store one more chance."""

    async def settle() -> None:
        await asyncio.gather(*(recorder.settle() for recorder in list(unsaved)))
        if not unsaved:
            await close_stores()
        unsaved.clear()

    if has_stores():
        wait_briefly(*(tap.end() for tap in list(open_taps)))
        wait_briefly(submit(settle()))

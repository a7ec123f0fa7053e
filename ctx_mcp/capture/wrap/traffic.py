"""Reads the messages that pass, and changes only tool listings and large tool results.

All else is sent on as the bytes that came, so it works in any revision of the protocol.
"""

import json
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from ctx_mcp.capture.wrap.results import schema_admits_stubs
from ctx_mcp.capture.wrap.storing import FETCH, ResultStore, fetch_listing
from ctx_mcp.records import Json

Send = Callable[[bytes], None]

_META = "io.modelcontextprotocol/"
_WATCHED = ("initialize", "server/discover", "tools/list", "tools/call", "tasks/result")


class Traffic:
    def __init__(
        self, store: ResultStore, offer_fetch: bool, to_host: Send, to_server: Send
    ) -> None:
        self._store, self._offer_fetch = store, offer_fetch
        self._to_host, self._to_server = to_host, to_server
        self._asked: dict[str, tuple[str, str]] = {}
        """Each open request's method, with its tool's name or its cursor, by request id."""
        self._tasks: dict[str, str] = {}
        self._with_schema: set[str] = set()
        self._server_has_fetch = False
        self._workers: set[threading.Thread] = set()

    @property
    def awaits_answers(self) -> bool:
        return bool(self._asked)

    def wait_for_own_work(self) -> None:
        for worker in self._workers.copy():
            worker.join()

    def from_host(self, line: bytes) -> None:
        messages, is_batch = _parse(line)
        own = [message for message in messages if self._is_for_relay(message)]
        others = [message for message in messages if message not in own]
        for message in others:
            self._notice(message)
        if not own:
            self._to_server(line)
        elif others:
            self._to_server(_line(others, is_batch))
        for request in own:
            self._apart(partial(self._fetch, request, is_batch))

    def from_server(self, line: bytes) -> None:
        if not self._asked:
            return self._to_host(line)
        messages, is_batch = _parse(line)
        calls, changed = [], False
        for message in messages:
            if "method" in message:  # The server's own requests have ids of their own.
                continue
            method, subject = self._asked.pop(repr(message.get("id")), ("", ""))
            result = _object(message, "result")
            if method == "tools/list":
                changed |= self._edit_listing(result, is_first_page=not subject)
            elif method in ("initialize", "server/discover"):
                self._store.server = _name_of("serverInfo", result) or self._store.server
            elif method and (task := _object(result, "task")):
                self._tasks[str(task.get("taskId"))] = subject
            elif method and ("content" in result or "structuredContent" in result):
                calls.append((subject, message))

        def deliver() -> None:
            shorter = [self._shorten(tool, message) for tool, message in calls]
            self._to_host(_line(messages, is_batch) if changed or any(shorter) else line)

        if calls and len(line) > self._store.threshold:
            return self._apart(deliver)
        self._to_host(_line(messages, is_batch) if changed else line)
        for tool, message in calls:
            self._store.note(tool, message["result"])
        return None

    def _notice(self, message: Json) -> None:
        method, params = message.get("method"), _object(message, "params")
        if method == "notifications/cancelled":
            self._asked.pop(repr(params.get("requestId")), None)
        elif method and "id" in message and method != "subscriptions/listen":  # It stays open.
            self._store.client = _name_of("clientInfo", params) or self._store.client
            task_tool = self._tasks.get(str(params.get("taskId")))
            subject = params.get("name") or params.get("cursor") or task_tool or ""
            self._asked[repr(message["id"])] = method if method in _WATCHED else "", str(subject)

    def _edit_listing(self, result: Json, is_first_page: bool) -> bool:
        tools = result.get("tools")
        if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
            return False
        listed = []
        for tool in tools:
            name = str(tool.get("name"))
            self._server_has_fetch |= name == FETCH
            if name == FETCH or schema_admits_stubs(tool.get("outputSchema")):
                self._with_schema.add(name)
            else:
                self._with_schema.discard(name)
                tool = {key: value for key, value in tool.items() if key != "outputSchema"}
            if name != FETCH or not self._offer_fetch:
                listed.append(tool)
        if self._offer_fetch and is_first_page:
            listed.append(fetch_listing())
        result["tools"] = listed
        return listed != tools

    def _shorten(self, tool: str, message: Json) -> bool:
        short = self._store.shorten(tool, message["result"], tool in self._with_schema)
        message["result"] = short or message["result"]
        return short is not None

    def _is_for_relay(self, message: Json) -> bool:
        is_call = message.get("method") == "tools/call" and "id" in message
        return self._offer_fetch and is_call and _object(message, "params").get("name") == FETCH

    def _fetch(self, request: Json, is_batch: bool) -> None:
        params = _object(request, "params")
        result = self._store.fetch(_object(params, "arguments"))
        if result["isError"] and self._server_has_fetch:  # The id may be one of the server's own.
            self._notice(request)
            return self._to_server(_line([request], is_batch))
        if f"{_META}protocolVersion" in _object(params, "_meta"):
            result["resultType"] = "complete"
        answer = {"jsonrpc": "2.0", "id": request["id"], "result": result}
        return self._to_host(_line([answer], is_batch))

    def _apart(self, work: Callable[[], None]) -> None:
        """Work that waits for the store must not hold up other messages."""
        worker = threading.Thread(target=work, daemon=True)
        self._workers.difference_update([w for w in self._workers.copy() if not w.is_alive()])
        worker.start()
        self._workers.add(worker)


def _parse(line: bytes) -> tuple[list[Json], bool]:
    """The line's messages, and whether they are a batch. A line that is not JSON-RPC has none."""
    try:
        value: Any = json.loads(line)
    except (ValueError, RecursionError):
        return [], False
    messages = value if isinstance(value, list) else [value]
    return (messages if all(isinstance(m, dict) for m in messages) else []), messages is value


def _line(messages: list[Json], is_batch: bool) -> bytes:
    return json.dumps(messages if is_batch else messages[0], separators=(",", ":")).encode() + b"\n"


def _object(holder: Json, key: str) -> Json:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def _name_of(party: str, holder: Json) -> str:
    """Older protocol revisions name each party in `initialize`, and newer ones in `_meta`."""
    about = _object(holder, party) or _object(_object(holder, "_meta"), _META + party)
    return str(about.get("name") or "")

"""The relay's side of the store. Whatever goes wrong here, the server's result still arrives."""

import asyncio
import os
import threading
from contextlib import suppress

from ctx_mcp.capture.child import seconds_to_wait, warn
from ctx_mcp.capture.wrap import results
from ctx_mcp.errors import CtxError
from ctx_mcp.projects import is_excluded
from ctx_mcp.records import Batch, Entry, Json, Session, entry_id, now
from ctx_mcp.settings import Settings, working_project
from ctx_mcp.store.bridge import close_stores, has_stores, shared_store, submit, wait_for
from ctx_mcp.store.captures import WRAP, WrappedCall, capture_session, note_calls
from ctx_mcp.store.save import save
from ctx_mcp.text.digest import DEFAULT_BUDGET, digest
from ctx_mcp.tools.fetch import FETCH_FULL_RESULT
from ctx_mcp.tools.tool import Answer, Call

FETCH = FETCH_FULL_RESULT.name

_NOTE_SECONDS = 0.02
"""Calls within this time are noted in one transaction."""
_CLOSING_SECONDS = 1


class ResultStore:
    def __init__(self, settings: Settings, threshold: int, name: str | None, program: str) -> None:
        self.threshold = threshold
        self.server, self.client = program, ""
        """The names that the server and the client give themselves, once they have done so."""
        self._settings, self._name, self._project = settings, name, working_project()
        self.is_allowed = not is_excluded(settings, self._project)
        self._noting = asyncio.Lock()
        self._calls: list[WrappedCall] = []
        self._calls_lock = threading.Lock()
        self._warned = False

    def shorten(self, tool: str, result: Json, has_schema: bool) -> Json | None:
        """The result to send in this one's place, once its original is stored."""
        at, entries = now(), []
        session = self._session(at)

        def stub_for(text: str) -> str:
            original, id = results.encoded(text), entry_id(WRAP, os.urandom(16))
            stub = digest(original, id, min(DEFAULT_BUDGET, self.threshold))
            entry = Entry(id, session.id, at, "user", "result", stub, original)
            entry.tool, entry.failed = self._label(tool), result.get("isError") is True
            entries.append(entry)
            return stub

        short = None
        try:
            if tool != FETCH:
                short = results.shortened(result, self.threshold, has_schema, stub_for)
            if short:
                wait_for(self._save(Batch.of(session, *entries)))
        except Exception as error:
            short = None
            warn(f"a result of {tool} is passed on whole, as it cannot be stored: {error}")
        self.note(tool, result, short)
        return short

    def note(self, tool: str, result: Json, short: Json | None = None) -> None:
        try:
            size = results.seen_bytes(result)
            seen = results.seen_bytes(short) if short else size
        except Exception as error:
            return self._warn_not_counted(error)
        with self._calls_lock:
            self._calls.append(WrappedCall(now(), self.client, self._label(tool), size, seen))
            if len(self._calls) == 1:
                submit(self._write_notes(after=_NOTE_SECONDS))
        return None

    def fetch(self, arguments: Json) -> Json:
        """The tool's result."""
        try:
            answer, failed = wait_for(self._fetch(arguments)), False
        except Exception as error:  # The host must not be left waiting.
            answer, failed = Answer(str(error)), True
        images = [
            {"type": "image", "mimeType": image.media_type, "data": image.data}
            for image in answer.images
        ]
        return {"content": [{"type": "text", "text": answer.text}, *images], "isError": failed}

    def close(self) -> None:
        if self._calls or has_stores():
            with suppress(TimeoutError):
                submit(self._finish()).result(_CLOSING_SECONDS)

    async def _fetch(self, arguments: Json) -> Answer:
        return await FETCH_FULL_RESULT.run(Call(await shared_store(self._settings)), arguments)

    async def _save(self, batch: Batch) -> None:
        seconds = seconds_to_wait(sum(len(entry.original or b"") for entry in batch.entries))
        try:
            async with asyncio.timeout(seconds):
                if not await save(await shared_store(self._settings), batch):
                    raise CtxError("its project is excluded, or `ctx-mcp forget` covers it")
        except TimeoutError:
            raise CtxError(f"the store was busy for {seconds:.0f} s") from None

    async def _write_notes(self, after: float) -> None:
        await asyncio.sleep(after)
        async with self._noting:
            with self._calls_lock:
                calls, self._calls = self._calls, []
            try:
                if calls:
                    store = await shared_store(self._settings)
                    await note_calls(store, self._session(calls[0].at), calls)
            except Exception as error:
                self._warn_not_counted(error)

    def _warn_not_counted(self, error: Exception) -> None:
        if not self._warned:
            warn(f"calls are not being counted: {error}")
        self._warned = True

    async def _finish(self) -> None:
        await self._write_notes(after=0)
        await close_stores()

    def _session(self, at: int) -> Session:
        return capture_session(WRAP, f"Calls to {self._name or self.server}", self._project, at)

    def _label(self, tool: str) -> str:
        return f"mcp__{self._name or self.server}__{tool}"


def fetch_listing() -> Json:
    return {
        "name": FETCH,
        "description": FETCH_FULL_RESULT.description,
        "inputSchema": FETCH_FULL_RESULT.input_schema(),
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
    }

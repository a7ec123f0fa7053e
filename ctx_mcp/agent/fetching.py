"""`fetch_full_result` for an agent's model, which may read its own session and no other."""

from collections.abc import Awaitable, Callable, Mapping
from typing import cast

from anthropic.lib.tools import (
    BetaAsyncBuiltinFunctionTool,
    BetaBuiltinFunctionTool,
    BetaFunctionToolResultType,
    ToolError,
)
from anthropic.types.beta import BetaToolUnionParam

from ctx_mcp.agent.recorder import Recorder
from ctx_mcp.errors import CtxError
from ctx_mcp.records import Json
from ctx_mcp.store.conversations import named_in_session
from ctx_mcp.tools.conversation import Conversation
from ctx_mcp.tools.fetch import FETCH_FULL_RESULT
from ctx_mcp.tools.planning import fetch_definition
from ctx_mcp.tools.tool import Call


async def fetch(recorder: Recorder, arguments: object) -> Json:
    """The fields of a `tool_result` block. A failure is for the model to read."""
    given = dict(arguments) if isinstance(arguments, Mapping) else {}
    try:
        # Whatever was shortened is committed, so this need not wait for a store that cannot write.
        conversation = await recorder.conversation()
        if given.get("id") not in (None, ""):
            given["id"] = await _own_entry(conversation, str(given["id"]))
        answer = await FETCH_FULL_RESULT.run(Call(conversation.store), given)
    except CtxError as error:
        return {"content": str(error), "is_error": True}
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": i.media_type, "data": i.data}}
        for i in answer.images
    ]
    return {"content": [{"type": "text", "text": answer.text}, *images] if images else answer.text}


async def _own_entry(conversation: Conversation, name: str) -> str:
    name = name.strip().strip("[]\"'`").encode(errors="replace").decode()
    named = await named_in_session(conversation.store.db, conversation.session.id, name)
    if len(named) > 1:
        # An edited history leaves copies behind.
        current = {entry.id for entry in await conversation.context(conversation.last)}
        named = [entry for entry in named if entry.id in current] or named
    if len(named) == 1:
        return named[0].id
    if named:
        ids = ", ".join(entry.id for entry in named[-20:])
        raise CtxError(f"Several calls have the id {name!r}. Their results, oldest first: {ids}.")
    raise CtxError(
        f"Nothing in this conversation has the id {name[:200]!r}. Give the id in a stub, or a"
        " tool call's id."
    )


class FetchTool(BetaBuiltinFunctionTool):
    def __init__(self, answer: Callable[[object], Json]) -> None:
        self._answer = answer

    def to_dict(self) -> BetaToolUnionParam:
        return cast(BetaToolUnionParam, fetch_definition())

    def call(self, input: object) -> BetaFunctionToolResultType:
        return _content(self._answer(input))


class AsyncFetchTool(BetaAsyncBuiltinFunctionTool):
    def __init__(self, answer: Callable[[object], Awaitable[Json]]) -> None:
        self._answer = answer

    def to_dict(self) -> BetaToolUnionParam:
        return cast(BetaToolUnionParam, fetch_definition())

    async def call(self, input: object) -> BetaFunctionToolResultType:
        return _content(await self._answer(input))


def _content(result: Json) -> BetaFunctionToolResultType:
    if result.get("is_error"):
        raise ToolError(result["content"])
    return cast(BetaFunctionToolResultType, result["content"])

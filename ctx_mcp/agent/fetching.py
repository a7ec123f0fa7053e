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

from ctx_mcp.conversation.recorder import Recorder
from ctx_mcp.errors import CtxError
from ctx_mcp.messages.blocks import text_block
from ctx_mcp.records import Json
from ctx_mcp.tools.fetch import FETCH_FULL_RESULT, fetch_definition
from ctx_mcp.tools.tool import Call


async def fetch_result(recorder: Recorder, arguments: object) -> Json:
    """The fields of a `tool_result` block. A failure becomes an error result for the model."""
    given = dict(arguments) if isinstance(arguments, Mapping) else {}
    try:
        # Every shortened entry is committed already, so a fetch does not wait for pending writes.
        conversation = await recorder.conversation()
        if given.get("id") not in (None, ""):
            given["id"] = await conversation.entry_named(str(given["id"]))
        answer = await FETCH_FULL_RESULT.run(Call(conversation.store), given)
    except CtxError as error:
        return {"content": str(error), "is_error": True}
    images = [
        {"type": "image", "source": {"type": "base64", "media_type": i.media_type, "data": i.data}}
        for i in answer.images
    ]
    return {"content": [text_block(answer.text), *images] if images else answer.text}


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

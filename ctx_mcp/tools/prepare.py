"""The tool `prepare_context`."""

from typing import Annotated

import msgspec
from msgspec import Meta, field

from ctx_mcp.context.modes import Mode, Options
from ctx_mcp.conversation.agent_tools import prepare
from ctx_mcp.conversation.conversation import conversation_of
from ctx_mcp.conversation.planning import choose_mode
from ctx_mcp.messages.shapes import tool_definition
from ctx_mcp.records import Json
from ctx_mcp.tools.fetch import fetch_definition
from ctx_mcp.tools.subject import SessionName
from ctx_mcp.tools.tool import Answer, Arguments, Call, Tool


class PrepareArguments(Arguments):
    session: SessionName
    model: Annotated[str | None, Meta(description="Default: the last one recorded")] = None
    mode: Annotated[Mode | None, Meta(description="Default: pinned")] = None
    max_messages: Annotated[
        int | None, Meta(description="The window of managed mode, which it implies")
    ] = None
    system: str | list[Json] | None = None
    tools: list[Json] = field(default_factory=list)
    max_tokens: Annotated[int, Meta(ge=1)] = 8192
    thinking: Json | None = None
    betas: Annotated[
        bool, Meta(description="Let managed mode save more with the API's beta features")
    ] = False


async def _answer(call: Call, arguments: PrepareArguments) -> Answer:
    options = Options(
        mode=choose_mode(arguments.mode, arguments.max_messages),
        fetch_tool=fetch_definition(),
        max_messages=arguments.max_messages,
        server_edits=arguments.betas,
        keep_open_thinking=not arguments.betas,
    )
    given = {
        "model": arguments.model,
        "max_tokens": arguments.max_tokens,
        "system": arguments.system,
        "tools": list(map(tool_definition, arguments.tools)),
        "thinking": arguments.thinking,
    }
    await call.freshen(arguments.session)
    conversation = conversation_of(call.store, arguments.session, call.caller.folder)
    planned = await prepare(conversation, given, options)
    betas = {"betas": planned.betas} if planned.betas else {}
    return Answer(msgspec.json.encode(planned.body | betas).decode())


PREPARE_CONTEXT = Tool(
    "prepare_context",
    "The next Anthropic Messages request of a recorded session, as JSON, shaped to cost less."
    " In managed mode it offers fetch_full_result: pass those calls to this server. If it has"
    " `betas`, move them to the anthropic-beta header.",
    PrepareArguments,
    _answer,
    read_only=False,
)

"""The tool `prepare_context`."""

from typing import Annotated

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from ctx_mcp.context.blocks import as_blocks, holds
from ctx_mcp.context.modes import Mode, Options
from ctx_mcp.context.plan import Plan
from ctx_mcp.context.rules import check
from ctx_mcp.context.truncation import offers_fetch
from ctx_mcp.errors import CtxError
from ctx_mcp.records import Json, now
from ctx_mcp.tools.conversation import Conversation, SessionName, conversation_of
from ctx_mcp.tools.history import History, history_of
from ctx_mcp.tools.planning import choose_mode, fetch_definition, plan_step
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
        max_messages=arguments.max_messages,
        server_edits=arguments.betas,
        keep_open_thinking=not arguments.betas,
    )
    await call.freshen(arguments.session)
    conversation = conversation_of(call.store, arguments.session, call.caller.folder)
    async with conversation.lock:
        await conversation.refresh()
        history = history_of(await conversation.context(conversation.last))
        if not history.messages:
            raise CtxError(
                f"The session {arguments.session!r} has no messages. Call record_messages first."
            )
        try:
            planned = await _plan(conversation, arguments, history, options)
        except (KeyError, TypeError, AttributeError) as error:
            raise CtxError(
                f"The session {arguments.session!r}, or an argument, holds a block that is not of"
                f" the API's shape ({error!r}). Correct it, and record the history with `after`."
            ) from error
        conversation.keep_plan(planned.state)
        await conversation.commit_or_fail()
    betas = {"betas": planned.betas} if planned.betas else {}
    return Answer(msgspec.json.encode(planned.body | betas).decode())


async def _plan(
    conversation: Conversation, arguments: PrepareArguments, history: History, options: Options
) -> Plan:
    body = _body(arguments, history, arguments.model or conversation.model, options.mode)
    planned, _ = await plan_step(conversation, body, options, history.entries, now())
    could_wait = conversation.planner is None and options.max_messages is None
    if planned.betas and not arguments.betas and could_wait and options.mode == "managed":
        # The open turn's thinking is bound to the whole history, so managing starts after it.
        return await _plan(conversation, arguments, history, replace(options, mode="pinned"))
    return planned


def _body(arguments: PrepareArguments, history: History, model: str | None, mode: Mode) -> Json:
    if model is None:
        raise CtxError(f"The session {arguments.session!r} has recorded no model. Give `model`.")
    tools = list(map(_tool, arguments.tools))
    uses_tools = tools or any(holds(message, {"tool_use"}) for message in history.messages)
    if mode == "managed" and uses_tools and not offers_fetch({"tools": tools}):
        tools.append(fetch_definition())
    system = [*as_blocks(arguments.system), *history.system]
    if not all(isinstance(block.get("text"), str) for block in system):
        raise CtxError("A block of the system prompt has no `text`. Give text blocks or a string.")
    optional = {"system": system, "tools": tools, "thinking": arguments.thinking}
    body: Json = {"model": model, "max_tokens": arguments.max_tokens}
    body |= {name: value for name, value in optional.items() if value}
    body["messages"] = history.messages
    if errors := check({"model": model, "messages": history.messages}).errors:
        raise CtxError(
            f"The API would refuse the session {arguments.session!r} as it stands: {errors[0]}."
            " Record what is missing, or record a corrected history with `after`."
        )
    return body


def _tool(given: Json) -> Json:
    """A definition as Anthropic, OpenAI or an MCP server lists it."""
    match given:
        case {"function": {"name": str()} as tool} | ({"type": "function", "name": str()} as tool):
            schema = tool.get("parameters")
        case {"name": str(), "inputSchema": schema} as tool:
            pass
        case {"name": str()} | {"type": str()} if isinstance(given.get("name", ""), str):
            return given
        case _:
            raise CtxError(f"The tool {str(given)[:80]} has no name. Give each tool a `name`.")
    described = {name: tool[name] for name in ("name", "description") if tool.get(name)}
    return described | {"input_schema": schema or {"type": "object"}}


PREPARE_CONTEXT = Tool(
    "prepare_context",
    "The next Anthropic Messages request of a recorded session, as JSON, shaped to cost less."
    " In managed mode it offers fetch_full_result: pass those calls to this server. If it has"
    " `betas`, move them to the anthropic-beta header.",
    PrepareArguments,
    _answer,
    read_only=False,
)

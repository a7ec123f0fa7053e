"""What the agent tools do with a conversation: record messages, and prepare the next request."""

from collections.abc import Sequence

from msgspec.structs import replace

from ctx_mcp.context.plan import Options, Plan
from ctx_mcp.context.rules import check
from ctx_mcp.context.truncation import offers_fetch
from ctx_mcp.conversation.conversation import UNKNOWN_MODEL, Conversation
from ctx_mcp.conversation.placement import IncomingMessages, Placed, place, without_forgotten
from ctx_mcp.conversation.planning import plan_step
from ctx_mcp.conversation.shared_ids import tell_apart
from ctx_mcp.errors import CtxError
from ctx_mcp.messages.blocks import as_blocks, holds
from ctx_mcp.messages.history import History, history_of, unbroken
from ctx_mcp.messages.lists import parse_messages
from ctx_mcp.records import Entry, Json, now

START = "start"
"""The value of `after` that means the point before the first message."""


async def record(
    conversation: Conversation, messages: Sequence[Json], model: str | None, after: str | None
) -> tuple[list[Entry], list[Entry]]:
    """Returns the new entries, and all the entries of the resulting history."""
    parsed = parse_messages(messages)
    async with conversation.lock:
        await conversation.refresh()
        model = model or conversation.model or UNKNOWN_MODEL
        incoming = IncomingMessages(parsed, conversation.session.id, now(), model)
        if after is None and (resent := await without_forgotten(incoming, conversation)):
            placed, context = resent, resent.entries
        elif after is None:
            context = await conversation.context(conversation.last)
            placed = place(incoming, context, conversation.requests)
            context = placed.joined_to(context)
        elif after == START or after in conversation.stored:
            context = await conversation.context(None if after == START else after)
            placed = incoming.after(context)
            context += placed.entries
        else:
            raise CtxError(
                f"`after` is {after[:60]!r}, which is no entry of the session"
                f' {conversation.session.id}. Give the `last` of an earlier answer, or "{START}".'
            )
        await tell_apart(conversation, placed.charges, _earlier(conversation, placed, context))
        added = conversation.add(placed.entries, placed.requests)
        conversation.move_to(context)
        await conversation.commit_or_fail()
    return added, context


def _earlier(conversation: Conversation, placed: Placed, context: list[Entry]) -> set[str]:
    """If `placed` has only new and whole replies: the requests of the replies before them."""
    replies = (entry.id for entry in placed.entries if entry.role == "assistant")
    is_resent = not conversation.stored.isdisjoint(replies)
    if is_resent or not all(charge.said for charge in placed.charges):
        return set()
    before = {entry.id for entry in context} - {request.after for request in placed.requests}
    return {id for id, request in conversation.requests.items() if request.after in before}


async def prepare(conversation: Conversation, given: Json, options: Options) -> Plan:
    """`given` is the request without its messages. Its empty fields are filled in or left out."""
    session = conversation.session.id
    async with conversation.lock:
        await conversation.refresh()
        history = history_of(unbroken(await conversation.context(conversation.last)))
        if not history.messages:
            raise CtxError(f"The session {session!r} has no messages. Call record_messages first.")
        try:
            planned = await _plan(conversation, given, history, options)
        except (KeyError, TypeError, AttributeError) as error:
            raise CtxError(
                f"The session {session!r}, or an argument, holds a block that is not of"
                f" the API's shape ({error!r}). Correct it, and record the history with `after`."
            ) from error
        conversation.keep_plan(planned.state)
        await conversation.commit_or_fail()
    return planned


async def _plan(
    conversation: Conversation, given: Json, history: History, options: Options
) -> Plan:
    body = _body(conversation, given, history, options)
    planned, _ = await plan_step(conversation, body, options, history.entries, now())
    could_wait = conversation.planner is None and options.max_messages is None
    if planned.betas and not options.server_edits and could_wait and options.mode == "managed":
        # The open turn's thinking is bound to the whole history, so managing starts after it.
        return await _plan(conversation, given, history, replace(options, mode="pinned"))
    return planned


def _body(conversation: Conversation, given: Json, history: History, options: Options) -> Json:
    session, model = conversation.session.id, given["model"] or conversation.model
    if model is None:
        raise CtxError(f"The session {session!r} has recorded no model. Give `model`.")
    tools = given["tools"]
    uses_tools = tools or any(holds(message, {"tool_use"}) for message in history.messages)
    if options.mode == "managed" and uses_tools and not offers_fetch(given):
        tools = [*tools, options.fetch_tool]
    system = [*as_blocks(given["system"]), *history.system]
    if not all(isinstance(block.get("text"), str) for block in system):
        raise CtxError("A block of the system prompt has no `text`. Give text blocks or a string.")
    if errors := check({"model": model, "messages": history.messages}).errors:
        raise CtxError(
            f"The API would refuse the session {session!r} as it stands: {errors[0]}."
            " Record what is missing, or record a corrected history with `after`."
        )
    body = given | {"model": model, "system": system, "tools": tools, "messages": history.messages}
    return {name: value for name, value in body.items() if value}

"""The tool `record_messages`."""

from typing import Annotated

import msgspec
from msgspec import Meta

from ctx_mcp.errors import CtxError
from ctx_mcp.records import Entry, Json, now
from ctx_mcp.sources.messages import parse_messages
from ctx_mcp.tools.conversation import UNKNOWN_MODEL, Conversation, SessionName, conversation_of
from ctx_mcp.tools.placement import Incoming, place
from ctx_mcp.tools.tool import Answer, Arguments, Call, Tool

START = "start"


class RecordArguments(Arguments):
    session: SessionName
    messages: Annotated[
        list[Json],
        Meta(description="Anthropic's or OpenAI's. Give a reply as the whole API response"),
    ]
    model: Annotated[str | None, Meta(description="For usage that names no model")] = None
    after: Annotated[
        str | None,
        Meta(description=f'The `last` of an earlier answer, or "{START}". Default: worked out'),
    ] = None


async def _answer(call: Call, arguments: RecordArguments) -> Answer:
    conversation = conversation_of(call.store, arguments.session, call.caller.folder)
    messages = parse_messages(arguments.messages)
    async with conversation.lock:
        await conversation.refresh()
        model = arguments.model or conversation.model or UNKNOWN_MODEL
        incoming = Incoming(messages, arguments.session, now(), model)
        if arguments.after is None:
            context = await conversation.context(conversation.last)
            placed = place(incoming, context, conversation.requests)
            if placed.shared_with(context) < len(placed.entries):
                context = context[: placed.start] + placed.entries
        else:
            context = await _context_until(conversation, arguments.after)
            placed = incoming.after(context)
            context += placed.entries
        added = conversation.add(placed.entries, placed.requests)
        conversation.move_to(context)
        await conversation.commit_or_fail()
    answer = {
        "session": arguments.session,
        "added": _message_count(added),
        "messages": _message_count(context),
        "last": context[-1].id if context else START,
    }
    return Answer(msgspec.json.encode(answer).decode())


async def _context_until(conversation: Conversation, last: str) -> list[Entry]:
    if last != START and last not in conversation.stored:
        raise CtxError(
            f"`after` is {last[:60]!r}, which is no entry of the session"
            f' {conversation.session.id}. Give the `last` of an earlier answer, or "{START}".'
        )
    return await conversation.context(None if last == START else last)


def _message_count(entries: list[Entry]) -> int:
    return sum(not entry.continues or not index for index, entry in enumerate(entries))


RECORD_MESSAGES = Tool(
    "record_messages",
    "Store a conversation's messages, with any usage. Send the whole history or only the new"
    " messages: repeating a call stores nothing twice.",
    RecordArguments,
    _answer,
    read_only=False,
)

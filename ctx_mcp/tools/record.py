"""The tool `record_messages`."""

from typing import Annotated

import msgspec
from msgspec import Meta

from ctx_mcp.conversation.agent_tools import START, record
from ctx_mcp.conversation.conversation import conversation_of
from ctx_mcp.records import Entry, Json
from ctx_mcp.tools.subject import SessionName
from ctx_mcp.tools.tool import Answer, Arguments, Call, Tool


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
    added, context = await record(
        conversation, arguments.messages, arguments.model, arguments.after
    )
    answer = {
        "session": arguments.session,
        "added": _message_count(added),
        "messages": _message_count(context),
        "last": context[-1].id if context else START,
    }
    return Answer(msgspec.json.encode(answer).decode())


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

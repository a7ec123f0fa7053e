"""The tool `summarize_history`."""

from typing import Annotated

from msgspec import Meta, Struct

from ctx_mcp.recall.summary import briefing
from ctx_mcp.store.entries import load_texts, session_entries
from ctx_mcp.text.tokens import estimate_tokens
from ctx_mcp.tools.captured import captured_summary
from ctx_mcp.tools.subject import SessionArgument, find_subject
from ctx_mcp.tools.tool import Answer, Arguments, Call, Tool


class SummarizeArguments(Arguments):
    session: SessionArgument = None
    max_tokens: Annotated[int, Meta(ge=50)] = 2000
    focus: Annotated[str | None, Meta(description="A topic, file or name to favour")] = None


class Summary(Struct):
    text: str


async def summarize(call: Call, arguments: SummarizeArguments) -> Summary:
    subject = await find_subject(call, arguments.session, "session", "session")
    assert subject.session is not None
    entries = await session_entries(call.store.db, subject.session.id, ["user", "assistant"])
    await load_texts(call.store.db, entries)
    header = f"Summary of {subject.label}\n"
    room = min(arguments.max_tokens, 8000) - estimate_tokens(header)
    return Summary(header + briefing(entries, room, arguments.focus))


async def _answer(call: Call, arguments: SummarizeArguments) -> Answer:
    captured = await captured_summary(call, arguments.session, arguments.max_tokens)
    return captured or Answer((await summarize(call, arguments)).text)


SUMMARIZE_HISTORY = Tool(
    "summarize_history",
    "A briefing to continue a session from, after compaction or in a new chat: the goal, the"
    " user's standing instructions, decisions, files changed, open failures and the next step,"
    " each with an id for fetch_full_result.",
    SummarizeArguments,
    _answer,
)

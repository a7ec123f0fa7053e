"""The tool `summarize_history`."""

from typing import Annotated

from msgspec import Meta, Struct

from ctx_mcp.text.terminal import without_controls
from ctx_mcp.text.tokens import BYTES_PER_TOKEN
from ctx_mcp.tools.captured import captured_summary
from ctx_mcp.tools.subject import SessionArgument, find_subject
from ctx_mcp.tools.tool import MOST_BYTES, Answer, Arguments, Call, Tool

DEFAULT_TOKENS = 2000
LEAST_TOKENS = 50


class SummarizeArguments(Arguments):
    session: SessionArgument = None
    max_tokens: Annotated[int, Meta(ge=LEAST_TOKENS)] = DEFAULT_TOKENS
    focus: Annotated[str | None, Meta(description="A topic, file or name to favour")] = None

    @property
    def room(self) -> int:
        """The summary's limit in bytes, less one for the newline that a command prints."""
        return min(int(min(self.max_tokens, MOST_BYTES) * BYTES_PER_TOKEN), MOST_BYTES) - 1


class Summary(Struct):
    text: str


async def summarize(call: Call, arguments: SummarizeArguments, *, offline: bool = False) -> Summary:
    """`offline` keeps it from calling a model, whatever the settings say."""
    # Compiling the summary's patterns would add 50 ms to the server's start.
    from ctx_mcp.recall.summary.answer import Question, session_summary
    from ctx_mcp.recall.summary.page import cut

    if captured := await captured_summary(call, arguments.session, arguments.room):
        return Summary(cut(without_controls(captured), arguments.room))
    subject = await find_subject(call, arguments.session, "session", "session")
    assert subject.session is not None
    notes = await call.notes_on(subject.scope)
    asked = Question(
        subject.session, subject.label, notes, arguments.room, arguments.focus, offline
    )
    return Summary(await session_summary(call.store, asked))


async def _answer(call: Call, arguments: SummarizeArguments) -> Answer:
    return Answer((await summarize(call, arguments)).text)


SUMMARIZE_HISTORY = Tool(
    "summarize_history",
    "A briefing to continue a session from, after compaction or in a new chat: the goal, the"
    " user's standing instructions, decisions, files changed, open failures and the next step,"
    " each with an id for fetch_full_result.",
    SummarizeArguments,
    _answer,
)

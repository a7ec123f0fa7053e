"""What an agent's program can ask about its session."""

import copy

from ctx_mcp.agent.recorder import Recorder
from ctx_mcp.context.edits import AppliedEdit
from ctx_mcp.records import Json, now
from ctx_mcp.sources.messages import read_messages
from ctx_mcp.store.admission import NEVER
from ctx_mcp.store.conversations import session_edits
from ctx_mcp.store.sessions import Scope
from ctx_mcp.tools.history import history_of
from ctx_mcp.tools.placement import thread_after
from ctx_mcp.usage.totals import Grouping, UsageTotals, total_usage


async def history(recorder: Recorder, *following: Json) -> list[Json]:
    conversation = await recorder.current()
    context = await conversation.context(conversation.last)
    context += read_messages(following, conversation.session.id, thread_after(context), now())[0]
    return copy.deepcopy(history_of(context).messages)


async def usage(recorder: Recorder, group_by: Grouping) -> UsageTotals:
    conversation = await recorder.current()
    session = conversation.session
    return await total_usage(conversation.store, Scope((session.id,)), session, group_by, 0, NEVER)


async def edits(recorder: Recorder) -> dict[str, list[AppliedEdit]]:
    conversation = await recorder.current()
    return await session_edits(conversation.store.db, conversation.session.id)

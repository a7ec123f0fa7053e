"""Sessions and results as MCP resources, which hosts offer in their attachment menus."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server.context import ServerRequestContext

from ctx_mcp.errors import CtxError
from ctx_mcp.records import Session
from ctx_mcp.server.service import Service
from ctx_mcp.store.sessions import Scope, latest_sessions
from ctx_mcp.text import layout
from ctx_mcp.text.terminal import visible
from ctx_mcp.tools.fetch import FETCH_FULL_RESULT
from ctx_mcp.tools.subject import project_of, title_of
from ctx_mcp.tools.summarize import SummarizeArguments, summarize
from ctx_mcp.tools.tool import Call

SESSION = "ctx-mcp://session/"
RESULT = "ctx-mcp://result/"

_TEXT = "text/plain"
_LISTED = 20
_SYNC_SECONDS = 0.5
"""Hosts list resources as they start, and must not wait for a backlog."""


async def recent_sessions(call: Call) -> list[Session]:
    """The newest sessions of the caller's project or, if it has none, of all projects."""
    scope = Scope(project=await project_of(call))
    latest = await latest_sessions(call.store.db, scope, _LISTED * 5)
    return [session for session in latest if not session.subagent_of][:_LISTED]


async def list_resources(
    service: Service, ctx: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
) -> types.ListResourcesResult:
    sessions = []
    # A host may drop a server whose listing fails. The tools will say what is wrong.
    with suppress(CtxError):
        call = await service.call(ctx.meta)
        with anyio.move_on_after(_SYNC_SECONDS):
            await call.freshen()
        sessions = await recent_sessions(call)
    return types.ListResourcesResult(resources=list(map(_listed, sessions)))


async def list_templates(
    ctx: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
) -> types.ListResourceTemplatesResult:
    kinds = (
        ("session", SESSION, "A briefing to continue the session from"),
        ("result", RESULT, "A stored result or message; the first page of a long one"),
    )
    return types.ListResourceTemplatesResult(
        resource_templates=[
            types.ResourceTemplate(
                name=name, uri_template=prefix + "{id}", description=about, mime_type=_TEXT
            )
            for name, prefix, about in kinds
        ]
    )


async def read_resource(
    service: Service, ctx: ServerRequestContext[Any], params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    try:
        contents = await _read(await service.call(ctx.meta), params.uri)
    except CtxError as error:
        raise MCPError(types.INVALID_PARAMS, visible(str(error))) from error
    return types.ReadResourceResult(contents=contents)


async def _read(
    call: Call, uri: str
) -> list[types.TextResourceContents | types.BlobResourceContents]:
    images = []
    if uri.startswith(SESSION) and (id := unquote(uri.removeprefix(SESSION))):
        # Hosts may read a resource unasked, so this never spends money.
        text = (await summarize(call, SummarizeArguments(id), offline=True)).text
    elif uri.startswith(RESULT):
        answer = await FETCH_FULL_RESULT.run(call, {"id": unquote(uri.removeprefix(RESULT))})
        text, images = answer.text, answer.images
    else:
        raise CtxError(f"Unknown resource {uri[:200]!r}. There are {SESSION}ID and {RESULT}ID.")
    return [
        types.TextResourceContents(uri=uri, text=text, mime_type=_TEXT),
        *(types.BlobResourceContents(uri=uri, blob=i.data, mime_type=i.media_type) for i in images),
    ]


def _listed(session: Session) -> types.Resource:
    return types.Resource(
        uri=SESSION + quote(session.id, safe=""),
        name=title_of(session),
        description=f"Briefing; {visible(session.host)}, {layout.moment(session.last_at or 0)}",
        mime_type=_TEXT,
    )

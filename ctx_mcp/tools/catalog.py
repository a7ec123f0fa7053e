"""The tools that the server lists."""

from ctx_mcp.tools.fetch import FETCH_FULL_RESULT
from ctx_mcp.tools.file_history import FILE_HISTORY
from ctx_mcp.tools.prepare import PREPARE_CONTEXT
from ctx_mcp.tools.read import READ_SESSION
from ctx_mcp.tools.record import RECORD_MESSAGES
from ctx_mcp.tools.search import SEARCH_HISTORY
from ctx_mcp.tools.sessions import LIST_SESSIONS
from ctx_mcp.tools.summarize import SUMMARIZE_HISTORY
from ctx_mcp.tools.tool import Tool
from ctx_mcp.tools.usage import GET_SESSION_USAGE

TOOLS: tuple[Tool, ...] = (
    FETCH_FULL_RESULT,
    SEARCH_HISTORY,
    SUMMARIZE_HISTORY,
    READ_SESSION,
    GET_SESSION_USAGE,
    LIST_SESSIONS,
    FILE_HISTORY,
)

AGENT_TOOLS: tuple[Tool, ...] = (RECORD_MESSAGES, PREPARE_CONTEXT)
"""For agent programs, not chat hosts: `serve --agent-tools` adds them."""

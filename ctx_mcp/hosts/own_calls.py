"""Recognises calls to ctx-mcp itself, however a host names or wraps them."""

import re

_OWN_TOOLS = (
    "fetch_full_result|search_history|summarize_history|get_session_usage|list_sessions"
    "|read_session|file_history"
)
_OWN_TOOL = re.compile(rf"(?:^|[_./])(?:{_OWN_TOOLS})$")
_OWN_COMMAND = re.compile(
    r'\{"(?:command|cmd)":"(?:\S*/)?ctx-mcp (?:fetch|search|summarize|usage|sessions|read|file)\b'
    r'(?:\\[^n]|[^"\\;&])*"'
)
_OWN_TOOL_IN_SCRIPT = re.compile(rf"tools\.\w+_(?:{_OWN_TOOLS})\(")


def is_own_call(tool: str, text: str) -> bool:
    """Whether a call is to ctx-mcp. Search skips it and its result, which repeats stored text."""
    in_script = tool == "exec" and _OWN_TOOL_IN_SCRIPT.search(text)
    return bool(in_script or _OWN_TOOL.search(tool) or _OWN_COMMAND.match(text))

"""The formats that sync follows."""

from ctx_mcp.sources.claude_code import CLAUDE_CODE
from ctx_mcp.sources.codex import CODEX

FORMATS = (CLAUDE_CODE, CODEX)

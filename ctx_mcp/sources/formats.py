"""The formats that sync follows. `importing.py` lists those that only import reads."""

from ctx_mcp.sources.claude_code import CLAUDE_CODE
from ctx_mcp.sources.codex import CODEX
from ctx_mcp.sources.gemini import GEMINI, OLD_GEMINI

FORMATS = (CLAUDE_CODE, CODEX, GEMINI, OLD_GEMINI)

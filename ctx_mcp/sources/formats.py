"""The formats that sync follows. `sync/importing.py` lists those that only import reads."""

from ctx_mcp.sources import claude_code, codex, gemini

FORMATS = (claude_code.FORMAT, codex.FORMAT, gemini.FORMAT, gemini.OLD_FORMAT)

"""Claude Code's transcripts, which Claude Desktop's Code and Cowork tabs write too."""

from collections.abc import Iterator
from pathlib import Path

from ctx_mcp.records import Json
from ctx_mcp.settings import Settings
from ctx_mcp.sources.claude_code.reader import HOST, ClaudeCodeReader
from ctx_mcp.sources.format import Format

_COWORK_DEPTH = 4
"""A session's folder also holds the user's own files, which are not worth walking."""


def _folders(settings: Settings) -> Iterator[Path]:
    yield from (folder / "projects" for folder in settings.claude_folders)
    cowork = settings.desktop_folder / "local-agent-mode-sessions"
    if cowork.is_dir():
        for depth in range(_COWORK_DEPTH + 1):
            yield from cowork.glob("*/" * depth + ".claude/projects")


def _recognises(row: Json) -> bool:
    marked = any(key in row for key in ("sessionId", "parentUuid", "leafUuid", "isSnapshotUpdate"))
    # Gemini's prompt log and some message lists also have a type and a session.
    return marked and "type" in row and "role" not in row and type(row.get("message")) is not str


FORMAT = Format(
    HOST, ClaudeCodeReader, _recognises, _folders, (".jsonl", ".jsonl.record"), version=3
)

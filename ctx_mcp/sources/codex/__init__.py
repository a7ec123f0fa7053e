"""Codex's rollout files."""

from pathlib import Path

from ctx_mcp.records import Json
from ctx_mcp.settings import Settings
from ctx_mcp.sources.codex.reader import HOST, CodexReader
from ctx_mcp.sources.format import Format


def _folders(settings: Settings) -> list[Path]:
    names = ("sessions", "archived_sessions")
    return [home / name for home in settings.codex_folders for name in names]


def _recognises(row: Json) -> bool:
    current = row.get("type") in ("session_meta", "response_item") and "payload" in row
    return current or row.get("record_type") == "state"


FORMAT = Format(HOST, CodexReader, _recognises, _folders, (".jsonl", ".jsonl.zst"))

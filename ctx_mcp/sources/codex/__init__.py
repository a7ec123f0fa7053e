"""Codex's rollout files."""

from pathlib import Path

from ctx_mcp.records import Json
from ctx_mcp.settings import Settings
from ctx_mcp.sources.codex.reader import HOST, CodexReader
from ctx_mcp.sources.codex.results import result_id
from ctx_mcp.sources.reader import Format

__all__ = ["CODEX", "result_id"]


def _folders(settings: Settings) -> list[Path]:
    return [settings.codex_folder / "sessions", settings.codex_folder / "archived_sessions"]


def _recognises(row: Json) -> bool:
    current = row.get("type") in ("session_meta", "response_item") and "payload" in row
    return current or row.get("record_type") == "state"


CODEX = Format(HOST, CodexReader, _folders, (".jsonl", ".jsonl.zst"), _recognises)

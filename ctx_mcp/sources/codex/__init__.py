"""Codex's rollout files, and its index of their titles."""

from pathlib import Path

from ctx_mcp.records import Json
from ctx_mcp.settings import Settings
from ctx_mcp.sources.codex.reader import HOST, CodexReader
from ctx_mcp.sources.codex.titles import INDEX, ROLLOUT_FOLDERS
from ctx_mcp.sources.format import Format


def _folders(settings: Settings) -> list[Path]:
    return [home / name for home in settings.codex_folders for name in ROLLOUT_FOLDERS]


def _indexes(settings: Settings) -> list[Path]:
    return [home / INDEX for home in settings.codex_folders]


def _recognises(row: Json) -> bool:
    current = row.get("type") in ("session_meta", "response_item") and "payload" in row
    is_rename = row.keys() == {"id", "thread_name", "updated_at"}
    return current or is_rename or row.get("record_type") == "state"


FORMAT = Format(
    HOST, CodexReader, _recognises, _folders, (".jsonl", ".jsonl.zst"), version=3, files=_indexes
)

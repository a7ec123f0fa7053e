"""Gemini CLI's sessions: JSON Lines today, and one JSON file each in older versions."""

from pathlib import Path

from ctx_mcp.records import Json
from ctx_mcp.settings import Settings
from ctx_mcp.sources.format import Format
from ctx_mcp.sources.gemini.reader import HOST, GeminiReader


def _folders(settings: Settings) -> list[Path]:
    usual = settings.gemini_folders
    # Under the macOS sandbox, Gemini CLI keeps its sessions in the cache folder.
    homes = [*usual, *(home.parent / ".cache" / home.name for home in usual)]
    return [each / "chats" for home in homes for each in home.glob("tmp/*")]


def _recognises(row: Json) -> bool:
    is_header = "sessionId" in row and ("projectHash" in row or "startTime" in row)
    return (is_header and "lastUpdated" in row) or (row.get("type") == "gemini" and "id" in row)


FORMAT = Format(HOST, GeminiReader, _recognises, _folders, (".jsonl",), version=3)
OLD_FORMAT = Format(HOST, GeminiReader, _recognises, _folders, (".json",), whole=True, version=3)

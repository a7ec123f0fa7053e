"""Finds the project of a session other than the one whose file is being read.

It is the folder where the session began, which only its main transcript tells.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from ctx_mcp.sources.claude_code.results import project_folder
from ctx_mcp.sources.files.lines import MAX_LINE_BYTES

_CWD = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)*")')
_PLAIN_ID = re.compile(r"[\w-]+")
_OPENING_LINES = 50


def main_project(transcript: Path) -> str | None:
    """A subagent may work in another folder, but belongs to its session's project."""
    folder = project_folder(transcript)
    if folder == transcript.parent:
        return None
    return _began_in([folder / f"{transcript.relative_to(folder).parts[0]}.jsonl"])


def parent_project(fork: Path, parent: str) -> str | None:
    """A fork may be made in another folder, and then writes that one into the rows it copies."""
    if not _PLAIN_ID.fullmatch(parent):
        return None
    folder, name = project_folder(fork), f"{parent}.jsonl"
    return _began_in([folder / name]) or _began_in(folder.parent.glob(f"*/{name}"))


def _began_in(transcripts: Iterable[Path]) -> str | None:
    try:
        for transcript in transcripts:
            with transcript.open("rb") as file:
                for _ in range(_OPENING_LINES):
                    if found := _CWD.search(file.readline(MAX_LINE_BYTES)):
                        return str(msgspec.json.decode(found[1]))
    except (OSError, ValueError):
        pass
    return None

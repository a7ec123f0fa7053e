"""Gemini CLI's tool results, and the files that it keeps beside its sessions."""

import re
from pathlib import Path

import msgspec
from msgspec import Raw

from ctx_mcp.hosts.catalog import GEMINI, kind_of
from ctx_mcp.messages.blocks import media_from_url, text_block
from ctx_mcp.projects import project_hash
from ctx_mcp.records import Entry, Json
from ctx_mcp.sources.files.saved_outputs import read_saved_output
from ctx_mcp.sources.gemini.rows import Blob, Part
from ctx_mcp.text.paths import path_names

_CUT_AT_START = re.compile(
    r"(?:Output too large\. .* For full output see|"
    r"Tool output was too large .*\sThe full output has been saved to): (.+)"
)
_CUT_AT_END = re.compile(r"\[Tool output truncated[^\n\]]*?(?:For full output see: (.+))?\]\Z")
_FIRST_PAGE_ONLY = "\nIMPORTANT: The file content has been truncated."
_EDGE = 2000
_LONGEST_PATH = 4096


def media_block(blob: Blob) -> Json:
    return media_from_url(f"data:{blob.mime_type};base64,{blob.data}")


def response_block(call_id: str, parts: list[Part]) -> Json:
    texts, blobs, failed = [], [], False
    for part in parts:
        answer = part.function_response
        if answer and answer.id in (call_id, None):
            match answer.response:
                case {"error": str(text)}:
                    failed = True
                case {"output": str(text)}:
                    pass
                case other:
                    text = msgspec.json.encode(other).decode()
            texts.append(text)
            blobs += [each.inline_data for each in answer.parts or () if each.inline_data]
        elif part.text:
            texts.append(part.text)
        elif part.inline_data:
            blobs.append(part.inline_data)
    text = "\n".join(texts)
    content = [text_block(text), *map(media_block, blobs)] if blobs else text
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": failed}


def recover(result: Entry, shown_to_user: Raw, transcript: Path) -> None:
    """Give the result its original, or mark it partial; and mark a failed command."""
    text = result.text
    if kind_of(result.tool or "") == "run" and GEMINI.says_failed(text):
        result.failed = True
    if cut := _CUT_AT_START.match(text[:_EDGE]) or _CUT_AT_END.search(text[-_EDGE:]):
        _recover_saved(result, path_names(cut[1] or ""), _project_folder(transcript))
        result.partial = result.original is None
        if result.partial and isinstance(shown := msgspec.json.decode(shown_to_user), str):
            result.original = shown.encode() if len(shown) > len(text) else None
    result.partial |= text.startswith(_FIRST_PAGE_ONLY)


def project_of(transcript: Path, hashed: str | None) -> str | None:
    folder = _project_folder(transcript)
    if root := _root_named_in(folder):
        return root
    if folder.name != hashed:
        return None
    # An old folder is named by its project's hash, and a newer one beside it may name the project.
    roots = filter(None, map(_root_named_in, folder.parent.glob("*")))
    return next((root for root in roots if project_hash(root) == hashed), None)


def _root_named_in(folder: Path) -> str | None:
    named = read_saved_output(folder, ".project_root") or b""
    return named[:_LONGEST_PATH].decode("utf-8-sig", errors="replace").strip() or None


def _project_folder(transcript: Path) -> Path:
    """A subagent's file is one folder deeper than its parent's."""
    chats = [folder for folder in transcript.parents[:2] if folder.name == "chats"]
    return chats[0].parent if chats else transcript.parent


def _recover_saved(result: Entry, names: list[str], project: Path) -> None:
    # The host names the file after the call. Any other name came from the tool's own output.
    if not result.call_id or _letters(result.call_id) not in _letters(names[-1]):
        return
    result.saved_as = names[-1]
    for place in (["tool-outputs", *names[-2:-1]], ["tool-outputs"], []):
        result.original = read_saved_output(project, *place, names[-1])
        if result.original is not None:
            return


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())

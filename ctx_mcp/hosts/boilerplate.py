"""Tells what a user wrote from what hosts put into the user's turn."""

import re

from ctx_mcp.hosts.catalog import HOSTS

_HOST_TAGS = "|".join(tag for host in HOSTS for tag in host.tags.split())
# A tag counts only at the start of a line or after another. In mid-sentence, the user wrote it.
_TAGGED = re.compile(rf"(?:^|(?<=>))[ \t]*<({_HOST_TAGS})[ >].*?(?:</\1>|\Z)", re.S | re.M)
_HOST_OPENINGS = tuple(opening for host in HOSTS for opening in host.openings)
_SLASH_COMMAND = re.compile(r"<command-(?:name|args)>(.*?)</command-", re.S)
_INLINE_WORK = re.compile(r"<(antThinking|antArtifact)\b[^>]*>.*?(?:</\1>|\Z)", re.S)
_DIRECTIVE = re.compile(r"^::[\w-]+\{.*\}$", re.M)
_AFTER_EDITOR_CONTEXT = "## My request for Codex:"
_BEFORE_ATTACHED_FILES = "--- Content from referenced files ---"


def own_words(text: str) -> str:
    """What the user typed in this text of a user's turn; empty if the host wrote all of it."""
    text = text.strip()
    if "<" in text and not text.startswith(_HOST_OPENINGS):
        text = _TAGGED.sub("", text).strip()
    if text.startswith(_HOST_OPENINGS):
        return ""
    if text.startswith("<command-message>"):
        return " ".join(_SLASH_COMMAND.findall(text)).strip()
    return text.rpartition(_AFTER_EDITOR_CONTEXT)[2].partition(_BEFORE_ATTACHED_FILES)[0].strip()


def spoken_part(reply: str) -> str:
    """Without claude.ai's inline thinking and artifacts, or the directives to Codex's app."""
    return _DIRECTIVE.sub("", _INLINE_WORK.sub("", reply))

"""Finds what a recorded action needed and a policy had removed, and what fetching it takes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ctx_mcp.context.prompt import PromptBlock
from ctx_mcp.hosts.actions import Action
from ctx_mcp.messages.blocks import THINKING, result_text
from ctx_mcp.records import Json
from ctx_mcp.text.json_values import strings
from ctx_mcp.text.names import names
from ctx_mcp.tools.tool import DEFAULT_BYTES


def text_of(block: Json) -> str:
    kind = block.get("type")
    if kind == "tool_result":
        return result_text(block)
    if kind == "tool_use":
        return "\n".join(strings(block["input"]))
    return str(block.get("text") or block.get("thinking") or "")


def names_used(reply: Iterable[Json]) -> set[str]:
    """The paths and identifiers in a reply's tool calls and text."""
    said = (text_of(block) for block in reply if block["type"] not in THINKING)
    return set(names("\n".join(said)))


def lines_absent(reply: Iterable[Json], prompt: Sequence[PromptBlock]) -> set[str]:
    """The lines that the reply's edits quote in order to replace them, and that `prompt` lacks."""
    actions = [Action(each["name"], each["input"]) for each in reply if each["type"] == "tool_use"]
    quotes = [quote for action in actions for quote in action.replaced_texts]
    lines = {line.strip() for quote in quotes for line in quote.splitlines()}
    shown = "\n".join(text_of(each.block) for each in prompt) if lines else ""
    return {line for line in lines if line not in shown}


class Mentions:
    """Which blocks mention which names. Each distinct block is read once."""

    def __init__(self) -> None:
        self._read: set[int] = set()
        self._holders: dict[str, set[int]] = defaultdict(set)

    def absent(self, wanted: set[str], prompt: Sequence[PromptBlock]) -> set[str]:
        keys = {each.key for each in prompt}
        if unread := keys - self._read:
            self._read |= unread
            for each in prompt:
                if each.key in unread:
                    for name in set(names(text_of(each.block))):
                        self._holders[name].add(each.key)
        return {name for name in wanted if keys.isdisjoint(self._holders[name])}


def pages_with(lost: set[str], history: Sequence[PromptBlock]) -> list[str]:
    """What the fetches return: a default page of the newest block that has each lost text.

    The model cannot grep for what it does not know, so it pays for whole pages.
    """
    texts = [text_of(each.block) for each in reversed(history)] if lost else []
    pages: list[str] = []
    for wanted in sorted(lost):
        if any(wanted in page for page in pages):
            continue
        if text := next((text for text in texts if wanted in text), None):
            found = text.index(wanted)
            start = found - found % DEFAULT_BYTES
            pages.append(text[start : max(start + DEFAULT_BYTES, found + len(wanted))])
    return pages

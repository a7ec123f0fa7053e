"""Finds what a recorded action needed and a policy had removed, and what fetching it takes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ctx_mcp.context.blocks import THINKING, result_text, strings
from ctx_mcp.context.names import names
from ctx_mcp.context.prompt import Piece
from ctx_mcp.records import Json
from ctx_mcp.tools.tool import DEFAULT_BYTES


def text_of(block: Json) -> str:
    kind = block.get("type")
    if kind == "tool_result":
        return result_text(block)
    if kind == "tool_use":
        return "\n".join(strings(block["input"]))
    return str(block.get("text") or block.get("thinking") or "")


def names_used(reply: Iterable[Json]) -> set[str]:
    """In the calls and in the words to the user alike."""
    said = (text_of(block) for block in reply if block["type"] not in THINKING)
    return set(names("\n".join(said)))


class Mentions:
    """Which blocks mention which names. Each distinct block is read once."""

    def __init__(self) -> None:
        self._read: set[int] = set()
        self._holders: dict[str, set[int]] = defaultdict(set)

    def absent(self, wanted: set[str], prompt: Sequence[Piece]) -> set[str]:
        keys = {piece.key for piece in prompt}
        if unread := keys - self._read:
            self._read |= unread
            for piece in prompt:
                if piece.key in unread:
                    for name in set(names(text_of(piece.block))):
                        self._holders[name].add(piece.key)
        return {name for name in wanted if keys.isdisjoint(self._holders[name])}

    def pages(self, lost: set[str], history: Sequence[Piece]) -> list[str]:
        """What the fetches return: a default page of the newest block that has each name.

        The model cannot grep for a name that it does not know, so it pays for whole pages.
        """
        pages: list[str] = []
        for name in sorted(lost):
            if not any(name in page for page in pages):
                holders = self._holders[name]
                text = text_of(
                    next(each for each in reversed(history) if each.key in holders).block
                )
                found = text.index(name)
                start = found - found % DEFAULT_BYTES
                pages.append(text[start : max(start + DEFAULT_BYTES, found + len(name))])
        return pages

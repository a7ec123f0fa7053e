"""Files of messages that programs save: plain lists, lists in a wrapper, and request logs."""

from functools import partial

from ctx_mcp.sources.format import Format
from ctx_mcp.sources.message_lists.identity import HOST, KnownLists
from ctx_mcp.sources.message_lists.reader import ListReader, recognises

__all__ = ["HOST", "KnownLists", "message_lists"]


def message_lists(known: KnownLists) -> Format:
    """The format's readers consult `known`, and add each list that they read to it."""
    return Format(HOST, partial(ListReader, known=known), recognises, whole=True, version=2)

"""What chat apps' exports share: a tree of messages, where an edit or a retry starts a branch."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from ctx_mcp.messages.blocks import text_block
from ctx_mcp.messages.entries import entry_from_block
from ctx_mcp.messages.shapes import Segment
from ctx_mcp.messages.thread import Thread
from ctx_mcp.records import Batch, Entry, Session, entry_id

KEPT_BRANCH = "kept branch"
"""The `tool` of an entry that ends the kept branch, where another could be taken for it."""
_KEPT = "[The chat app shows the branch that ends here.]"


class Node(Struct):
    id: str
    parent: str | None
    at: int | None
    segments: list[Segment]
    attached: list[str] = []
    """Text that came with the message, which the user did not write there."""
    files: list[str] = []
    """The names of other files that came with it. Their entries follow the message's own."""


def add_tree(
    session: Session, nodes: list[Node], began: int, batch: Batch, kept: str | None, changed: object
) -> None:
    """Abandoned branches are kept too, each after the message that it grew from.

    `kept` is the last node of the branch that the app shows, as of the time `changed`.
    """
    thread, entries = Thread(), []
    ends: dict[str | None, tuple[str | None, int]] = {}
    for node in _parents_first(nodes):
        last, at = ends.get(node.parent, (None, 0))
        at = max(at, node.at or at or began)
        if last != thread.last:
            thread.restart(last)
        attached = Segment("user", [text_block(text) for text in node.attached])
        role = node.segments[-1].role if node.segments else "user"
        files = Segment(role, [text_block(f"[Attached: {name}]") for name in node.files])
        segments = (attached, *node.segments, files)
        blocks = [(segment, block) for segment in segments for block in segment.blocks]
        for index, (segment, block) in enumerate(blocks):
            key = f"{session.id}:{node.id}:{index}"
            entry = entry_from_block(block, segment.role, key, session.id, at)
            entry.kind = "system" if segment is attached or segment is files else entry.kind
            entry.continues = segment.role == thread.last_role
            entries.append(thread.add(entry))
        ends[node.id] = (thread.last, at)
    batch.sessions[session.id] = session
    batch.entries += entries + _kept_branch(entries, ends.get(kept, (None, 0))[0], changed)


def _kept_branch(entries: list[Entry], last: str | None, changed: object) -> list[Entry]:
    """An entry that is the session's newest and follows `last`, if the chat has branches."""
    parents = [entry.parent for entry in entries]
    # An edit of the first message starts a second chain, as a compaction would.
    was_restarted = parents.count(None) > 1
    has_branches = len(set(parents)) < len(parents) or last in parents
    if not (was_restarted or (last and has_branches)):
        return []
    newest = max(reversed(entries), key=lambda entry: entry.at)
    last = last or newest.id
    id = entry_id(newest.session, last, newest.id, changed)
    end = Entry(id, newest.session, newest.at, "user", "system", _KEPT, parent=last)
    end.tool, end.searchable = KEPT_BRANCH, False
    return [end]


def _parents_first(nodes: list[Node]) -> Iterator[Node]:
    left = {node.id: node for node in nodes}
    children = defaultdict(list)
    for node in nodes:
        children[node.parent].append(node)
    # After the roots come any nodes that a loop of parents cut off from them.
    for start in [node for node in nodes if node.parent not in left] + nodes:
        stack = [start]
        while stack:
            node = stack.pop()
            if left.pop(node.id, None):
                yield node
                stack += reversed(children[node.id])

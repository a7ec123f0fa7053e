"""What chat apps' exports share: a tree of messages, where an edit or a retry starts a branch."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from ctx_mcp.messages.blocks import text_block
from ctx_mcp.messages.entries import entry_from_block
from ctx_mcp.messages.shapes import Segment
from ctx_mcp.messages.thread import Thread
from ctx_mcp.records import Batch, Session


class Node(Struct):
    id: str
    parent: str | None
    at: int | None
    segments: list[Segment]
    attached: list[str] = []
    """Text that came with the message, which the user did not write there."""


def add_tree(session: Session, nodes: list[Node], began: int, batch: Batch) -> None:
    """Abandoned branches are kept too, each after the message that it grew from."""
    thread, entries = Thread(), []
    ends: dict[str | None, tuple[str | None, int]] = {}
    for node in _parents_first(nodes):
        last, at = ends.get(node.parent, (None, 0))
        at = max(at, node.at or at or began)
        if last != thread.last:
            thread.restart(last)
        attached = Segment("user", [text_block(text) for text in node.attached])
        segments = (attached, *node.segments)
        blocks = [(segment, block) for segment in segments for block in segment.blocks]
        for index, (segment, block) in enumerate(blocks):
            key = f"{session.id}:{node.id}:{index}"
            entry = entry_from_block(block, segment.role, key, session.id, at)
            entry.kind = "system" if segment is attached else entry.kind
            entry.continues = segment.role == thread.last_role
            entries.append(thread.add(entry))
        ends[node.id] = (thread.last, at)
    batch.sessions[session.id] = session
    batch.entries += entries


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

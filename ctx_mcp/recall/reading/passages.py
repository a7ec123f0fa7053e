"""How one entry reads on a page. Its later lines are indented, so none can pose as an entry."""

from typing import Literal

from ctx_mcp.hosts.boilerplate import own_words
from ctx_mcp.hosts.catalog import kind_of
from ctx_mcp.hosts.reports import REPORT, subagent_report
from ctx_mcp.recall.turns.actions import RecordedAction
from ctx_mcp.recall.turns.wording import describe, failure_lines
from ctx_mcp.records import text_of
from ctx_mcp.store.entries import StoredEntry
from ctx_mcp.text import layout
from ctx_mcp.text.lines import cut, size_of
from ctx_mcp.text.masking import CONTEXT, mask, masked_line

Detail = Literal["dialogue", "actions", "full"]

_SPEAKERS = {
    "user": "User",
    "assistant": "Assistant",
    "thinking": "Assistant's thinking",
    "summary": "Host's summary",
    "system": "Host text",
    "result": "Output",
}
_EXCERPT_BYTES = 1500
_MENTION_BYTES = 300
_ENDINGS = {None: "no result", "running": "still running", "refused": "refused by the user"}


def is_shown(entry: StoredEntry, detail: Detail, thread: str) -> bool:
    """`thread` names a subagent that is shown beside the main thread."""
    if detail == "full":
        return entry.kind != "thinking" or bool(entry.seen_bytes)
    if entry.agent not in ("", thread):
        return False
    if entry.kind == "call":
        return detail == "actions" or kind_of(entry.tool or "") in ("ask", "propose")
    return entry.kind in ("user", "assistant", "summary") or entry.tool == REPORT


def passage_of(
    entry: StoredEntry,
    action: RecordedAction | None,
    detail: Detail,
    project: str | None,
    room: int,
) -> str:
    """At most about `room` bytes. Empty for an entry with nothing to show."""
    whose = " (subagent)" * bool(entry.agent)
    if action and action.made_calls and action.ending == "done" and detail != "full":
        return ""
    if action:
        return _action(action, detail, project, whose, room)
    speaker, text = _SPEAKERS.get(entry.kind, "Call"), text_of(entry)
    if entry.kind == "user":
        text = own_words(text) or "(an image or a document)" * (not entry.seen_bytes)
    elif entry.tool == REPORT and (report := subagent_report(text)):
        speaker, text = "Subagent's report", report.text
    if not text and entry.whole_bytes:
        text = f"({layout.size(entry.whole_bytes)})"
    if entry.kind not in ("user", "assistant"):
        room = min(room, _EXCERPT_BYTES if detail == "full" else _MENTION_BYTES)
    return f"[{entry.id}] {speaker}{whose}: {_quoted(text, room)}" if text.strip() else ""


def _action(
    action: RecordedAction, detail: Detail, project: str | None, whose: str, room: int
) -> str:
    """What an edit did is in its call, and what anything else did is in its result."""
    id = action.call.id if action.kind in ("change", "propose") or detail == "full" else action.id
    what = describe(action, project)
    ending = _ENDINGS.get(action.ending, action.ending)
    if action.ending == "failed":
        ending = ": ".join(["failed", *failure_lines(action)[:1]])
    elif action.git and action.git.commits:
        ending = f"committed {action.git.commits[-1].hash}".rstrip()
    tool = f"{masked_line(action.tool, 60)} " * what.startswith("`")
    lines = [f"[{id}] {tool}{what}{whose}" + (f" → {ending}" if ending != "done" else "")]
    if detail == "full":
        lines.append(f"  Input: {_quoted(text_of(action.call), min(room, _EXCERPT_BYTES))}")
    elif action.kind == "ask" and action.answers:
        lines = []
    for answer in action.answers:
        asked = f", asked “{masked_line(answer.question, 200)}”" if answer.question else ""
        lines.append(f"[{action.id}] User{asked}: {_quoted(answer.text, room // 4)}")
    return cut("\n".join(lines), room)


def _quoted(text: str, room: int) -> str:
    """A long text keeps its start and its end, where a reply's conclusion is."""
    text, size = text.strip(), layout.size(size_of(text))
    start = _indented(mask(text[: room + CONTEXT], 0, room))
    if len(text) <= room and size_of(start) <= room:
        return start
    end = _indented(mask(text, max(len(text) - room // 4, 0))).encode(errors="replace")
    kept = end[-(room // 4) :].decode(errors="ignore").lstrip()
    return f"{cut(start, room * 3 // 4).removesuffix('…')}… [cut, of {size}] …{kept}"


def _indented(text: str) -> str:
    first, *rest = text.splitlines() or [""]
    return "\n".join([first, *(f"  {line}".rstrip() for line in rest)])

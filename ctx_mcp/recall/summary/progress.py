"""What the assistant decided and found, where it stopped, and what it planned next."""

import re
from collections import Counter
from collections.abc import Sequence

from ctx_mcp.recall.summary import cues
from ctx_mcp.recall.summary.failures import describe
from ctx_mcp.recall.summary.page import Quote
from ctx_mcp.recall.summary.prose import ends_of, novelty, sentences, terms, without_code
from ctx_mcp.recall.turns.actions import RecordedAction
from ctx_mcp.records import Entry

_LONGEST_MESSAGE = 8000
_CLOSELY_READ = 300
"""Of older messages, only those with a decision or the focus in them are taken apart."""
_SHORTEST_NOTE = 25
_SPECIFIC = re.compile(r"[`\d]|\w[_./]\w|[a-z][A-Z]")
_COMMITTED = re.compile(r"^\[[\w./ ()-]+ [0-9a-f]{7,12}\] .+", re.M)
_TASK_NUMBER = re.compile(r"#(\w+)")
_CLOSED = ("completed", "cancelled", "deleted")
_STALE_CALLS, _STALE_PROMPTS = 60, 3
"""A to-do list that went untouched through more of both was abandoned."""


def notes_in(
    entries: Sequence[Entry], steps: Sequence[RecordedAction], focus: frozenset[str]
) -> tuple[list[Quote], list[Quote]]:
    """The assistant's sentences: the earlier ones, and those of its last message."""
    spoken = [
        (place, entry)
        for place, entry in enumerate(entries)
        if entry.kind in ("assistant", "user", "call", "summary") and not entry.agent
    ]
    messages, prompted = [], False
    for (place, entry), following in zip(spoken, [*spoken[1:], None], strict=False):
        prompted = prompted or entry.kind == "user"
        # The host's summary stands in only for history that is not here.
        if entry.text and (entry.kind == "assistant" or (entry.kind == "summary" and not prompted)):
            ends_turn = following is None or following[1].kind == "user"
            messages.append((place, entry.id, entry.text, ends_turn or entry.kind == "summary"))
    last = messages[-1][1] if messages else None
    for step in steps:
        plan = step.arguments.get("plan")
        if step.kind == "propose" and isinstance(plan, str) and step.finished:
            messages.insert(0, (step.place, step.call.id, plan, True))

    earlier, closing = [], []
    for age, (place, id, text, ends_turn) in enumerate(reversed(messages)):
        lower = text.lower()
        if age > _CLOSELY_READ and not (
            any(term in lower for term in focus) or cues.DECISION.search(lower, 0, 600)
        ):
            continue
        found = _sentences(text)
        for at, sentence in enumerate(found):
            quote = Quote(id, (place, at), sentence, 0)
            if id == last:
                ahead = bool(cues.NEXT_STEP.search(sentence.lower()))
                quote.worth = 2 / (1 + at) + 1.5 / (len(found) - at) + 0.8 * ahead
                quote.worth *= 0.3 if at and sentence.endswith(":") else 1
                closing.append(quote)
            elif len(sentence.encode(errors="replace")) >= _SHORTEST_NOTE:
                quote.worth = _worth(sentence, at, ends_turn) * (0.5 + 5 / (10 + age))
                earlier.append(quote)
    for quote, new in zip(earlier, novelty([terms(each.text) for each in earlier]), strict=True):
        quote.worth *= 0.2 + new
    # One long report must not crowd out the rest of the session.
    taken: Counter[str] = Counter()
    for quote in sorted(earlier, key=lambda quote: -quote.worth):
        quote.worth *= 0.7 ** taken[quote.entry]
        taken[quote.entry] += 1
    return earlier, closing


def _sentences(text: str) -> list[str]:
    lines = without_code(ends_of(text, _LONGEST_MESSAGE)).splitlines()
    prose = [line for line in lines if line and not line.startswith(("#", "|"))]
    return [each for line in prose for each in sentences(line)]


def _worth(sentence: str, at: int, ends_turn: bool) -> float:
    lower = sentence.lower()
    worth = 0.3 + 0.3 * bool(_SPECIFIC.search(sentence)) + 0.6 * (ends_turn and at == 0)
    if cues.DECISION.search(lower) and not lower.endswith(("?", "because:")):
        return worth + 1.2
    leads_on = lower.endswith((":", "?")) or cues.NARRATION.match(lower)
    return worth * (0.1 if leads_on else 1)


def commits_in(steps: Sequence[RecordedAction]) -> list[Quote]:
    return [
        Quote(
            step.result.id, (step.place, 0), f"committed {made[0]}", 1 + step.place / 1e6, "", 130
        )
        for step in steps
        if step.result and "commit" in step.command and (made := _COMMITTED.search(step.output))
    ]


def plan_in(steps: Sequence[RecordedAction], prompts: Sequence[int]) -> list[Quote]:
    """The open items of the assistant's latest to-do list. `prompts` are the user's places."""
    items: dict[str, tuple[str, str]] = {}
    source = None
    for step in steps:
        given = step.arguments
        listed = given.get("todos", given.get("plan"))
        if step.call.agent or step.ending in ("failed", "refused"):
            continue
        if isinstance(listed, list):
            items = {str(at): _item(each) for at, each in enumerate(listed)}
        elif step.tool == "TaskCreate" and (number := _TASK_NUMBER.search(step.output)):
            items[number[1]] = _item(given)
        elif step.tool == "TaskUpdate" and (task := str(given.get("taskId"))) in items:
            title, status = items[task]
            items[task] = str(given.get("subject", title)), str(given.get("status", status))
        else:
            continue
        source = step
    if source is None:
        return []
    later_calls = sum(step.place > source.place and not step.call.agent for step in steps)
    if later_calls > _STALE_CALLS and sum(at > source.place for at in prompts) > _STALE_PROMPTS:
        return []
    left = [(title, status) for title, status in items.values() if status not in _CLOSED]
    return [
        Quote(source.call.id, (source.place, at), title, 1 + 1 / (1 + at), _status(status), 140)
        for at, (title, status) in enumerate(left)
    ]


def _item(item: object) -> tuple[str, str]:
    if not isinstance(item, dict):
        return str(item), "pending"
    titles = (item.get(key) for key in ("content", "step", "subject", "description"))
    return str(next(filter(None, titles), "")), str(item.get("status"))


def _status(status: str) -> str:
    return " (in progress)" if status == "in_progress" else ""


def last_call(entries: Sequence[Entry], steps: Sequence[RecordedAction]) -> list[Quote]:
    """The call that the session stopped at, if it stopped in mid-turn."""
    step = next((each for each in reversed(steps) if not each.call.agent), None)
    if step is None or any(
        each.kind in ("user", "assistant") and not each.agent for each in entries[step.place :]
    ):
        return []
    state = "" if step.finished else " (did not finish)"
    entry = (step.result or step.call).id
    return [Quote(entry, (step.place, 0), f"Last call: {describe(step)}", 2.5, state)]

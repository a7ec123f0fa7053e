"""A briefing to continue a conversation from, made of quotations. It calls no model."""

from collections.abc import Sequence

from ctx_mcp.recall.summary.failures import open_failures
from ctx_mcp.recall.summary.files import file_sections
from ctx_mcp.recall.summary.focus import ON_TOPIC, favour, output_about
from ctx_mcp.recall.summary.names import ranked_names
from ctx_mcp.recall.summary.page import Section, heading_size, size_of
from ctx_mcp.recall.summary.progress import commits_in, last_call, notes_in, plan_in
from ctx_mcp.recall.summary.prose import topic_of
from ctx_mcp.recall.summary.requests import requests_in
from ctx_mcp.recall.summary.typed import user_messages
from ctx_mcp.recall.turns.actions import actions_in
from ctx_mcp.recall.turns.branch import current_branch
from ctx_mcp.records import Entry
from ctx_mcp.text.tokens import BYTES_PER_TOKEN

__all__ = ["briefing", "standing_instructions"]

_RULES = "The user's instructions (oldest first; a later one wins)"
_WORTH_SAYING = 0.3
"""A quotation worth less waits until the files have had their room."""
_FIRM_RULE = 0.9
_LEAST_SHARE = 150
"""Bytes. On a small page, a few sections say something rather than all of them nothing."""
_FILES_SHARE = 0.65
"""More names would be found again more often, but the page would read as a list of words."""


def briefing(
    entries: Sequence[Entry],
    max_tokens: int,
    focus: str | None = None,
    *,
    project: str | None = None,
) -> str:
    """What matters now in `entries`, which are in order and have their texts. Never too long.

    Paths are given from `project`, where they are under it.
    """
    entries = current_branch(entries)
    steps = actions_in(entries)
    topic = topic_of(focus)
    messages = user_messages(entries, steps)
    asked = requests_in(messages)
    notes, closing = notes_in(entries, steps, topic)
    failures, passed = open_failures(steps)

    stop = closing + last_call(entries, steps)
    is_answered = not asked.latest or any(each.place > asked.latest[0].place for each in stop)

    goal = Section("Goal (the user's words)", 0.07, asked.goal)
    rules = Section(_RULES, 0.4, asked.rules)
    earlier = Section("The user also said", 0.12, asked.earlier)
    latest = Section(
        "The user's latest message" + ("" if is_answered else " (not yet answered)"),
        0.06,
        asked.latest,
    )
    decided = Section("Decisions and findings (the assistant's words)", 0.08, notes)
    about = Section("Tool output on the focus", 0.1, output_about(steps, topic) if topic else [])
    done = Section("Checks and commits", 0.04, passed + commits_in(steps))
    failing = Section("Still failing (tool output)", 0.12, failures)
    stopped = Section("Where the assistant stopped", 0.07, stop)
    plan = Section(
        "Next on its to-do list", 0.06, plan_in(steps, [each.place for each in messages])
    )
    by_need = [goal, rules, latest, failing, stopped, plan, about, earlier, decided, done]

    left = room = int(max_tokens * BYTES_PER_TOKEN)
    for section in by_need:
        if topic:
            favour(section.waiting, topic)
        share = max(int(room * section.share), _LEAST_SHARE + heading_size(section.heading))
        left -= section.fill(min(left, share), _FIRM_RULE if section is rules else _WORTH_SAYING)
    left -= rules.fill(min(left, room // 20))
    for section in (earlier, decided):
        left -= section.fill(min(left, room // 6), ON_TOPIC / 2)

    said = "\n".join(section.render() for section in by_need)
    names = ranked_names(entries, steps, topic)
    files = file_sections(steps, names, said, min(left, int(room * _FILES_SHARE)), project)
    left -= sum(size_of(each) + 2 for each in files if each)
    for part in (0.4, 1):
        for section in (rules, goal, latest, failing, earlier, plan, stopped):
            left -= section.fill(int(left * part))
        left -= decided.fill(left, 0.1 if steps else 0)

    past = [goal, rules, earlier, decided, about]
    ending = [latest, stopped, plan] if is_answered else [stopped, plan, latest]
    rendered = [*map(Section.render, past), *files, *map(Section.render, [done, failing, *ending])]
    return "\n\n".join(filter(None, rendered))


def standing_instructions(entries: Sequence[Entry], room: int) -> str:
    """That section of a briefing alone, in `room` bytes."""
    entries = current_branch(entries)
    rules = Section(_RULES, 1, requests_in(user_messages(entries, actions_in(entries))).rules)
    rules.fill(room)
    return rules.render()

"""A briefing to continue a conversation from, made of quotations. It calls no model."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

from ctx_mcp.hosts.boilerplate import own_words
from ctx_mcp.recall.summary.page import Page, Piece
from ctx_mcp.recall.summary.state import State
from ctx_mcp.recall.summary.timeline import Timeline
from ctx_mcp.recall.turns import Turn
from ctx_mcp.recall.turns.requests import Request, requests_in
from ctx_mcp.records import Session
from ctx_mcp.text.masking import mask, masked_line
from ctx_mcp.text.prose import run_together, share_held, terms

__all__ = ["briefing", "standing_instructions"]

_LONGEST_FOCUS = 500
_OUTPUTS_QUOTED = 30
_MOST_FILES = 200


def briefing(
    turns: Sequence[Turn], room: int, focus: str | None = None, session: Session | None = None
) -> str:
    """At most `room` bytes. With no `session` to read on in, each message is given its id."""
    if not turns:
        return ""
    page, topic = Page(room), _topic(focus)
    requests = requests_in(turns, topic)
    prompts = [each for each in requests if each.is_prompt]
    state = State(turns, session.project if session else None)

    work = [*state.work(prompts), *_title(session, turns)]
    now = page.section("Now", [*work, *state.git(session), *state.checks(), *state.unread()])
    rules = _add_instructions(page, requests)
    timeline = Timeline(page, len(turns), topic, cite_all=session is None)
    asked = {number: list(group) for number, group in groupby(prompts, lambda each: each.turn)}
    # An old turn whose request was not read is left out, unless its reply is on the topic.
    outlines = [
        timeline.add(turn, asked.get(turn.number, []))
        for turn in turns
        if turn.number in asked or not turn.own("user") or _is_about(turn, topic)
    ]
    outputs = page.section("Tool output on the focus", _outputs_about(turns, topic))
    open_items = page.section("Open", state.open_items())
    paths = state.files()
    listed = (masked_line(path, 200) for path in paths[:_MOST_FILES])
    files = page.section(f"Files changed ({len(paths):,})", listed)

    first, *later = outlines or [[]]
    for piece in now[:1]:
        page.insist(piece)
    # A chat has fewer real instructions, and its recent turns are not what it is about.
    is_chat = not any(turn.actions for turn in turns[-100:])
    page.show(rules, 0.2 if is_chat else 0.35)
    page.show(open_items, 0.2)
    page.show(chain(*later[-1:], now, first), 0.5)
    page.show(outputs, 0.1)
    page.show(files, 0.11)
    if not topic:
        page.show(chain(*reversed(later)), 0.2 if is_chat and len(turns) > 30 else 0.47)
        page.show(reversed(timeline.commits), 0.12)
    page.fill()
    page.show(chain(rules, open_items, *reversed(later), now), 1)
    return page.render()


def standing_instructions(turns: Sequence[Turn], room: int) -> str:
    """That section of a briefing alone."""
    page = Page(room)
    page.show(_add_instructions(page, requests_in(turns)), 1)
    return page.render()


def _is_about(turn: Turn, topic: frozenset[str]) -> bool:
    return bool(topic) and any(share_held(each.text, topic) > 0.5 for each in turn.own("assistant"))


def _title(session: Session | None, turns: Sequence[Turn]) -> list[str]:
    """Only a title that the host or the user gave. The default is the start of the first prompt."""
    title = masked_line(session.title or "", 120) if session else ""
    prompts = (entry for turn in turns for entry in turn.own("user"))
    first = masked_line(own_words(next((each.text for each in prompts), "")), 200)
    return [] if title.endswith("…") or first.startswith(title) else [f"Title: {title}"]


def _add_instructions(page: Page, requests: Sequence[Request]) -> list[Piece]:
    """Returns them with the firmest first, and of those the newest."""
    firmness: dict[str, tuple[float, int]] = {}
    for request in requests:
        if rules := [said for said in request.current if said.firmness]:
            words = run_together(said.text + said.remark for said in rules)
            line = words if request.is_prompt else f"{words} {request.context}"
            firmness.pop(line, None)
            firmness[line] = max(said.firmness for said in rules), request.turn
    title = "The user's instructions and answers (a later one wins)"
    pieces = page.section(title, (f"Turn {turn}: {line}" for line, (_, turn) in firmness.items()))
    ranked = sorted(zip(firmness.values(), range(len(pieces)), strict=True), reverse=True)
    return [pieces[at] for _, at in ranked]


def _topic(focus: str | None) -> frozenset[str]:
    """Its terms, without such as the "py" of a path, which nearly everything holds."""
    given = (focus or "")[:_LONGEST_FOCUS].strip().casefold()
    telling = [term for term in terms(given) if len(term) > 2 or not term.isascii()]
    return frozenset(telling or filter(None, [given]))


def _outputs_about(turns: Sequence[Turn], topic: frozenset[str]) -> Iterator[str]:
    """From each of the latest results that have one, a line with most of the topic's terms."""
    actions = (action for turn in reversed(turns) for action in reversed(turn.actions) if topic)
    found = (action for action in actions if share_held(action.output, topic) > 0.5)
    for action, _ in zip(found, range(_OUTPUTS_QUOTED), strict=False):
        lines = mask(action.output).splitlines()
        if line := next((each for each in lines if share_held(each[:200], topic) > 0.5), None):
            yield f"[{action.id}] {masked_line(line, 200)}"

"""The text that `explain` adds to a usage answer."""

from collections.abc import Sequence

from ctx_mcp.text import layout
from ctx_mcp.text.tables import Screen
from ctx_mcp.usage import wording
from ctx_mcp.usage.explanation import WORTH_LISTING, CostlyEntry, Explanation, Rebuild

_TOOLS_SHOWN = 5


def render_explanation(
    explanation: Explanation,
    across_sessions: bool,
    entries: slice,
    rebuilds: slice,
    screen: Screen | None,
) -> list[str]:
    """Later pages list only entries and rebuilds. A list that repeats the top causes is omitted."""
    costly = explanation.costliest[: explanation.entries][entries]
    rebuilt = explanation.rebuilds[rebuilds]
    if not (entries.start or across_sessions):
        named = [cause for cause, _ in wording.top_causes(explanation)]
        costly = [] if all(each in named for each in costly) else costly
        rebuilt = [] if all(each in named for each in rebuilt) else rebuilt
    sections = [
        _costliest(costly, across_sessions, screen),
        _rebuilds(explanation.rebuilds, rebuilt, across_sessions, screen),
    ]
    if not entries.start:
        opening = [_examined(explanation, screen)] if across_sessions else []
        opening += [explanation.notes, _top_causes(explanation), _parts(explanation, screen)]
        sections = [*opening, *sections, _actions(explanation)]
    return [line for section in sections if section for line in ("", *section)]


def _examined(explanation: Explanation, screen: Screen | None) -> list[str]:
    ids = [screen.short.get(id, id) if screen else id for id in explanation.sessions]
    return [f"{wording.coverage(explanation)}: {', '.join(map(_id, ids))}"]


def _top_causes(explanation: Explanation) -> list[str]:
    lines = [
        f"{rank}. {wording.worth(amount)} {text}"
        for rank, (amount, text) in enumerate(wording.top_causes(explanation), 1)
    ]
    return ["Top causes (estimated):", *lines] if lines else []


def _parts(explanation: Explanation, screen: Screen | None) -> list[str]:
    parts, total = explanation.parts, explanation.cost_usd
    if not parts:
        return []
    tools = ", ".join(
        f"{tool.name} {wording.percent(tool.share)}"
        for tool in explanation.tools[:_TOOLS_SHOWN]
        if tool.share >= WORTH_LISTING
    )
    rows = [
        (part.name, cost, wording.percent(part.share), tools if part.key == "result" else "")
        for part, cost in zip(parts, wording.adding_up(parts, total), strict=True)
    ]
    rows.append(("Total", layout.dollars(total), "100%", ""))
    heading = "Where it went (the split is an estimate; the parts add up to the bill):"
    if total is None:
        heading = "Where it went (an estimate from tokens, weighted by the usual ratios of prices):"
    return [heading, *layout.table(("part", "cost", "share", ""), rows, "<>><", screen)]


def _costliest(
    entries: Sequence[CostlyEntry], across_sessions: bool, screen: Screen | None
) -> list[str]:
    rows = [
        (
            *(_id(each.session), each.id, wording.estimate(each.cost_usd)),
            *(f"{each.tokens:,}", f"{each.requests:,}", wording.what(each)),
        )
        for each in entries
    ]
    header = ("session", "id", "cost", "tokens", "requests", "what")
    heading = "Costliest to carry (labels quote the transcript; fetch_full_result reads an id):"
    return _table(heading, header, rows, "<<>>><", across_sessions, screen)


def _rebuilds(
    rebuilds: Sequence[Rebuild],
    listed: Sequence[Rebuild],
    across_sessions: bool,
    screen: Screen | None,
) -> list[str]:
    if not rebuilds:
        return ["No cache rebuilds."]
    rows = [
        (
            *(_id(each.session), wording.when(each), wording.estimate(each.cost_usd)),
            *(f"{each.tokens:,}", wording.why(each)),
        )
        for each in listed
    ]
    header = ("session", "time", "extra cost", "tokens", "cause")
    count = layout.count(len(rebuilds), "cache rebuild")
    overall = f"{count} ({wording.rebuilds_in_brief(rebuilds)})."
    table = _table(f"{overall} Costliest first:", header, rows, "<<>><", across_sessions, screen)
    return table or [overall]


def _actions(explanation: Explanation) -> list[str]:
    if not explanation.actions:
        return ["Nothing was found that would have saved more than 1%."]
    return [
        "What would have saved most (estimates, which overlap):",
        *(
            f"{rank}. About {wording.worth(action)}: {action.advice} {action.evidence}"
            for rank, action in enumerate(explanation.actions, 1)
        ),
    ]


def _table(
    heading: str,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    align: str,
    with_first_column: bool,
    screen: Screen | None,
) -> list[str]:
    shown = slice(0 if with_first_column else 1, None)
    table = layout.table(header[shown], [row[shown] for row in rows], align[shown], screen)
    return [heading, *table] if rows else []


def _id(session: str) -> str:
    return layout.one_line(session, 100)

"""An explanation's figures and findings in words, alike in the terminal and in the report."""

from collections import Counter
from collections.abc import Sequence

from ctx_mcp.text import layout
from ctx_mcp.usage.explanation import Amount, CostlyEntry, Explanation, Rebuild
from ctx_mcp.usage.totals import Totals

_TOP_CAUSES = 3
_MINOR = 0.02
"""After the first cause, one with a smaller share than this is not worth naming."""


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def estimate(cost: float | None) -> str:
    """Dollars, with no more digits than an estimate deserves."""
    return f"${cost:,.2f}" if cost and cost >= 0.1 else layout.dollars(cost)


def worth(amount: Amount) -> str:
    """Dollars and share, or the share alone where no price is known."""
    if amount.cost_usd is None:
        return percent(amount.share)
    return f"{estimate(amount.cost_usd)} ({percent(amount.share)})"


def basis(totals: Totals) -> str:
    if totals.billed_requests == totals.requests:
        return "as billed"
    if totals.billed_requests:
        return f"{totals.billed_requests:,} as billed and the others at list prices"
    return "" if totals.cost_usd is None else "at list prices"


def adding_up(parts: Sequence[Amount], total: float | None) -> list[str]:
    """The parts' dollars, each rounded up or down so that they add up to the total as printed."""
    if total is None:
        return [layout.dollars(None)] * len(parts)
    places = 4 if total < 1 else 2
    exact = [(part.cost_usd or 0) * 10**places for part in parts]
    units = list(map(int, exact))
    missing = round(round(total, places) * 10**places) - sum(units)
    for index in sorted(range(len(parts)), key=lambda at: units[at] - exact[at])[:missing]:
        units[index] += 1
    return [f"${count / 10**places:,.{places}f}" for count in units]


def top_causes(explanation: Explanation) -> list[tuple[Amount, str]]:
    """The costliest single things, be they entries or rebuilds."""
    causes: list[tuple[Amount, str]] = [
        *((each, _entry_cause(each)) for each in explanation.costliest[:_TOP_CAUSES]),
        *((each, _rebuild_cause(each)) for each in explanation.rebuilds[:_TOP_CAUSES]),
    ]
    causes.sort(key=lambda cause: -cause[0].share)
    return [each for each in causes[:_TOP_CAUSES] if each[0].share > causes[0][0].share * _MINOR]


def what(entry: CostlyEntry) -> str:
    return f"{entry.name}: {entry.label}" if entry.label else entry.name


def why(rebuild: Rebuild) -> str:
    return f"{rebuild.cause}{' in a subagent' * bool(rebuild.subagent)}: {rebuild.detail}"


def when(rebuild: Rebuild) -> str:
    return layout.moment(round(rebuild.at.timestamp() * 1000))


def rebuilds_in_brief(rebuilds: Sequence[Rebuild]) -> str:
    counts = Counter(rebuild.cause for rebuild in rebuilds)
    return ", ".join(f"{count:,} {cause}" for cause, count in counts.most_common())


def coverage(explanation: Explanation) -> str:
    """Which sessions of a project or store were examined."""
    examined = len(explanation.sessions)
    if not explanation.other_sessions:
        return f"Examined {'all ' * (examined > 1)}{layout.count(examined, 'session')} with usage"
    total = examined + explanation.other_sessions
    return f"Examined the {examined} costliest of {total:,} sessions"


def _entry_cause(entry: CostlyEntry) -> str:
    size = f"{layout.size(entry.seen_bytes)}, " * (entry.seen_bytes > entry.tokens)
    carried = layout.count(entry.requests, "request")
    return f"{what(entry)} [{entry.id}], {size}{entry.tokens:,} tokens carried by {carried}"


def _rebuild_cause(rebuild: Rebuild) -> str:
    return f"Cache rebuild of {rebuild.tokens:,} tokens at {when(rebuild)}, {why(rebuild)}"

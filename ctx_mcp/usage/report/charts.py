"""The geometry of the report's charts, in percent, so that they fit any width."""

from collections.abc import Sequence
from datetime import date, timedelta
from math import ceil, floor, log10

from msgspec import Struct

from ctx_mcp.text import layout
from ctx_mcp.usage import wording
from ctx_mcp.usage.attribution import SessionBill
from ctx_mcp.usage.explanation import Explanation
from ctx_mcp.usage.sizing import Step
from ctx_mcp.usage.totals import Group

_MOST_COLUMNS = 400
_MOST_DAY_COLUMNS = 120
MARKED_ENTRIES = 3
_MARKED_REBUILDS = 100
_NEAR = 7


class Column(Struct):
    height: float
    tip: str
    cached: float = 0.0
    """The lower part of `height`."""


class ChartMark(Struct):
    kind: str
    x: float
    y: float
    tip: str
    text: str = ""
    level: int = 0
    """Neighbouring marks are drawn at different heights, so that they do not overlap."""


class Chart(Struct):
    columns: list[Column]
    grid: list[tuple[float, str]]
    """Each line's height and label."""
    first: str
    last: str
    marks: list[ChartMark]
    together: int
    """How many requests or days a column stands for."""


def short_number(number: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.0f}"


def context_chart(bill: SessionBill, explanation: Explanation) -> Chart | None:
    """The main thread's requests. In a long session, a column is the largest of several."""
    steps = [step for step, _ in bill.paid_steps() if not step.request.agent]
    if not steps:
        return None
    top, lines = _axis(max(step.context for step in steps))
    together = ceil(len(steps) / _MOST_COLUMNS)
    columns = []
    for start in range(0, len(steps), together):
        group = steps[start : start + together]
        size = max(step.context for step in group)
        read = min(step.request.usage.cache_read for step in group)
        cost = sum(step.request.cost_usd or 0 for step in group)
        which = f"s {start + 1}-{start + len(group)}" if len(group) > 1 else f" {start + 1}"
        tip = f"Request{which}, {layout.moment(group[0].request.at)}: {size:,} tokens"
        tip += f", {read:,} from the cache, {layout.dollars(cost or None)}"
        columns.append(Column(100 * size / top, tip, 100 * read / top))
    places = {
        step: (100 * (index // together + 0.5) / len(columns), 100 * step.context / top)
        for index, step in enumerate(steps)
    }
    return Chart(
        columns,
        [(100 * line / top, short_number(line)) for line in lines],
        layout.moment(steps[0].request.at),
        layout.moment(steps[-1].request.at),
        _marks(bill, explanation, places),
        together,
    )


def _marks(
    bill: SessionBill, explanation: Explanation, places: dict[Step, tuple[float, float]]
) -> list[ChartMark]:
    marks = [
        ChartMark("compaction", x, 0, f"Compaction, {layout.moment(step.request.at)}")
        for step, (x, _) in places.items()
        if step.follows_compaction
    ]
    by_request = {step.request.id: place for step, place in places.items()}
    rebuilds = [each for each in explanation.rebuilds if each.request in by_request]
    for rebuild in rebuilds[:_MARKED_REBUILDS]:
        if rebuild.cause != "compaction":
            tip = f"Cache rebuild, {wording.worth(rebuild)}, {wording.why(rebuild)}"
            marks.append(ChartMark("rebuild", *by_request[rebuild.request], tip))
    for rank, entry in enumerate(explanation.costliest[:MARKED_ENTRIES], 1):
        if entry.session == bill.session and (step := bill.entries[entry.id].first) in places:
            x, y = places[step]
            near = sum(mark.kind == "entry" and abs(mark.x - x) < _NEAR for mark in marks)
            tip = f"{wording.what(entry)}, {wording.worth(entry)}"
            marks.append(ChartMark("entry", x, y, tip, str(rank), near))
    return marks


def day_chart(days: Sequence[Group]) -> Chart | None:
    """Days without requests take their room too. Over a long time, a column is several days."""
    costs = {date.fromisoformat(day.key): day.totals.cost_usd or 0 for day in days}
    if not any(costs.values()):
        return None
    first, last = min(costs), max(costs)
    length = (last - first).days + 1
    together = 1 if length <= _MOST_DAY_COLUMNS else 7 * ceil(length / 7 / _MOST_DAY_COLUMNS)
    sums = [0.0] * ceil(length / together)
    for day, cost in costs.items():
        sums[(day - first).days // together] += cost
    top, lines = _axis(max(sums))
    period = "" if together == 1 else f"{together} days from "
    columns = [
        Column(
            100 * cost / top, f"{period}{first + timedelta(at * together)}: {layout.dollars(cost)}"
        )
        for at, cost in enumerate(sums)
    ]
    grid = [(100 * line / top, f"${line:,g}") for line in lines]
    return Chart(columns, grid, str(first), str(last), [], together)


def _axis(largest: float) -> tuple[float, list[float]]:
    """The height of the chart, with room for marks, and the round values to draw lines at."""
    power = 10.0 ** floor(log10(largest / 4))
    spacing = next(each * power for each in (1, 2, 5, 10) if each * power * 4 >= largest)
    top = largest * 1.1
    return top, [line * spacing for line in range(int(top / spacing) + 1)]

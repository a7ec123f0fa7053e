"""Times as users and files write them. A time with no zone is local."""

import re
from datetime import date, datetime, time, timedelta

from ctx_mcp.errors import CtxError
from ctx_mcp.records import NEVER
from ctx_mcp.text import layout

_AGO = re.compile(r"(\d{1,6}) ?([mhdw])")
_MONTH_OR_YEAR = re.compile(r"(20\d\d|\d{4}(?=-))(?:-(\d\d?))?")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_LONGEST_DATE = len("2027-01-02")


def with_zone(moment: datetime) -> datetime:
    if moment.tzinfo:
        return moment
    try:
        return moment.astimezone()
    except (OSError, OverflowError, ValueError):
        # Windows knows no offset for times around 1970 or before, so today's stands in.
        return moment.replace(tzinfo=datetime.now().astimezone().tzinfo)


def parse_time(written: str, *, end: bool = False) -> int:
    """Milliseconds since the epoch. A day, month or year means its local start, or its `end`."""
    text = written.strip().lower()
    try:
        # "6M" may mean months, and is not taken for minutes.
        if (ago := _AGO.fullmatch(text)) and "M" not in written:
            moment = datetime.now().astimezone() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        elif period := _MONTH_OR_YEAR.fullmatch(text):
            moment = datetime(int(period[1]), int(period[2] or 1), 1)
            if end:
                moment = (moment + timedelta(31 if period[2] else 366)).replace(day=1)
        elif len(text) > _LONGEST_DATE:
            moment = datetime.fromisoformat(text.upper())
        else:
            named = date.today() - timedelta(_DAYS_AGO[text]) if text in _DAYS_AGO else None
            day = named or date.fromisoformat(text)
            moment = datetime.combine(day + timedelta(end), time())
        return round(with_zone(moment).timestamp() * 1000)
    except (ValueError, OverflowError, OSError) as error:
        raise CtxError(
            f"Cannot read the time {written[:60]!r}. Write a date (2027-01-02), a month (2027-01),"
            " a year, a time (2027-01-02T14:30), an age in minutes to weeks (30m, 6h, 7d, 2w),"
            " today or yesterday."
        ) from error


def parse_span(since: str | None, until: str | None) -> tuple[int, int]:
    """The span's start and its exclusive end. An `until` day, month or year is included."""
    start = parse_time(since) if since else 0
    return start, parse_time(until, end=True) if until else NEVER


def span_in_words(since: int, until: int) -> str:
    """What follows a label of what an answer covers. Empty for all time."""
    start = f", from {layout.moment(max(since, 0))}" if since else ""
    return start + (f", before {layout.moment(max(until, 0))}" if until != NEVER else "")

"""How a line of a log is shown, and which lines around it complete it."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from ctx_mcp.text.digest.page import Text, clip
from ctx_mcp.text.failures import TROUBLE, failure_weight
from ctx_mcp.text.terminal import readable

_STAMP = re.compile(
    r"(?:\[[^\]]{0,40}\d\d:\d\d:\d\d[^\]]{0,20}\] ?"
    r"|(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?(?: |$))+"
)
_FOLDER = r"(?:[/\\][\w.+@~-]{1,80})"
_DEEP_PATH = re.compile(rf"(?<![\w:/\\.-])(?:[A-Z]:)?{_FOLDER}{{2,30}}(?={_FOLDER}{{2}})")
_RULE = re.compile(r"([-=_*#~─━⎯])\1{7,}")
_WORD = re.compile(r"\w")
# What tools print under a failure: where it happened, and the values that differed.
_DETAIL = re.compile(
    r"[\s#]*(?:--> |what\(\): |E? *[-+] +[^-+\s]|\S+\.\w+:\d+: \w+$|\|.*\^ \w"
    r"|(?i:left|right|expected|received|actual|got|want|symbol|reason|error)\b[ \w]{0,12}:)"
)
_FRAME = re.compile(r"\s+(?:at |#\d+ 0x)")
_IN_TRACE = re.compile(rb"\s+\S|Caused by")
_LEAD_IN = ('  File "', "> ")
_GOES_ON = (":", "|", "|-")


def plain(raw: bytes) -> str:
    """The line without its time stamp. A line redrawn in place gives its most telling state."""
    states = [state for state in raw.split(b"\r") if state.strip()] or [b""]
    line = readable(max(reversed(states), key=failure_weight) if states[1:] else states[0]).rstrip()
    stamp = _STAMP.match(line)
    return line[stamp.end() :] if stamp else line


def has_words(line: str) -> bool:
    return bool(_WORD.search(line))


def shorten(line: str, width: int) -> str:
    line = _RULE.sub(r"\1\1\1", line.strip())
    if len(line) > width:
        line = _DEEP_PATH.sub("…", " ".join(line.split()))
    if len(line) <= width:
        return line
    # The failure may be reported late in the line, as after a long command.
    step = max(width // 3, 20)
    starts = range(0, 1 if failure_weight(line[:width].encode()) >= TROUBLE else len(line), step)
    start = max(starts, key=lambda at: failure_weight(line[at : at + 2 * step].encode()))
    return clip(f"…{line[start:]}" if start else line, width)


def details(text: Text, number: int) -> Iterator[int]:
    """The lines that complete this one, the most needed first."""
    line = plain(text.line(number))
    below = _worded(text, range(number + 1, number + 11))
    heads = {number: line, number + 1: below.get(number + 1, "")}
    if head := next((at for at in heads if "Traceback (most recent" in heads[at]), None):
        rest = _worded(text, range(head + 1, head + 200))
        yield from islice((at for at in rest if _indent(rest[at]) <= _indent(heads[head])), 1)
        if head == number:
            return
    if _FRAME.match(heads[number + 1]):
        yield from _root_cause(text, number)
    yield from _rest_of_message(text, number)
    for at in (at for at in below if _DETAIL.match(below[at])):
        yield at
        yield from _rest_of_message(text, at)
    yield from islice((at for at in below if _FRAME.match(below[at])), 1)
    above = _worded(text, range(number - 1, number - 4, -1))
    yield from (at for at in above if above[at].startswith(_LEAD_IN))


def _root_cause(text: Text, number: int) -> list[int]:
    """The last "Caused by" of the stack trace under this line, if it has one."""
    trace = takewhile(lambda at: _IN_TRACE.match(text.line(at)), range(number + 1, number + 1000))
    return [at for at in trace if text.line(at).startswith(b"Caused by")][-1:]


def _rest_of_message(text: Text, number: int) -> Iterator[int]:
    line = plain(text.line(number))
    below = _worded(text, range(number + 1, number + 7)) if line.endswith(_GOES_ON) else {}
    if below:
        first, *others = below
        yield first
        margin = _indent(below[first])
        if below[first].endswith(_GOES_ON) or margin > _indent(line):
            yield from takewhile(lambda at: _indent(below[at]) >= margin, others[:2])


def _worded(text: Text, numbers: range) -> dict[int, str]:
    return {at: line for at in numbers if has_words(line := plain(text.line(at)[:1000]))}


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())

"""Tables: the header, the number of rows, and samples that include rows reporting a failure."""

import csv
import re
from itertools import chain, islice

from ctx_mcp.text import layout
from ctx_mcp.text.digest.page import Page, Text, clip, spread
from ctx_mcp.text.digest.repeats import fold
from ctx_mcp.text.digest.suspects import rank
from ctx_mcp.text.failures import TROUBLE
from ctx_mcp.text.terminal import readable

_DELIMITERS = "\t,;|"
_QUOTED = re.compile(rb'"[^"]*"')
_RULE = re.compile(r"[-+|:= ]+")
# A line number, a sentence, a time or JSON: signs of text that only happens to divide evenly.
_NO_COLUMN_NAME = re.compile(r"^ +\d+$|.{60}|\d\d:\d\d|[{=]|: ")
_MOST_ROWS = 14


def table_digest(text: Text, room: int) -> str | None:
    head, tail = text.head()[:60], text.tail()[-4:]
    if len(head) < 3:
        return None
    delimiter = max(_DELIMITERS, key=head[0].count)
    names, *rows = csv.reader((line + "\n" for line in head), delimiter=delimiter)
    if len(names) < 2 or any(map(_NO_COLUMN_NAME.search, names)):
        return None
    fitting_rows = sum(len(row) == len(names) for row in rows)
    ends_as_table = any(line.count(delimiter) >= len(names) - 1 for line in tail[-2:])
    if fitting_rows < max(len(rows) * 0.8, 2) or not ends_as_table or rows[0] == names:
        return None

    has_rule = bool(_RULE.fullmatch(head[1]))
    row_count = _count_rows(text, delimiter.encode(), quoted=delimiter in ",;") - 1
    row_count -= has_rule and delimiter in head[1]
    column_count = len(names) - 2 * head[0].startswith("|")
    extent = f"{layout.count(row_count, 'row')}, {layout.count(column_count, 'column')}"
    page = Page(room, f"Table: {extent}. Lines by number:")
    page.add(1, clip(head[0], min(max(room // 3, 120), page.width_for(1))))
    first, last = 2 + has_rule, text.line_count
    between = (first + place for place in spread(last - first))
    suspects = islice(rank(fold(text).lines, last), 2)
    failures = (suspect.found.first for suspect in suspects if suspect.score >= TROUBLE)
    numbers = chain([first], failures, (last, first + 1, first + 2), between)
    for number in islice(numbers, _MOST_ROWS):
        if line := readable(text.line(number)):
            page.add(number, clip(line, max(room // 6, 80)))
    return str(page)


def _count_rows(text: Text, delimiter: bytes, quoted: bool) -> int:
    """Lines that hold a delimiter, where a line break within quotes does not end a line."""
    rows, unfinished = 0, b""
    for _, block in text.blocks():
        block = unfinished + block
        block, quote, _ = _QUOTED.sub(b"", block).partition(b'"') if quoted else (block, b"", b"")
        *lines, last = block.split(b"\n")
        rows += sum(delimiter in line for line in lines)
        unfinished = delimiter * (delimiter in last) + quote
    return rows + (delimiter in unfinished)

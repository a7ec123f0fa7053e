"""Source code, Markdown and HTML: an outline of definitions or headings."""

import html
import re
from collections.abc import Iterator

from ctx_mcp.text.digest.excerpts import has_words
from ctx_mcp.text.digest.page import Page, Text, clip, spread
from ctx_mcp.text.failures import has_diagnostics
from ctx_mcp.text.terminal import readable

_LARGEST = 4_000_000
_WIDTH = 90

# Hosts' file readers number each line.
_NUMBER = r"(?: *\d+(?:\t|→))?"
_MODIFIERS = (
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|internal|static|final"
    r"|abstract|async|unsafe) )"
)
_DEFINITION = re.compile(
    rf"^{_NUMBER}(?P<level>[ \t]{{0,8}})(?P<title>"
    rf"{_MODIFIERS}{{0,4}}(?:def|class|fn|func|fun|function\*?|struct|enum|trait|impl|interface|type"
    r"|mod|module|namespace|sub|CREATE TABLE)[ <][(\w][^\n]*"
    r"|(?:export |public |private |protected )[^\n;{(]*[{(][^\n;]*"
    r"|(?:const |let |var )?[\w.$]{1,80} = (?:async )?(?:function\b|\([^\n()]*\) =>)[^\n]*"
    r"|(?<![ \t])[A-Za-z_][\w:<>*&, ]{1,80}[ *][\w:]{1,60}\([^\n;]*[){,]\r?$)".encode(),
    re.MULTILINE,
)
_CODE = re.compile(
    rf"[{{}};(\[,]\s*$|\):$| = |^{_NUMBER}\s*(?:[#)\]]|//|/?\*|\"\"\"|import |from |return |end$)"
)
_MARKDOWN_HEADING = re.compile(
    rf"^{_NUMBER}(?:```(?s:.*?)```|(?P<level>#{{1,4}}) (?P<title>\S[^\n]*))".encode(), re.MULTILINE
)
_HTML_HEADING = re.compile(
    rb"<(?P<level>title|h[1-4])\b[^<>]*>(?P<title>(?:(?!<h\d|<title).){1,1000}?)</(?P=level)>",
    re.I | re.DOTALL,
)
_TAG = re.compile(r"<[^<>]*>")

_Heading = tuple[int, int, str]
"""A heading's depth, line number and text."""


def outline_digest(text: Text, room: int) -> str | None:
    head = [line for line in text.head() if line.strip()]
    if text.size > _LARGEST:
        return None
    opening = readable(text.data[:1000]).lstrip().lower()
    if opening.startswith(("<!doctype html", "<html")):
        kind, headings = "HTML", _html_headings(text)
    elif _is_markdown(head):
        kind, headings = "Markdown", _markdown_headings(text)
    elif sum(bool(_CODE.search(line[:300])) for line in head) > len(head) * 0.35:
        kind, headings = "Source", _definitions(text)
    else:
        return None
    if kind != "HTML" and has_diagnostics(text.data):
        return None

    by_depth: dict[int, list[_Heading]] = {}
    for heading in headings:
        by_depth.setdefault(heading[0], []).append(heading)
    total = sum(map(len, by_depth.values()))
    if total < 3:
        return None
    page = Page(room, f"{kind}. From its outline of {total:,}, by line:")
    for number in (1, text.line_count):
        if kind != "HTML" and has_words(line := readable(text.line(number)).strip()):
            page.add(number, clip(line, _WIDTH))
    for _, alike in sorted(by_depth.items()):
        for place in spread(len(alike)):
            _, number, title = alike[place]
            if not page.add(number, clip(title, _WIDTH)):
                return str(page)
    return str(page)


def _is_markdown(head: list[str]) -> bool:
    """`#` also starts comments and TAP lines, but those do not come in several depths."""
    marks = [found[1] for line in head if (found := re.match(rf"{_NUMBER}(#{{1,4}}) \S", line))]
    return "##" in marks and len(marks) < len(head) / 2 and not head[0].startswith("#!")


def _definitions(text: Text) -> Iterator[_Heading]:
    for number, found in _numbered(_DEFINITION, text):
        depth = len(found["level"].expandtabs(4))
        yield depth, number, " " * (depth // 2) + readable(found["title"][:400]).rstrip(" {:")


def _markdown_headings(text: Text) -> Iterator[_Heading]:
    for number, found in _numbered(_MARKDOWN_HEADING, text):
        if found["level"]:
            yield len(found["level"]), number, readable(found["level"] + b" " + found["title"])


def _html_headings(text: Text) -> Iterator[_Heading]:
    for number, found in _numbered(_HTML_HEADING, text):
        tag = found["level"].decode().lower()
        if title := " ".join(html.unescape(_TAG.sub("", readable(found["title"]))).split()):
            yield 0 if tag == "title" else int(tag[1]), number, f"<{tag}> {title}"


def _numbered(pattern: re.Pattern[bytes], text: Text) -> Iterator[tuple[int, re.Match[bytes]]]:
    data, number, counted = text.data[:], 1, 0
    for found in pattern.finditer(data):
        number += data.count(b"\n", counted, found.start())
        counted = found.start()
        yield number, found

"""Takes a Markdown message apart into sentences, and tells what each is about."""

import re
from collections.abc import Iterable

from msgspec import Struct

from ctx_mcp.text.english import FUNCTION_WORDS
from ctx_mcp.text.layout import one_line
from ctx_mcp.text.masking import mask
from ctx_mcp.text.words import UNSPACED

FENCED = re.compile(r"^[ \t]*(```|~~~)[^\n]*\n?(.*?)(?:\1[ \t]*$|\Z)", re.S | re.M)
"""A block of code. Its second group is the code."""
STOPS = (*".!?:;,…。！？؟]", '."', ".”", ".)")

_LINK = re.compile(r"\[([^\]\n]{1,200})\]\([^)\s]{1,300}\)")
_MARKER = re.compile(
    r"(?P<heading>#{1,6} +)?(?P<bullet>(?:[-*+] +(?:\[[ xX]\] )?|[•✅✓✔🎉🎯🚀✨]\ufe0f? *)*)"
    r"(?P<number>(?:\*\*)?\d{1,2}[.)] )?"
)
_BOLD_LINE = re.compile(r"\*\*[^*]{1,80}[^*.!?]\*\*:?")
_SENTENCE_END = re.compile(
    r"[.!?।؟](?<!\b[a-z]\.[a-z]\.)(?<!\bvs\.)(?<!\.\.)(?<!^\d\.)(?<!^\d\d\.)[\"”)]?\s+|[。！？]"
)
_TABLE_RULE = re.compile(r"\|[ :|-]+")
_REFERS_BACK = re.compile(
    r"(?:This|That|These|Those|It|They|So|But|Otherwise|Both|Then|[a-z]+(?= ))\b"
)
_BREAK = re.compile(r"\n|\. |。")
_WORD = re.compile(r"[^\W_]{2,}")
_LETTER = re.compile(r"[^\W_]")
# Words that any message may have, whatever it is about, and other languages' function words.
_FILLERS = """
    actually again always anymore avoid dont ever file files fine forget get go instead keep let
    lets like longer make need never now ok okay one only please remember said stop sure thanks use
    used uses using want yeah yes good great perfect excellent right summary
    das de del der des die el en es est la las le les los nicht no para pas por que und une не на
"""
_COMMON_WORDS = FUNCTION_WORDS.union(_FILLERS.split())
_STEM = 5
_LONGEST_SENTENCE = 480
_INLINE_CODE = 100
_LONGEST_LEAD = 120


class Sentence(Struct, gc=False):
    text: str
    under: int | None
    """The index of the sentence that it needs: its heading, its paragraph's first, or the last."""
    rank: int
    """Its place in its paragraph, list item or table row, from 0."""
    is_lead: bool = False
    """It is a heading, or it introduces a list."""

    @property
    def refers_back(self) -> bool:
        return bool(_REFERS_BACK.match(self.text))


def ends_of(text: str, most: int) -> str:
    """A long text's start and end, masked while its credentials are still whole."""
    text = mask(text)
    if len(text) <= most:
        return text
    head, tail = text[: most // 2], text[-most // 2 :]
    start = _BREAK.search(tail)
    return f"{head.rpartition(' ')[0] or head}\n\n{tail[start.end() :] if start else ''}"


def outline(text: str, most: int | None = None) -> list[Sentence]:
    """The sentences, without Markdown's markup and without code of more than a short line."""
    if "```" in text or "~~~" in text:
        text = re.sub(r":\s*\0", ": ", FENCED.sub(_inlined, text)).replace("\0", "")
    found: list[Sentence] = []
    heading = subheading = lead = None
    items: list[tuple[int, int]] = []  # The indent and the first sentence of each open list item.
    for line in text.splitlines():
        if not (stripped := line.strip()):
            continue
        if most is not None and len(found) >= most:
            break
        if _TABLE_RULE.fullmatch(stripped) and found:
            found[-1].is_lead, lead = True, len(found) - 1
        marker = _MARKER.match(stripped)
        assert marker
        body = stripped[marker.end("bullet") :]
        if not (parts := _sentences(_without_markup(body))):
            continue
        first, indent = len(found), len(line) - len(line.lstrip())
        if marker["heading"] or (not marker["bullet"] and _BOLD_LINE.fullmatch(body)):
            found.append(Sentence(" ".join(parts), None if marker["heading"] else heading, 0, True))
            heading = first if marker["heading"] else heading
            subheading, lead, items = first, first, []
            continue
        is_item = bool(marker.end()) or body.startswith("|")
        items = [each for each in items if each[0] < indent]
        if not (is_item or items) and lead != first - 1:
            lead = subheading
        under = items[-1][1] if items else lead
        for rank, part in enumerate(parts):
            found.append(sentence := Sentence(part, first if rank else under, rank))
            if len(found) > 1 and (rank or not is_item) and sentence.refers_back:
                sentence.under = len(found) - 2
        if is_item:
            items.append((indent, first))
        elif parts[-1].endswith(":") and len(parts[-1]) < _LONGEST_LEAD:
            lead = len(found) - 1
            found[lead].is_lead = True
    return found[:most]


def run_together(sentences: Iterable[str]) -> str:
    """In one line. A semicolon follows each fragment that has no stop of its own."""
    marked = (each if each.endswith(STOPS) else f"{each};" for each in sentences)
    return " ".join(marked).removesuffix(";")


def terms(text: str) -> frozenset[str]:
    """Crude stems of the words that carry meaning, or pairs of characters in unspaced scripts."""
    text = text.casefold()
    pairs = []
    if not text.isascii() and (runs := UNSPACED.findall(text)):
        pairs = [run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))]
        text = UNSPACED.sub(" ", text)
    words = set(_WORD.findall(text)) - _COMMON_WORDS
    return frozenset([word.removesuffix("s")[:_STEM] for word in words] + pairs)


def share_held(text: str, topic: frozenset[str]) -> float:
    """The share of the topic's terms that stand in the text, also inside words."""
    return sum(map(text.casefold().__contains__, topic)) / len(topic) if topic else 0


def _inlined(block: re.Match[str]) -> str:
    """A NUL marks the place, so that a line which ends in a colon can run on into it."""
    code = block[2].strip()
    is_short = code and len(code) <= _INLINE_CODE and "\n" not in code
    return f"\0`{code}`" if is_short else "\0[…]"


def _without_markup(line: str) -> str:
    if "](" in line:
        line = _LINK.sub(r"\1", line)
    if "**" in line and line.count("**") % 2 == 0 and "/**" not in line and "**/" not in line:
        line = line.replace("**", "")
    return " ".join(line.strip("|").split())


def _sentences(line: str) -> list[str]:
    parts, start = [], 0
    for end in _SENTENCE_END.finditer(line):
        # A full stop inside code or brackets ends nothing.
        part = line[start : end.end()]
        if len(part) > _LONGEST_SENTENCE or not (
            part.count("`") % 2 or part.count("(") > part.count(")")
        ):
            parts.append(part.rstrip())
            start = end.end()
    return [
        each if len(each) <= _LONGEST_SENTENCE else one_line(each, _LONGEST_SENTENCE)
        for each in (*parts, line[start:])
        if _LETTER.search(each)
    ]

"""Finds the sentences in a message, and what they are about."""

import re
from collections import Counter
from collections.abc import Sequence
from math import log

from ctx_mcp.text.english import FUNCTION_WORDS
from ctx_mcp.text.masking import mask
from ctx_mcp.text.words import UNSPACED

_FENCED = re.compile(r"^[ \t]*(```|~~~).*?(?:\1[ \t]*$|\Z)", re.S | re.M)
_LINK = re.compile(r"\[([^\]\n]{1,200})\]\([^)\s]{1,300}\)")
_BULLET = re.compile(r"\s*(?:[-*•+]|\d{1,2}[.)]|#{1,6})\s+(?:\[[ xX]\] )?")
_SENTENCE_END = re.compile(
    r"(?<=[.!?।؟])(?<!\b[a-z]\.[a-z]\.)(?<!\bvs\.)(?<!\.\.)\s+|(?<=[。！？])"
)
_BREAK = re.compile(r"\n|\. |。")
_WORD = re.compile(r"[^\W_]{2,}|\d")
_LETTER = re.compile(r"[^\W\d_]")
# Words that any instruction may have, whatever it is about, and other languages' function words.
_FILLERS = """
    actually again always anymore avoid dont ever file files fine forget get go instead keep let
    lets like longer make need never now ok okay one only please remember said stop sure thanks use
    used uses using want yes
    das de del der des die el en es est la las le les los nicht no para pas por que und une не на
"""
_COMMON_WORDS = FUNCTION_WORDS.union(_FILLERS.split())
_STEM = 5
_LONGEST_FOCUS = 500


def ends_of(text: str, most: int) -> str:
    """A long text's start and end, masked while its credentials are still whole."""
    text = mask(text)
    if len(text) <= most:
        return text
    head, tail = text[: most // 2], text[-most // 2 :]
    start = _BREAK.search(tail)
    return f"{head.rpartition(' ')[0] or head}\n\n{tail[start.end() :] if start else ''}"


def without_code(text: str) -> str:
    return _FENCED.sub("", text) if "```" in text or "~~~" in text else text


def sentences(line: str) -> list[str]:
    """Those of one line, without Markdown's bullets, emphasis and link targets."""
    if bullet := _BULLET.match(line):
        line = line[bullet.end() :]
    if "](" in line:
        line = _LINK.sub(r"\1", line)
    if line.count("**") % 2 == 0 and "/**" not in line and "**/" not in line:
        line = line.replace("**", "")
    return [each for each in _SENTENCE_END.split(line.strip()) if _LETTER.search(each)]


def terms(text: str) -> frozenset[str]:
    """Crude stems of the words that carry meaning, or pairs of characters in unspaced scripts."""
    text = text.casefold()
    pairs = []
    if not text.isascii():
        for run in UNSPACED.findall(text):
            pairs += [run[at : at + 2] for at in range(max(1, len(run) - 1))]
        text = UNSPACED.sub(" ", text)
    words = set(_WORD.findall(text)) - _COMMON_WORDS
    return frozenset([word.removesuffix("s")[:_STEM] for word in words] + pairs)


def topic_of(focus: str | None) -> frozenset[str]:
    """Its terms, without such as the "py" of a path, which nearly everything holds."""
    given = (focus or "")[:_LONGEST_FOCUS].strip().casefold()
    telling = [term for term in terms(given) if len(term) > 2 or not term.isascii()]
    return frozenset(telling or filter(None, [given]))


def is_about(text: str, topic: frozenset[str]) -> bool:
    """Whether it holds most of the topic's terms."""
    return bool(topic) and 2 * sum(map(text.casefold().__contains__, topic)) > len(topic)


def novelty(said: Sequence[frozenset[str]]) -> list[float]:
    """For each sentence's terms, from 0 to 1: how much it says that the others do not.

    This needs no knowledge of the language. Numbers do not count, or "step 17" would be news.
    """
    counts = Counter(term for each in said for term in each)
    scale = log(len(said) + 1)
    rarity = {term: (1 - log(n) / scale) ** 2 * term.isalpha() for term, n in counts.items()}
    return [sum(sorted(map(rarity.__getitem__, each))[-5:]) / 5 for each in said]

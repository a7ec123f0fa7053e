"""Hides well-known credential shapes in snippets, summaries and reports."""

import re
from functools import cache

MASK = "[masked]"

# Where a shape has a group, only the group is the secret.
_SHAPES = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----([\s\S]+?)(?:-----END|\Z)",
    r"\bsk-(?:ant-|proj-|or-|svcacct-)[\w-]{16,}",
    r"\bsk-[A-Za-z0-9]{20,}",
    r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    r"\bgh[pousr]_[A-Za-z0-9]{20,}",
    r"\bgithub_pat_\w{20,}",
    r"\bglpat-[\w-]{20,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\bAIza[\w-]{30,}",
    r"\bya29\.[\w-]{20,}",
    r"\bxox[abeprs]-[\w-]{10,}",
    r"hooks\.slack\.com/services/([\w/]{20,})",
    r"\b(?:hf|npm)_[A-Za-z0-9]{30,}",
    r"\bpypi-[\w-]{50,}",
    r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
    r"\b[Bb]earer ((?=[\w.~+/-]*\d)[\w.~+/-]{16,}=*)",
    r"[Aa]uthorization: Basic ([\w+/]{8,}=*)",
    r"://[^\s:/@]{0,100}:([^\s/@]{3,200})@",
    r"""(?i:api[_-]?key|secret|token|password|passwd|(?:access|secret|private)[_-]key)"""
    r"""\\?["']? ?[:=] ?\\?["']?((?=[\w+/.!@#%^&*-]*\d)[\w+/.!@#%^&*-]{8,}=*)(?![\w(])""",
)
# JSON's "\n" ends in a letter, which would hide the word boundary after it.
_WORD_START = r"(?:\b|(?<=\\[nrt]))"


def mask(text: str) -> str:
    return _credentials().sub(_masked, text)


def mask_part(text: str, start: int, end: int) -> str:
    """`text[start:end]`, masked also where it holds only a piece of a credential."""
    kept = []
    for found in _credentials().finditer(text):
        first, last = found.span(found.lastindex or 0)
        if first < end and last > start:
            kept += [text[start:first], MASK]
            start = last
    return "".join([*kept, text[start:end]])


@cache
def _credentials() -> re.Pattern[str]:
    starting_words = "|".join(shape[2:] for shape in _SHAPES if shape.startswith(r"\b"))
    others = "|".join(shape for shape in _SHAPES if not shape.startswith(r"\b"))
    return re.compile(f"{_WORD_START}(?:{starting_words})|{others}", re.ASCII)


def _masked(found: re.Match[str]) -> str:
    start, end = found.span(found.lastindex or 0)
    return found.string[found.start() : start] + MASK + found.string[end : found.end()]

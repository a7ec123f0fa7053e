"""Hides well-known credential shapes in snippets, summaries and reports."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate

from ctx_mcp.text import layout
from ctx_mcp.text.terminal import CODE, CONTROL_CHARACTERS

MASK = "[masked]"
_LONGEST_CREDENTIAL = 4000

# Each key lists cues: lower-case substrings, one of which every match contains. Cues are far
# quicker to look for than patterns. Where a pattern has a group, only the group is masked.
_SHAPES = {
    "-----begin": r"-----BEGIN [A-Z ]*PRIVATE KEY-----([\s\S]+?)(?:-----END|\Z)",
    "sk-": r"\bsk-(?:(?:ant-|proj-|or-|svcacct-)[\w-]{16,}|[A-Za-z0-9]{20,})",
    "k_live_ k_test_": r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    "ghp_ gho_ ghu_ ghs_ ghr_": r"\bgh[pousr]_[A-Za-z0-9]{20,}",
    "github_pat_": r"\bgithub_pat_\w{20,}",
    "glpat-": r"\bglpat-[\w-]{20,}",
    "akia asia": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "aiza": r"\bAIza[\w-]{30,}",
    "ya29.": r"\bya29\.[\w-]{20,}",
    "xox": r"\bxox[abeprs]-[\w-]{10,}",
    "hooks.slack": r"hooks\.slack\.com/services/([\w/]{20,})",
    "hf_ npm_": r"\b(?:hf|npm)_[A-Za-z0-9]{30,}",
    "pypi-": r"\bpypi-[\w-]{50,}",
    ".eyj": r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
    "bearer": r"\b[Bb]earer ((?=[\w.~+/-]*\d)[\w.~+/-]{16,}=*)",
    "authorization:": r"[Aa]uthorization: Basic ([\w+/]{8,}=*)",
    "://": r"://[^\s:/@]{0,100}:([^\s/@]{3,200})@",
    "key secret token passw": (
        r"""(?i:api[_-]?key|secret|token|password|passwd|(?:access|secret|private)[_-]key)"""
        r"""\\?["']? ?[:=] ?\\?["']?((?=[\w+/.!@#%^&*-]*\d)[\w+/.!@#%^&*-]{8,}=*)(?![\w(])"""
    ),
}
_CUES = " ".join(_SHAPES).split()
# JSON's "\n" ends in a letter, which would hide the word boundary after it.
_WORD_START = r"(?:\b|(?<=\\[nrt]))"


def mask(text: str) -> str:
    """A text that holds a credential loses its terminal codes too, since they could hide one."""
    plain = mask_around_codes(text)
    return mask_pieces([plain if MASK in plain else text])


def mask_pieces(pieces: Sequence[str], start: int = 0, end: int | None = None) -> str:
    """The joined pieces from `start` to `end`, masked also where that cuts a credential.

    The pieces are what lay between terminal codes. A code may split a credential, or be all that
    parts it from the word before, so they are searched both joined and one by one.
    """
    text = "".join(pieces)
    if not _has_a_cue(text):
        return text[start:end]
    secrets = list(_secrets(text, 0))
    if len(pieces) > 1:
        for piece, offset in zip(pieces, accumulate(map(len, pieces), initial=0), strict=False):
            secrets += _secrets(piece, offset)
    kept = []
    for first, last in sorted(secrets, key=lambda span: (span[0], -span[1])):
        if (end is None or first < end) and last > start:
            kept += [text[start:first], MASK]
            start = last
    return "".join([*kept, text[start:end]])


def mask_around_codes(text: str) -> str:
    """Remove terminal codes. A text that has any is masked too, while their places are known."""
    return mask_pieces(re.split(CODE, text)) if "\x1b" in text else text


def masked_line(text: str, limit: int) -> str:
    """One plain line of at most `limit` characters. Masking comes before the cut, since a
    credential that the cut ran through would no longer be recognised."""
    line = layout.one_line(mask_around_codes(text), limit + _LONGEST_CREDENTIAL)
    return layout.one_line(mask_pieces(CONTROL_CHARACTERS.split(line)), limit)


def _secrets(text: str, offset: int) -> Iterator[tuple[int, int]]:
    for found in _credentials().finditer(text):
        first, last = found.span(found.lastindex or 0)
        yield offset + first, offset + last


def _has_a_cue(text: str) -> bool:
    return any(map(text.lower().__contains__, _CUES))


@cache
def _credentials() -> re.Pattern[str]:
    shapes = _SHAPES.values()
    starting_words = "|".join(shape[2:] for shape in shapes if shape.startswith(r"\b"))
    others = "|".join(shape for shape in shapes if not shape.startswith(r"\b"))
    return re.compile(f"{_WORD_START}(?:{starting_words})|{others}", re.ASCII)

"""A query, read once: the text to find as it stands, and the words to rank by."""

import json
import re

from msgspec import Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.store.vocabulary import Word, words_of
from ctx_mcp.text.english import FUNCTION_WORDS
from ctx_mcp.text.words import UNSPACED, indexable

MOST_CHARACTERS = 2000

_QUOTED = re.compile(r'"([^"]+)"|`([^`]+)`|“([^”]+)”')
_PLAIN_WORD = re.compile(r"[^\W\d_][^\W\dA-Z_]*(?:['’][^\W\d_]+)?[,.?!]?")


class Query(Struct):
    text: str
    forms: list[str]
    """The text, and what it becomes inside a JSON string."""
    readings: list[list[Word]]
    """The query's words. A backslash gives two readings: as itself, and as a JSON escape."""
    quoted: bool
    """The query is in quotes, so only exact matches are wanted."""
    is_prose: bool
    """Plain words, with no identifier or code among them."""

    @property
    def words(self) -> list[Word]:
        return self.readings[0]

    @property
    def is_one_name(self) -> bool:
        """A word, an identifier or a path: a text with only some of its parts is no match."""
        return len(self.text.split()) == 1 and not UNSPACED.search(self.text)

    @property
    def is_sentence(self) -> bool:
        """A sentence asks about a subject, whereas a list of keywords asks for those words."""
        asks = self.text.endswith(("?", "？"))
        has_function_word = any(word.written in FUNCTION_WORDS for word in self.words)
        return (asks or has_function_word) and len(self.words) > 2 and not self.is_one_name


def read_query(written: str) -> list[Query]:
    """What to look for, in turn. Quotes around a single word may well be part of the text."""
    if len(written) > MOST_CHARACTERS:
        raise CtxError(
            f"The query has {len(written):,} characters, and the limit is {MOST_CHARACTERS:,}."
            " Search for its most distinctive line."
        )
    if not (quoted := _QUOTED.fullmatch(written)):
        return [_query(written, quoted=False)]
    inside = quoted[quoted.lastindex or 0]
    texts = [written, inside] if len(inside.split()) == 1 else [inside]
    return [_query(text, quoted=True) for text in texts]


def _query(text: str, *, quoted: bool) -> Query:
    escaped = (json.dumps(text, ensure_ascii=ascii_only)[1:-1] for ascii_only in (False, True))
    spaced = (indexable(text.encode(), is_json=is_json) for is_json in (False, True))
    readings = list(map(words_of, dict.fromkeys(spaced)))
    is_prose = all(map(_PLAIN_WORD.fullmatch, text.split()))
    return Query(text, list(dict.fromkeys([text, *escaped])), readings, quoted, is_prose)

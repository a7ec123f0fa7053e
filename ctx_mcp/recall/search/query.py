"""A query, read once: the text to find as it stands, and the words to rank by."""

import json
import re

from msgspec import Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.store.vocabulary import Word, words_of
from ctx_mcp.text.words import indexable

MOST_CHARACTERS = 2000

_QUOTED = re.compile(r'"([^"]+)"|`([^`]+)`|“([^”]+)”')
_PROSE = re.compile(r"""(?:["(]?[^\W\d_][^\W\dA-Z_]*(?:['’-][^\W\d_]+)*[")]?[,.?!]?(?: |$))+""")


class Query(Struct):
    text: str
    forms: list[str]
    """The text, and what it becomes inside a JSON string."""
    readings: list[list[Word]]
    """Its words. A backslash gives it two readings: as itself, and as JSON's escape."""
    quoted: bool
    """Only the very text is wanted."""

    @property
    def words(self) -> list[Word]:
        return self.readings[0]

    @property
    def is_prose(self) -> bool:
        return bool(_PROSE.fullmatch(self.text))


def read_query(written: str) -> Query:
    if len(written) > MOST_CHARACTERS:
        raise CtxError(
            f"The query has {len(written):,} characters, and the limit is {MOST_CHARACTERS:,}."
            " Search for its most distinctive line."
        )
    text = written.strip().encode(errors="replace").decode()
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[quoted.lastindex or 0]
    escaped = (json.dumps(text, ensure_ascii=ascii_only)[1:-1] for ascii_only in (False, True))
    spaced = (indexable(text.encode(), is_json=is_json) for is_json in (False, True))
    readings = list(map(words_of, dict.fromkeys(spaced)))
    return Query(text, list(dict.fromkeys([text, *escaped])), readings, bool(quoted))

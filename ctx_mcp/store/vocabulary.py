"""The words that the full-text index knows, and how it reads a text."""

import atexit
import re
import sqlite3
import threading
from collections.abc import Iterable
from functools import cache
from weakref import WeakKeyDictionary

from msgspec import Struct

from ctx_mcp.store.chunks import search_key
from ctx_mcp.store.database import Database, json_list
from ctx_mcp.store.search import numbers

WORDS_PER_CHUNK = 2**16 + 1
"""More words than any chunk has."""

_LEAST_NEWER_CHUNKS = 300
_TOKENIZERS = {"written": "", "stemmed": "porter"}
_ASCII_WORD = re.compile("[a-z0-9]+")
_scratch_lock = threading.Lock()


class Word(Struct, frozen=True):
    written: str
    """The word in lower case, and without accents."""
    stem: str

    @property
    def root(self) -> str:
        """The prefix that the word shares with its stem: "happ" for "happy" and "happi"."""
        root = self.stem
        while not self.written.startswith(root):
            root = root[:-1]
        return root


class Vocabulary(Struct):
    stems: str
    """All stems in one string, each with a newline before and after it."""
    last_chunk: int
    """`stems` lacks the words of the chunks after this one."""


_vocabularies: WeakKeyDictionary[Database, Vocabulary] = WeakKeyDictionary()


async def vocabulary_of(db: Database) -> tuple[str, list[int]]:
    """The index's stems, and the keys of the chunks that may hold others.

    Listing the stems reads the whole index, so a process keeps the list until it is well behind.
    """
    last = await db.value("SELECT coalesce(max(n), 0) FROM chunks")
    known = _vocabularies.get(db)
    if known is None or last - known.last_chunk > max(_LEAST_NEWER_CHUNKS, last // 200):
        stems = await db.value("SELECT CAST(group_concat(term, x'0a') AS BLOB) FROM search_words")
        known = Vocabulary(f"\n{(stems or b'').decode(errors='replace')}\n", last)
        _vocabularies[db] = known
    newer = await db.rows(
        "SELECT entry, offset, size FROM chunks WHERE n > ? AND part != 'block'", [known.last_chunk]
    )
    return known.stems, [search_key(*row) for row in newer]


async def places_of(db: Database, stems: Iterable[str], shift: int, most: int) -> list[int] | None:
    """The places of these stems, less `shift` words. None if there are more than `most`.

    A place is a chunk's key times `WORDS_PER_CHUNK`, plus the word's number in that chunk.
    """
    places = numbers(
        await db.value(
            f"""SELECT json_group_array(place) FROM (
                    SELECT doc * {WORDS_PER_CHUNK} + offset - :shift AS place
                    FROM json_each(:stems) given CROSS JOIN search_places ON term = given.value
                    WHERE +offset >= :shift LIMIT :most + 1)""",
            {"shift": shift, "stems": json_list(stems), "most": most},
        )
    )
    return places if len(places) <= most else None


def words_of(text: bytes) -> list[Word]:
    """SQLite itself splits non-ASCII text, since no pattern matches its tokenizer exactly."""
    is_ascii = text.isascii()
    written = _ASCII_WORD.findall(text.decode().lower()) if is_ascii else _terms("written", text)
    return list(map(Word, written, _terms("stemmed", text)))


def _terms(tokenizer: str, text: bytes) -> list[str]:
    with _scratch_lock:
        scratch = _scratch()
        try:
            scratch.execute(f"INSERT INTO {tokenizer} VALUES (?)", [text])
            terms = scratch.execute(f"SELECT term FROM {tokenizer}_words ORDER BY offset")
            return [term.decode(errors="ignore") for (term,) in terms]
        finally:
            scratch.rollback()


@cache
def _scratch() -> sqlite3.Connection:
    scratch = sqlite3.connect(":memory:", check_same_thread=False)
    scratch.text_factory = bytes
    atexit.register(scratch.close)
    for name, stemmer in _TOKENIZERS.items():
        scratch.executescript(
            f"""CREATE VIRTUAL TABLE {name} USING fts5 (
                    text, content = '', tokenize = '{stemmer} unicode61 remove_diacritics 2');
                CREATE VIRTUAL TABLE {name}_words USING fts5vocab ({name}, instance)"""
        )
    return scratch

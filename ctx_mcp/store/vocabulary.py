"""The words that the full-text index knows, and how it reads a text."""

import atexit
import sqlite3
import threading
from functools import cache

from msgspec import Struct

_TOKENIZERS = {"written": "", "stemmed": "porter"}
_scratch_lock = threading.Lock()


class Word(Struct, frozen=True):
    written: str
    """In lower case, and without accents."""
    stem: str


def words_of(text: bytes) -> list[Word]:
    """SQLite is asked, since no pattern splits every script exactly as it does."""
    with _scratch_lock:
        scratch, columns = _scratch(), []
        try:
            for name in _TOKENIZERS:
                scratch.execute(f"INSERT INTO {name} VALUES (?)", [text])
                terms = scratch.execute(f"SELECT term FROM {name}_words ORDER BY offset")
                columns.append([term.decode(errors="ignore") for (term,) in terms])
        finally:
            scratch.rollback()
    return list(map(Word, *columns))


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

import pytest

from ctx_mcp.conversation.resent import resent_in
from ctx_mcp.records import Entry
from ctx_mcp.store.tombstones import text_hash

ROLES = {"s": "system", "u": "user", "a": "assistant"}


@pytest.mark.parametrize(
    ("history", "resent"),
    [
        ("U A u", "U A"),
        ("U A", "U A"),
        ("A u a u", "A"),
        ("s U A u", "U A"),
        ("U u", "U"),
        ("U A U", "U A"),
        ("U", ""),
        ("A", ""),
        ("S U", ""),
        ("U a", ""),
        ("u A", ""),
    ],
)
def test_an_exchange_is_resent_and_a_repeated_message_is_not(history, resent):
    """A letter is a message's role, and a capital one has a forgotten text."""
    entries = [
        Entry(str(at), "chat", 0, ROLES[letter.lower()], "system", letter)
        for at, letter in enumerate(history.split())
    ]
    found = resent_in(entries, {text_hash(letter.encode()) for letter in "SUA"})
    assert [entry.text for entry in entries if entry.id in found] == resent.split()

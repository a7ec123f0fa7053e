"""Tables fit the terminal, and lose no number and no id by it."""

import re
from unicodedata import east_asian_width

import pytest

from tests.clients import cli, cli_json
from tests.transcripts import ClaudeSession, CodexThread, claude_usage

NUMBER = re.compile(r"\$[\d,.]*\d|\d{1,3}(?:,\d{3})+")


@pytest.fixture
def ids(home):
    # Begun in the same millisecond, so their ids share all of the time's digits.
    threads = [CodexThread(home, "/a/rather/long/way/down/to/the/shop") for _ in range(2)]
    for thread in threads:
        thread.user("结账时总额差一分钱" * 12)
        thread.usage(input=123_456_789, cached=100_000_000, output=1_234_567)
    session = ClaudeSession(home)
    session.user("Find out why the totals are off by a cent on some orders, and fix it for good")
    session.bash("cat " + "deep/" * 30 + "rates.csv", "1,2\n" * 9000)
    usage = claude_usage(input=2_000_000_000, read=30_000_000_000, write_5m=4_000_000_000)
    session.assistant("Done.", usage, model="claude-sonnet-4-5-20250929")
    return [session.id, *(thread.id for thread in threads)]


def width(line):
    return sum(2 if east_asian_width(each) == "W" else 1 for each in line)


@pytest.mark.parametrize("columns", [80, 110])
@pytest.mark.parametrize(
    "command",
    [
        "sessions --since 2026",
        "usage --explain",
        "usage --group-by session",
        "usage --group-by project",
    ],
)
def test_every_line_fits_and_keeps_its_numbers(ids, monkeypatch, columns, command):
    piped = cli(*command.split()).stdout
    monkeypatch.setenv("COLUMNS", str(columns))
    shown = cli(*command.split()).stdout
    assert max(map(width, shown.splitlines())) <= columns < max(map(width, piped.splitlines()))
    assert NUMBER.findall(shown) == NUMBER.findall(piped)


def test_a_shortened_id_names_its_session_alone(ids, monkeypatch):
    assert all(id in cli("sessions").stdout for id in ids)
    monkeypatch.setenv("COLUMNS", "80")
    shown = re.findall(r"^[0-9a-f-]{8,}", cli("sessions").stdout, re.M)
    assert not set(shown) & set(ids)
    assert sorted(cli_json("usage", each)["session"] for each in shown) == sorted(ids)
    monkeypatch.setenv("COLUMNS", "400")
    assert all(id in cli("sessions").stdout for id in ids)

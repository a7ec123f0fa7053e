"""A time with no zone is local, and no id depends on the zone."""

from datetime import UTC, datetime

import pytest

from ctx_mcp.text.times import with_zone
from tests import exports
from tests.clients import cli, cli_json
from tests.stores import read_path
from tests.transcripts import ClaudeSession, CodexThread

NOON = "2026-11-02T12:00:00"
NOON_IN_TOKYO = datetime(2026, 11, 2, 3, tzinfo=UTC).timestamp() * 1000


def rows_of(format, folder):
    if format == "claude-code":
        session = ClaudeSession(folder)
        session.user("Rye?", uuid=None)
        session.assistant("Yes.")
        return session.rows()
    if format == "codex":
        thread = CodexThread(folder)
        thread.user("Rye?")
        thread.usage(record=False)
        return thread.rows()
    if format == "gemini":
        session = exports.GeminiSession(folder)
        session.user("Rye?")
        return session.rows()
    if format == "log":
        reply = exports.completion("Yes.") | {"id": "1", "created": None}
        return [{"request": {"messages": [exports.user("Rye?")]}, "response": reply}]
    return [exports.user("Rye?"), {"role": "assistant", "content": "Yes."}]


@pytest.mark.parametrize("format", ["claude-code", "codex", "gemini", "log", "list"])
def test_times_are_local_and_ids_are_as_in_utc(home, move_to, format):
    rows = rows_of(format, home.parent)

    def read(written):
        timed = [row | {"timestamp": written} for row in rows]
        batch = read_path(exports.saved_lines(home / "a.jsonl", timed))
        return batch.entries + batch.requests

    move_to("UTC0")
    ids = [record.id for record in read(NOON)]
    move_to("JST-9")
    records = read(NOON)
    assert {record.at for record in records} == {NOON_IN_TOKYO}
    assert [record.id for record in records] == ids == [record.id for record in read(NOON + "Z")]


def test_since_and_an_import_agree(home, move_to):
    move_to("JST-9")
    cli("import", exports.saved(home / "a.json", [exports.user("Rye?", timestamp=NOON)]))
    assert len(cli_json("sessions", "--since", NOON)["sessions"]) == 1
    assert cli_json("sessions", "--since", "2026-11-02T12:01")["sessions"] == []


def test_a_time_that_the_system_cannot_place_gets_the_present_offset():
    class OnWindows(datetime):
        def astimezone(self, tz=None):
            raise OSError(22, "Invalid argument")

    assert with_zone(OnWindows(1970, 1, 1)).utcoffset() == datetime.now().astimezone().utcoffset()

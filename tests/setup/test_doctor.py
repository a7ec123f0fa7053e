import json
import os
import sqlite3
from contextlib import closing

import pytest

from ctx_mcp.settings import load_settings, settings_path
from tests.setup.configs import cli, save


def doctor(status=0):
    return cli("doctor", status=status)


def transcript(home, model, tail=""):
    message = {"id": "m", "role": "assistant", "model": model, "content": []}
    row = {"type": "assistant", "uuid": "u", "sessionId": "s", "timestamp": "2026-10-01T10:00:00Z"}
    row["message"] = message | {"usage": {"input_tokens": 10, "output_tokens": 5}}
    return save(home / ".claude/projects/p/s.jsonl", f"{json.dumps(row)}\n{tail}")


def test_an_empty_home_has_no_problem_and_says_where_it_looked(home):
    report = doctor()
    assert f"no transcripts in {home / '.claude' / 'projects'}" in report
    assert "0 sessions" in report


def test_bad_lines_are_counted_by_file(home):
    path = transcript(home, "claude-sonnet-4-5", "not json\n")
    report = doctor()
    assert f"Skipped 1 bad line in {path}" in report
    assert "Every stored request has a price" in report


def test_an_unreadable_transcript_is_a_problem(home):
    path = save(home / ".codex/sessions/rollout-a.jsonl.zst", "not compressed")
    assert f"Cannot read {path}" in doctor(status=1)


def test_an_unknown_price_is_mended_as_advised(home):
    transcript(home, "home-made")
    assert f'add [prices."home-made"] to {settings_path()}' in doctor()
    save(settings_path(), '[prices."home-made"]\ninput = 1\noutput = 2\n')
    assert "Every stored request has a price" in doctor()


def test_a_damaged_store_is_a_problem(home):
    transcript(home, "claude-sonnet-4-5")
    doctor()
    path = load_settings().store_path
    with closing(sqlite3.connect(path)) as db:
        [(page, size)] = db.execute(
            "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = 'entries'"
        )
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    assert "Move it aside" in doctor(status=1)


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_a_store_that_others_can_read_is_noticed():
    assert "chmod" not in doctor()
    load_settings().store_path.chmod(0o644)
    assert "chmod 600" in doctor()

"""Lists of messages that are read again: nothing doubles, and nothing forgotten returns."""

import json
import os
import time

import pytest

from tests.clients import cli, cli_json
from tests.stores import contents, dump, query, stored_entries
from tests.sync.test_repair import as_first_release


def user(text, **more):
    return {"role": "user", "content": text, **more}


def reply(text, **more):
    usage = {"prompt_tokens": 100, "completion_tokens": 5}
    return {"role": "assistant", "content": text, "model": "gpt-4o", "usage": usage, **more}


def write(path, rows):
    lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def touch(*paths):
    for path in paths:
        os.utime(path, (time.time() + 60,) * 2)


def as_read_by_first_release(path, rows):
    """The file holds `rows`, of which that release stored what the store has. It left no marks."""
    status = write(path, rows).stat()
    query("UPDATE files SET size = ?, mtime_ns = ?", status.st_size, status.st_mtime_ns)
    query("DELETE FROM forgotten_records")
    as_first_release()


def sessions():
    return [id for (id,) in query("SELECT id FROM sessions ORDER BY n")]


def texts():
    return [[entry.text for entry in stored_entries(id)] for id in sessions()]


def requests():
    return len(query("SELECT * FROM requests"))


@pytest.fixture
def chat(home):
    return home.parent / "chat.jsonl"


@pytest.mark.parametrize("by_first_release", [False, True])
@pytest.mark.parametrize("shared", [1, 4])
@pytest.mark.parametrize("which", [0, 1])
def test_a_forgotten_list_stays_out_though_another_holds_its_opening(
    home, which, shared, by_first_release
):
    thought = {"type": "reasoning", "text": "Hm", "signature": "c2ln"}
    opening = [user("Hi"), reply([thought]), user("Fruit?"), reply("Which?")][:shared]
    words = ["medlar", "quince"]
    files = [
        write(home.parent / f"{n}.jsonl", [*opening, reply(word), user(word), reply("Yes")])
        for n, word in enumerate(words)
    ]
    cli("import", *files)
    cli("forget", sessions()[which], "--yes")
    left = texts(), requests()
    assert len(left[0]) == 1
    if by_first_release:
        query("DELETE FROM forgotten_records")
        as_first_release()
        assert cli_json("sync")["bytes_read_again"]
        assert (texts(), requests()) == left
    touch(*files)
    cli("import", *files)
    assert (texts(), requests()) == left
    assert words[which].encode() not in contents()


def test_a_list_that_is_still_stored_is_completed_beside_a_forgotten_one(chat):
    def lists(**more):
        return [{"messages": [user("Hi", **more), reply(word)]} for word in ("medlar", "quince")]

    cli("import", write(chat, lists()))
    cli("forget", sessions()[0], "--yes")
    as_read_by_first_release(chat, lists(images=["iVBORw0K"]))
    cli("sync")
    assert texts() == [["Hi", "", "quince"]]


@pytest.mark.parametrize("command", ["sync", "import"])
def test_a_recovered_first_prompt_does_not_bring_a_forgotten_list_back(chat, command):
    rows = [{"role": "system", "content": "Be brief"}, reply("Yes"), user("More"), reply("medlar")]
    cli("import", write(chat, rows))
    cli("forget", "chat", "--yes")
    as_read_by_first_release(chat, [rows[0], "\0\0" + json.dumps(user("First")), *rows[1:]])
    cli(command, *[chat] * (command == "import"))
    touch(chat)
    cli("import", chat)
    assert not sessions()


def test_a_time_that_moves_past_the_limit_does_not_bring_a_list_back(chat, move_to):
    rows = [user("medlar", timestamp="2026-09-10T10:00:00"), reply("Yes")]
    move_to("UTC0")
    cli("import", write(chat, rows))
    cli("forget", "--before", "2026-09-10T17:00Z", "--yes")
    as_read_by_first_release(chat, rows)
    move_to("PST8")
    cli("sync")
    touch(chat)
    cli("import", chat)
    assert not sessions()


def test_a_list_that_the_store_lacks_is_added_only_on_request_once_something_is_forgotten(chat):
    cli("import", write(chat, [user("Hi")]))
    cli("forget", "chat", "--yes")
    as_read_by_first_release(chat, [user("Read in another way")])
    cli("sync")
    assert not sessions()
    touch(chat)
    cli("import", chat)
    assert texts() == [["Read in another way"]]


SKIPPED = {
    "torn": lambda row: '{"role":"user","content":"lo' + json.dumps(row),
    "nul": lambda row: "\0\0" + json.dumps(row),
    "langchain": lambda row: {
        "type": {"user": "human", "assistant": "ai"}[row["role"]],
        "data": {"content": row["content"], "usage_metadata": row.get("usage")},
    },
}


@pytest.mark.parametrize("how", SKIPPED)
@pytest.mark.parametrize("places", [[1], [2], [3], [3, 4]])
def test_rows_that_were_skipped_join_the_stored_list(chat, how, places):
    rows = [{"role": "system", "content": "0"}]
    rows += [(user if number % 2 else reply)(str(number)) for number in range(1, 7)]
    cli("import", write(chat, [row for at, row in enumerate(rows) if at not in places]))
    damaged = [SKIPPED[how](row) if at in places else row for at, row in enumerate(rows)]
    as_read_by_first_release(chat, damaged)
    cli("sync")
    assert (texts(), requests()) == ([list("0123456")], 3)
    cli("import", write(chat, [*damaged, user("7"), reply("8")]))
    assert (texts(), requests()) == ([list("012345678")], 4)


@pytest.mark.parametrize("is_log", [False, True])
def test_times_with_no_zone_become_local_together(chat, move_to, is_log):
    at = {"timestamp": "2026-09-10T10:00:00"}
    rows = [user("Hi", **at), reply("Hello")]
    if is_log:
        rows = [{"request": {"messages": [user("Hi")]}, "response": reply("Hello"), **at}]
    move_to("UTC0")
    cli("import", write(chat, rows))
    [(as_utc,)] = query("SELECT at FROM requests")
    as_first_release()
    move_to("PST8")
    cli("sync")
    assert query(
        """SELECT at FROM entries UNION SELECT at FROM requests
           UNION SELECT started_at FROM sessions UNION SELECT last_at FROM sessions"""
    ) == [(as_utc + 8 * 3_600_000,)]


@pytest.mark.parametrize(
    "row", [reply("Yes", usage={"sent": 5}), {"type": "said", "data": {"content": "Yes"}}]
)
def test_a_file_that_is_refused_by_now_is_left_alone(chat, row):
    cli("import", write(chat, [user("Hi")]))
    as_read_by_first_release(chat, [user("Hi"), row])
    before = dump()
    assert not cli_json("sync")["problems"]
    assert not cli_json("sync")["bytes_read_again"]
    assert dump() == before
    assert "Cannot read" in cli("import", chat, status=1).stderr


@pytest.mark.parametrize(
    ("usage", "stored"),
    [
        ({"total_tokens": 30}, []),
        ({"totalTokenCount": 30}, []),
        ({"prompt_tokens": 10, "completion_tokens": 3, "prompt_cache_miss_tokens": 10}, [(10, 0)]),
        ({"prompt_tokens": 10, "completion_tokens": 3, "prompt_cache_miss_tokens": 6}, [(6, 4)]),
    ],
)
def test_a_usage_that_says_little_is_no_reason_to_refuse_a_list(chat, usage, stored):
    cli("import", write(chat, [user("Hi"), reply("Hello", usage=usage)]))
    assert texts() == [["Hi", "Hello"]]
    assert query("SELECT input, cache_read FROM requests") == stored


@pytest.mark.parametrize(
    "part",
    [
        {"guardContent": {"text": {"text": "medlar"}}},
        {"image": {"format": "png", "source": {"s3Location": {"uri": "s3://medlar"}}}},
        {"thoughtSignature": "medlar"},
    ],
)
def test_a_part_that_has_no_block_is_stored(chat, part):
    cli("import", write(chat, [user([{"text": "Hi"}, part]), reply("Hello")]))
    assert "medlar" in cli("export").stdout
    assert bool(cli_json("search", "--scope", "all", "medlar")["hits"]) != (
        "thoughtSignature" in part
    )

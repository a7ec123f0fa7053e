"""Lines that a crash or a second writer damaged, and files in another encoding."""

import json

import pytest
import zstandard

from ctx_mcp.sources.files.splices import whole_records
from tests.clients import cli, cli_json
from tests.exports import GeminiSession, user
from tests.stores import contents, query, stored_entries
from tests.transcripts import ClaudeSession, CodexThread

WORDS = ["first", "Zoë's café", "third", "fourth"]


class MessageLog:
    def __init__(self, home):
        self.path = home / "chat.jsonl"

    def user(self, text):
        with self.path.open("a") as file:
            file.write(json.dumps(user(text)) + "\n")


def written(home, writer):
    """A file, and its lines: those before the first prompt as one, then each prompt's."""
    session = writer(home)
    for text in WORDS:
        session.message("user", text) if writer is CodexThread else session.user(text)
    rows = map(json.loads, session.path.read_text("utf-8").splitlines())
    lines = [json.dumps(row, ensure_ascii=False).encode() for row in rows if "$set" not in row]
    return session.path, b"".join(line + b"\n" for line in lines[:-4]), lines[-4:]


def prompts():
    return [
        entry.text
        for (session,) in query("SELECT id FROM sessions")
        for entry in stored_entries(session)
    ]


def inside_a_character(line):
    return line[: line.index("ë".encode()) + 1]


def before_a_value(line):
    return line[: line.index(b":") + 1]


DAMAGE = {
    "joined": (lambda a, b, c, d: a + b + c + b"\n" + d + b"\n", [0, 1, 2, 3], False),
    "all joined, no newline": (lambda a, b, c, d: a + b + c + d, [0, 1, 2, 3], False),
    "torn first": (lambda a, b, c, d: a[:20] + b + b"\n" + c + b"\n", [1, 2], True),
    "torn last": (lambda a, b, c, d: a + b[:20] + b"\n" + c + b"\n", [0, 2], True),
    "torn twice": (lambda a, b, c, d: a[:9] + b + c[:-1] + d + b"\n", [1, 3], True),
    "torn character": (lambda a, b, c, d: a + b"\n" + inside_a_character(b) + c, [0, 2], True),
    "torn before a value": (lambda a, b, c, d: a + b"\n" + before_a_value(b) + c, [0, 2], True),
    "NULs first": (lambda a, b, c, d: b"\0" * 99 + b + b"\n" + c + b"\n", [1, 2], True),
    "NULs last": (lambda a, b, c, d: a + b"\n" + b + b"\0" * 99, [0, 1], True),
    "NULs in a record": (lambda a, b, c, d: a + b"\n" + b[:9] + b"\0" + b[12:] + c, [0, 2], True),
}


@pytest.mark.parametrize(("damage", "kept", "is_bad"), DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize(
    ("writer", "way"),
    [
        *((each, "sync") for each in (ClaudeSession, CodexThread, GeminiSession)),
        *((each, "import") for each in (ClaudeSession, CodexThread, MessageLog)),
    ],
)
def test_whole_records_are_recovered_and_losses_counted(home, writer, way, damage, kept, is_bad):
    path, head, lines = written(home if way == "sync" else home.parent, writer)
    path.write_bytes(head + damage(*lines))
    reading = cli_json("sync") if way == "sync" else cli_json("import", path)
    assert bool(reading["bad_lines"]) == is_bad
    assert prompts() == [WORDS[number] for number in kept]


def records_in(line):
    return [line[start:end] for start, end in whole_records(line)]


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_a_tear_anywhere_gives_the_next_record_and_no_inner_object(separators):
    text = 'a "quote", a \\, é, {"type": "x"} and {'
    inner = {"type": "user", "n": -1.5e-9, "empty": {}, "flags": [True, None]}
    row = {"type": "user", "uuid": "u", "message": {"content": [inner, inner, text]}}
    line = json.dumps(row, separators=separators)
    holder = json.dumps(row | {"toolUseResult": {"rows": [row]}}, separators=separators)
    for size in range(1, len(line)):
        assert records_in(line[:size] + line) == [line]
        assert records_in(line + line[:size] + line + line[:size]) == [line, line]
    for size in range(1, len(holder)):
        assert records_in(holder[:size]) == []
        assert records_in("\0" + holder[size:]) == []


def test_a_record_of_another_kind_is_found_where_no_object_belongs():
    summary = '{"type":"summary"}'
    assert records_in('{"parentUuid":null,"sessionId":' + summary) == [summary]
    assert records_in('{"parentUuid":null,"schema":{"id":' + summary) == []


def test_a_message_in_a_torn_list_is_not_a_conversation(home):
    whole = json.dumps({"messages": [user("kept")]})
    (home / "a.jsonl").write_text(f"{whole}\n{whole.replace('kept', 'torn')[:-2]}\n")
    assert cli_json("import", home / "a.jsonl")["bad_lines"] == 1
    assert prompts() == ["kept"]


def test_a_growing_file_may_end_anywhere(home):
    path, _, (a, b, c, d) = written(home, ClaudeSession)
    data = a + b + b"\n" + c + d + b"\n"
    for size in (len(a + inside_a_character(b)), len(a + b + c), len(data)):
        path.write_bytes(data[:size])
        assert cli_json("sync")["bad_lines"] == 0
    assert prompts() == WORDS


def test_import_counts_a_torn_last_line_until_it_is_whole(home):
    path, _, (a, b, *_) = written(home, ClaudeSession)
    path.write_bytes(a + b"\n" + inside_a_character(b))
    assert cli_json("import", path)["bad_lines"] == 1
    path.write_bytes(a + b"\n" + b + b"\n")
    cli("sync")
    assert prompts() == WORDS[:2]
    assert query("SELECT bad_lines FROM files") == [(0,)]


def test_a_compressed_file_that_is_cut_off_is_reported(home):
    path, head, lines = written(home, CodexThread)
    frames = zstandard.compress(head + lines[0] + b"\n") + zstandard.compress(lines[1] + b"\n")
    path.unlink()
    path.with_suffix(".jsonl.zst").write_bytes(frames[:-5])
    assert "cut off" in cli("sync", status=1).stderr
    assert prompts() == WORDS[:1]


@pytest.mark.parametrize("writer", [ClaudeSession, CodexThread, GeminiSession, MessageLog])
def test_import_refuses_windows_1252_until_it_is_converted(home, writer):
    path, head, lines = written(home.parent, writer)
    data = head + b"\n".join(lines) + b"\n"
    path.write_bytes(data.decode().encode("cp1252"))
    for _ in range(2):
        assert "is not UTF-8 (it has the byte 0xEB)" in cli("import", path, status=1).stderr
    assert b"Zo\xef" not in contents()
    path.write_bytes(data)
    cli("import", path)
    assert prompts() == WORDS


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("café", "cp1252", "not UTF-8"),
        ("表示", "shift_jis", "not UTF-8"),
        ("\ud83d.", "utf-16", "not valid UTF-16"),
    ],
    ids=["cp1252", "shift_jis", "utf-16"],
)
def test_a_wrong_encoding_is_an_error_even_in_a_folder(home, text, encoding, cause, indent):
    chat = json.dumps({"messages": [user(text)]}, ensure_ascii=False, indent=indent)
    (home / "in").mkdir()
    (home / "in" / "a.json").write_bytes(chat.encode(encoding, "surrogatepass"))
    assert cause in cli("import", home / "in", status=1).stderr
    assert prompts() == []


def test_sync_counts_a_line_that_is_not_utf8_and_reads_on(home):
    path, _, lines = written(home, ClaudeSession)
    path.write_bytes(b"\n".join(lines).decode().encode("cp1252"))
    assert cli_json("sync")["bad_lines"] == 1
    assert prompts() == ["first", "Zo\ufffd's caf\ufffd", "third", "fourth"]

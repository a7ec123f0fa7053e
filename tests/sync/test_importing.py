"""Every format, as users save it again, damage it, or make it too large."""

import copy
import gzip
import json
import zipfile

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ctx_mcp.errors import CtxError
from tests import exports
from tests.clients import cli, cli_json
from tests.exports import saved, saved_lines, user
from tests.sources.test_fuzz import VALUES, places, sample_rows
from tests.stores import assert_intact, read_path

FORMATS = (
    *("claude-code", "codex", "gemini", "openai", "ui", "log", "claude.ai", "chatgpt", "export"),
)


def lines(rows, **options):
    return "".join(json.dumps(row, **options) + "\n" for row in rows)


RESAVINGS = {
    "byte-order mark": lambda rows: lines(rows, ensure_ascii=False).encode("utf-8-sig"),
    "UTF-16": lambda rows: lines(rows, ensure_ascii=False).encode("utf-16"),
    "CRLF and blank lines": lambda rows: ("\n" + lines(rows)).replace("\n", "\r\n\r\n").encode(),
    "no last newline": lambda rows: lines(rows).strip().encode(),
    "pretty-printed": lambda rows: lines(rows, indent=2).encode(),
    "sorted keys": lambda rows: lines(rows, sort_keys=True).encode(),
    "one array": lambda rows: json.dumps(rows, indent="\t").encode(),
    "in a Markdown fence": lambda rows: f"```json\n{lines(rows)}```\n".encode(),
    "gzip": lambda rows: gzip.compress(lines(rows).encode()),
    "Zstandard": lambda rows: zstandard.compress(lines(rows).encode()),
}


@pytest.fixture
def samples(home, tmp_path):
    gemini = exports.GeminiSession(tmp_path)
    gemini.user("Собери 这个")
    gemini.shell("sh_1", "done")
    log = {"request": {"messages": [user("Hi")]}, "response": exports.completion("Hello!")}
    rows = [
        *sample_rows(tmp_path).values(),
        gemini.rows(),
        exports.openai_messages(),
        exports.ui_messages(costUsd=0.1),
        [log],
        [exports.claude_ai_chat("Rye?", "Yes.")],
        [exports.chatgpt_chat()],
    ]
    cli("import", "--db", tmp_path / "other.db", tmp_path / ".claude")
    exported = cli("export", "--db", tmp_path / "other.db").stdout
    return dict(zip(FORMATS, [*rows, list(map(json.loads, exported.splitlines()))], strict=True))


def records(path):
    batch = read_path(path)
    entries = [(each.id, each.session, each.kind, each.parent) for each in batch.entries]
    return entries, [(each.id, each.usage, each.billed_usd) for each in batch.requests]


@pytest.mark.parametrize("format", FORMATS)
def test_resavings_import_alike(home, samples, format):
    expected = records(saved_lines(home / "plain.jsonl", samples[format]))
    assert expected[0]
    for name, resave in RESAVINGS.items():
        (home / "renamed.txt").write_bytes(resave(samples[format]))
        assert records(home / "renamed.txt") == expected, name


@pytest.mark.parametrize("format", ["claude-code", "codex", "gemini", "openai", "ui"])
def test_counts_written_with_a_point_are_read(home, samples, format):
    floats = json.loads(json.dumps(samples[format]), parse_int=float)
    usages = [
        [request.usage for request in read_path(saved_lines(home / "a.jsonl", rows)).requests]
        for rows in (samples[format], floats)
    ]
    assert usages[0] == usages[1] != []


def test_records_that_straddle_the_read_buffer(home):
    messages = [user('é\\"😀' * size, n=-1.5e10, ok=True) for size in range(1, 400)]
    entries = read_path(saved(home / "a.json", messages)).entries
    assert [entry.text for entry in entries] == [message["content"] for message in messages]


def test_half_a_character_and_nan_cost_no_message(home):
    path = saved(home / "a.json", {"reward": float("nan"), "messages": [user("cut \ud83d")]})
    assert read_path(path).entries[0].text == "cut \ufffd"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"[info] started\n", "it is not JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "it is binary"),
        (b'{"name": "shop", "version": 1}', "its keys: name, version"),
        (b'[{"sessionId": "a", "type": "user", "message": "hi"}]', "holds no messages"),
        (b'{\n "messages": [\n  {"role": "user", "content": "cut', "damaged at line 3"),
        (b"PK\x03\x04 and no more", "cannot be unpacked"),
        (b"[" * 1_000_000, "nests over 200 levels"),
        (b'[{"role": "user", "content": ' + b"[" * 300 + b"]" * 300 + b"}]", "nests over 200"),
        (b'{"messages": [' + b"[]," * 4_000_000, "over 5,000,000 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause(home, content, cause):
    (home / "file").write_bytes(content)
    assert cause in cli("import", home / "file", status=1).stderr


def test_limits_on_size(home, monkeypatch):
    text = json.dumps([user("x" * 100_000)] * 20)
    with zipfile.ZipFile(home / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", text)
    (home / "a.gz").write_bytes(gzip.compress(text.encode()))
    for limit, value, name, cause in [
        ("files.lines.MAX_UNZIPPED_BYTES", 1_000_000, "a.zip", "unpacks to over 1"),
        ("files.lines.MAX_UNZIPPED_BYTES", 1_000_000, "a.gz", "unpacks to over 1"),
        ("files.lines.MAX_LINE_BYTES", 90_000, "a.zip", "record at line 1 is over 90"),
        ("message_lists.reader.MAX_MESSAGES", 10, "a.zip", "over 10 messages"),
    ]:
        with monkeypatch.context() as patch, pytest.raises(CtxError, match=cause):
            patch.setattr(f"ctx_mcp.sources.{limit}", value)
            read_path(home / name)


def test_what_comes_before_damage_is_kept(home):
    whole = json.dumps([exports.claude_ai_chat("Rye?"), exports.claude_ai_chat("Cut", id="b")])
    (home / "conversations.json").write_text(whole[:-20])
    for _ in range(2):
        reading = json.loads(cli("import", home, "--json", status=1).stdout)
        assert reading["sessions_stored"] == 1


fuzzing = settings(
    max_examples=15,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@fuzzing
@given(st.lists(st.tuples(st.integers(0, 10_000), VALUES), min_size=4, max_size=8))
def test_damaged_values_are_read_or_refused(home, samples, damages):
    for format, rows in samples.items():
        for number, (place, value) in enumerate(damages):
            damaged = copy.deepcopy(rows)
            fields = list(places(damaged))
            container, key = fields[place % len(fields)]
            container[key] = value
            saved(home / "in" / f"{format}-{number}.json", damaged)
    cli("import", home / "in", saved(home / "no transcript", 1), status=1)
    assert cli_json("usage")["totals"]["requests"]
    assert_intact()


@fuzzing
@given(st.integers(0, 10_000), st.binary(max_size=4), st.integers(0, 50))
def test_damaged_bytes_are_read_or_refused(home, samples, place, inserted, removed):
    for name, resave in RESAVINGS.items():
        for format in ("openai", "gemini", "export"):
            data = resave(samples[format])
            at = place % len(data)
            (home / f"{format} {name}").write_bytes(data[:at] + inserted + data[at + removed :])
    cli("import", *home.glob("* *"), saved(home / "empty", 1), status=1)
    assert_intact()

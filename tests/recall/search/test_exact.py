import json
import random
import subprocess
import sys

import pytest

from tests.clients import COMMAND, cli, connected
from tests.searches import found, snippets
from tests.transcripts import ClaudeSession

TEXTS = {
    "parse_config": "def parse_config(path):",
    "src/app/main.rs:12": "at /home/src/app/main.rs:12:5",
    "Cannot read properties of undefined (reading 'id')": (
        "TypeError: Cannot read properties of undefined (reading 'id')"
    ),
    "<=>": "a <=> b",
    "🎯": "done 🎯",
    "🦀": "made with🦀love",
    "连接失败": "数据库连接失败了",
    "タイムアウト": "接続がタイムアウトしました",
    "연결": "데이터베이스연결이 끊김",
    "ОШИБКА": "Ошибка сети",
    "straße": "Hauptstraße 5",
    "ndleReq": "await handleRequest(x)",
    "Retry": "fetchWithRetryPolicy",
    "nnectio": "no connections left",
    "izatio": "an organization",
    "nnot ope": "cannot open",
    "ser_accoun": "load user_accounts",
    "ib/core/uti": "lib/core/utilities.py",
    "3f9c": "commit ab3f9c77",
}


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("in_session", [False, True])
def test_any_kind_of_text_is_found(home, in_session):
    session = ClaudeSession(home)
    for text in TEXTS.values():
        session.bash("x", text)
    scope = ["--session", session.id] * in_session
    firsts = {query: found(query, *scope)[:1] for query in TEXTS}
    assert {
        query: [(hit["snippet"], hit["match"]) for hit in hits] for query, hits in firsts.items()
    } == {query: [(text, "exact")] for query, text in TEXTS.items()}


@pytest.mark.anyio
async def test_every_piece_of_a_word_is_found_whatever_the_stemmer_took(home):
    words = "relational running happiness sensibility agreed hopefulness ponies applying"
    ClaudeSession(home).user(words)
    pieces = {words[at : at + size].strip() for at in range(len(words)) for size in (3, 6, 10)}
    async with connected() as tools:
        answers = {piece: await tools.text("search_history", query=piece) for piece in pieces}
    assert [piece for piece, answer in answers.items() if ", exact" not in answer] == []


@pytest.mark.anyio
async def test_a_fragment_of_a_word_that_came_after_the_last_search_is_found(home):
    session = ClaudeSession(home)
    session.user("nothing yet")
    async with connected() as tools:
        assert "No hits" in await tools.text("search_history", query="obnicat")
        session.user("call frobnicateAll")
        assert "frobnicateAll" in await tools.text("search_history", query="obnicat")


@pytest.mark.parametrize(
    "text", ['echo "hi there"', r"C:\new\table.txt", r"printf('a\n')", "if x:\n\treturn", "naïve"]
)
def test_text_is_found_in_its_escaped_form(home, text):
    session = ClaudeSession(home)
    session.tool("Write", {"content": f"one\n{text}\ntwo"}, json.dumps({"wrote": text}))
    assert {(hit["kind"], hit["match"]) for hit in found(text)} == {
        ("call", "exact"),
        ("result", "exact"),
    }


@pytest.mark.anyio
async def test_no_query_is_a_syntax_error(home):
    ClaudeSession(home).user('a AND b NEAR(c) "d" col:e f* ^g')
    parts = [
        *"\"'`*^:(){}[]+-\\%_?. \n\0é中\u0301🦀",
        "AND",
        "OR",
        "NOT",
        "NEAR",
        "text",
        "a",
        "\\u",
    ]
    chance = random.Random(1)
    queries = parts + ["".join(chance.choices(parts, k=chance.randint(2, 7))) for _ in range(300)]
    async with connected() as tools:
        for query in queries:
            assert " in all sessions" in await tools.text("search_history", query=query)
        assert ", exact" in await tools.text("search_history", query="AND b NEAR(")


@pytest.mark.usefixtures("any_size")
def test_the_name_as_written_comes_before_other_cases_and_longer_names(home):
    session = ClaudeSession(home)
    for text in ("old userId", "new userId", "SELECT userid", "otherUserIds", "the user id"):
        session.bash("x", text)
    assert snippets("userId") == ["new userId", "old userId", "SELECT userid", "otherUserIds"]


def test_the_result_that_gave_a_name_is_not_buried_by_its_later_uses(home):
    session = ClaudeSession(home)
    session.bash("create", "made job_81f3")
    for number in range(12):
        session.bash(f"poll job_81f3 {number}", "waiting")
    assert snippets("job_81f3")[0] == "made job_81f3"


def test_exact_matches_come_before_the_words_and_quotes_leave_those_out(home):
    session = ClaudeSession(home)
    session.bash("x", "filler\n" * 900 + "disk is full")
    session.user("full disk")
    assert snippets("disk is full")[:2] == ["disk is full", "full disk"]
    assert snippets('"disk is full"') == ["disk is full"]


def test_quotes_around_one_word_may_be_part_of_the_text(home):
    session = ClaudeSession(home)
    session.bash("x", '{"name": 1}')
    session.bash("x", "no name")
    assert snippets('"name"') == ['{"name": 1}', "no name"]


def test_a_name_that_is_nowhere_is_not_matched_by_a_part(home):
    ClaudeSession(home).user("the retry count")
    assert snippets("max_retry_count") == []
    assert snippets("retry_count") == ["the retry count"]


def test_repeats_and_host_text_do_not_crowd_the_list(home):
    session = ClaudeSession(home)
    session.bash("x", "first E_LOCK")
    for number in range(30):
        session.bash("x", "again E_LOCK")
        session.bash("x", f"{number} alike E_LOCK\nrun {number}")
        session.user(f"<system-reminder>note {number} on E_LOCK</system-reminder>")
    hits = found("E_LOCK")
    assert [(hit["snippet"], hit["repeats"]) for hit in hits[:3]] == [
        ("29 alike E_LOCK ↵ run 29", 0),
        ("again E_LOCK", 29),
        ("first E_LOCK", 0),
    ]
    assert {hit["kind"] for hit in hits} == {"result"}
    assert len(found("E_LOCK", "--limit", 100)) == 62


def test_its_own_answers_are_left_out(home):
    session = ClaudeSession(home)
    session.user("the pelican")
    session.tool("mcp__ctx-mcp__search_history", {"query": "pelican"}, "a pelican hit")
    assert snippets("pelican") == snippets("elica") == snippets() == ["the pelican"]


def test_a_stub_gives_way_to_the_whole_that_it_stands_for(home):
    script = "print('ok\\n' * 9000 + 'error: E_' + 'DEEP')"
    command = [*COMMAND, "run", "--", sys.executable, "-c", script]
    stub = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert "E_DEEP" in stub
    session = ClaudeSession(home)
    session.bash("make", stub + "\nhost's addition")
    for filters in ([], ["--session", session.id, "--tool", "Bash"]):
        [hit] = found("E_DEEP", "--kind", "result", *filters)
        assert (hit["line"], hit["seen"]) == (9001, False)
    [hit] = found("addition")
    assert "addition" in cli("fetch", hit["id"], "--seen", "--lines", hit["line"]).stdout
    assert hit["seen"]

import json
import re

import pytest

from ctx_mcp.tools.search import SEARCH_HISTORY
from tests.clients import cli, cli_json, connected
from tests.searches import found, snippets
from tests.transcripts import ClaudeSession, CodexThread

KEY = "sk-ant-" + "a1B2" * 20


def ids_in(answer):
    return re.findall(r"(?m)^\[([0-9a-f]{14}):", answer)


@pytest.mark.anyio
async def test_a_hit_says_what_it_is_and_leads_to_its_line(home):
    session = ClaudeSession(home)
    log = [f"step {number} passed\n" for number in range(1, 60_001)]
    log[54_320] = "fatal: ERR_POOL_EXHAUSTED\n"
    session.saved("make", "".join(log).encode())
    async with connected() as tools:
        answer = await tools.text("search_history", query="ERR_POOL_EXHAUSTED")
        [id] = ids_in(answer)
        assert answer.startswith("Best hits for 'ERR_POOL_EXHAUSTED' in all sessions\n")
        assert "result of Bash, line 54321 of 60000, exact" in answer
        assert "\n  fatal: ERR_POOL_EXHAUSTED ↵ step 54322 passed" in answer
        assert "ERR_POOL" in await tools.text("fetch_full_result", id=id, lines="54321")


@pytest.mark.parametrize("at", [10, 32_760, 32_768, 65_000, 299_000])
def test_inside_one_huge_line_a_hit_gives_the_offset(home, at):
    line = b"lorem " * 50_000
    ClaudeSession(home).saved("curl", line[:at] + b" needle_in_line " + line[at:])
    [hit] = found("needle_in_line")
    assert (hit["line"], at - 100 < hit["offset"] <= at + 1) == (1, True)
    assert "needle_in_line" in hit["snippet"]
    fetched = cli("fetch", hit["id"], "--offset", hit["offset"], "--max-bytes", 120)
    assert "needle_in_line" in fetched.stdout


@pytest.mark.anyio
async def test_the_live_session_and_its_subagents_are_searched(home):
    session = ClaudeSession(home)
    session.user("start")
    async with connected() as tools:
        assert "No hits" in await tools.text("search_history", query="wombat")
        session.assistant("a wombat appears")
        assert len(ids_in(await tools.text("search_history", query="wombat"))) == 1
        session.subagent().assistant("another wombat")
        answer = await tools.text("search_history", query="wombat", session=session.id)
    assert len(ids_in(answer)) == 2
    assert "assistant message in a subagent" in answer


def test_with_no_query_the_newest_entries_are_listed(home):
    session = ClaudeSession(home)
    for word in ("one", "two", "three"):
        session.user(word)
    session.user("<system-reminder>four</system-reminder>")
    assert snippets("--limit", 2) == ["three", "two"]
    assert len(snippets("--kind", "system")) == 1


def test_filters(home):
    session = ClaudeSession(home)
    session.user("the gearbox rattles")
    session.wait(days=3)
    session.bash("grep gearbox", "gearbox.py")
    session.tool("mcp__wiki__read", {"page": 1}, "About the gearbox")
    assert snippets("gearbox", "--kind", "message") == ["the gearbox rattles"]
    assert snippets("gearbox", "--tool", "bash", "--kind", "result") == ["gearbox.py"]
    assert snippets("gearbox", "--tool", "wiki") == ["About the gearbox"]
    assert len(snippets("gearbox", "--since", "2026-11-04")) == 3
    assert "without tool" in cli("search", "gearbox", "--tool", "Edit").stdout


def test_the_default_scope_is_this_project(home, monkeypatch):
    (shop := home / "shop").mkdir()
    ClaudeSession(home, project=shop).user("pelican here")
    CodexThread(home, project="/work/other").user("pelican there")
    monkeypatch.chdir(shop)
    assert snippets("pelican") == ["pelican here"]
    assert len(snippets("pelican", "--scope", "all")) == 2
    assert 'scope "all"' in cli("search", "albatross").stdout


def test_a_fork_finds_what_it_shares_under_its_own_name(home):
    parent = ClaudeSession(home)
    parent.user("shared pelican")
    fork = parent.fork()
    fork.user("onwards")
    assert [hit["session"] for hit in found("pelican")] == [parent.id]
    assert [hit["session"] for hit in found("pelican", "--session", fork.id)] == [fork.id]


@pytest.mark.anyio
@pytest.mark.parametrize("query", ["widget", "which widget is broken", ""])
async def test_pages_are_bounded_and_neither_skip_nor_repeat(home, query):
    session = ClaudeSession(home)
    for number in range(150):
        session.user(f"widget {number % 50}\n{number} {'é' * number}")
    ids, arguments = [], {"query": query, "limit": 70}
    async with connected() as tools:
        while True:
            answer = await tools.text("search_history", **arguments)
            assert len(answer.encode()) <= 12_000
            ids += ids_in(answer)
            if not (more := re.search(r"\[More: search_history\(.*offset=(\d+)\)\]$", answer)):
                break
            arguments["offset"] = int(more[1])
    assert len(ids) == len(set(ids)) == 150


@pytest.mark.parametrize("padding", range(0, 330, 30))
def test_a_credential_that_the_snippet_cuts_is_masked(home, padding):
    gap = "x " * (padding // 2)
    ClaudeSession(home).bash("env", f"{'y ' * 99}{KEY} {gap}landmark {gap}{KEY} {'z ' * 99}")
    [snippet] = snippets("landmark")
    assert "landmark" in snippet
    assert not re.search("a1B|1B2|sk-ant", snippet)


def test_a_coloured_credential_is_masked(home):
    ClaudeSession(home).bash("env", f"landmark \x1b[32m{KEY}\x1b[0m")
    assert snippets("landmark") == ["landmark [masked]"]


def test_a_credential_that_ends_in_the_next_chunk_is_masked(home):
    token = f"eyJhbGciOiJIUzI1NiJ9.eyJ{'c3Vi' * 200}.{'c2ln' * 10}"
    ClaudeSession(home).saved("curl", f"{'x ' * 16_350}landmark {token} end".encode())
    [snippet] = snippets("landmark")
    assert "landmark [masked]" in snippet


def test_a_private_key_that_began_in_the_chunk_before_is_masked(home):
    body = [f"MIIEowIBAAKCAQEA{number:048}\n" for number in range(25)]
    key = f"-----BEGIN RSA PRIVATE KEY-----\n{''.join(body)}-----END RSA PRIVATE KEY-----\n"
    ClaudeSession(home).saved("cat", b"filler\n" * 4600 + key.encode())
    [snippet] = snippets(body[20].strip())
    assert snippet.startswith("[masked]")
    assert "MIIE" not in snippet


@pytest.mark.anyio
async def test_a_credential_in_the_query_is_not_echoed(home):
    session = ClaudeSession(home)
    session.bash("env", f"A={KEY}")
    session.bash("env", f"B={KEY}")
    async with connected() as tools:
        answer = await tools.text("search_history", query=KEY, limit=1)
    assert "B=[masked]" in answer
    assert "a1B2" not in answer
    assert answer.endswith("offset=1]")


@pytest.mark.anyio
async def test_bad_input_says_what_to_do(home):
    async with connected() as tools:
        assert "The store is empty" in await tools.text("search_history", query="x")
        assert "limit is 2,000" in await tools.error("search_history", query="x" * 2001)
        assert "Cannot read the time" in await tools.error("search_history", since="soon")
        assert "kind" in await tools.error("search_history", kind="poem")
        assert "No session has" in await tools.error("search_history", session="nope")


def test_the_command_takes_flags_and_several_words_as_its_query(home):
    ClaudeSession(home).bash("git commit --no-verify -am x --limit", "done")
    for query in (["--no-verify"], ["-am"], ["commit", "--no-verify"]):
        assert [hit["match"] for hit in cli_json("search", *query)["hits"]] == ["exact"]
    assert "call to Bash" in cli("search", "--", "--limit").stdout


def test_transcript_text_does_not_drive_the_terminal(home):
    ClaudeSession(home).bash("make", "\x1b[31mred alert\x1b[0m \x1b]0;title\x07")
    printed = cli("search", "alert").stdout
    assert printed.endswith("\n  red alert\n")
    assert "\x1b" not in printed


def test_the_listing_is_small():
    listing = [SEARCH_HISTORY.name, SEARCH_HISTORY.description, SEARCH_HISTORY.input_schema()]
    assert len(json.dumps(listing, separators=(",", ":"))) < 980

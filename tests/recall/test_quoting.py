"""No way of quoting stored text lets a credential or a control code through."""

import pytest

from ctx_mcp.text.terminal import CONTROL_CHARACTERS
from tests.clients import cli, cli_json, connected
from tests.transcripts import ClaudeSession

SECRET = "Quince" + "_Jelly"
CODES = "\x1b]52;c;aGk=\x07\x1b]8;;x\x1b\\\x1bP+q\x9b2J\x9d0;t\x9c\u202e\u2066\x08\r\x7f"
LINES = [
    f"DB_PASSWORD={SECRET}",
    f"curl -u ann:{SECRET} https://shop.test",
    f"deploy --password {SECRET}",
    f'{{"password": "one. {SECRET} two"}}',
    f"- name: DB_PASSWORD\n  value: {SECRET}",
    f"machine shop.test\nlogin ann\npassword {SECRET}",
    f"DB_\x1b[31mPASSWORD\x1b[m={SECRET}",
]


def session_with(home, line, codes=""):
    session = ClaudeSession(home, project=f"/srv/shop{codes}")
    session.user(f"Always use {line}\n{codes}")
    session.tool("Write", {"file_path": f"/srv/{codes}a.py", "content": line}, "ok")
    session.tool(f"shop{codes}", {"input": line}, f"shop {line}\n" + "x " * 9000, failed=True)
    session.tool("Bash", {"command": f"pytest; {line}"}, f"FAILED shop {codes}{line}", failed=True)
    session.assistant(f"I decided on {line}\n{codes}for the shop.", model=f"model{codes}")
    return session


@pytest.mark.parametrize("line", LINES)
def test_no_command_quotes_a_credential(home, line):
    id = session_with(home, line).id
    for command in (
        "search shop",
        "search uince",
        "search --json",
        "sessions",
        f"summarize {id}",
        f"summarize {id} --focus value",
        f"read {id}",
        f"read {id} --detail full",
        f"usage {id} --explain --json",
        f"usage {id} --group-by turn",
        f"report {id} -o -",
        "export --format markdown",
    ):
        shown = cli(*command.split()).stdout
        assert "Jelly" not in shown and "Quince" not in shown, command
        assert "[masked]" in shown or command.startswith("usage"), command


def test_no_file_or_briefing_holds_a_control_code(home):
    id = session_with(home, "a name", CODES).id
    texts = [cli_json("summarize", id)["text"], *(h["snippet"] for h in cli_json("search")["hits"])]
    for command in ("report -o -", f"report {id} -o -", "export --format markdown"):
        texts.append(cli(*command.split()).stdout_bytes.decode())
    assert CONTROL_CHARACTERS.findall("".join(texts)) == []


@pytest.mark.anyio
async def test_no_answer_holds_a_control_code(home):
    id = session_with(home, "a name", CODES).id
    async with connected() as tools:
        texts = [
            await tools.text("search_history", query="shop"),
            await tools.text("list_sessions"),
            await tools.text("summarize_history", session=id),
            await tools.text("read_session", session=id, detail="full"),
            await tools.text("get_session_usage", session=id, explain=True),
            await tools.text("get_session_usage", session=id, scope="project"),
            await tools.error("list_sessions", **{CODES: 1}),
            (await tools.client.read_resource(f"ctx-mcp://session/{id}")).contents[0].text,
            (await tools.client.get_prompt("review_cost")).messages[0].content.text,
        ]
    assert CONTROL_CHARACTERS.findall("".join(texts)) == []


def test_a_match_deep_in_a_long_key_is_masked(home):
    line = "Zm9v" * 16 + "\n"
    begin = "-----BEGIN PGP PRIVATE" + " KEY BLOCK-----\n"
    ClaudeSession(home).bash("gpg", begin + line * 700 + "abc/landmark/" + line * 100)
    assert [hit["snippet"] for hit in cli_json("search", "landmark")["hits"]] == ["[masked]…"]


def test_a_snippet_that_starts_far_from_the_command_is_masked(home):
    command = f"mysql {'--verbose ' * 60}-p{SECRET} landmark"
    ClaudeSession(home).bash("history", command)
    assert cli_json("search", "landmark")["hits"][0]["snippet"].endswith("-p[masked] landmark")


def test_the_answer_to_a_question_about_a_password_is_masked(home):
    session = ClaudeSession(home)
    session.user("Set up the shop's database.")
    answer = f'User has answered your questions: "Which password?"="{SECRET}". Go on.'
    session.tool("AskUserQuestion", {"questions": []}, answer)
    assert "[masked] (asked: “Which password?”)" in cli("summarize", session.id).stdout
    assert "“Which password?”: [masked]" in cli("read", session.id).stdout


@pytest.mark.parametrize("tool", ["mcp__db__login", "mcp__db__create_file"])
@pytest.mark.parametrize("failed", [False, True])
def test_a_briefing_masks_an_argument_by_its_name(home, tool, failed):
    session = ClaudeSession(home)
    session.user("Set up the shop's database.")
    place = {"path": "/srv/a.py"} if "file" in tool else {}
    session.tool(tool, {"password": SECRET, "user": "shop_owner", **place}, "No.", failed=failed)
    for command in ("summarize", "read"):
        shown = cli(command, session.id).stdout
        assert SECRET not in shown and ("a.py" if place else "shop_owner") in shown


def test_an_error_that_quotes_a_selected_value_masks_it(home):
    session = ClaudeSession(home)
    session.result(session.call("Read", {}, "toolu_read"), f'{{"password": "{SECRET}"}}')
    error = cli("fetch", "toolu_read", "--select", "abs(@)", status=1).stderr
    assert "'password': '[masked]'" in error

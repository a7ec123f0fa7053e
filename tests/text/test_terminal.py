import pytest

from ctx_mcp.text.digest import digest
from tests.clients import cli
from tests.transcripts import ClaudeSession

MARKED_UP = {
    "colour": "\x1b[1;31mgooseberry\x1b[0m",
    "colour with colons": "\x1b[38:5:196m gooseberry\x1b[m",
    "link": "\x1b]8;;file:///srv/fruit\x1b\\gooseberry\x1b]8;;\x1b\\",
    "title": "\x1b]0;my shell\x07gooseberry",
    "character set": "gooseberry\x1b(B\x1b[m",
}


@pytest.mark.parametrize("word", MARKED_UP.values(), ids=MARKED_UP)
def test_digests_snippets_and_briefings_show_the_same_words(home, word):
    line = f"FAILED {word} is out of stock"
    session = ClaudeSession(home)
    session.user("Run the tests of the shop.")
    session.tool("Bash", {"command": "pytest"}, line, failed=True)
    searched, briefed = cli("search", "stock").stdout, cli("summarize", session.id).stdout
    for shown in (digest(line, "id"), searched, briefed):
        assert "FAILED gooseberry is out of stock" in " ".join(shown.split())


TOKEN = "ghp_" + "A1b2C3d4E5" * 4
HIDDEN = {
    "after a colour": f"login ok\x1b[0m{TOKEN}",
    "after a title": f"login ok\x1b]0;bash\x07{TOKEN}",
    "after a control character": f"login ok\x08{TOKEN}",
    "split early by a colour": f"login \x1b[31m{TOKEN[:4]}\x1b[0m{TOKEN[4:]}",
    "split late by a colour": f"login {TOKEN[:30]}\x1b[31m{TOKEN[30:]}\x1b[0m",
}


@pytest.mark.parametrize("line", HIDDEN.values(), ids=HIDDEN)
def test_no_code_hides_a_credential_from_the_mask(home, line):
    session = ClaudeSession(home)
    session.user(line)
    session.tool("Bash", {"command": "pytest"}, f"FAILED {line}", failed=True)
    for command in (
        "sessions",
        "search login",
        f"summarize {session.id}",
        "export --format markdown",
    ):
        shown = cli(*command.split()).stdout
        assert "[masked]" in shown and "A1b2C3d4E5" not in shown

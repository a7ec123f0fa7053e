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

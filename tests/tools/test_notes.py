import pytest

from tests.clients import cli
from tests.transcripts import ClaudeSession


@pytest.mark.parametrize(
    "command", [["usage"], ["summarize"], ["export"], ["search", "quince", "--session"]]
)
def test_answers_about_a_session_say_that_part_of_it_was_unreadable(home, command):
    damaged, sound = ClaudeSession(home), ClaudeSession(home)
    for session in (damaged, sound):
        session.user("quince")
        session.assistant("jelly")
    with damaged.path.open("a") as file:
        file.write('{"type": "assistant", "mess\n')
    cli("sync")
    assert "Incomplete: 1 unreadable line in" in cli(*command, damaged.id).output
    assert "Incomplete" not in cli(*command, sound.id).output

import pytest

from ctx_mcp.hosts.boilerplate import own_words


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("<system-reminder>Be brief.</system-reminder>\nFix it.", "Fix it."),
        ("Why is <system-reminder> shown?", "Why is <system-reminder> shown?"),
        ("<task-notification>done</task-notification>\nRead the output file.", ""),
        ("<returncode>1</returncode>\n<output>no</output>", ""),
        ("[Request interrupted by user]", ""),
        ("<command-message>x</command-message><command-name>/init</command-name>", "/init"),
        ("# Context from my IDE\n## My request for Codex:\nFix it.", "Fix it."),
        ("Read @a.md\n--- Content from referenced files ---\nNever rest.", "Read @a.md"),
    ],
)
def test_own_words(text, typed):
    assert own_words(text) == typed

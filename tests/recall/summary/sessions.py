"""Long sessions, and a way to read their summaries."""

import re

from tests.clients import cli_json
from tests.transcripts import PROJECT, ClaudeSession

GOAL = "Add CSV export to the orders page."


def begin(home):
    session = ClaudeSession(home)
    session.user(GOAL)
    return session


def work(session, turns, start=0):
    """More ordinary work than a summary has room for."""
    for turn in range(start, start + turns):
        session.user(f"Now tidy up widget {turn} and its styles, then carry on.")
        session.assistant(f"I tidied widget {turn}, because its layout was hard to follow.")
        edit(session, f"widgets/widget_{turn}.py", f"def render_widget_{turn}(): ...")


def edit(session, path, text="pass", **outcome):
    given = {"file_path": f"{PROJECT}/{path}", "old_string": "", "new_string": text}
    return session.tool("Edit", given, "Done", **outcome)


def exchange(session, prompt, reply):
    session.user(prompt)
    session.assistant(reply)


def summary(session, *options):
    return cli_json("summarize", session.id, *options)["text"]


def section(text, heading):
    """The lines under the heading that starts so; empty if there is none."""
    return text.partition(f"\n## {heading}")[2].partition("\n")[2].partition("\n\n")[0]


def instructions(session):
    return section(summary(session), "The user's instructions")


def timeline(session, *options):
    """Its lines, without ids."""
    return re.sub(r" \[[0-9a-f]{14}\]", "", section(summary(session, *options), "Timeline"))


def failing(session):
    lines = section(summary(session), "Open").splitlines()
    return "\n".join(line for line in lines if line.startswith("- Failed"))

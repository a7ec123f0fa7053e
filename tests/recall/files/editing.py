"""Writes edits as the hosts record them, and asks for a file's versions."""

import difflib

from tests.clients import cli, cli_json
from tests.transcripts import PROJECT

FILE = f"{PROJECT}/src/tax.py"


def write(session, content, path=FILE, **details):
    call = session.call("Write", {"file_path": path, "content": content})
    record = {"type": "create", "filePath": path, "content": content, "structuredPatch": []}
    return session.result(call, "File created", toolUseResult=record | details)


def edit(session, old, new, before=None, path=FILE, replace_all=False, **details):
    """Without `before`, as Claude Code records an edit of a large file."""
    given = {"file_path": path, "old_string": old, "new_string": new, "replace_all": replace_all}
    record = {"filePath": path, "oldString": old, "newString": new, "originalFile": before}
    record |= {"structuredPatch": [], "userModified": False, "replaceAll": replace_all}
    return session.result(session.call("Edit", given), "Updated", toolUseResult=record | details)


def structured_patch(before, after):
    """One hunk over the whole file. Claude Code shows a leading tab as two spaces."""
    old, new = (text.replace("\t", "  ").splitlines() for text in (before, after))
    lines = list(difflib.unified_diff(old, new, n=len(old), lineterm=""))[3:]
    return [{"oldStart": 1, "newStart": 1, "lines": lines}]


def read(session, text, first=1, **arguments):
    rows = "\n".join(f"{n}\t{line}" for n, line in enumerate(text.split("\n"), first))
    return session.tool("Read", {"file_path": FILE, **arguments}, rows)


def patch_text(body):
    return f"*** Begin Patch\n{body}*** End Patch\n"


def patch(thread, body, output="Success. Updated the following files:", changes=None):
    call = thread.call("apply_patch", {"input": patch_text(body)})
    if changes:
        thread.event("patch_apply_end", call_id=call, success=True, changes=changes)
    return thread.output(call, output)


def changes(path=FILE, *options):
    """Oldest first."""
    sessions = cli_json("file", path, *options)["sessions"]
    return [change for session in reversed(sessions) for change in session["changes"]]


def texts(path=FILE, *options):
    """The file after each change, or None where it is not exact."""
    return [
        cli_json("file", path, "--content", "--at", change["id"], *options)["text"]
        for change in changes(path, *options)
    ]


def content(path=FILE, *options):
    return cli("file", path, "--content", *options).stdout_bytes.decode()

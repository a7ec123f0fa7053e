"""Checks each version that `file_history` calls exact against the next edit's `originalFile`.

    python benchmarks/file_versions.py CORPUS

CORPUS holds `claude-code/projects`. The transcripts are read here with none of the product's code.
The second pass hides every `originalFile` from the product, as Claude Code does for larger files,
so that each version must be rebuilt from a write or a read.
"""

import asyncio
import difflib
import json
import re
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

from harness import Home, ask

ORIGINALS = ("originalFile", "originalFileContents")
PAGE = re.compile(
    r"(.*?)^\[(?:All|From offset) [^\n]*:\]\n(.*)\n\[(?:End|More: (.*))\]", re.S | re.M
)


def rows_of(transcript):
    for line in transcript.read_text("utf-8", "replace").split("\n"):
        try:
            row = json.loads(line)
        except ValueError:
            continue
        if isinstance(row, dict):
            yield row


def recorded_edits(folder):
    """By path, in order: each edit's time, session, call id and the file before it, if recorded."""
    edits = defaultdict(dict)
    for transcript in sorted(folder.rglob("*.jsonl")):
        for row in rows_of(transcript):
            match row:
                case {
                    "toolUseResult": {"filePath": str(path), "structuredPatch": _} as details,
                    "message": {"content": [{"tool_use_id": call}, *_]},
                }:
                    before = next((details[key] for key in ORIGINALS if key in details), None)
                    edits[path].setdefault(call, (row["timestamp"], row["sessionId"], call, before))
    return {path: sorted(each.values(), key=lambda edit: edit[0]) for path, each in edits.items()}


def hide_originals(folder):
    for transcript in folder.rglob("*.jsonl"):
        rows = list(rows_of(transcript))
        for row in rows:
            if isinstance(details := row.get("toolUseResult"), dict):
                details.update({key: None for key in ORIGINALS if key in details})
        transcript.write_text("".join(json.dumps(row) + "\n" for row in rows))


async def version_after(client, path, call):
    """The answer's heading, and the text if it is called exact."""
    text, offset = "", 0
    while True:
        answer = await ask(client, "file_history", path=path, at=call, content=True, offset=offset)
        heading, page, more = PAGE.fullmatch(answer).groups()
        if "\n[Exact: " not in heading:
            return heading, None
        text += page
        if not more:
            return heading, text
        offset = int(re.search(r"offset=(\d+)\)", more)[1])


def explain(path, edit, following, heading, text):
    warning = re.search(r"^\[Afterwards, (.*)\]$", heading, re.M)
    sessions = "the same session" if edit[1] == following[1] else "another session"
    print(
        f"  {path} after {edit[2]} at {edit[0]}; the next edit is at {following[0]}, in {sessions}"
    )
    print(f"    the answer's warning: {warning[1] if warning else 'none'}")
    diff = difflib.unified_diff(text.split("\n"), following[3].split("\n"), n=0, lineterm="")
    changed = [line for line in list(diff)[2:] if not line.startswith("@@")]
    print(f"    {len(changed)} lines differ, first: {changed[0][:100]!r}")
    return "differs, with a warning" if warning else "differs, with no warning"


async def check(scratch, folder, edits):
    home, counts = Home(scratch, CLAUDE_CONFIG_DIR=folder), Counter()
    home.ctx("sync")
    async with home.client() as client:
        for path, each in edits.items():
            for edit, following in pairwise([*each, None]):
                heading, text = await version_after(client, path, edit[2])
                if text is None:
                    counts["not exact"] += 1
                elif following is None or following[3] is None:
                    counts["exact, with no next originalFile"] += 1
                elif text == following[3]:
                    counts["exact, and equal to the next originalFile"] += 1
                else:
                    counts[f"exact, and {explain(path, edit, following, heading, text)}"] += 1
    for outcome, count in sorted(counts.items()):
        print(f"{count:6}  {outcome}")


def main(corpus):
    source = corpus.resolve() / "claude-code"
    edits = recorded_edits(source)
    print(f"{sum(map(len, edits.values()))} edits and writes of {len(edits)} files")
    with tempfile.TemporaryDirectory() as scratch:
        print("As recorded:")
        asyncio.run(check(Path(scratch), source, edits))
        print("With every originalFile hidden:")
        copy = shutil.copytree(source, Path(scratch, "hidden"), copy_function=shutil.copyfile)
        hide_originals(copy)
        asyncio.run(check(Path(scratch), copy, edits))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

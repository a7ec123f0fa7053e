"""Checks totals and saved outputs against a corpus's known answers. Exits 1 on any difference.

python benchmarks/exactness.py CORPUS
"""

import asyncio
import json
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path

from harness import Home, ask

COUNTS = ("requests", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
FOLDERS = {"claude-code": ".claude", "codex": ".codex", "gemini": ".gemini"}
SAVED = re.compile(r"tool-results/[\w.-]+\.txt")
CUT = re.compile(r"\.\.\. \[\d+ characters truncated\] \.\.\.")

outcomes = []


def check(what, found, expected):
    outcomes.append(found == expected)
    if found != expected:
        print(f"DIFFERS: {what}: {str(found)[:300]}, expected {str(expected)[:300]}")


def check_totals(what, totals, expected):
    keys = [key for key in (*COUNTS, "cache_write_1h_tokens") if key in expected]
    check(what, {key: totals[key] for key in keys}, {key: expected[key] for key in keys})
    if "host_cost_usd" in expected:
        check(f"{what}, dollars", abs(totals["cost_usd"] - expected["host_cost_usd"]) < 1e-6, True)


def imported_in_orders(folder, scratch):
    """Stores that got the folder's transcripts in three different orders."""
    files = sorted(folder.rglob("*.jsonl*"))
    orders = {"sorted": files, "reversed": files[::-1]}
    orders["shuffled"] = random.Random(1).sample(files, len(files))
    for name, order in orders.items():
        home = Home(scratch)
        home.ctx("import", *order)
        yield name, home


def by_session(home):
    groups = home.json("usage", "--group-by", "session")["groups"]
    return {group["key"]: group["totals"] for group in groups}


def check_public(public, scratch):
    for host, expected in json.loads((public / "expected-usage.json").read_text()).items():
        splits = []
        for order, home in imported_in_orders(public / host, scratch):
            check_totals(f"public {host}, {order}", home.json("usage")["totals"], expected)
            splits.append(by_session(home))
        check(f"public {host}, who pays, in any order", splits[1:], splits[:-1])


def check_current(current, served, scratch):
    for host, sessions in served.items():
        for order, home in imported_in_orders(current / host, scratch):
            found = by_session(home)
            check(f"current {host}, {order}, sessions", sorted(found), sorted(sessions))
            for session in sessions.keys() & found.keys():
                check_totals(f"{session}, {order}", found[session], sessions[session])


def claude_results(folder):
    for transcript in folder.rglob("*.jsonl"):
        for row in map(json.loads, transcript.read_text("utf-8").splitlines()):
            content = row["message"]["content"] if row["type"] == "user" else ""
            for block in content if isinstance(content, list) else ():
                if block["type"] == "tool_result":
                    yield block["tool_use_id"], json.dumps([block, row.get("toolUseResult")])


def saved_outputs(current):
    """Each saved file that a result points to, by the host's call id."""
    claude = current / "claude-code"
    saved = {
        call_id: next(claude.rglob(pointer[0]))
        for call_id, result in claude_results(claude)
        if (pointer := SAVED.search(result))
    }
    return saved | {file.stem: file for file in current.glob("gemini/**/tool-outputs/*/*.txt")}


async def paged(client, call_id):
    pages, offset = [], 0
    while offset is not None:
        page = await ask(client, "fetch_full_result", id=call_id, offset=offset, max_bytes=30_000)
        text, _, ending = page.partition(":]\n")[2].rpartition("\n")
        pages.append(text)
        offset = None if ending == "[End]" else int(re.search(r"offset=(\d+)", ending)[1])
    return "".join(pages).encode()


async def check_followed(current, served, scratch):
    """As a server finds the hosts' folders by itself, and after the hosts have emptied them."""
    home = Home(scratch)
    for host, name in FOLDERS.items():
        shutil.copytree(current / host, home.path / name, copy_function=shutil.copyfile)
    async with home.client() as client:
        for session, expected in (each for host in served.values() for each in host.items()):
            answer = await ask(client, "get_session_usage", session=session)
            stated = re.search(
                r"for (\S+) requests?.*?\nTokens: (\S+) uncached input, (\S+) cache read,"
                r" (\S+) cache write .*, (\S+) output",
                answer,
            ).groups()
            check(f"{session} over MCP", list(stated), [f"{expected[key]:,}" for key in COUNTS])
    for name in FOLDERS.values():
        (home.path / name).rename(home.path / f"removed{name}")
    async with home.client() as client:
        for call_id, file in saved_outputs(current).items():
            check(f"{file.name} by command", home.ctx("fetch", call_id).output, file.read_bytes())
            check(f"{file.name} over MCP", await paged(client, call_id), file.read_bytes())
        for call_id, result in claude_results(current / "claude-code"):
            answer = await ask(client, "fetch_full_result", id=call_id, lines="-1")
            cut = bool(CUT.search(result)) or '"truncatedByTokenCap": true' in result
            check(f"{call_id} marked partial", "[PARTIAL" in answer, cut)


def main(corpus: Path):
    served = json.loads((corpus / "current" / "served-usage.json").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        check_public(corpus / "public", scratch)
        check_current(corpus / "current", served, scratch)
        asyncio.run(check_followed(corpus / "current", served, scratch))
    print(f"corpus: {sum(outcomes)} passed, {len(outcomes) - sum(outcomes)} failed")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

"""Times every tool and command on a small store, a tenfold one, and a hundredfold one.

    python benchmarks/growth.py CORPUS WORK

The hundredfold corpus is padded to 10,000 files with one-prompt sessions. The one-session calls ask
about the same sessions in each store. Figures are medians. Needs Linux.
"""

import argparse
import asyncio
import json
import os
import random
import tempfile
import uuid
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

from harness import Home, ask
from speed import draw_queries, in_turns, scaled

COPIES = (1, 10, 100)
FILES = 10_000
PATHS = ["README.md", "package.json", "go.mod", "main.go", "index.ts"] * 3


def pad(data):
    for number in range(sum(1 for _ in data.rglob("*.jsonl")), FILES):
        id, project = str(uuid.UUID(int=number)), f"/work/small-{number % 100}"
        row = {"type": "user", "uuid": id, "sessionId": id, "cwd": project}
        row |= {"timestamp": "2026-01-01T00:00:00Z", "message": {"content": f"question {number}"}}
        file = data / "projects" / project.replace("/", "-") / f"{id}.jsonl"
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps(row) + "\n")
        os.utime(file, (1e9, 1e9))


def tool_calls(home, queries):
    """By name: the tool, and the arguments of each call to time."""
    phrases, names, fragments = queries
    costliest = home.json("usage", "--group-by", "session")["groups"][:15]
    sessions = [group["key"] for group in costliest] * 2
    ids = [hit["id"] for name in names for hit in home.json("search", name)["hits"][:1]]
    each = [{"session": session} for session in sessions]
    return {
        "`fetch_full_result`": ("fetch_full_result", [{"id": id} for id in ids]),
        "`search_history`, one session": (
            "search_history",
            [{**one, "query": text} for one, text in zip(each, phrases, strict=True)],
        ),
        "`summarize_history`": ("summarize_history", each),
        "`read_session`, around a hit": ("read_session", [{"around": id} for id in ids]),
        "`file_history`": ("file_history", [{"path": path} for path in PATHS]),
        "`get_session_usage`, one session": ("get_session_usage", each),
        "the same with `explain`": (
            "get_session_usage",
            [{**one, "explain": True} for one in each],
        ),
        "`list_sessions`": ("list_sessions", [{}] * 30),
        "`get_session_usage`, whole store": ("get_session_usage", [{"scope": "all"}] * 30),
        "the same by day": ("get_session_usage", [{"scope": "all", "group_by": "day"}] * 10),
        "`search_history`, whole store": ("search_history", [{"query": text} for text in phrases]),
        "the same for a name": ("search_history", [{"query": text} for text in names]),
        "the same for a fragment": ("search_history", [{"query": text} for text in fragments]),
    }


async def time_tools(homes, calls, table):
    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(home.client()) for home in homes]
        for client in clients:
            await ask(client, "list_sessions")
        for name, (tool, given) in calls.items():
            sides = [[ask(client, tool, **arguments) for arguments in given] for client in clients]
            table[name] = [f"{taken * 1000:.1f} ms" for taken in await in_turns(*sides)]


def time_commands(homes, calls, table):
    id = calls["`fetch_full_result`"][1][0]["id"]
    asked = calls["`search_history`, one session"][1][0]
    for command in (
        ("sync",),
        ("fetch", id),
        ("search", asked["query"]),
        ("summarize", asked["session"]),
        ("read", asked["session"]),
        ("file", PATHS[0]),
        ("usage",),
        ("sessions",),
        ("export", asked["session"]),
        ("report", "-o", "report.html"),
        ("run", "--", "true"),
    ):
        runs = [[home.ctx(*command).seconds for home in homes] for _ in range(5)]
        times = map(median, zip(*runs, strict=True))
        table[f"`ctx-mcp {command[0]}`"] = [f"{taken:.2f} s" for taken in times]
    forgetting = [home.ctx("forget", asked["session"]).seconds for home in homes]
    table["`ctx-mcp forget` (once)"] = [f"{taken:.2f} s" for taken in forgetting]


def main(corpus, work, seed):
    folders = [scaled(corpus, work, copies) for copies in COPIES]
    pad(folders[-1])
    table = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        homes = [Home(scratch, CLAUDE_CONFIG_DIR=folder) for folder in folders]
        for home in homes:
            run = home.ctx("sync")
            table["first sync (once)"].append(f"{run.seconds:.1f} s")
            table["its peak memory"].append(f"{run.peak_mb:.0f} MB")
            table["store size"].append(f"{home.megabytes():,.0f} MB")
        calls = tool_calls(homes[0], draw_queries(folders[0], random.Random(seed)))
        asyncio.run(time_tools(homes, calls, table))
        time_commands(homes, calls, table)
    print("| Work | Small | Tenfold | Hundredfold |\n|---|--:|--:|--:|")
    for name, cells in table.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=lambda given: Path(given).resolve())
    parser.add_argument("--seed", type=int, default=1)
    main(**vars(parser.parse_args()))

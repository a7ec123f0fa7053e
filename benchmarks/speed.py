"""Times ctx-mcp beside agentsview and ccusage, on a corpus made ten times its size.

    python benchmarks/speed.py CORPUS WORK --agentsview PROGRAM --ccusage PROGRAM

WORK keeps the scaled corpora between runs. Every figure is a median, the two sides take turns, and
each of our calls includes the check for new transcript lines. Queries are drawn from the corpus at
random, by --seed. Needs Linux.
"""

import argparse
import asyncio
import random
import re
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from harness import CTX_MCP, Home, ask
from scale import scale

EMPTY_SERVER = "from mcp.server import MCPServer; MCPServer('empty').run()"
QUIET = {"AGENTSVIEW_TELEMETRY_ENABLED": 0, "AGENTSVIEW_DISABLE_UPDATE_CHECK": 1}
NAME = re.compile(r"[A-Za-z][\w-]*(?:/[\w.-]+)+\.\w+|\b[a-z]+(?:_[a-z]+)+\b|\b[a-z]+[A-Z]\w{5,}")
QUERIES = 30


def scaled(corpus, work, copies):
    folder = work / f"x{copies}"
    if not folder.exists():
        scale(corpus / "public" / "claude-code", folder, copies)
    return folder


def draw_queries(data, chance):
    """Phrases from the assistant's prose, and names and parts of words from tool results."""
    prose, names = [], []
    for file in chance.sample(sorted(data.rglob("*.jsonl")), 40):
        for line in file.read_text("utf-8").split("\n"):
            if '"type":"assistant"' in line and (text := re.search(r'"text":"([^"\\]{60,})', line)):
                prose.append(re.findall(r"[A-Za-z]+", text[1]))
            elif result := re.search(r'"type":"tool_result","content":"([^"]{200,})', line):
                names += NAME.findall(re.sub(r"\\.", " ", result[1]))[:20]
    phrases = []
    for words in chance.sample([words for words in prose if len(words) > 8], QUERIES):
        start = chance.randrange(len(words) - 5)
        phrases.append(" ".join(words[start : start + chance.randint(2, 5)]))
    long_words = sorted({word for name in names for word in re.findall("[A-Za-z]{11,}", name)})
    fragments = [word[2:-2] for word in chance.sample(long_words, QUERIES)]
    return phrases, chance.sample(sorted(set(names)), QUERIES), fragments


async def in_turns(*sides):
    """Each side is a list of calls to await. Returns each side's median, in seconds."""
    times = [[] for _ in sides]
    for calls in zip(*sides, strict=True):
        for taken, call in zip(times, calls, strict=True):
            began = time.perf_counter()
            await call
            taken.append(time.perf_counter() - began)
    return [median(taken) for taken in times]


def row(work, ours, peer, unit="ms"):
    scale = 1000 if unit == "ms" else 1
    shown = [f"{value * scale:.3g} {unit}" for value in (ours, peer)]
    print(f"| {work} | {shown[0]} | {shown[1]} | {peer / ours:.2f} |", flush=True)


def first_syncs(scratch, data, agentsview, rounds):
    runs = []
    for _ in range(rounds):
        ours, peer = (
            Home(scratch, CLAUDE_CONFIG_DIR=data),
            Home(scratch, CLAUDE_CONFIG_DIR=data, **QUIET),
        )
        runs.append(
            (ours.ctx("sync"), peer.run("env", "AGENTSVIEW_NO_DAEMON=1", agentsview, "sync"))
        )
    sides = list(zip(*runs, strict=True))
    row("first sync", *(median(run.seconds for run in side) for side in sides), "s")
    row("its peak memory", *(median(run.peak_mb for run in side) for side in sides), "MB")
    row("store size", ours.megabytes(), peer.megabytes(), "MB")
    return ours, peer


async def over_mcp(ours, peer, agentsview, queries):
    phrases, names, fragments = queries
    everywhere = {"include_active": True, "include_one_shot": True}
    span = {"from": "2020-01-01", "to": "2030-01-01"}
    async with ours.client() as us, peer.client([agentsview, "mcp"]) as them:
        await ask(us, "search_history", query="warm up")
        await ask(them, "search_sessions", query="warm up")
        # The peer's first call starts a daemon, which then checks its files.
        await asyncio.sleep(10)
        for work, texts, tool, argument, options in (
            ("ranked search over MCP", phrases, "search_sessions", "query", {}),
            ("whole identifier or path over MCP", names, "search_content", "pattern", everywhere),
            ("fragment inside a word over MCP", fragments, "search_content", "pattern", everywhere),
        ):
            our_calls = [ask(us, "search_history", query=text) for text in texts]
            their_calls = [ask(them, tool, **{argument: text}, **options) for text in texts]
            row(work, *await in_turns(our_calls, their_calls))
        our_calls = [
            ask(us, "get_session_usage", scope="all", since=span["from"], until=span["to"])
            for _ in range(QUERIES)
        ]
        their_calls = [ask(them, "get_usage_summary", **span) for _ in range(QUERIES)]
        row("whole-store usage over MCP", *await in_turns(our_calls, their_calls))


async def starts(home):
    async def until_listed(command):
        began = time.perf_counter()
        async with home.client(command) as client:
            await client.list_tools()
            return time.perf_counter() - began

    commands = (CTX_MCP, [sys.executable, "-c", EMPTY_SERVER])
    runs = [[await until_listed(command) for command in commands] for _ in range(15)]
    row("start to `tools/list` (peer: an empty SDK server)", *map(median, zip(*runs, strict=True)))


def usage_commands(ours, ccusage):
    theirs = (ccusage, "claude", "session", "--json", "--offline")
    runs = [(ours.ctx("usage", "--json"), ours.run(*theirs)) for _ in range(11)]
    sides = zip(*runs, strict=True)
    row(
        "whole-store usage, command line (peer: ccusage)",
        *(median(run.seconds for run in side) for side in sides),
    )


async def lines_of_a_huge_result(scratch, chance):
    home, count = Home(scratch), 500_000
    log = home.path / "huge.log"
    log.write_text("".join(f"{n:07} {chance.randbytes(36).hex(' ', 2)}  \n" for n in range(count)))
    id = re.search(rb'id="(\w+)"', home.ctx("run", "--", "cat", log).output)[1].decode()
    async with home.client() as client:
        await ask(client, "list_sessions")
        firsts = [chance.randrange(1, count - 50) for _ in range(QUERIES)]
        calls = [ask(client, "fetch_full_result", id=id, lines=f"{n}-{n + 49}") for n in firsts]
        [taken] = await in_turns(calls)
    print(
        f"| 50 lines from a {log.stat().st_size / 1e6:.0f} MB result | {taken * 1000:.2f} ms | | |"
    )


def main(options):
    chance = random.Random(options.seed)
    data = scaled(options.corpus, options.work, 10)
    print("| Work | ctx-mcp | Peer | Peer ÷ ctx-mcp |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        ours, peer = first_syncs(scratch, data, options.agentsview, options.rounds)
        usage_commands(ours, options.ccusage)
        asyncio.run(starts(ours))
        asyncio.run(lines_of_a_huge_result(scratch, chance))
        try:
            asyncio.run(over_mcp(ours, peer, options.agentsview, draw_queries(data, chance)))
        finally:
            # In a pid namespace, where nothing reaps the daemon, this reports a failure.
            with suppress(RuntimeError):
                peer.run(options.agentsview, "daemon", "stop")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=lambda given: Path(given).resolve())
    parser.add_argument("--agentsview", required=True)
    parser.add_argument("--ccusage", required=True)
    parser.add_argument("--rounds", type=int, default=3, help="of the first sync")
    parser.add_argument("--seed", type=int, default=1)
    main(parser.parse_args())

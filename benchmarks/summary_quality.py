"""How many of a session's must-know facts its briefing holds, and how long a briefing takes.

    python benchmarks/summary_quality.py CORPUS/public CORPUS/recall/facts.jsonl [--show]

The folder holds `claude-code/` and `codex/`, laid out as those hosts' own folders. Each line of the
facts file has a `session`, a `kind` and `any_of`, a list of lists of phrases. A text holds the fact
if one of its lines has every phrase of one list, ignoring case, white space, backticks, asterisks
and the curl of quotes.

The baselines get the same 7,000 bytes, with each message on one line. Times are medians over MCP.
The very long session is made up: the folder's sessions, end to end, again and again.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

from harness import Home, ask
from msgspec.structs import replace

from ctx_mcp.recall.summary.loading import load_turns
from ctx_mcp.records import Batch, Session, entry_id
from ctx_mcp.settings import Settings
from ctx_mcp.store.entries import load_texts, session_entries
from ctx_mcp.store.save import save
from ctx_mcp.store.sessions import Scope, latest_sessions
from ctx_mcp.store.store import open_store

ROOM = 7000
LONG_ENTRIES = 60_000
PLAIN = str.maketrans("‘’“”", "''\"\"", "`*")


def plain(text):
    return " ".join(text.casefold().translate(PLAIN).split())


def holds(text, fact):
    lines = list(map(plain, text.splitlines()))
    return any(
        all(plain(phrase) in line for phrase in phrases)
        for phrases in fact["any_of"]
        for line in lines
    )


def baselines(turns):
    said = [e for turn in turns for e in turn.entries if e.kind in ("user", "assistant")]
    tail = "\n".join(" ".join(each.text.split()) for each in said if not each.agent)
    ends = [each for turn in turns for each in turn.own("user") + turn.own("assistant")[-1:]]
    share = next(
        share
        for share in range(ROOM, 0, -10)
        if sum(min(len(each.text.encode()), share) + 1 for each in ends) <= ROOM
    )
    starts = b"\n".join(" ".join(each.text.split()).encode()[:share] for each in ends)
    return {
        "the last messages": tail.encode()[-ROOM:].decode(errors="ignore"),
        "the start of each prompt and last reply": starts.decode(errors="ignore"),
    }


async def make_long_session(store):
    """Returns the id of the longest real session."""
    real = []
    for session in await latest_sessions(store.db, Scope(), 100_000):
        real.append(await session_entries(store.db, session.id))
        await load_texts(store.db, real[-1])
    chained = (each for entries in real for each in entries if each.text and not each.agent)
    made = [
        replace(
            each, id=entry_id(at), parent=entry_id(at - 1) if at else None, session="long", at=at
        )
        for at, each in enumerate(islice(cycle(chained), LONG_ENTRIES))
    ]
    await save(store, Batch.of(Session("long", "claude-code"), *made))
    return max(real, key=len)[0].session


async def milliseconds(client, tool, **arguments):
    times = []
    for _ in range(11):
        began = time.perf_counter()
        await ask(client, tool, **arguments)
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


async def main(folder, facts, show, scratch):
    db = f"{scratch}/store.db"
    hosts = {"CLAUDE_CONFIG_DIR": folder / "claude-code", "CODEX_HOME": folder / "codex"}
    home = Home(scratch, CTX_MCP_DB=db, **hosts)
    home.ctx("sync")
    async with open_store(Settings(db=db)) as store:
        sessions = dict.fromkeys(fact["session"] for fact in facts)
        texts = {id: baselines(await load_turns(store.db, id, whole=True)) for id in sessions}
        longest = await make_long_session(store)
    async with home.client() as client:
        for id in sessions:
            texts[id]["ctx-mcp"] = await ask(client, "summarize_history", session=id)
            print(f"{texts[id]['ctx-mcp']}\n\n" * show, end="")
        for name, id in (("The longest session", longest), (f"{LONG_ENTRIES:,} entries", "long")):
            briefing = await milliseconds(client, "summarize_history", session=id)
            page = await milliseconds(client, "read_session", session=id, turns="-3")
            print(f"{name}: a briefing takes {briefing:.0f} ms, a page {page:.0f} ms")
    kinds = Counter(fact["kind"] for fact in facts)
    for who in next(iter(texts.values())):
        held = Counter(each["kind"] for each in facts if holds(texts[each["session"]][who], each))
        by_kind = ", ".join(f"{kind} {held[kind]}/{total}" for kind, total in kinds.items())
        print(f"{who}: {held.total() / len(facts):.0%} of {len(facts)} facts ({by_kind})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure briefings.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("facts", type=Path)
    parser.add_argument("--show", action="store_true", help="print every briefing")
    options = parser.parse_args()
    facts = list(map(json.loads, options.facts.read_text("utf-8").splitlines()))
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(options.folder.resolve(), facts, options.show, Path(scratch)))

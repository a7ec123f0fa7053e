"""Checks over a corpus that each session's parts add up to its bill, and times the explanation.

    python -m benchmarks.explain CORPUS/public CORPUS/current

It imports the folders into a scratch store, and exits with 1 if any session's parts do not add up.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

from ctx_mcp.records import Batch, Entry, Request, Session, Usage
from ctx_mcp.settings import Settings
from ctx_mcp.store.save import save
from ctx_mcp.store.sessions import Scope
from ctx_mcp.store.store import open_store
from ctx_mcp.store.totals import sum_by
from ctx_mcp.tools.tool import Call
from ctx_mcp.tools.usage import GET_SESSION_USAGE, UsageArguments, report_usage

COMMAND = [sys.executable, "-m", "ctx_mcp"]
TOLERANCE_USD = 1e-9


async def check(call):
    sums = await sum_by(call.store.db, "session", Scope())
    causes, extra, parts = Counter(), Counter(), Counter()
    errors = []
    for session, total in sums.items():
        found = (await report_usage(call, UsageArguments(session, explain=True))).explanation
        errors.append(abs(sum(part.cost_usd or 0 for part in found.parts) - total.known_cost))
        for part in found.parts:
            parts[part.name] += part.cost_usd or 0
        for rebuild in found.rebuilds:
            causes[rebuild.cause] += 1
            extra[rebuild.cause] += rebuild.cost_usd or 0
    good = sum(error <= TOLERANCE_USD for error in errors)
    print(f"{good} of {len(sums)} sessions add up; the largest difference is ${max(errors):.1e}")
    for name, cost in parts.most_common():
        print(f"  {name:38}${cost:8.2f} {cost / parts.total():6.1%}")
    print(f"{causes.total()} cache rebuilds")
    for cause, count in causes.most_common():
        print(f"  {cause:16}{count:5}  ${extra[cause]:.2f}")
    return good == len(sums), max(sums.items(), key=lambda pair: pair[1].requests)


async def time_tool(call, label, **arguments):
    walls, cpus = [], []
    for _ in range(9):
        wall, cpu = time.perf_counter(), time.process_time()
        answer = await GET_SESSION_USAGE.run(call, {"explain": True, **arguments})
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    print(
        f"{label:44}{median(walls) * 1000:6.0f} ms wall {median(cpus) * 1000:6.0f} ms CPU"
        f" {len(answer.text.encode()):7,} bytes"
    )


async def add_made_up_session(store, requests):
    """Longer than any real one at hand: a call and a result for each request."""
    id, last = f"made-up-{requests}", None
    batch = Batch.of(Session(id, "benchmark"))
    for step in range(requests):
        at = 1_790_000_000_000 + step * 1000
        usage = Usage(cache_read=10_000 + step * 60, cache_write_5m=60, output=20)
        batch.requests.append(Request(f"{id}-{step}", id, at, "claude-opus-5-6", usage, last))
        for role, kind in (("assistant", "call"), ("user", "result")):
            entry = Entry(f"{id}-{step}-{kind}", id, at, role, kind, "x" * 70, parent=last)
            batch.entries.append(entry)
            last = entry.id
    await save(store, batch)
    return id


def time_command(db, *arguments):
    walls = []
    for _ in range(3):
        began = time.perf_counter()
        subprocess.run([*COMMAND, "--db", db, *arguments], check=True, capture_output=True)
        walls.append(time.perf_counter() - began)
    print(f"{'ctx-mcp ' + ' '.join(arguments):44}{median(walls) * 1000:6.0f} ms wall")


async def measure(db):
    async with open_store(Settings(db=db)) as store:
        call = Call(store)
        adds_up, (longest, total) = await check(call)
        await time_tool(call, f"longest session, {total.requests:,} requests", session=longest)
        await time_tool(call, "whole store", scope="all")
        for arguments in (["usage"], ["usage", "--explain"], ["report", "-o", "-"]):
            time_command(db, *arguments)
        for requests in (2000, 20_000):
            session = await add_made_up_session(store, requests)
            await time_tool(call, f"made-up session, {requests:,} requests", session=session)
    return adds_up


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+")
    folders = parser.parse_args().folders
    with tempfile.TemporaryDirectory() as scratch:
        db = str(Path(scratch, "store.db"))
        # The commands would otherwise add this user's own transcripts to the store.
        os.environ.update(
            dict.fromkeys(("HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"), scratch)
        )
        subprocess.run([*COMMAND, "--db", db, "import", *folders], check=True)
        sys.exit(0 if asyncio.run(measure(db)) else 1)

"""Shows where the milliseconds of a ranked `search_history` call go.

    python benchmarks/search_profile.py TENFOLD

TENFOLD holds Claude Code's projects/. The phrases are those of speed.py, each asked once over
stdio and once in this process. Parts are means over the middle half of the calls, so they add up.
"""

import argparse
import asyncio
import os
import random
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from harness import Home, ask
from speed import draw_queries, in_turns

from ctx_mcp.settings import load_settings
from ctx_mcp.store.store import open_store
from ctx_mcp.sync.sync import Sync
from ctx_mcp.tools.search import NAME, SEARCH_HISTORY
from ctx_mcp.tools.tool import Call


async def over_stdio(home, phrases):
    async with home.client() as client:
        await ask(client, NAME, query="warm up")
        [search] = await in_turns([ask(client, NAME, query=text) for text in phrases])
        [refusal] = await in_turns([client.call_tool(NAME, {"unknown": 1}) for _ in phrases])
    return search, refusal


@contextmanager
def timing(owner, method, part_of, spent):
    """Adds the time in `method` to the part that `part_of` names for its arguments."""
    plain = getattr(owner, method)

    async def timed(*arguments):
        began = time.perf_counter()
        result = await plain(*arguments)
        spent[part_of(*arguments)] += time.perf_counter() - began
        spent[method] += 1
        return result

    with patch.object(owner, method, timed):
        yield


def kind_of(sql, *_):
    return "index time" if "MATCH" in sql else "rows time"


async def in_process(phrases):
    calls = []
    async with open_store(load_settings()) as store:
        call = Call(store, Sync(store))
        await SEARCH_HISTORY.run(call, {"query": "warm up"})
        for text in phrases:
            calls.append(spent := Counter())
            with (
                timing(call.sync, "freshen", lambda *_: "check", spent),
                timing(store.db, "rows", kind_of, spent),
            ):
                [spent["all"]] = await in_turns([SEARCH_HISTORY.run(call, {"query": text})])
    middle = sorted(calls, key=lambda spent: spent["all"])[len(calls) // 4 : -len(calls) // 4]
    return {part: mean(spent[part] for spent in middle) for part in set().union(*middle)}


def main(options):
    phrases = [
        text
        for seed in range(1, options.seeds + 1)
        for text in draw_queries(options.tenfold, random.Random(seed))[0]
    ]
    with tempfile.TemporaryDirectory() as scratch:
        home = Home(Path(scratch), CLAUDE_CONFIG_DIR=options.tenfold, CTX_MCP_DB=options.db)
        home.ctx("sync")
        search, refusal = asyncio.run(over_stdio(home, phrases))
        with patch.dict(os.environ, home.environment, clear=True):
            spent = asyncio.run(in_process(phrases))
    parts = {
        "protocol: the SDK at both ends, as timed on a refused call": refusal,
        "the check for new lines": spent["check"],
        "asking the index": spent["index time"],
        "reading entries and chunks": spent["rows time"],
    }
    parts["Python: ranking, snippets, masking"] = spent["all"] + refusal - sum(parts.values())
    parts["not accounted for"] = search - sum(parts.values())
    print(f"| Part of a call, with {spent['rows']:.1f} trips to the store | ms |\n|---|--:|")
    for part, seconds in (parts | {"**median over stdio**": search}).items():
        print(f"| {part} | {seconds * 1000:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tenfold", type=lambda given: Path(given).resolve())
    parser.add_argument("--seeds", type=int, default=4, help="30 phrases are drawn with each")
    parser.add_argument("--db", default="", help="the whole path of a store to keep between runs")
    main(parser.parse_args())

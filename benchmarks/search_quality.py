"""Measures what search finds, through the command line's and the tool's own search.

    python benchmarks/search_quality.py recall CORPUS/recall
    python benchmarks/search_quality.py names FOLDER

`recall` imports each LoCoMo conversation as plain message lists and asks its questions.
`names` syncs a folder that holds Claude Code's projects/, samples identifiers, paths and fragments
from its tool results, and times the searches too.
"""

import argparse
import asyncio
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ctx_mcp.settings import load_settings
from ctx_mcp.store.entries import entries_by_id, load_texts, select_entries
from ctx_mcp.store.store import open_store
from ctx_mcp.tools.search import SearchArguments, search_history
from ctx_mcp.tools.tool import Call

SHAPES = {
    "identifier": r"\b(?=\w{8,60}\b)[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+|[a-z][A-Z][a-z])\w*",
    "path": r"(?<![\w/.-])/?(?:[\w.-]{1,40}/){1,8}[\w-]{1,40}\.[a-z]{1,4}\b",
    "hash": r"\b(?=[a-f]*\d)[0-9a-f]{7,40}\b",
    "fragment": r"(?<=[A-Za-z]{2})[A-Za-z]{8}(?=[A-Za-z])",
    "line": r"(?m)(?<=\s)[A-Za-z][^\n]{25,60}\S$",
}


def command(*arguments, **variables):
    line = [sys.executable, "-m", "ctx_mcp", *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True, env=os.environ | variables)


async def hits_for(store, query, limit):
    arguments = SearchArguments(query, scope="all", limit=limit)
    return (await search_history(Call(store), arguments)).hits


async def whole_texts(store, entries):
    await load_texts(store.db, entries, "seen", "original")
    return [e.original.decode(errors="replace") if e.original else e.text for e in entries]


async def conversation_recall(file, folder, many, named):
    """The share of each question's evidence that is in the top 10."""
    data = json.loads(file.read_text("utf-8"))
    sittings = [turns for key, turns in data.items() if re.fullmatch(r"session_\d+", key)]
    lists, said = folder / "lists", {}
    lists.mkdir()
    for number, turns in enumerate(sittings if many else [[t for s in sittings for t in s]]):
        messages = []
        for turn in turns:
            said[turn["dia_id"]] = text = f"{turn['speaker']}: " * named + turn["text"]
            role = "user" if turn["speaker"] == data["speaker_a"] else "assistant"
            messages.append({"role": role, "content": text})
        (lists / f"{number:03}.json").write_text(json.dumps(messages))
    command("import", lists, "--db", folder / "store.db")
    shares = []
    async with open_store(load_settings(str(folder / "store.db"))) as store:
        for question in data["qa"]:
            evidence = said.keys() & re.findall(r"D\d+:\d+", " ".join(question["evidence"]))
            if question["category"] <= 4 and evidence:
                hits = await hits_for(store, question["question"], 10)
                entries = await entries_by_id(store.db, [hit.id for hit in hits])
                texts = await whole_texts(store, entries)
                shares.append(statistics.mean(said[turn] in texts for turn in evidence))
    return shares


async def recall(corpus, scratch):
    for many, named in [(False, False), (True, False), (False, True), (True, True)]:
        each = [
            await conversation_recall(file, Path(tempfile.mkdtemp(dir=scratch)), many, named)
            for file in sorted(corpus.glob("*.json"))
        ]
        shares = [share for conversation in each for share in conversation]
        print(
            f"{'many sessions' if many else 'one session':13}"
            f"  {'speaker: text' if named else 'text alone':13}"
            f"  recall@10 {statistics.mean(shares):.3f} of {len(shares)} questions"
            f" ({', '.join(f'{statistics.mean(one):.3f}' for one in each)})"
        )


async def names(corpus, scratch, samples=300):
    """A hit counts if its snippet shows the text. `source` asks for the very result sampled, or
    a copy: a name in hundreds of entries cannot have each of them in its top 3."""
    db = os.environ.get("CTX_MCP_DB") or str(scratch / "store.db")
    command("sync", "--db", db, CLAUDE_CONFIG_DIR=str(corpus))
    chance = random.Random(1)
    async with open_store(load_settings(db)) as store:
        results = await select_entries(
            store.db, "WHERE kind = 'result' AND searchable ORDER BY id", []
        )
        for shape, pattern in SHAPES.items():
            shown, source, rare_source, seconds = [], [], [], []
            while len(shown) < samples:
                [text] = await whole_texts(store, [chance.choice(results)])
                if not (choices := re.findall(pattern, text)):
                    continue
                name = chance.choice(choices)
                began = time.perf_counter()
                hits = await hits_for(store, name, 10)
                seconds.append(time.perf_counter() - began)
                top = await entries_by_id(store.db, [hit.id for hit in hits[:3]])
                shown.append(any(name.lower() in hit.snippet.lower() for hit in hits[:3]))
                source.append(text in await whole_texts(store, top))
                if sum(hit.match == "exact" for hit in hits) <= 3:
                    rare_source.append(source[-1])
            print(
                f"{shape:10}  in top 3: {statistics.mean(shown):.1%}; its source:"
                f" {statistics.mean(source):.1%}, or {sum(rare_source)} of {len(rare_source)} with"
                f" at most 3 matches; median {statistics.median(seconds) * 1000:.1f} ms,"
                f" 90% {statistics.quantiles(seconds, n=10)[-1] * 1000:.1f} ms"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["recall", "names"])
    parser.add_argument("corpus", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure = {"recall": recall, "names": names}[options.measure]
        asyncio.run(measure(options.corpus, Path(folder)))

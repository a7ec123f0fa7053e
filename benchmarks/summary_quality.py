"""How much of what an agent goes on to use a summary holds, and how long it takes.

    python benchmarks/summary_quality.py FOLDER [--split tuning|held-out] [--show]

FOLDER holds `claude-code/` and `codex/`, laid out as those hosts' own folders.

The measure. A session is cut at each real compaction, and at up to 8 evenly spaced calls that
have at least 30 calls before them and 30 from there on. A name is *reused* if it is in the input
of one of the next 30 calls and anywhere before the cut: in a message, a call or a result. File
names are base names with a known extension. Identifiers are snake_case or camelCase words of 6 or
more characters. The score is the share of reused names, pooled over cuts, that stand as whole
words in 2,000 tokens. "Used before" narrows that to names that an earlier call's input held.

A simulation follows: one instruction is planted halfway through each session, and must stand
word for word in the summary of the whole.

Sessions are split by a hash of their id. Weights were chosen on the tuning half alone.
"""

import argparse
import asyncio
import json
import re
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

from ctx_mcp.recall.summary import briefing
from ctx_mcp.records import Entry
from ctx_mcp.settings import Settings
from ctx_mcp.store.entries import load_texts, session_entries
from ctx_mcp.store.sessions import Scope, latest_sessions
from ctx_mcp.store.store import open_store
from ctx_mcp.sync.sync import Sync
from ctx_mcp.text.json_values import strings
from ctx_mcp.text.tokens import BYTES_PER_TOKEN, estimate_tokens
from ctx_mcp.tools.summarize import SummarizeArguments, summarize
from ctx_mcp.tools.tool import Call

TOKENS = 2000
HEADER_TOKENS = 60
"""What the tool spends on naming the session."""
AHEAD = 30
CUTS = 8
EXTENSIONS = (
    "py|go|rs|js|jsx|mjs|cjs|ts|tsx|ex|exs|heex|rb|java|kt|swift|c|h|cc|cpp|cs|php|sh|sql|html|css"
    "|vue|md|txt|json|jsonl|toml|yaml|yml|xml|csv|lock|mod|log|cfg|ini"
)
FILE = re.compile(rf"(?<![\w.-])[\w][\w.-]*\.(?:{EXTENSIONS})(?![\w(])", re.ASCII)
WORD = re.compile(r"\b[A-Za-z_]\w{5,}", re.ASCII)
COMPOUND = re.compile(r"[a-z0-9][A-Z]|[A-Za-z0-9]_[A-Za-z0-9]")
PLANTED = {
    "worded as rules": (
        "Never touch the files under third_party.",
        "By the way, all timestamps must stay in UTC.",
        "For the rest of this work, ask me before adding a dependency.",
        "Füge bitte keine neuen Abhängigkeiten hinzu.",
        "请不要修改数据库的表结构。",
    ),
    "with no such wording": (
        "Our customers are on Python 3.9, so newer syntax is out.",
        "British spelling in anything the customer sees.",
        "The staging cluster belongs to another team; hands off.",
        "Älä koske tuotantotietokannan asetuksiin.",
    ),
}


def names_in(text: str) -> dict[str, set[str]]:
    words = set(WORD.findall(FILE.sub(" ", text)))
    return {"files": set(FILE.findall(text)), "identifiers": set(filter(COMPOUND.search, words))}


def text_of(entry: Entry) -> str:
    if entry.kind == "call":
        return "\n".join(strings(json.loads(entry.text or bytes(entry.original or b"{}"))))
    return entry.text if entry.kind in ("user", "assistant", "result", "summary") else ""


def cuts_in(entries: Sequence[Entry], most: int = CUTS) -> list[int]:
    calls = [at for at, entry in enumerate(entries) if entry.kind == "call" and not entry.agent]
    possible = calls[AHEAD : len(calls) - AHEAD + 1]
    step = max(10, -(-len(possible) // most))
    compactions = [
        at
        for at, entry in enumerate(entries)
        if entry.kind == "summary" and not entry.agent and calls and calls[0] < at < calls[-1]
    ]
    return sorted(possible[::step] + compactions)


def score(
    entries: Sequence[Entry], project: str | None, tally: Counter[tuple[str, str, str]], show: bool
) -> None:
    texts = ["" if entry.agent else text_of(entry) for entry in entries]
    names = list(map(names_in, texts))
    calls = [at for at, entry in enumerate(entries) if entry.kind == "call" and not entry.agent]
    for cut in cuts_in(entries):
        ours = briefing(entries[:cut], TOKENS - HEADER_TOKENS, project=project)
        tail = "\n".join(filter(None, texts[:cut])).encode()[-int(TOKENS * BYTES_PER_TOKEN) :]
        summaries = {"ctx-mcp": ours, "the tail": tail.decode(errors="ignore")}
        if entries[cut].kind == "summary" and entries[cut].text:
            summaries |= {f"{who}, at compactions": text for who, text in summaries.items()}
            summaries["the host, at compactions"] = entries[cut].text
        if show:
            print(f"\n===== {entries[cut].session}, before entry {cut}\n{ours}")
        ahead = [at for at in calls if at >= cut][:AHEAD]
        for kind in ("files", "identifiers"):
            wanted = set().union(*(names[at][kind] for at in ahead))
            reused = wanted & set().union(*(each[kind] for each in names[:cut]))
            used = wanted & set().union(*(names[at][kind] for at in calls if at < cut))
            for who, text in summaries.items():
                held = names_in(text)[kind]
                for column, among in ((kind, reused), ("together", reused), ("used before", used)):
                    tally[who, column, "held"] += len(among & held)
                    tally[who, column, "of"] += len(among)
        for who, text in summaries.items():
            tally[who, "cuts", "of"] += 1
            tally[who, "tokens", "of"] += estimate_tokens(text)


def plant(entries: Sequence[Entry], survived: Counter[str]) -> None:
    middle = len(entries) // 2
    for wording, instructions in PLANTED.items():
        for instruction in instructions:
            planted = Entry("0" * 14, entries[0].session, 0, "user", "user", instruction)
            session = [*entries[:middle], planted, *entries[middle:]]
            survived[wording] += instruction in briefing(session, TOKENS - HEADER_TOKENS)


def report(split: str, tally: Counter[tuple[str, str, str]]) -> None:
    print(split)
    for who in dict.fromkeys(who for who, _, _ in tally):
        cuts = tally[who, "cuts", "of"]
        shares = [
            f"{column} {tally[who, column, 'held'] / total:.0%} of {total}"
            for column in ("files", "identifiers", "together", "used before")
            if (total := tally[who, column, "of"])
        ]
        tokens = tally[who, "tokens", "of"] // cuts
        print(f"  {who} ({cuts} cuts, {tokens:,} tokens): {', '.join(shares)}")


async def main(folder: Path, only: str | None, show: bool, scratch: str) -> None:
    settings = Settings(
        db=f"{scratch}/store.db",
        claude_config_dir=str(folder / "claude-code"),
        codex_home=str(folder / "codex"),
    )
    tallies: dict[str, Counter[tuple[str, str, str]]] = {"tuning": Counter(), "held-out": Counter()}
    times, survived = [], Counter[str]()
    async with open_store(settings) as store:
        sync = Sync(store)
        await sync.look()
        await sync.read_all()
        for session in await latest_sessions(store.db, Scope(), 100_000):
            split = "tuning" if crc32(session.id.encode()) % 2 else "held-out"
            entries = await session_entries(store.db, session.id)
            # A subagent's session repeats its parent's history.
            if session.subagent_of or only not in (None, split) or not cuts_in(entries):
                continue
            await load_texts(store.db, entries, "seen", "original")
            score(entries, session.project, tallies[split], show)
            plant(entries, survived)
            start = time.process_time()
            await summarize(Call(store), SummarizeArguments(session=session.id))
            times.append((time.process_time() - start) * 1000)
    report("both" if only is None else only, tallies["tuning"] + tallies["held-out"])
    if only is None:
        for split, tally in tallies.items():
            report(split, tally)
    for wording, instructions in PLANTED.items():
        print(f"Planted, {wording}: {survived[wording]} of {len(instructions) * len(times)} kept")
    print(
        f"Whole sessions, from the store ({len(times)}): median {statistics.median(times):.0f} ms"
        f" of CPU, longest {max(times):.0f} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure summaries.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=["tuning", "held-out"])
    parser.add_argument("--show", action="store_true", help="print every summary")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(options.folder, options.split, options.show, scratch))

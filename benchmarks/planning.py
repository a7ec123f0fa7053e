"""Times one planning step of a 1,000-message conversation.

    python benchmarks/planning.py CORPUS

The conversation is the corpus's Claude Code conversations, end to end. Each mode plans it one
request at a time, and the last 50 steps are timed in CPU time. The middleware and
`prepare_context` pass `fingerprints`, which they have at hand; without them the planner hashes.
"""

import statistics
import sys
import time
from pathlib import Path

import msgspec

from ctx_mcp.context.plan import Options, State, plan
from ctx_mcp.records import entry_id
from ctx_mcp.replay.recording import read_recordings
from ctx_mcp.text import layout

MESSAGES = 1_000
TIMED_STEPS = 50
FETCH = {"name": "fetch_full_result", "input_schema": {}}
CASES = {
    "auto": Options(mode="auto"),
    "pinned": Options(mode="pinned"),
    "managed": Options(mode="managed", fetch_tool=FETCH),
    "managed, no folding": Options(mode="managed", fetch_tool=FETCH, fold=False),
    "managed, window of 30": Options(mode="managed", fetch_tool=FETCH, max_messages=30),
}


def long_history(corpus):
    history = []
    for project in sorted(corpus.glob("public/claude-code/projects/*")):
        for recording in read_recordings([project], {}):
            history += max((step.messages for step in recording.steps), key=len)
            history.append({"role": "assistant", "content": "Done."})
    return history[: MESSAGES + TIMED_STEPS + 1]


def timed(function, *arguments, **options):
    began = time.process_time()
    result = function(*arguments, **options)
    return result, (time.process_time() - began) * 1000


def measure(history, options, fingerprints=()):
    state, steady, rewrites = None, [], []
    for count in range(1, len(history) + 1, 2):
        body = {
            "model": "claude-opus-5-5",
            "thinking": {"type": "adaptive"},
            "system": "Work with care. " * 1000,
            "tools": [{"name": "bash", "input_schema": {}}],
            "messages": history[:count],
        }
        given = {"stored_id": entry_id, "fingerprints": fingerprints[:count]}
        step, took = timed(plan, body, options, state, at=count * 2000, **given)
        if count > len(history) - 2 * TIMED_STEPS:
            (steady if step.state.view == state.view else rewrites).append(took)
        state = step.state
    _, first = timed(plan, body, options, at=0, **given)
    _, saving = timed(lambda: msgspec.json.decode(msgspec.json.encode(state), type=State))
    return [
        f"{statistics.median(steady + rewrites):.2f}",
        f"{max(steady):.2f}",
        f"{statistics.median(rewrites):.1f} ({len(rewrites)})" if rewrites else "-",
        f"{first:.1f}",
        f"{saving:.2f}",
    ]


def main(corpus):
    history = long_history(corpus)
    print(f"{len(history):,} messages, {layout.size(len(msgspec.json.encode(history)))}; in ms")
    rows = [[name, *measure(history, options)] for name, options in CASES.items()]
    fingerprints = [entry_id(index) for index in range(len(history))]
    rows.append(["managed, fingerprints", *measure(history, CASES["managed"], fingerprints)])
    header = [
        "Mode",
        "Median",
        "Slowest plain",
        "Rewrite (steps)",
        "No state",
        "State to JSON and back",
    ]
    print("\n".join(layout.table(header, rows, "<>>>>>")))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""How long a host waits for each hook.

Usage: python benchmarks/hooks.py CORPUS
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 15
COMMAND = [sys.executable, "-m", "ctx_mcp"]


def after_call(run: int, rows: int) -> dict:
    text = "".join(f"row {run}-{row:08} of a long table".ljust(49) + "\n" for row in range(rows))
    return {
        "hook_event_name": "PostToolUse",
        "session_id": "thread",
        "turn_id": "turn",
        "tool_name": "mcp__db__rows",
        "tool_use_id": f"call-{rows}-{run}",
        "tool_response": {"content": [{"type": "text", "text": text}]},
    }


def timed(command: list[str], payload: dict, environment: dict[str, str], answers: bool) -> float:
    sent, began = json.dumps(payload).encode(), time.perf_counter()
    done = subprocess.run(command, input=sent, env=environment, capture_output=True, check=True)
    took = time.perf_counter() - began
    assert bool(done.stdout) == answers and not done.stderr, done
    return took


def main(corpus: Path) -> None:
    projects = corpus / "current" / "claude-code" / "projects"
    longest = max(projects.glob("*/*.jsonl"), key=lambda path: path.stat().st_size)
    compacted = {"hook_event_name": "SessionStart", "source": "compact", "session_id": longest.stem}
    codex, claude = [*COMMAND, "hook", "codex"], [*COMMAND, "hook", "claude-code"]
    cases = {
        "Python doing nothing": ([sys.executable, "-c", ""], lambda _: {}, False),
        "a small MCP result": (codex, lambda run: after_call(run, 10), False),
        "storing a 2 MB result": (codex, lambda run: after_call(run, 40_000), True),
        "the briefing": (claude, lambda _: compacted, True),
    }
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(projects, Path(home, ".claude", "projects"))
        environment = {"HOME": home, "PATH": os.defpath}
        subprocess.run([*COMMAND, "sync"], env=environment, capture_output=True, check=True)
        for name, (command, payload, answers) in cases.items():
            times = [timed(command, payload(run), environment, answers) for run in range(RUNS)]
            print(f"{name:24}{statistics.median(times) * 1000:6.0f} ms (median of {RUNS})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

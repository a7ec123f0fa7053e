"""What the middleware and the agent tools add to a step of a long conversation.

    python benchmarks/middleware.py CORPUS [MESSAGES]

Tool results are cut from the logs in CORPUS/outputs. The real client talks to a stand-in for the
model, which waits 50 ms and answers. The store is a temporary one.
"""

import asyncio
import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles
from typing import Any, NamedTuple
from uuid import uuid4

import httpx2
from anthropic import Anthropic
from mcp import Client, StdioServerParameters

from ctx_mcp.agent import ContextMiddleware
from ctx_mcp.agent.middleware import shut_down

MODEL = "claude-opus-5-5"
STEPS = 100
MODEL_SECONDS = 0.05
RESULT_SIZES = (200, 600, 1500, 4000, 9000)


class Work:
    """A tool loop with thinking, and a new prompt after every ninth call."""

    def __init__(self, logs: str) -> None:
        self.logs = logs
        self.random = random.Random(0)
        self.replies = 0

    def reply(self) -> dict[str, Any]:
        self.replies += 1
        thought = {"type": "thinking", "thinking": self.text(300), "signature": uuid4().hex * 20}
        call = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": "run"}
        call["input"] = {"command": f"make step{self.replies}"}
        last = call if self.replies % 10 else {"type": "text", "text": self.text(500)}
        usage = {"input_tokens": 9, "cache_read_input_tokens": 90_000, "output_tokens": 200}
        about = {"id": f"msg_{uuid4().hex}", "type": "message", "model": MODEL, "usage": usage}
        return about | {"role": "assistant", "content": [thought, last]}

    def exchange(self, content: list[Any]) -> list[dict[str, Any]]:
        """A reply's message, and what answers it."""
        answer: Any = f"Now do part {self.replies}."
        if content[-1]["type"] == "tool_use":
            text = self.text(self.random.choice(RESULT_SIZES))
            answer = [{"type": "tool_result", "tool_use_id": content[-1]["id"], "content": text}]
        return [{"role": "assistant", "content": content}, {"role": "user", "content": answer}]

    def history(self, count: int) -> list[dict[str, Any]]:
        messages = [{"role": "user", "content": "Fix the build."}]
        while len(messages) < count:
            messages += self.exchange(self.reply()["content"])
        return messages

    def text(self, size: int) -> str:
        start = self.random.randrange(len(self.logs) - size)
        return self.logs[start : start + size]


class Added(NamedTuple):
    """What the middleware adds to one call, in ms."""

    before: float
    """Until the request is passed on."""
    after: float
    """Until the reply is committed and returned."""
    cpu: float
    """In those two spans, on all threads. A busy machine changes it less."""
    all_cpu: float
    """The whole call's, with the SDK's and with what is written while the model works."""


def time_client(work: Work, count: int, context: ContextMiddleware | None) -> list[Added]:
    marks: list[tuple[float, float]] = []

    def mark(request: Any, call_next: Any) -> Any:
        marks.append((time.perf_counter() * 1000, time.process_time() * 1000))
        response = call_next(request)
        marks.append((time.perf_counter() * 1000, time.process_time() * 1000))
        return response

    def model(request: httpx2.Request) -> httpx2.Response:
        time.sleep(MODEL_SECONDS)
        return httpx2.Response(200, json=work.reply())

    client = Anthropic(
        api_key="none",
        base_url="http://127.0.0.1",
        http_client=httpx2.Client(transport=httpx2.MockTransport(model)),
        middleware=[mark, *filter(None, [context]), mark],
    )
    tools = [context.fetch_definition] if context else []
    messages, steps = work.history(count), []
    for _ in range(STEPS + 1):
        began = time.process_time()
        reply = client.messages.create(model=MODEL, max_tokens=99, messages=messages, tools=tools)
        all_cpu = (time.process_time() - began) * 1000
        (entered, sent, answered, left), cpu = zip(*marks[-4:], strict=True)
        waited_cpu = cpu[1] - cpu[0] + cpu[3] - cpu[2]
        steps.append(Added(sent - entered, left - answered, waited_cpu, all_cpu))
        messages += work.exchange([block.to_dict() for block in reply.content])
    assert context is None or context.usage().totals.requests == len(steps), "Not all recorded."
    return steps


async def time_tools(work: Work, count: int, db: Path) -> dict[str, list[float]]:
    """Over stdio, in ms."""
    arguments = ["-m", "ctx_mcp", "serve", "--agent-tools", "--db", str(db)]
    nowhere = dict.fromkeys(("HOME", "USERPROFILE"), str(db.parent))
    command = StdioServerParameters(command=sys.executable, args=arguments, env=nowhere)
    times: dict[str, list[float]] = {}
    async with Client(command) as server:

        async def call(label: str, tool: str, **arguments: Any) -> None:
            began = time.perf_counter()
            result = await server.call_tool(tool, {"session": "tools", **arguments})
            times.setdefault(label, []).append((time.perf_counter() - began) * 1000)
            assert not result.is_error, result.content

        messages = work.history(count)
        for _ in range(STEPS // 5):
            messages += work.exchange(work.reply()["content"])
            await call("record_messages, whole history", "record_messages", messages=messages)
            messages += work.exchange(work.reply()["content"])
            await call("record_messages, new only", "record_messages", messages=messages[-2:])
            await call("prepare_context, managed", "prepare_context", model=MODEL, mode="managed")
    return times


def main(corpus: Path, count: int) -> None:
    os.environ.pop("CONTEXT_MANAGEMENT_MODE", None)
    files = sorted(path for path in (corpus / "outputs").rglob("*") if path.is_file())
    logs = "".join(path.read_text(errors="replace")[:200_000] for path in files)
    size = len(json.dumps(Work(logs).history(count)))
    print(f"{count:,} messages ({size / 1e6:.1f} MB), then {STEPS} steps; ms, medians")
    plain = median(step.all_cpu for step in time_client(Work(logs), count, None))
    print(f"The SDK alone takes {plain:.1f} of CPU a step.")
    columns = ("before", "after", "both", "both, p95", "their CPU", "call's CPU", "first step")
    print(f"{'mode':8}", *(f"{column:>10}" for column in columns))
    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder) / "store.db"
        for mode in ("off", "pinned", "managed"):
            first, *steps = time_client(Work(logs), count, ContextMiddleware(mode, mode, db=db))
            before, after, *cpu = map(median, zip(*steps, strict=True))
            both = [step.before + step.after for step in steps]
            row = (before, after, median(both), quantiles(both, n=20)[-1], *cpu, sum(first[:2]))
            print(f"{mode:8}", *(f"{figure:10.1f}" for figure in row))
        shut_down()
        for label, times in asyncio.run(time_tools(Work(logs), count, db)).items():
            print(f"{label}: {median(times):.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1000)

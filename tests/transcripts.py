"""Writes small transcripts as Claude Code and Codex do, into a scratch home."""

import json
import re
import uuid
from datetime import UTC, datetime, timedelta

START = datetime(2026, 11, 2, 12, tzinfo=UTC)
PROJECT = "/work/shop"


def claude_usage(input=10, read=0, write_5m=0, write_1h=0, output=5, **more):
    return {
        "input_tokens": input,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write_5m + write_1h,
        "cache_creation": {
            "ephemeral_5m_input_tokens": write_5m,
            "ephemeral_1h_input_tokens": write_1h,
        },
        "output_tokens": output,
        **more,
    }


class Transcript:
    def __init__(self, path, start):
        self.path, self.clock = path, start
        path.parent.mkdir(parents=True, exist_ok=True)

    def append(self, row):
        with self.path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(json.dumps(row) + "\n")
        return row

    def rows(self):
        return [json.loads(line) for line in self.path.read_text("utf-8").splitlines()]

    def wait(self, **span):
        self.clock += timedelta(**span)

    def tick(self):
        self.wait(seconds=2)
        return self.clock.isoformat().replace("+00:00", "Z")


class ClaudeSession(Transcript):
    def __init__(self, home, id=None, project=PROJECT, start=START, agent=None):
        self.home, self.id = home, id or str(uuid.uuid4())
        self.project, self.agent, self.parent = str(project), agent, None
        projects = home / ".claude" / "projects"
        self.folder = projects / re.sub(r"\W", "-", self.project) / self.id
        own = self.folder / "subagents" / f"agent-{agent}.jsonl"
        super().__init__(own if agent else self.folder.parent / f"{self.id}.jsonl", start)

    def row(self, type, **fields):
        row = {
            "parentUuid": self.parent,
            "isSidechain": bool(self.agent),
            "type": type,
            "uuid": str(uuid.uuid4()),
            "timestamp": self.tick(),
            "cwd": self.project,
            "sessionId": self.id,
            **({"agentId": self.agent} if self.agent else {}),
            **fields,
        }
        self.parent = row["uuid"]
        return self.append(row)

    def user(self, content, **fields):
        return self.row("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, content, usage=None, model="claude-opus-5-6", id=None, **fields):
        message = {
            "id": id or f"msg_{uuid.uuid4().hex}",
            "role": "assistant",
            "model": model,
            "content": [{"type": "text", "text": content}] if isinstance(content, str) else content,
            "usage": usage or claude_usage(),
        }
        return self.row("assistant", message=message, **fields)

    def call(self, tool, input, call_id=None, **fields):
        call_id = call_id or f"toolu_{uuid.uuid4().hex[:20]}"
        self.assistant(
            [{"type": "tool_use", "id": call_id, "name": tool, "input": input}], **fields
        )
        return call_id

    def result(self, call_id, content, failed=False, **fields):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
        self.user([{**block, **({"is_error": True} if failed else {})}], **fields)
        return call_id

    def tool(self, tool, input, output, failed=False, **fields):
        """A call and its result. Returns the call's id."""
        return self.result(self.call(tool, input, **fields), output, failed)

    def bash(self, command, output, **fields):
        return self.tool("Bash", {"command": command}, output, **fields)

    def saved(self, command, output, name="b1.txt"):
        """A command whose output the host saved to a file."""
        file = self.folder / "tool-results" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(output)
        return self.bash(command, saved_stub(file))

    def compact(self, summary="The work so far."):
        self.row("system", subtype="compact_boundary", parentUuid=None)
        self.user(summary, isCompactSummary=True)

    def subagent(self, name="a1"):
        return ClaudeSession(self.home, self.id, self.project, self.clock, name)

    def fork(self, id=None, says_whose=True, project=None):
        fork = ClaudeSession(self.home, id, project or self.project, self.clock)
        for row in self.rows():
            marked = says_whose and row["type"] == "assistant"
            origin = {"requestSessionId": self.id} if marked else {}
            fork.append({**origin, **row, "sessionId": fork.id, "cwd": fork.project})
        fork.parent = self.parent
        return fork


def saved_stub(path):
    return (
        f"<persisted-output>\nOutput too large (90KB). Full output saved to: {path}\n\n"
        "Preview (first 2KB):\nthe start\n</persisted-output>"
    )


def uuid7(moment):
    return str(
        uuid.UUID(
            int=int(moment.timestamp() * 1000) << 80 | 0x7 << 76 | 2 << 62 | uuid.uuid4().int >> 70
        )
    )


class CodexThread(Transcript):
    def __init__(self, home, project=PROJECT, start=START, ordinal=0, **header):
        self.home, self.id, self.ordinal, self.turn = home, uuid7(start), ordinal, None
        self.total = {"input_tokens": 0, "cached_input_tokens": 0, "output_tokens": 0}
        day = home / ".codex" / "sessions" / start.strftime("%Y/%m/%d")
        super().__init__(day / f"rollout-{start:%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl", start)
        self.row("session_meta", id=self.id, cwd=str(project), **header)

    def row(self, row_type, **payload):
        row = {"timestamp": self.tick(), "ordinal": self.ordinal, "type": row_type}
        self.ordinal += 1
        return self.append({**row, "payload": payload})

    def event(self, type, **payload):
        return self.row("event_msg", type=type, **payload)

    def message(self, role, text):
        kind = "output_text" if role == "assistant" else "input_text"
        self.row("response_item", type="message", role=role, content=[{"type": kind, "text": text}])

    def user(self, text, model="gpt-6.3-astra"):
        self.turn = uuid7(self.clock)
        self.event("task_started", turn_id=self.turn, model_context_window=258_400)
        self.row("turn_context", turn_id=self.turn, model=model)
        self.message("user", text)

    def usage(self, input=100, cached=0, output=10, record=True):
        """`record=False` writes only what old versions do."""
        last = {"input_tokens": input, "cached_input_tokens": cached, "output_tokens": output}
        self.total = {name: self.total[name] + count for name, count in last.items()}
        if record:
            self.row("token_usage_record", response_id=f"resp_{uuid.uuid4().hex}", usage=last)
        self.event("token_count", info={"total_token_usage": self.total, "last_token_usage": last})

    def call(self, name, arguments):
        call_id = f"call_{uuid.uuid4().hex[:20]}"
        arguments = json.dumps(arguments)
        self.row(
            "response_item", type="function_call", name=name, arguments=arguments, call_id=call_id
        )
        return call_id

    def output(self, call_id, output):
        self.row("response_item", type="function_call_output", call_id=call_id, output=output)
        return call_id

    def executed(self, id, command, output, exit_code=0):
        item = {"type": "CommandExecution", "id": id, "command": ["bash", "-lc", command]}
        item |= {"aggregated_output": output, "exit_code": exit_code}
        self.event("item_completed", turn_id=self.turn, item=item)

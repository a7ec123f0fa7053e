"""Small files as Gemini CLI, chat apps and agent programs save them."""

import json
import uuid

from tests.transcripts import PROJECT, START, Transcript

SYSTEM = {"role": "system", "content": "You sell bread."}


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def saved(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value), "utf-8")
    return path


def saved_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


def completion(text, id="chatcmpl-0123456789abcdefgh", **usage):
    return {
        "id": id,
        "object": "chat.completion",
        "created": 1_780_000_000,
        "model": "gpt-4o",
        "choices": [{"message": assistant(text)}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, **usage},
    }


def openai_messages():
    call = {"id": "call_1", "function": {"name": "stock", "arguments": '{"item":"rye"}'}}
    return [
        SYSTEM,
        user("Any rye? 黑麦, рожь 🍞"),
        assistant(None, tool_calls=[call]),
        {"role": "tool", "tool_call_id": "call_1", "content": "3 loaves\r\n"},
        completion("Three."),
    ]


def ui_messages(**metadata):
    usage = {"inputTokens": 300_000, "noCacheTokens": 1000, "cacheReadTokens": 290_000}
    usage |= {"cacheWriteTokens": 9000, "outputTokens": 50}
    call = {"type": "tool-stock", "state": "output-available", "input": {"item": "rye", "all": 1}}
    parts = [
        {"type": "step-start"},
        {"type": "reasoning", "text": "Look it up."},
        {**call, "toolCallId": "c1", "output": {"shelf": 2, "loaves": 3}},
        {**call, "toolCallId": "c2", "state": "output-error", "errorText": "closed"},
        {"type": "step-start"},
        {"type": "text", "text": "Three."},
    ]
    about = {"model": "anthropic/claude-sonnet-4.5", "usage": usage, "contextTokens": 151_000}
    return [
        {"id": "u1", "role": "user", "parts": [{"type": "text", "text": "Any rye?"}]},
        {"id": "a1", "role": "assistant", "parts": parts, "metadata": about | metadata},
    ]


def claude_ai_chat(*texts, id="chat-about-rye"):
    messages = [
        {
            "uuid": f"{id}-{number}",
            "sender": "assistant" if number % 2 else "human",
            "text": text,
            "content": [{"type": "text", "text": text}],
            "created_at": f"2026-03-01T10:0{number}:00Z",
            "attachments": [],
        }
        for number, text in enumerate(texts)
    ]
    return {"uuid": id, "name": "Rye", "chat_messages": messages}


def chatgpt_chat():
    def node(parent, role, text, **fields):
        content = {"content_type": "text", "parts": [text]}
        message = {"author": {"role": role}, "content": content, "create_time": None, **fields}
        return {"parent": parent, "message": message}

    mapping = {
        "answer": node("output", "assistant", "Four."),
        "root": {"parent": None, "message": None},
        "question": node("root", "user", "2+2?"),
        "abandoned": node("question", "assistant", "Five."),
        "code": node("question", "assistant", "print(2+2)", recipient="python"),
        "output": node("code", "tool", "4"),
    }
    return {"id": "sums", "title": "Sums", "create_time": 1_780_000_000.5, "mapping": mapping}


def gemini_response(call_id, output):
    return [{"functionResponse": {"id": call_id, "response": {"output": output}}}]


class GeminiSession(Transcript):
    def __init__(self, home, parent=None):
        self.id, self.folder = str(uuid.uuid4()), home / ".gemini" / "tmp" / "shop"
        name = f"{parent}/{self.id}" if parent else f"session-{self.id[:8]}"
        super().__init__(self.folder / "chats" / f"{name}.jsonl", START)
        (self.folder / ".project_root").write_text(PROJECT)
        began = self.tick()
        header = {"sessionId": self.id, "projectHash": "0", "startTime": began}
        self.append(header | {"lastUpdated": began, "kind": "subagent" if parent else "main"})

    def message(self, type, content, **fields):
        row = {"id": str(uuid.uuid4()), "timestamp": self.tick(), "type": type, "content": content}
        self.append(row | fields)
        self.append({"$set": {"lastUpdated": row["timestamp"]}})
        return row | fields

    def user(self, text):
        return self.message("user", [{"text": text}])

    def reply(self, text, **fields):
        tokens = {"input": 1000, "cached": 600, "output": 10, "thoughts": 5, "tool": 0}
        return self.message("gemini", text, model="gemini-2.5-pro", tokens=tokens, **fields)

    def shell(self, call_id, output, **fields):
        row, result = self.reply(""), gemini_response(call_id, output)
        call = {"id": call_id, "name": "run_shell_command", "args": {"command": "make"}}
        self.append(row | {"toolCalls": [call | {"status": "scheduled"}]})
        self.append(row | {"toolCalls": [call | {"status": "success", "result": result} | fields]})
        self.message("user", result)

    def stub(self, name):
        path = self.folder / "tool-outputs" / f"session-{self.id}" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        cut = "Output too large. Showing first 8,000 and last 32,000 characters."
        return path, f"{cut} For full output see: {path}\nthe start"

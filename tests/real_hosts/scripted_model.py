"""A model on loopback that follows a script, in Anthropic's Messages and OpenAI's Responses API.

A script is a generator. It yields each action, and is sent what the host gave the model back.
"""

import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from uuid import uuid4

SUMMARY = "<summary>The scripted model's own summary.</summary>"


class Shell(NamedTuple):
    command: str


class Patch(NamedTuple):
    text: str


class Tool(NamedTuple):
    name: str
    arguments: dict
    server: str = "ctx-mcp"
    """Empty for one of Claude Code's own tools."""


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.served = Counter()
        """Totals, under the names that `ctx-mcp usage --json` gives them."""
        self.extra_context = 0
        """Tokens added to the next step's input, to make a host compact."""
        self.follow(None)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def follow(self, script):
        self._script, self._awaited, self.failure = script, None, None
        self.finished = script is None

    def next_action(self, results):
        """`results` are the request's tool results by call id. Returns an action and its id."""
        if self.finished or (self._awaited and self._awaited not in results):
            return None, None
        try:
            action = self._script.send(results.get(self._awaited))
        except StopIteration:
            self.finished = True
            return None, None
        except Exception as error:
            self.failure, self.finished = error, True
            return None, None
        self._awaited = f"toolu_{uuid4().hex[:22]}"
        return action, self._awaited

    def bill(self):
        """Counts that differ on every request, so that one missed or doubled shows."""
        number = len(self.requests)
        usage = {
            "input_tokens": 100 + number + self.extra_context,
            "cache_read_tokens": 1000 * number,
            "output_tokens": 10 + number,
        }
        self.extra_context = 0
        self.served.update(usage, requests=1)
        return usage


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = {"/v1/messages": _messages, "/v1/responses": _responses}.get(self.path.split("?")[0])
        if not api:
            self.send_error(404)
            return
        request = json.loads(body)
        self.server.requests.append(request)
        events = list(api(self.server, request))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("request-id", f"req_{uuid4().hex}")
        self.end_headers()
        for kind, fields in events:
            self.wfile.write(
                f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode()
            )

    def log_message(self, *_):
        pass


def text_of(content):
    """The text in a request or any part of it."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        keys = ("system", "messages", "input", "content", "output", "text")
        return text_of([content.get(key) for key in keys])
    return content if isinstance(content, str) else ""


def _messages(model, request):
    results = {
        block["tool_use_id"]: text_of(block)
        for message in request["messages"]
        for block in message["content"]
        if isinstance(block, dict) and block["type"] == "tool_result"
    }
    action, call_id = model.next_action(results) if request.get("tools") else (None, None)
    if action is None:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": SUMMARY}
    else:
        if isinstance(action, Shell):
            name, arguments = "Bash", {"command": action.command}
        else:
            name = f"mcp__{action.server}__{action.name}" if action.server else action.name
            arguments = action.arguments
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    billed = model.bill()
    usage = {
        "input_tokens": billed["input_tokens"],
        "cache_read_input_tokens": billed["cache_read_tokens"],
        "cache_creation_input_tokens": 0,
        "output_tokens": 1,
    }
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "content": []}
    yield "message_start", {"message": message | {"model": request["model"], "usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    stop = {"stop_reason": "tool_use" if action else "end_turn"}
    yield "message_delta", {"delta": stop, "usage": {"output_tokens": billed["output_tokens"]}}
    yield "message_stop", {}


def _responses(model, request):
    results = {
        item["call_id"]: text_of(item)
        for item in request["input"]
        if item.get("type", "").endswith("call_output")
    }
    action, call_id = model.next_action(results)
    if action is None:
        content = [{"type": "output_text", "text": SUMMARY}]
        item = {"type": "message", "role": "assistant", "content": content}
    else:
        item = _codex_call(action, request["model"]) | {"call_id": call_id}
    billed = model.bill()
    all_input = billed["input_tokens"] + billed["cache_read_tokens"]
    usage = {
        "input_tokens": all_input,
        "input_tokens_details": {"cached_tokens": billed["cache_read_tokens"]},
        "output_tokens": billed["output_tokens"],
        "total_tokens": all_input + billed["output_tokens"],
    }
    response = {"id": f"resp_{uuid4().hex}"}
    yield "response.created", {"response": response}
    yield "response.output_item.done", {"output_index": 0, "item": item}
    yield "response.completed", {"response": response | {"usage": usage}}


DIRECT_MODEL = "gpt-5.5"
"""It calls tools itself. Codex's other models write a script that calls them."""
SCRIPTING_MODEL = "gpt-6.3-astra"


def _codex_call(action, model_name):
    if isinstance(action, Patch):
        script = f"text(await tools.apply_patch({json.dumps(action.text)}))"
        name, given = (
            ("apply_patch", action.text) if model_name == DIRECT_MODEL else ("exec", script)
        )
        return {"type": "custom_tool_call", "name": name, "input": given}
    if isinstance(action, Shell):
        namespace, name = None, "exec_command"
        arguments = json.dumps({"cmd": action.command, "login": False, "yield_time_ms": 30_000})
        script = f"text((await tools.{name}({arguments})).output)"
    else:
        namespace, name = f"mcp__{action.server.replace('-', '_')}", action.name
        arguments = json.dumps(action.arguments)
        script = f"text((await tools.{namespace}__{name}({arguments})).content[0].text)"
    if model_name == DIRECT_MODEL:
        call = {"type": "function_call", "name": name, "arguments": arguments}
        return call | ({"namespace": namespace} if namespace else {})
    return {"type": "custom_tool_call", "name": "exec", "input": script}

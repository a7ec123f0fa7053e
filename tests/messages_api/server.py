"""A Messages API on loopback that refuses what the real one is documented to refuse."""

import json
import threading
import zlib
from collections import Counter, deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from uuid import uuid4

from tests.messages_api import rules
from tests.messages_api.prompt import Cache, Signatures, apply_edits, tokens
from tests.messages_api.rules import RejectedError, require


def say(text):
    return {"type": "text", "text": text}


def think(thought):
    return {"type": "thinking", "thinking": thought, "signature": ""}


def use(name, **arguments):
    return {"type": "tool_use", "id": f"toolu_{uuid4().hex[:24]}", "name": name, "input": arguments}


class Received(NamedTuple):
    raw: bytes
    body: dict
    betas: list


class MessagesApi(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = deque()
        """The next replies: each a list of blocks, or a function from the prompt to one."""
        self.failures = deque()
        """Statuses to answer the next requests with."""
        self.extra_usage, self.extra_headers = {}, {}
        self.gzip = False
        self.cut_after = None
        """The connection breaks after this many events of a stream."""
        self.received, self.rejections, self.threads = [], [], {}
        self.served = Counter()
        """Totals, under the names that `ctx-mcp usage --json` gives them."""
        self._signatures, self._cache = Signatures(), Cache()
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def last(self):
        return self.received[-1].body

    def answer(self, body, betas):
        rules.check_fields(body, betas)
        whole = self._whole_thread(body)
        rules.check_messages(whole["messages"])
        rules.check_pairing(whole["messages"])
        rules.check_markers(body)
        accepted = self._signatures.check(whole)
        prompt, applied = apply_edits(accepted)
        content = self.script.popleft() if self.script else [say("Done.")]
        content = [dict(block) for block in (content(prompt) if callable(content) else content)]
        self._signatures.sign(accepted, content)
        calls = any(block["type"] == "tool_use" for block in content)
        message = {
            "id": f"msg_{uuid4().hex[:24]}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": self._bill(prompt, content),
        }
        if "context_management" in body:
            message["context_management"] = {"applied_edits": applied}
        if "thread" in body:
            reply = {"role": "assistant", "content": content}
            self.threads[message["id"]] = {**whole, "messages": [*whole["messages"], reply]}
        return message

    def _whole_thread(self, body):
        if "thread" not in body:
            return body
        if any(edit["type"].startswith(("clear_tool", "compact")) for edit in rules.edits(body)):
            raise RejectedError("threads cannot clear", error_code="thread_unsupported_request")
        if body["thread"]["type"] == "create":
            return body
        held = self.threads.get(body["thread"]["previous_message_id"])
        if held is None:
            raise RejectedError("no such thread", 404, error_code="thread_not_found")
        require(not body.keys() & {"system", "tools"}, "a continuation omits system and tools")
        require(held.get("cache_control") == body.get("cache_control"), "cache_control changed")
        fixed = {field: held[field] for field in ("system", "tools") if field in held}
        return {**body, **fixed, "messages": held["messages"] + body["messages"]}

    def _bill(self, prompt, content):
        usage = self._cache.bill(prompt) | {"output_tokens": 1 + sum(map(tokens, content))}
        self.served.update(
            requests=1,
            input_tokens=usage["input_tokens"],
            cache_read_tokens=usage["cache_read_input_tokens"],
            cache_write_tokens=usage["cache_creation_input_tokens"],
            output_tokens=usage["output_tokens"],
        )
        return usage | self.extra_usage


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        api = self.server
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        body = json.loads(raw)
        betas = [beta.strip() for beta in self.headers.get("anthropic-beta", "").split(",")]
        with api.lock:
            api.received.append(Received(raw, body, list(filter(None, betas))))
            status, answer = self._answer(api, body, betas)
        if status == 200 and body.get("stream"):
            frames = [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in _events(answer)]
            self._send(200, "text/event-stream", frames[: api.cut_after], api.cut_after is None)
        else:
            self._send(status, "application/json", [json.dumps(answer)])

    def _answer(self, api, body, betas):
        if api.failures:
            return _error(RejectedError("try again", api.failures.popleft()))
        if self.path.startswith("/v1/messages/count_tokens"):
            return 200, {"input_tokens": sum(map(tokens, rules.prompt_blocks(body)))}
        try:
            return 200, api.answer(body, betas)
        except RejectedError as error:
            api.rejections.append(str(error))
            return _error(error)

    def _send(self, status, media_type, parts, ends=True):
        headers = {"Content-Type": media_type, "Transfer-Encoding": "chunked"}
        headers |= {"Connection": "close", "retry-after-ms": "1", **self.server.extra_headers}
        chunks = [part.encode() for part in parts]
        if self.server.gzip:
            headers["Content-Encoding"] = "gzip"
            packer = zlib.compressobj(wbits=31)
            chunks = [packer.compress(each) + packer.flush(zlib.Z_SYNC_FLUSH) for each in chunks]
            chunks += [packer.flush()] * ends
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in chunks + [b""] * ends:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def log_message(self, *_):
        pass


def _error(error):
    details = {"type": "invalid_request_error", "message": str(error), "details": error.details}
    return error.status, {"type": "error", "error": details}


def _events(message):
    start = {**message, "content": [], "stop_reason": None}
    start["usage"] = {**message["usage"], "output_tokens": 1}
    ending = {key: start.pop(key) for key in ["context_management"] if key in start}
    usage = {"output_tokens": message["usage"]["output_tokens"], "input_tokens": None}
    if "cost" in start["usage"]:
        usage["cost"] = start["usage"].pop("cost")
    yield {"type": "message_start", "message": start}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        empty, deltas = _in_pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": usage, **ending}
    yield {"type": "message_stop"}


def _in_pieces(block):
    """The fields that a block starts without, and the deltas that fill them."""

    def halves(kind, field, text):
        middle = len(text) // 2
        return [{"type": kind, field: text[:middle]}, {"type": kind, field: text[middle:]}]

    if block["type"] == "text":
        cited = [{"type": "citations_delta", "citation": c} for c in block.get("citations", [])]
        empty = {"text": ""} | ({"citations": []} if cited else {})
        return empty, cited + halves("text_delta", "text", block["text"])
    if block["type"] == "thinking":
        deltas = halves("thinking_delta", "thinking", block["thinking"])
        return think(""), [*deltas, {"type": "signature_delta", "signature": block["signature"]}]
    if "input" in block:
        return {"input": {}}, halves("input_json_delta", "partial_json", json.dumps(block["input"]))
    return {}, []

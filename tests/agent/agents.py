"""What the tests of the middleware and of the agent tools share."""

import sqlite3
from contextlib import closing

import anthropic
from anthropic.types import ToolUseBlock

from ctx_mcp.settings import load_settings
from tests.clients import cli_json
from tests.messages_api.server import say, think, use

MODEL = "claude-opus-5-5"
READ = {"name": "read", "description": "Read a file.", "input_schema": {"type": "object"}}
COUNTS = ("requests", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def result(call, content):
    return {"type": "tool_result", "tool_use_id": call["id"], "content": content}


def asking(*messages, **fields):
    messages = [user(each) if isinstance(each, str) else each for each in messages]
    return {"model": MODEL, "max_tokens": 1000, "messages": messages, **fields}


def output(size, label="row"):
    return "".join(f"{label} {n} holds {n * 7919 % 1000}\n" for n in range(size // 12 + 1))[:size]


def client_of(api, *middleware, kind=anthropic.Anthropic, **options):
    return kind(base_url=api.url, api_key="dummy", middleware=middleware, **options)


def read_file(api, client, context, messages, text, thought=None):
    """Add a call that the model makes and its result, `text`, to `messages`."""
    call = use("read", path=f"file{len(messages)}.txt")
    api.script.append([think(thought), call] if thought else [call])
    reply = client.messages.create(**asking(*messages, tools=[READ, context.fetch_definition]))
    messages += [reply.to_param(), user([result(call, text)])]
    return call


def answer(api, client, context, messages, text="Done."):
    api.script.append([say(text)])
    reply = client.messages.create(**asking(*messages, tools=[READ, context.fetch_definition]))
    messages.append(reply.to_param())


def fetch(context, **arguments):
    return context.fetch(ToolUseBlock(**use("fetch_full_result", **arguments)))


def texts(messages):
    return [block.get("text") for message in messages for block in message["content"]]


def stored_totals(*session):
    totals = cli_json("usage", *session)["totals"]
    return {name: totals[name] for name in COUNTS}


def query(sql):
    with closing(sqlite3.connect(load_settings().store_path)) as db, db:
        return db.execute(sql).fetchall()


def entry_count():
    return query("SELECT count(*) FROM entries")[0][0]

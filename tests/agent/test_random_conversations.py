"""Seeded conversations, through the real client, against a server that enforces the rules.

`CTX_MCP_TEST_SEEDS=200` runs more of them.
"""

import json
import os
import random
import re

import pytest
from anthropic.types import ToolUseBlock

from ctx_mcp.agent import recorder
from ctx_mcp.context.modes import MODES
from ctx_mcp.records import now
from tests.agent.agents import READ, asking, assistant, output, result, stored_totals, user
from tests.messages_api.prompt import canonical
from tests.messages_api.rules import blocks
from tests.messages_api.server import say, think, use

SEEDS = range(int(os.environ.get("CTX_MCP_TEST_SEEDS", 4)))
MODELS = ("claude-opus-5-5", "claude-fable-5-2", "claude-sonnet-5-6", "claude-haiku-5-5")
SIZES = (0, 30, 300, 1500, 1500, 6000, 6000, 15_000, 45_000)
PAUSES_MS = (2000,) * 8 + (400_000, 5_000_000)
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}}
STEPS = 36


class Conversation:
    """An agent, its user and its model, each of which acts at random."""

    def __init__(self, seed, api):
        self.random = random.Random(seed)
        self.api = api
        self.at = now()
        self.messages = []
        self.thinks = self.random.choice([0, 0.5, 1])
        self.window = self.random.choice([None, None, 5, 12])
        self.fields = {"model": self.random.choice(MODELS)}
        if self.chance(0.7):
            self.fields["system"] = self.random.choice([output(3000), [self.marked(say("Help."))]])
        if self.chance(0.5):
            self.fields["thinking"] = {"type": "adaptive" if self.thinks else "disabled"}
        if self.chance(0.2):
            self.fields["cache_control"] = {"type": "ephemeral"}

    def chance(self, share):
        return self.random.random() < share

    def marked(self, block):
        return block | {"cache_control": {"type": "ephemeral", "ttl": "1h"}}

    def text(self, label):
        return output(self.random.choice(SIZES), f"{label}{self.random.getrandbits(32):x}")

    def prompt(self):
        words = f"Rule {self.random.getrandbits(32):x} holds."
        self.messages.append(user(self.random.choice([words, [say(words)], [IMAGE, say(words)]])))
        if self.chance(0.1):
            self.messages.append({"role": "system", "content": "The time is up soon."})

    def reply(self):
        content = [think(output(900))] if self.chance(self.thinks) else []
        count = self.random.choice([0, 1, 1, 1, 1, 2, 3, 24 if self.chance(0.2) else 1])
        if not count or self.chance(0.4):
            content.append(say(f"Step {len(self.messages)}."))
        return content + [
            use("read", note=self.text("in") * self.chance(0.2)) for _ in range(count)
        ]

    def results(self, calls):
        content = []
        for call in calls:
            text = self.text("out")
            shaped = self.random.choice([text, text, [say(text), IMAGE] if text else []])
            content.append(result(call, shaped) | ({"is_error": True} if self.chance(0.1) else {}))
        return user(content + [say("Also hurry.")] * self.chance(0.1))

    def go_back(self):
        """To just before one of the model's replies."""
        replies = [at for at, each in enumerate(self.messages) if each["role"] == "assistant"]
        del self.messages[self.random.choice(replies) :]

    def ask(self, client, context):
        self.api.script.append(self.reply())
        self.api.failures += [529] * self.chance(0.05)
        self.api.gzip = self.chance(0.3)
        request = asking(*self.messages, tools=[READ, context.fetch_definition], **self.fields)
        if self.chance(0.5):
            message = client.messages.create(**request)
        else:
            with client.messages.stream(**request) as stream:
                message = stream.get_final_message()
        content = [block.to_dict() for block in message.content]
        self.messages.append(assistant([without(block, "parsed_output") for block in content]))

    def go_on(self):
        self.at += self.random.choice(PAUSES_MS)
        if self.chance(0.04):
            self.go_back()
        elif calls := [each for each in self.messages[-1]["content"] if "input" in each]:
            self.messages.append(self.results(calls))
        else:
            self.prompt()


def without(block, field):
    return {name: value for name, value in block.items() if name != field}


def strings_of(messages):
    """Each text that a message holds, with the call id that it goes by, if it is a result."""
    for message in messages:
        for block in blocks(message["content"]):
            if block["type"] == "tool_result":
                parts = blocks(block["content"])
                yield "".join(part.get("text", "") for part in parts), block["tool_use_id"]
            elif block["type"] == "tool_use":
                yield block["input"]["note"], None
            elif block["type"] == "text":
                yield block["text"], None


def fetched(context, id):
    """Page through it as a model would."""
    pages, offset = [], 0
    while offset is not None:
        call = use("fetch_full_result", id=id, offset=offset, max_bytes=30_000)
        answer = context.fetch(ToolUseBlock(**call))
        assert not answer.get("is_error"), answer
        page = re.fullmatch(
            r"(?s).*?:\]\n(.*)\n\[(?:End|More: .*?offset=(\d+).*)\]",
            blocks(answer["content"])[0]["text"],
        )
        pages.append(page[1])
        offset = page[2] and int(page[2])
    return "".join(pages)


def check_nothing_is_lost(conversation, context, checked):
    sent = conversation.api.received[-1].raw.decode()
    for id in set(re.findall(r'fetch_full_result\(id=\\+"([0-9a-f]{14})', sent)) - checked:
        assert fetched(context, id)
        checked.add(id)
    for text, call_id in strings_of(conversation.messages[:-1]):
        if text.startswith("Rule "):
            assert text in sent
        elif call_id and call_id not in checked and json.dumps(text)[1:-1] not in sent:
            assert fetched(context, call_id) == text
            checked.add(call_id)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("modes", [*([mode] for mode in MODES), MODES], ids="-".join)
def test_no_request_is_refused_and_nothing_is_lost(api, start, monkeypatch, caplog, modes, seed):
    conversation = Conversation(f"{modes} {seed}", api)
    monkeypatch.setattr(recorder, "now", lambda: conversation.at)
    conversation.prompt()
    checked = set()
    for step in range(STEPS if "managed" in modes else STEPS // 3):
        if not step or conversation.chance(0.15):
            mode = conversation.random.choice([*modes, modes[-1]])
            edits = conversation.chance(0.8)
            client, context = start(mode, max_messages=conversation.window, server_edits=edits)
        if step:
            conversation.go_on()
        conversation.ask(client, context)
        check_nothing_is_lost(conversation, context, checked)
        if mode == "managed" and conversation.window:
            assert len(api.last["messages"]) <= conversation.window
        elif "managed" not in modes:
            assert canonical(api.last["messages"]) == canonical(conversation.messages[:-1])

    assert api.rejections == caplog.messages == []
    assert canonical(start()[1].history()) == canonical(conversation.messages)
    assert stored_totals("chat") == api.served

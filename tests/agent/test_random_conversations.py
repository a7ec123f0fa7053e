"""Seeded conversations, through the real client, against a server that enforces the rules.

`CTX_MCP_TEST_SEEDS=200` runs more of them.
"""

import json
import os
import random
import re

import pytest

from ctx_mcp.context.modes import MODES
from ctx_mcp.conversation import agent_tools, recorder
from ctx_mcp.records import now
from tests.agent.agents import READ, asking, assistant, fetch, output, result, stored_totals, user
from tests.clients import connected
from tests.conversation.test_agent_tools import Agent, send
from tests.messages_api.prompt import canonical
from tests.messages_api.rules import blocks
from tests.messages_api.server import say, think, use

SEEDS = range(int(os.environ.get("CTX_MCP_TEST_SEEDS", 4)))
MODELS = ("claude-opus-5-5", "claude-fable-5-2", "claude-haiku-5-5", "claude-opus-4-8")
SIZES = (0, 30, 300, 1500, 1500, 6000, 6000, 15_000, 45_000)
PAUSES_MS = (2000,) * 8 + (400_000, 5_000_000)
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}}
STEPS = 36
PAGE = re.compile(
    r"(?s)(?P<heading>.*?(?::|bytes)\])\n(?P<text>.*)\n\[(?:End|More: .*?offset=(?P<more>\d+).*)\]"
)


class Conversation:
    """An agent, its user and its model, each of which acts at random."""

    def __init__(self, seed, api):
        self.random = random.Random(seed)
        self.api = api
        self.at = now()
        self.messages = []
        self.seen = ""
        """The last prompt, after the server's edits."""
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

    def model(self, prompt):
        self.seen = json.dumps(prompt)
        return self.reply()

    def ask(self, client, context):
        self.api.script.append(self.model)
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


def fetched(context, id):
    """Its heading and its text, paged through as a model would."""
    headings, pages, offset = [], [], 0
    while offset is not None:
        answer = fetch(context, id=id, offset=offset, max_bytes=30_000)
        assert not answer.get("is_error"), answer
        page = PAGE.fullmatch(blocks(answer["content"])[0]["text"])
        headings.append(page["heading"])
        pages.append(page["text"])
        offset = page["more"] and int(page["more"])
    return headings[0], "".join(pages)


def check_nothing_is_lost(conversation, context, checked):
    def is_missing(text):
        return json.dumps(text)[1:-1] not in conversation.seen

    for id in set(re.findall(r"(?<![\w-])[0-9a-f]{14}\b", conversation.seen)) - checked:
        fetched(context, id)
        checked.add(id)
    calls = {}
    for block in (each for sent in conversation.messages[:-1] for each in blocks(sent["content"])):
        if block["type"] == "text" and block["text"].startswith(("Rule", "Also")):
            assert not is_missing(block["text"])
        elif block["type"] == "tool_use":
            calls[block["id"]] = block["input"]
        elif block["type"] == "tool_result" and (id := block["tool_use_id"]) not in checked:
            text = "".join(part.get("text", "") for part in blocks(block["content"]))
            if is_missing(text) or is_missing(calls[id]["note"]):
                heading, whole = fetched(context, id)
                assert whole == text
                _, arguments = fetched(context, re.search(r"\[Call (\w+)", heading)[1])
                assert json.loads(arguments) == calls[id]
                checked.add(id)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("modes", [*([mode] for mode in MODES), MODES], ids="-".join)
def test_no_request_is_refused_and_nothing_is_lost(api, start, monkeypatch, caplog, modes, seed):
    conversation = Conversation(f"{modes} {seed}", api)
    monkeypatch.setattr(recorder, "now", lambda: conversation.at)
    conversation.prompt()
    checked = set()
    options = {"max_messages": conversation.window, "keep_open_thinking": conversation.chance(0.5)}
    options |= {"fold": conversation.chance(0.7), "risk": conversation.random.choice([1.045, 3])}
    for step in range(STEPS if "managed" in modes else STEPS // 3):
        if not step or conversation.chance(0.15):
            mode = conversation.random.choice([*modes, modes[-1]])
            client, context = start(mode, server_edits=conversation.chance(0.8), **options)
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


@pytest.mark.anyio
@pytest.mark.parametrize("seed", SEEDS)
async def test_no_prepared_request_is_refused(api, monkeypatch, seed):
    conversation = Conversation(f"tools {seed}", api)
    monkeypatch.setattr(agent_tools, "now", lambda: conversation.at)
    fields = without(conversation.fields, "cache_control")
    fields |= {"max_messages": conversation.window, "betas": conversation.chance(0.5)}
    conversation.prompt()
    async with connected() as tools:
        agent, recorded = Agent(tools), 0
        for _ in range(STEPS):
            new = conversation.messages[recorded * conversation.chance(0.7) :]
            if len(conversation.messages) <= recorded:
                answer = await agent.record(*conversation.messages, after="start")
            else:
                answer = await agent.record(*new)
            recorded = len(conversation.messages)
            assert answer["messages"] == recorded
            mode = "managed" if conversation.chance(0.9) else conversation.random.choice(MODES)
            api.script.append(conversation.model)
            reply = send(api, await agent.prepare(mode=mode, tools=[READ], **fields))
            conversation.messages.append(assistant(reply["content"]))
            conversation.go_on()
    assert (api.served["requests"], api.rejections) == (STEPS, [])

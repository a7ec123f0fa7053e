"""A scripted agent, and an API that answers it by the documented rules."""

import copy

import msgspec

from ctx_mcp.context.cache import bill
from ctx_mcp.context.plan import Options, State, plan, plan_whole
from ctx_mcp.context.prompt import as_read
from ctx_mcp.context.rules import bind, check
from ctx_mcp.messages.blocks import blocks_of, text_block
from ctx_mcp.pricing import USUAL_TARIFF
from ctx_mcp.records import entry_id

BINDING, UNBOUND = "claude-opus-5-5", "claude-opus-4-8"
FETCH = {"name": "fetch_full_result", "description": "Read. " * 150, "input_schema": {}}
MANAGED = Options(mode="managed", fetch_tool=FETCH)
MARK, LONG_MARK = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}


def user(*content):
    return _message("user", content)


def assistant(*content):
    return _message("assistant", content)


def _message(role, content):
    blocks = [text_block(each) if isinstance(each, str) else each for each in content]
    return {"role": role, "content": blocks}


def call(name, tool="read", **arguments):
    return {"type": "tool_use", "id": name, "name": tool, "input": arguments}


def result(name, content="ok"):
    return {"type": "tool_result", "tool_use_id": name, "content": content}


def thought(name, size=0):
    return {"type": "thinking", "thinking": "", "signature": name + "s" * size}


def request(*messages, model=UNBOUND, **fields):
    return {"model": model, "messages": list(messages), **fields}


def lines(size, label="row"):
    return "".join(f"{label} {number} of the output\n" for number in range(size // 15 + 1))[:size]


def stored_id(message, block):
    return entry_id(message, block)


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(each) for key, each in value.items() if key != "cache_control"}
    return [unmarked(each) for each in value] if isinstance(value, list) else value


class Agent:
    """Every request is checked, and the planner's state goes through JSON in between."""

    def __init__(self, options=MANAGED, model=UNBOUND, tariff=USUAL_TARIFF, **fields):
        self.options, self.tariff = options, tariff
        tools = [{"name": "read", "input_schema": {}}]
        self.body = request(model=model, **{"system": "Rules. " * 2000, "tools": tools, **fields})
        self.messages = self.body["messages"]
        self.state, self.at, self.cache, self.bindings = None, 0, {}, {}
        self.cost, self.plans, self.count = 0.0, [], 0
        self.stored_id = stored_id

    def summarize(self, dropped):
        return f"{len(dropped)} messages went by."

    def send(self, store_works=True):
        before = copy.deepcopy(self.body)
        if store_works:
            step = plan(
                self.body,
                self.options,
                self.state,
                at=self.at,
                tariff=self.tariff,
                stored_id=self.stored_id,
                summarize=self.summarize,
            )
            self.state = msgspec.json.decode(msgspec.json.encode(step.state), type=State)
        else:
            step = plan_whole(self.body, self.options)
        assert self.body == before
        errors, self.dropped = check(step.body, step.betas, self.bindings)
        assert errors == []
        self.prompt, _ = as_read(step.body, self.dropped)
        self.usage, self.cache = bill(step.body, self.prompt, self.cache, self.at)
        self.cost += self.tariff.cost(self.usage)
        self.plans.append(step)
        self.at += 5_000
        return step

    def reply(self, *content):
        message = assistant(*content)
        self.bindings |= bind(self.plans[-1].body, blocks_of(message), self.dropped)
        self.messages.append(message)

    def name(self):
        self.count += 1
        return f"id{self.count}_"

    def ask(self, text):
        self.messages.append({"role": "user", "content": text})
        return self.send()

    def use_tools(self, *sizes, thinking=0, argument=10, store_works=True):
        names = [self.name() for _ in sizes]
        thoughts = [thought(self.name(), thinking)] if thinking else []
        self.reply(*thoughts, *(call(name, text=lines(argument, name)) for name in names))
        answers = [result(name, lines(size, name)) for name, size in zip(names, sizes, strict=True)]
        self.messages.append(user(*answers))
        return self.send(store_works)

    def finish(self, thinking=0):
        self.reply(*([thought(self.name(), thinking)] if thinking else []), "Done.")

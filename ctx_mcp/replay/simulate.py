"""Sends one recorded conversation, under one policy, to a model of the API."""

from msgspec import Struct, field

from ctx_mcp.context.cache import Cache, bill
from ctx_mcp.context.prompt import PromptBlock, as_read
from ctx_mcp.context.rules import Binding, bind, check
from ctx_mcp.context.truncation import FETCH_TOOL
from ctx_mcp.errors import CtxError
from ctx_mcp.messages.blocks import THINKING, call_block, result_block
from ctx_mcp.pricing import Tariff
from ctx_mcp.records import Json, Usage, entry_id
from ctx_mcp.replay.policies import Policy
from ctx_mcp.replay.recording import RecordedRequest, Recording
from ctx_mcp.replay.recovery import Mentions, lines_absent, names_used, pages_with
from ctx_mcp.replay.scale import Scale

_STAND_IN_TOOLS = [{"name": "t"}]
"""The real definitions are counted with the system prompt."""


class SimulatedBill(Struct):
    usages: list[Usage] = field(default_factory=list)
    """The usage of every request, recoveries included."""
    cost: float = 0
    recoveries: int = 0


class Scenario(Struct, frozen=True):
    """What every policy is given for one conversation."""

    recording: Recording
    scale: Scale
    tariffs: list[Tariff]
    """The tariff of each step."""
    system_tokens: int | None = None
    model: str | None = None
    strict: bool = False
    mentions: Mentions = field(default_factory=Mentions)


def simulate(scenario: Scenario, policy: Policy) -> SimulatedBill:
    api = _Api(scenario, policy)
    settings = _settings(scenario)
    fetches: dict[int, list[Json]] = {}
    """The recoveries so far, which stay in the history, by the message that they follow."""

    def history(step: RecordedRequest) -> Json:
        messages = [each for own in step.messages for each in (own, *fetches.get(id(own), ()))]
        return {**settings, "model": scenario.model or step.request.model, "messages": messages}

    for step, tariff in zip(scenario.recording.steps, scenario.tariffs, strict=True):
        prompt = api.send(history(step), step.at, tariff)
        if policy.removes and (pages := _pages_to_fetch(scenario, step, prompt)):
            api.bill.recoveries += 1
            fetches.setdefault(id(step.messages[-1]), []).extend(_fetch(pages, api.bill.recoveries))
            api.send(history(step), step.at, tariff)
        api.answer(step.reply)
    return api.bill


def _settings(scenario: Scenario) -> Json:
    system = scenario.scale.system if scenario.system_tokens is None else scenario.system_tokens
    settings: Json = {"tools": _STAND_IN_TOOLS, "system": [scenario.scale.filler(system)]}
    if any(block["type"] in THINKING for step in scenario.recording.steps for block in step.reply):
        settings["thinking"] = {"type": "adaptive"}
    return settings


def _pages_to_fetch(
    scenario: Scenario, step: RecordedRequest, prompt: list[PromptBlock]
) -> list[str]:
    """The pages that hold what the reply used and `prompt` lacks."""
    absent = scenario.mentions.absent(names_used(step.reply), prompt)
    lines = lines_absent(step.reply, prompt) if scenario.strict else set()
    if not absent and not lines:
        return []
    whole, _ = as_read({"model": scenario.model or step.request.model, "messages": step.messages})
    return pages_with(absent - scenario.mentions.absent(absent, whole) | lines, whole)


class _Api:
    def __init__(self, scenario: Scenario, policy: Policy) -> None:
        self.bill = SimulatedBill()
        self._scenario, self._policy = scenario, policy
        self._cache: Cache = {}
        self._bindings: dict[str, Binding] = {}

    def send(self, body: Json, at: int, tariff: Tariff) -> list[PromptBlock]:
        self._sent, betas = self._policy.shape(body, at, tariff)
        errors, self._dropped = check(self._sent, betas, self._bindings)
        if errors:
            raise CtxError(f"the API would refuse a request ({errors[0]})")
        weigh = self._scenario.scale.weigh
        prompt, applied = as_read(self._sent, self._dropped, weigh)
        self._policy.note_cleared(sum(edit.cleared_tool_uses for edit in applied))
        usage, self._cache = bill(self._sent, prompt, self._cache, at, weigh)
        self.bill.usages.append(usage)
        self.bill.cost += tariff.cost(usage)
        return prompt

    def answer(self, reply: list[Json]) -> None:
        self._bindings |= bind(self._sent, reply, self._dropped)


def _fetch(pages: list[str], number: int) -> list[Json]:
    ids = [entry_id("recovery", number, index) for index in range(len(pages))]
    calls = [call_block(id, FETCH_TOOL, {"id": id}) for id in ids]
    results = [result_block(id, page) for id, page in zip(ids, pages, strict=True)]
    return [{"role": "assistant", "content": calls}, {"role": "user", "content": results}]

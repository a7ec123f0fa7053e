"""A replay's results, and their rendering as text."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from ctx_mcp.records import Usage
from ctx_mcp.replay.simulate import SimulatedBill
from ctx_mcp.text import layout
from ctx_mcp.text.tables import Screen, fitted

_BASELINE = "pinned"
_CLOSE = 0.05
_SKIPPED_SHOWN = 5
_MEANINGS = {
    "off": "no cache markers",
    "auto": "the API's automatic marker",
    "pinned": "our markers; no content changed",
    "managed": "rewrites when prices favour them",
    "window": "the last 30 messages",
    "rolling": "a stub each step, as in context-management",
}


class ModeTotals(Struct):
    input_cost_usd: float = 0
    """The cost of all input, recoveries included."""
    relative_cost: float = 1
    """The cost as a multiple of the cost under `pinned`."""
    worst_relative_cost: float = 0
    """The highest such multiple in any one conversation."""
    recoveries: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class ConversationCosts(Struct):
    name: str
    requests: int
    input_cost_usd: dict[str, float]


class Fit(Struct):
    """Simulated cache reads under the host's own markers, compared with the billed reads."""

    recorded_read_tokens: int = 0
    simulated_read_tokens: int = 0
    requests: int = 0
    requests_within_5_percent: int = 0

    def add(self, recorded: Sequence[Usage], simulated: Sequence[Usage]) -> None:
        for billed, modelled in zip(recorded, simulated, strict=True):
            self.recorded_read_tokens += billed.cache_read
            self.simulated_read_tokens += modelled.cache_read
            self.requests += 1
            error = abs(modelled.cache_read - billed.cache_read)
            self.requests_within_5_percent += error <= _CLOSE * billed.cache_read


class Replay(Struct, kw_only=True):
    simulation: bool = True
    system_tokens: int | None = None
    model: str | None = None
    strict: bool = False
    modes: dict[str, ModeTotals] = field(default_factory=dict)
    fit: Fit = field(default_factory=Fit)
    conversations: list[ConversationCosts] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason for skipping each file or conversation."""

    def add(self, name: str, requests: int, bills: Mapping[str, SimulatedBill]) -> None:
        costs = {mode: bill.cost for mode, bill in bills.items()}
        self.conversations.append(ConversationCosts(name, requests, costs))
        for mode, bill in bills.items():
            totals = self.modes.setdefault(mode, ModeTotals())
            totals.input_cost_usd += bill.cost
            relative = _ratio(bill.cost, costs[_BASELINE])
            totals.worst_relative_cost = max(totals.worst_relative_cost, relative)
            totals.recoveries += bill.recoveries
            totals.input_tokens += sum(usage.input for usage in bill.usages)
            totals.cache_read_tokens += sum(usage.cache_read for usage in bill.usages)
            totals.cache_write_tokens += sum(usage.cache_write for usage in bill.usages)
        for totals in self.modes.values():
            baseline = self.modes[_BASELINE].input_cost_usd
            totals.relative_cost = _ratio(totals.input_cost_usd, baseline)


def render(report: Replay, each_conversation: bool = False, screen: Screen | None = None) -> str:
    system = "as recorded" if report.system_tokens is None else f"{report.system_tokens:,} tokens"
    rows = [
        [
            mode,
            layout.dollars(totals.input_cost_usd),
            f"{totals.relative_cost:.2f}",
            f"{totals.worst_relative_cost:.2f}",
            f"{totals.recoveries:,}",
            _MEANINGS[mode],
        ]
        for mode, totals in report.modes.items()
    ]
    lines = [
        f"Simulation of {layout.count(report.fit.requests, 'recorded request')} in "
        f"{layout.count(len(report.conversations), 'conversation')}. No model was called.",
        f"System prompt and tools: {system}. Model: {report.model or 'as recorded'}.",
        "",
        *layout.table(
            ["Mode", "Input cost", "vs pinned", "Worst", "Recoveries", ""], rows, "<>>>><", screen
        ),
        "",
        *(_conversation_table(report, screen) if each_conversation else ()),
        "List prices, recoveries included. Worst is the dearest conversation against pinned.",
        "A recovery fetches a removed path or identifier that the next action uses"
        + (", or the lines that it edits." if report.strict else ". --strict adds edited lines."),
        _fit(report.fit),
        "Answer quality with a live model is not measured.",
    ]
    skipped = [f"Skipped {name}: {why}" for name, why in report.skipped.items()]
    if len(skipped) > _SKIPPED_SHOWN:
        skipped[_SKIPPED_SHOWN:] = [f"Skipped {len(skipped) - _SKIPPED_SHOWN} more: see --json."]
    return "\n".join(fitted(lines + skipped, screen))


def _conversation_table(report: Replay, screen: Screen | None) -> list[str]:
    rows = []
    for each in sorted(report.conversations, key=lambda each: -each.input_cost_usd[_BASELINE]):
        pinned, managed = each.input_cost_usd[_BASELINE], each.input_cost_usd["managed"]
        costs = [layout.dollars(pinned), layout.dollars(managed), f"{_ratio(managed, pinned):.2f}"]
        rows.append([each.name, f"{each.requests:,}", *costs])
    header = ["Conversation", "Requests", "pinned", "managed", "vs pinned"]
    return [*layout.table(header, rows, "<>>>>", screen), ""]


def _fit(fit: Fit) -> str:
    if not fit.recorded_read_tokens:
        return "Cache model: these recordings have no cache reads to compare it with."
    return (
        f"Cache model: {fit.simulated_read_tokens / fit.recorded_read_tokens:.1%} of the recorded "
        f"reads in all, and within 5% on {fit.requests_within_5_percent / fit.requests:.0%} "
        "of requests."
    )


def _ratio(cost: float, baseline: float) -> float:
    return cost / baseline if baseline else 1

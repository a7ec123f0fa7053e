"""Token counts for a recording's blocks, fitted to the usage that was billed for it.

A transcript lacks the system prompt, the tools, most hosts' reminders and often the text of
thinking. All were billed, so the recorded usage tells their sizes.
"""

from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from msgspec import Struct, field

from ctx_mcp.context.models import traits
from ctx_mcp.messages.blocks import THINKING, block_tokens, signature, text_block, turn_start
from ctx_mcp.records import Json
from ctx_mcp.replay.recording import Conversation, Step
from ctx_mcp.text.tokens import BYTES_PER_TOKEN

_TELLING_TOKENS = 500
"""A smaller step says more about the host's reminders than about the tokenizer."""
_PLAUSIBLE_RATIOS = (0.7, 2.0)
_DENSITY_SPREAD = 0.3
_LEAST_FILLER = 50


class Scale(Struct):
    ratio: float = 1.0
    """Billed tokens for each estimated one."""
    thoughts: dict[str, int] = field(default_factory=dict)
    """Billed tokens, by signature."""
    densities: dict[str, float] = field(default_factory=dict)
    """By call id, how far a result's own ratio is from the conversation's."""
    system: int = 0
    """The system prompt with the tools."""
    fitted: dict[int, int] = field(default_factory=dict)
    """By the identity of each recorded block, which outlives the scale."""

    def weigh(self, block: Json) -> int:
        return self.fitted.get(id(block)) or self._estimate(block)

    def _estimate(self, block: Json) -> int:
        if block.get("type") in THINKING and (known := self.thoughts.get(signature(block))):
            return known
        density = self.densities.get(block.get("tool_use_id", ""), 1)
        return round(block_tokens(block) * self.ratio * density)

    def filler(self, tokens: int) -> Json:
        """A block that stands for text which was billed but not recorded."""
        return text_block("." * max(round(tokens * BYTES_PER_TOKEN / self.ratio), 1))


def calibrate(conversation: Conversation) -> Scale:
    """Fit a scale, and add to the conversation's messages the filler that they lack."""
    steps = conversation.steps
    ratios = [
        (step.request.usage.context - before.request.usage.context) / estimate
        for before, step, added in _growth(steps)
        if all(map(_is_written_out, added))
        and (estimate := _tokens(added, Scale())) > _TELLING_TOKENS
    ]
    least, most = _PLAUSIBLE_RATIOS
    scale = Scale(min(max(median(ratios or [1.0]), least), most))
    for step in steps:
        _weigh_thoughts(step, scale)
    scale.system = max(steps[0].request.usage.context - _context(steps[0], scale), 0)
    filled = {id(steps[0].messages[-1])}
    for step in steps:
        missing = step.request.usage.context - scale.system - _context(step, scale)
        if id(step.messages[-1]) not in filled:
            _absorb(missing, step.messages[-1]["content"], scale)
        filled.add(id(step.messages[-1]))
        # A message's sizes are final once a request has ended with it or after it.
        for message in step.messages[-2:]:
            scale.fitted |= {id(block): scale.weigh(block) for block in message["content"]}
    return scale


def _absorb(missing: int, blocks: list[Json], scale: Scale) -> None:
    """New results take up what a denser or sparser text explains. The rest is the host's own
    text, which counts as the user's, so that no policy saves by removing it."""
    results = [block for block in blocks if block["type"] == "tool_result"]
    if size := sum(map(scale.weigh, results)):
        density = 1 + min(max(missing / size, -_DENSITY_SPREAD), _DENSITY_SPREAD)
        scale.densities |= {result["tool_use_id"]: density for result in results}
        missing -= sum(map(scale.weigh, results)) - size
    if missing >= _LEAST_FILLER:
        blocks.append(scale.filler(missing))


def _is_written_out(message: Json) -> bool:
    return all(block.get("thinking") for block in message["content"] if block["type"] in THINKING)


def _growth(steps: list[Step]) -> Iterator[tuple[Step, Step, list[Json]]]:
    for before, step in pairwise(steps):
        shared = len(before.messages)
        if len(step.messages) > shared and step.messages[shared - 1] is before.messages[-1]:
            yield before, step, step.messages[shared:]


def _weigh_thoughts(step: Step, scale: Scale) -> None:
    """Thinking is the output that the reply's other blocks do not account for."""
    thoughts = [block for block in step.reply if block["type"] in THINKING]
    spoken = sum(scale.weigh(block) for block in step.reply if block["type"] not in THINKING)
    # Some hosts never write the final output count. The estimate then stands.
    if thoughts and (thought := step.request.usage.output - spoken) > 0:
        scale.thoughts |= {signature(block): thought // len(thoughts) for block in thoughts}


def _context(step: Step, scale: Scale) -> int:
    kept_from = 0 if traits(step.request.model).keeps_thinking else turn_start(step.messages)
    return sum(
        scale.weigh(block)
        for index, message in enumerate(step.messages)
        for block in message["content"]
        if index >= kept_from or block["type"] not in THINKING
    )


def _tokens(messages: list[Json], scale: Scale) -> int:
    return sum(scale.weigh(block) for message in messages for block in message["content"])

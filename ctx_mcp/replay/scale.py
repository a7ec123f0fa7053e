"""Token counts for a recording's blocks, as `usage --explain` fits them to what was billed.

A transcript lacks the system prompt, the tools, most hosts' reminders and often the text of
thinking. All were billed, so the recorded usage tells their sizes.
"""

from ctx_mcp.context.prompt import content_key
from ctx_mcp.messages.blocks import block_tokens, text_block
from ctx_mcp.records import Json
from ctx_mcp.replay.recording import Recording
from ctx_mcp.store.contexts import ContextItem
from ctx_mcp.text.tokens import BYTES_PER_TOKEN
from ctx_mcp.usage.sizing import UNRECORDED, link_steps, size_steps


class Scale:
    """Sizes blocks. The constructor adds filler to the messages for billed but unrecorded text."""

    def __init__(self, recording: Recording) -> None:
        recorded = {step.request.id: step for step in recording.steps}
        items = {id: ContextItem.of(entry) for id, entry in recording.entries.items()}
        steps = link_steps((step.request for step in recording.steps), items)
        self._ratio = size_steps(steps) * BYTES_PER_TOKEN
        """Billed tokens for each estimated one."""
        self.system = round(steps[0].fixed) if steps else 0
        """The tokens of the system prompt and the tools."""
        self._by_identity: dict[int, int] = {}
        self._by_content: dict[object, int] = {}
        """Sizes are also kept by content, because a policy copies a block in order to mark it."""
        for step in steps:
            for item, tokens in zip(step.added, step.sizes, strict=True):
                if item is UNRECORDED:
                    # Filler counts as the user's text, which only a window removes.
                    recorded[step.request.id].messages[-1]["content"].append(self.filler(tokens))
                elif block := recording.blocks.get(item.id):
                    size = self._by_identity[id(block)] = round(tokens)
                    self._by_content[content_key(block)] = size

    def weigh(self, block: Json) -> int:
        fitted = self._by_identity.get(id(block)) or self._by_content.get(content_key(block))
        return fitted or round(block_tokens(block) * self._ratio)

    def filler(self, tokens: float) -> Json:
        return text_block("." * max(round(tokens * BYTES_PER_TOKEN / self._ratio), 1))

"""Steers a summary to a topic."""

from collections.abc import Iterable, Sequence

from ctx_mcp.recall.summary.page import Quote
from ctx_mcp.recall.summary.prose import is_about
from ctx_mcp.recall.turns.actions import RecordedAction
from ctx_mcp.text.masking import mask

ON_TOPIC = 10
"""The worth that a quotation gains by holding every term of the focus."""
_OUTPUTS_QUOTED = 30


def favour(quotes: Iterable[Quote], focus: frozenset[str]) -> None:
    for quote in quotes:
        lower = quote.text.casefold()
        quote.worth += ON_TOPIC * sum(term in lower for term in focus) / len(focus)


def output_about(steps: Sequence[RecordedAction], focus: frozenset[str]) -> list[Quote]:
    """From each of the latest results that have one, a line on the topic."""
    quotes: list[Quote] = []
    for step in reversed(steps):
        if len(quotes) == _OUTPUTS_QUOTED:
            break
        if step.result and is_about(output := step.output, focus):
            lines = (line for line in mask(output).splitlines() if is_about(line[:200], focus))
            if line := next(lines, None):
                quotes.append(Quote(step.result.id, (step.place, 0), line, 1, "", 200))
    return quotes

"""Estimates of what a request costs under a view, in millionths of a dollar."""

from collections.abc import Sequence

from ctx_mcp.context.state import View, Weight
from ctx_mcp.pricing import Rates, Tariff
from ctx_mcp.text.tokens import estimate_tokens

USUAL_TARIFF = Tariff((Rates(1, 0.1, 1.25, 2, 5),), 200_000)
"""Only the ratios matter to the planner, and most models have these."""


def sent_tokens(weights: Sequence[Weight], view: View) -> list[int]:
    """The tokens that the model reads of each message."""
    sizes = [weight.tokens for weight in weights]
    for stub in view.stubs:
        sizes[stub.message] -= stub.saved
    for index in range(view.start, view.cleared_until):
        sizes[index] = min(sizes[index], weights[index].tokens - weights[index].tools)
    for index in range(view.start, view.thinking_from):
        sizes[index] -= weights[index].thinking
    if view.start:
        sizes[: view.start] = [0] * view.start
        sizes[view.start] += estimate_tokens(view.recap)
    return sizes


def anchors(view: View) -> list[int]:
    """Messages that no coming rewrite of results, or of thinking, will reach back to.

    A marker on each keeps that much of the cache through the rewrite.
    """
    frontiers = (max(view.stubbed_until, view.cleared_until), view.thinking_from)
    return [frontier - 1 for frontier in frontiers if frontier > view.start]

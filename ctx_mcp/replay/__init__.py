"""Prices recorded conversations under each way of sending them. It is a simulation."""

from collections.abc import Sequence
from pathlib import Path

from ctx_mcp.errors import CtxError
from ctx_mcp.pricing import PriceBook, Tariff
from ctx_mcp.records import now
from ctx_mcp.replay.policies import POLICIES, AsRecorded, Policies
from ctx_mcp.replay.recording import Recording, read_recordings
from ctx_mcp.replay.report import Replay, render
from ctx_mcp.replay.scale import Scale
from ctx_mcp.replay.simulate import Scenario, simulate

__all__ = ["Replay", "render", "replay"]


def replay(
    paths: Sequence[Path],
    prices: PriceBook,
    system_tokens: int | None = None,
    model: str | None = None,
    policies: Policies = POLICIES,
    strict: bool = False,
) -> Replay:
    """`system_tokens` and `model` replace the recorded ones. No store is opened.

    `strict` also charges a recovery for the removed lines that an edit quotes.
    """
    if model and prices.tariff(model, now()) is None:
        raise CtxError(f"No price is known for {model}. Add one under [prices] in the settings.")
    if model and "claude" not in model:
        raise CtxError(f"{model} does not follow Claude's cache rules. Name a Claude model.")
    report = Replay(system_tokens=system_tokens, model=model, strict=strict)
    for recording in read_recordings(paths, report.skipped):
        try:
            _compare(recording, prices, policies, report)
        except CtxError as error:
            report.skipped[recording.name] = str(error)
    if not report.conversations:
        why = next((f"{name}: {why}" for name, why in report.skipped.items()), None)
        raise CtxError(
            f"Nothing to replay in {', '.join(map(str, paths))}: "
            + (why or "it needs transcripts that record each request's usage, as Claude Code's do.")
        )
    return report


def _compare(recording: Recording, prices: PriceBook, policies: Policies, report: Replay) -> None:
    tariffs = _tariffs(recording, prices, report.model)
    scale = Scale(recording)
    scenario = Scenario(
        recording, scale, tariffs, report.system_tokens, report.model, report.strict
    )
    bills = {name: simulate(scenario, policy()) for name, policy in policies.items()}
    billed = [step.request.usage for step in recording.steps]
    host = AsRecorded("1h" if any(usage.cache_write_1h for usage in billed) else "5m")
    report.fit.add(billed, simulate(Scenario(recording, scale, tariffs), host).usages)
    report.add(recording.name, len(billed), bills)


def _tariffs(recording: Recording, prices: PriceBook, model: str | None) -> list[Tariff]:
    tariffs = []
    for step in recording.steps:
        request = step.request
        if not model and "claude" not in request.model:
            raise CtxError(
                f"{request.model} does not follow Claude's cache rules. "
                "Name a model to price it as, with --model."
            )
        tariff = prices.tariff(model, now()) if model else prices.tariff_of(request)
        if tariff is None:
            raise CtxError(f"no price is known for {request.model}. Name another with --model.")
        tariffs.append(tariff)
    return tariffs

"""The modes, and the options of a plan."""

from collections.abc import Mapping
from typing import Literal, get_args

from msgspec import Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.records import Json

Mode = Literal["off", "auto", "pinned", "managed"]
MODES: tuple[Mode, ...] = get_args(Mode)
MODE_VARIABLE = "CONTEXT_MANAGEMENT_MODE"

DEFAULT_WINDOW = 30
SMALLEST_WINDOW = 3
"""The messages needed for a summary, a tool call and its result."""


class Options(Struct, frozen=True, kw_only=True):
    mode: Mode = "pinned"
    """Every other option applies to `managed` alone."""

    fetch_tool: Json | None = None
    """The definition of `fetch_full_result`, to add to requests that lack it. Give it only if
    something will answer the calls. A request with no such tool is never stubbed."""

    max_messages: int | None = None
    """Send at most this many messages, the summary of the rest included."""

    keep_results: int = 4
    """This many of the newest results stay whole, with their calls."""

    stub_over: int = 1_000
    """An older result or call argument becomes a stub if it has more characters than this."""

    preview: int = 200
    """The characters of a stub, apart from the line that says how to fetch the rest."""

    digest_over: int = 30_000
    """A result with more characters than this is digested before it is first sent."""

    fold: bool = True
    """In a long history, a rewrite leaves a log of old tool rounds in place of stubs."""

    keep_open_thinking: bool = False
    """Keep all thinking of the turn in progress, even in its old rounds. Rewrites save less."""

    risk: float = 1.045
    """The most that a conversation may cost against `pinned`, if it ends just after a rewrite.
    A higher ratio rewrites sooner, and saves more on long conversations."""

    server_edits: bool = True
    """Whether `context_management` may be sent. Some gateways refuse it."""

    def __post_init__(self) -> None:
        _known(self.mode, "mode")
        if self.max_messages is not None and self.max_messages < SMALLEST_WINDOW:
            raise CtxError(
                f"max_messages is {self.max_messages}, too few for a summary, a tool call and "
                f"its result. Use {SMALLEST_WINDOW} or more."
            )
        for name in ("keep_results", "stub_over", "preview", "digest_over", "risk"):
            if getattr(self, name) < 0:
                raise CtxError(f"{name} is {getattr(self, name)}. Use 0 or more.")


def resolve_mode(chosen: str | None, environ: Mapping[str, str]) -> Mode:
    """The environment overrides the code's choice, for a rollback without a deploy."""
    mode = _known(chosen or "pinned", "mode")
    override = environ.get(MODE_VARIABLE, "").strip().lower()
    return _known(override, MODE_VARIABLE) if override else mode


def _known(name: str, source: str) -> Mode:
    if name not in MODES:
        raise CtxError(f"{source} is {name!r}. Use one of: {', '.join(MODES)}.")
    return name

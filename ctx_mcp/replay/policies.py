"""The ways of sending a conversation that replay compares. Each sees one request at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from ctx_mcp.context.breakpoints import Ttl, pin_all, pin_system, pin_trailing
from ctx_mcp.context.edits import EDITS_BETA, clear_thinking, clear_tool_uses, with_edits
from ctx_mcp.context.mirror import mirror_trim
from ctx_mcp.context.models import traits
from ctx_mcp.context.modes import DEFAULT_WINDOW, MODES
from ctx_mcp.context.plan import Options, State, plan
from ctx_mcp.context.thinking import BINDING_BETA, drop_mismatches, thinking_is_on
from ctx_mcp.context.truncation import truncate, with_fetch
from ctx_mcp.context.window import window_start
from ctx_mcp.messages.blocks import text_block, turn_start
from ctx_mcp.pricing import Tariff
from ctx_mcp.records import Json, entry_id
from ctx_mcp.tools.fetch import fetch_definition

_FETCH_TOOL = fetch_definition()
_ROLLING_DEFAULT_WINDOW = 200_000


class Policy:
    removes = True
    """Whether the policy may leave out text that the model needs."""

    def shape(self, body: Json, at: int, tariff: Tariff) -> tuple[Json, Sequence[str]]:
        """The request to send, and its beta headers."""
        raise NotImplementedError

    def note_cleared(self, tool_uses: int) -> None:
        """Called with the number of tool uses that the server reported as cleared."""


class Planned(Policy):
    """The planner that the middleware runs."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self.removes = options.mode == "managed"
        self._state: State | None = None

    def shape(self, body: Json, at: int, tariff: Tariff) -> tuple[Json, Sequence[str]]:
        step = plan(body, self._options, self._state, at=at, tariff=tariff, stored_id=entry_id)
        self._state = step.state
        return step.body, step.betas


class AsRecorded(Policy):
    """The host's own markers, to test the cache model against the recorded reads."""

    removes = False

    def __init__(self, ttl: Ttl) -> None:
        self._ttl = ttl

    def shape(self, body: Json, at: int, tariff: Tariff) -> tuple[Json, Sequence[str]]:
        return pin_trailing(pin_system(body, self._ttl), 2, self._ttl), ()


class PlainWindow(Policy):
    """The newest messages, with no summary of the rest."""

    def shape(self, body: Json, at: int, tariff: Tariff) -> tuple[Json, Sequence[str]]:
        messages = body["messages"][window_start(body["messages"], DEFAULT_WINDOW) :]
        if messages[0]["role"] != "user":
            messages = [{"role": "user", "content": [text_block("[...]")]}, *messages]
        return _with_drop_block(pin_all({**body, "messages": messages}))


class Rolling(Policy):
    """EvolvingPrograms/context-management's `managed` mode, with its default settings.

    It stubs each result as it leaves the newest four, has the server clear tool uses beyond 18%
    of the window, and mirrors that on its own history when a turn ends.
    """

    def __init__(self) -> None:
        self._seen: list[Json] = []
        self._own: list[Json] = []
        self._cleared = 0

    def shape(self, body: Json, at: int, tariff: Tariff) -> tuple[Json, Sequence[str]]:
        messages, shared = body["messages"], len(self._seen)
        if messages[:shared] != self._seen:
            self._own, self._cleared, shared = [], 0, 0
        if turn_start(messages) == len(messages):
            self._own = mirror_trim(self._own, self._cleared)
        self._seen = messages
        self._own = truncate([*self._own, *messages[shared:]], entry_id)
        sent = with_fetch({**body, "messages": self._own}, _FETCH_TOOL)
        edits = [clear_thinking()] if thinking_is_on(body) else []
        sent = with_edits(sent, *edits, clear_tool_uses(tariff.window or _ROLLING_DEFAULT_WINDOW))
        return _with_drop_block(pin_trailing(pin_system(sent), 3), EDITS_BETA)

    def note_cleared(self, tool_uses: int) -> None:
        self._cleared = tool_uses


def _with_drop_block(body: Json, *betas: str) -> tuple[Json, Sequence[str]]:
    """Ask for `drop_block` on models that refuse thinking after an edited history."""
    if traits(body["model"]).binds_thinking:
        return drop_mismatches(body), (*betas, BINDING_BETA)
    return body, betas


Policies = Mapping[str, Callable[[], Policy]]
"""Each conversation gets a new policy."""

POLICIES: Policies = {
    **{mode: partial(Planned, Options(mode=mode, fetch_tool=_FETCH_TOOL)) for mode in MODES},
    "window": PlainWindow,
    "rolling": Rolling,
}

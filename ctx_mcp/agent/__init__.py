"""For Python agents: middleware for the `anthropic` client, and replay.

client = Anthropic(middleware=[ContextMiddleware("support-42")])
"""

from typing import TYPE_CHECKING, Any

from ctx_mcp.errors import CtxError

if TYPE_CHECKING:
    from ctx_mcp.agent.middleware import ContextMiddleware

__all__ = ["ContextMiddleware", "CtxError"]


def __getattr__(name: str) -> Any:
    # `anthropic` takes a second to import, and replay does without it.
    if name == "ContextMiddleware":
        from ctx_mcp.agent.middleware import ContextMiddleware

        return ContextMiddleware
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

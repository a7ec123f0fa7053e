"""The adapter for the `anthropic` SDK.

client = Anthropic(middleware=[ContextMiddleware("support-42")])
"""

from ctx_mcp.agent.middleware import ContextMiddleware
from ctx_mcp.errors import CtxError

__all__ = ["ContextMiddleware", "CtxError"]

"""A relay around another MCP server, which stores large results and passes on their digests."""

from ctx_mcp.capture.wrap.relay import wrap

__all__ = ["wrap"]

"""A relay around another MCP server, which stores large results and passes on their digests."""

"""Each tool's schema, handler and rendering, free of the MCP SDK."""

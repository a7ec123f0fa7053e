"""Binds the tools, resources and prompts to the MCP SDK."""

"""Puts ctx-mcp into a host's settings, and takes it out again."""

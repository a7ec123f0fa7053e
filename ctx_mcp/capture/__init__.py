"""Keeps the output that hosts would lose: `run`, `wrap` and hooks."""

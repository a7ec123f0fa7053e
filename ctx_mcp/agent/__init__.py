"""For people who write their own agents: the anthropic middleware, and replay."""

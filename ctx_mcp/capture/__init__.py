"""Keeps what hosts lose (wrap, run, hooks), and sets hosts up."""

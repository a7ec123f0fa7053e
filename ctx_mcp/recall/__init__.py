"""Fetch, search and summarize: answers built from the store."""

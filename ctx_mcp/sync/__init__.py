"""Finds transcripts, follows them as they grow, and moves their records into the store."""

"""A file's history: the calls that changed it, and its text after each where that is certain."""

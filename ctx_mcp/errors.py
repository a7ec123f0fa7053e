"""Failures that a user can act on. Tools and commands show their message without a traceback."""


class CtxError(Exception):
    """Its message says what happened, to which input, and what to do next."""


class StoreError(CtxError):
    """The store cannot be opened, read or written."""


class StoreBusyError(StoreError):
    """Another process holds the store."""

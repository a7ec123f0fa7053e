"""Failures that a user can act on. Tools and commands show their message without a traceback."""

import errno
import sys

CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)
"""What a write fails with once its reader has gone. Windows calls that an invalid argument."""


class CtxError(Exception):
    """Its message says what happened, to which input, and what to do next."""


class StoreError(CtxError):
    """The store cannot be opened, read or written."""


class StoreBusyError(StoreError):
    """Another process holds the store."""

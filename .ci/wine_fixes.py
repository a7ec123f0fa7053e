"""Makes up for faults of Wine 8. `.ci/wine` has its Python run this at every start."""

import _overlapped
import _socket

# The anthropic client sets these options if Python offers them, and Wine refuses them.
del _socket.TCP_KEEPIDLE, _socket.TCP_KEEPINTVL, _socket.TCP_KEEPCNT

_LONGEST_WAIT_MS = 100
_wait = _overlapped.GetQueuedCompletionStatus


def _wait_briefly(port, milliseconds):
    """Wine at times misses the byte with which a thread wakes an event loop, which then hangs."""
    return _wait(port, min(milliseconds, _LONGEST_WAIT_MS))


_overlapped.GetQueuedCompletionStatus = _wait_briefly

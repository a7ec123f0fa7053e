"""Says on standard error that a slow command is still running, and shows its first lines."""

import threading

from ctx_mcp.capture.child import call_later, warn
from ctx_mcp.text.masking import mask, masked_line
from ctx_mcp.text.stub import without_footers

_NOTICE_SECONDS = 3
_POLL_SECONDS = 0.25
_FIRST_LINES, _PROMPTS = 10, 3
"""With the length of a line, these bound what a host shows its model."""
_LINE_LENGTH = 160
_KEPT_BYTES = 16_000


class Progress:
    def __init__(self) -> None:
        self._first = self._last = b""
        self._size = 0
        self._ended = threading.Event()
        self._showing = threading.Lock()
        call_later(_NOTICE_SECONDS, self._watch)

    def add(self, chunk: bytes) -> None:
        """Take note of output that is being held back."""
        self._first += chunk[: _KEPT_BYTES - len(self._first)]
        self._last = (self._last + chunk[-_KEPT_BYTES:])[-_KEPT_BYTES:]
        self._size += len(chunk)

    def end(self) -> None:
        """Nothing is shown after this returns, so no notice can cut into the digest."""
        with self._showing:
            self._ended.set()

    def _watch(self) -> None:
        self._say(f"the command is still running after {_NOTICE_SECONDS} s.")
        first: list[str] = []
        prompts: list[str] = []
        size, is_resting = 0, True
        while True:
            was_resting, is_resting, size = is_resting, size == self._size, self._size
            if not is_resting and len(first) < _FIRST_LINES:
                *whole, _ = _lines(self._first + b"\n" * (len(self._first) == _KEPT_BYTES))
                for line in [*filter(str.strip, whole)][len(first) : _FIRST_LINES]:
                    first.append(line)
                    if line not in prompts:
                        self._show(line)
            # A prompt has no line end, or asks. A row of dots has none, and may also never rest.
            is_due = not was_resting if is_resting else not (first or prompts)
            if is_due and len(prompts) < _PROMPTS:
                *before, line = _lines(self._last)
                if not line and before and "?" in before[-1]:
                    line = before[-1]
                if line.strip() and line not in prompts and line not in first:
                    prompts.append(line)
                    self._show(line)
            if self._ended.wait(_POLL_SECONDS):
                return

    def _show(self, line: str) -> None:
        # A host's result that quotes a second stub could not be matched to this run's.
        self._say(f"> {without_footers(masked_line(line, _LINE_LENGTH))}")

    def _say(self, message: str) -> None:
        with self._showing:
            if not self._ended.is_set():
                warn(message)


def _lines(output: bytes) -> list[str]:
    """They are masked together, since a private key spans many."""
    return mask(output.decode(errors="replace")).split("\n")

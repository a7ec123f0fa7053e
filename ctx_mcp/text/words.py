"""Prepares text for the full-text index, whose tokenizer splits at spaces and punctuation."""

import re

from ctx_mcp.text.terminal import STYLE

UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese, Khmer
    "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # kana, Han, Hangul
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003134f]+"
)
_UNSPACED_FIRST_BYTES = b"\xe0\xe1\xe3\xe4\xe5\xe6\xe7\xe8\xe9\xea\xeb\xec\xed\xef\xf0"
_OTHER_BYTES = bytes(set(range(256)) - set(_UNSPACED_FIRST_BYTES))

_STYLE = re.compile(STYLE.encode())
_ESCAPED_CHARACTER = re.compile(rb"\\u([0-9a-fA-F]{4})")


def looks_like_json(start: bytes) -> bool:
    return start.lstrip()[:1] in (b"{", b"[")


def indexable(text: bytes, *, is_json: bool = False) -> bytes:
    """`text` with separators between its words. Deleting from the index needs the exact bytes that
    were put in, so a change here needs a migration that rebuilds the index."""
    if is_json and b"\\" in text:
        text = text.replace(b"\\\\", b" ").replace(b"\\n", b" ").replace(b"\\t", b" ")
        text = _ESCAPED_CHARACTER.sub(_unescaped, text.replace(b"\\r", b" "))
    if b"\x1b" in text:
        text = _STYLE.sub(b"", text)
    if not text.isascii() and text.translate(None, _OTHER_BYTES):
        text = UNSPACED.sub(_spaced, text.decode(errors="replace")).encode()
    return text


def _unescaped(escape: re.Match[bytes]) -> bytes:
    return chr(int(escape[1], 16)).encode(errors="replace")


def _spaced(run: re.Match[str]) -> str:
    return f" {' '.join(run[0])} "

"""Token estimates, for where no provider gave a count."""

BYTES_PER_TOKEN = 3.5
"""Between English prose (about 4) and code or Chinese (about 3) on current tokenizers."""


def tokens_in_bytes(size: int) -> int:
    return int(-(-size // BYTES_PER_TOKEN))


def estimate_tokens(text: str) -> int:
    return tokens_in_bytes(len(text) if text.isascii() else len(text.encode(errors="replace")))

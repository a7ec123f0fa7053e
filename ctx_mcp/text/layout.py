"""Numbers, times and tables as people read them."""

import json
from datetime import datetime

from ctx_mcp.text.tables import table as table  # Most callers need only this.


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def size(byte_count: int) -> str:
    if byte_count < 10_000:
        return count(byte_count, "byte")
    if byte_count < 1_000_000:
        return f"{byte_count / 1e3:,.0f} KB"
    return f"{byte_count / 1e6:,.1f} MB"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < 0.00005:
        return "<$0.0001"
    return f"${amount:,.4f}" if 0 < abs(amount) < 1 else f"${amount:,.2f}"


def moment(at: int) -> str:
    """Local time, to the minute."""
    return datetime.fromtimestamp(at / 1000).strftime("%Y-%m-%d %H:%M")


def one_line(text: str, limit: int) -> str:
    line = " ".join(text[: limit * 20].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def call(tool: str, **arguments: object) -> str:
    """A tool call for the model to copy. Arguments that are None are left out."""
    given = [
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in arguments.items()
        if value is not None
    ]
    return f"{tool}({', '.join(given)})"

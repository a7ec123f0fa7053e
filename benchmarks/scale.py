"""Makes a larger corpus from a folder of Claude Code transcripts.

    python benchmarks/scale.py CORPUS/public/claude-code OUT --copies 10

Each copy has fresh ids, its own projects and its own days. A quarter of its long words are changed
too, so that neither a search index nor a compressor sees the same text twice.
"""

import argparse
import json
import os
import re
import zlib
from datetime import datetime, timedelta
from functools import cache
from hashlib import sha256
from pathlib import Path

ID = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(?:msg|req|toolu|srvtoolu)_[0-9A-Za-z]{8,}"
)
WORD = re.compile(r"[A-Za-z]{6,}")
PROSE = {"text", "thinking", "content", "input", "stdout", "stderr", "prompt", "toolUseResult"}
NAMES = {"type", "name", "id", "tool_use_id", "media_type", "data", "signature", "base64"}


class Copy:
    def __init__(self, number):
        self.number = number
        self.suffix = "".join(chr(ord("a") + int(digit)) for digit in str(number))
        self.id = cache(self._id)
        self.word = cache(self._word)

    def _id(self, old):
        digits = sha256(f"{self.number}{old}".encode()).hexdigest()
        prefix, separator, rest = old.partition("_")
        if separator:
            return f"{prefix}_{digits[: len(rest)]}"
        return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:32]}"

    def _word(self, word):
        changed = zlib.crc32(f"{self.suffix}{word}".encode()) % 4 == 0
        return word + self.suffix if changed else word

    def with_fresh_ids(self, text):
        return ID.sub(lambda found: self.id(found[0]), text)

    def value(self, value, key="", prose=False):
        if isinstance(value, dict):
            return {k: self.value(v, k, prose or k in PROSE) for k, v in value.items()}
        if isinstance(value, list):
            return [self.value(each, key, prose) for each in value]
        if not isinstance(value, str):
            return value
        if key == "timestamp":
            moved = datetime.fromisoformat(value) - timedelta(days=self.number)
            return moved.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        if key == "cwd":
            return f"{value}-{self.suffix}"
        # Tags and stubs keep their words, since readers go by them.
        if prose and key not in NAMES and not value.startswith("<"):
            value = WORD.sub(lambda found: self.word(found[0]), value)
        return self.with_fresh_ids(value)

    def line(self, line):
        try:
            row = json.loads(line)
        except ValueError:
            return line
        return json.dumps(self.value(row), ensure_ascii=False, separators=(",", ":")) + "\n"


def scale(source: Path, target: Path, copies: int, first: int = 0):
    for number in range(first, first + copies):
        copy = Copy(number)
        for file in sorted((source / "projects").rglob("*.jsonl")):
            project, *rest = file.relative_to(source / "projects").parts
            names = map(copy.with_fresh_ids, rest)
            out = target.joinpath("projects", f"{project}-{copy.suffix}", *names)
            out.parent.mkdir(parents=True, exist_ok=True)
            with file.open(encoding="utf-8", newline="\n") as lines:
                out.write_bytes("".join(map(copy.line, lines)).encode(errors="replace"))
            # History is old: a file written a moment ago would count as a live session.
            aged = datetime.now().timestamp() - 86_400 * (number + 1)
            os.utime(out, (aged, aged))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path, help="a folder that holds projects/")
    parser.add_argument("target", type=Path)
    parser.add_argument("--copies", type=int, default=10)
    options = parser.parse_args()
    scale(options.source, options.target, options.copies)

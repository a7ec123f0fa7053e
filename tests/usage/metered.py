"""A Claude Code session whose usage fits its text, as a provider with a prompt cache counts it."""

import json

from tests.transcripts import ClaudeSession, claude_usage


class MeteredSession(ClaudeSession):
    def __init__(self, home, *, prompt=12_000, bytes_per_token=3.5, ttl="5m", **details):
        super().__init__(home, **details)
        self.prompt, self.bytes_per_token, self.ttl = prompt, bytes_per_token, ttl
        self.context, self.cached, self.model = prompt, 0, "claude-opus-5-6"

    def count(self, content):
        text = content if isinstance(content, str) else json.dumps(content).replace("\\n", "\n")
        return round(len(text.encode()) / self.bytes_per_token)

    def user(self, content, **fields):
        self.context += self.count(content)
        return super().user(content, **fields)

    def assistant(self, content, thinking=0):
        """`thinking` tokens are paid for and stay in context, but their text is not written."""
        output = self.count(content) + thinking
        written = {f"write_{self.ttl}": self.context - self.cached}
        usage = claude_usage(input=0, read=self.cached, output=output, **written)
        self.cached, self.context = self.context, self.context + output
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        omitted = [{"type": "thinking", "thinking": "", "signature": "s"}] if thinking else []
        return super().assistant(omitted + blocks, usage, self.model)

    def work(self, steps, size=400):
        for step in range(steps):
            self.bash(f"step {step}", "x" * size)

    def idle(self, minutes):
        """Longer than the cache lasts."""
        self.wait(minutes=minutes)
        self.cached = 0

    def compact(self, summary="The work so far."):
        self.context = self.cached = self.prompt
        super().compact(summary)


def build_log(size=200_000):
    line = "compiling module, nothing to report\n"
    return line * (size // len(line))


def planted(home, **details):
    """One 200 KB log and one idle gap among small steps, with the log's call id."""
    session = MeteredSession(home, **details)
    session.user("Fix the build")
    session.work(5)
    log = session.bash("make all", build_log())
    session.work(10)
    session.assistant("Fixed.")
    session.idle(47)
    session.user("Now the tests")
    session.work(4)
    session.assistant("Done.")
    return session, log

"""How much one line, read alone, looks like the reason for a failure."""

from functools import cache
from typing import Any

# Words count only where they stand alone: not in `-Werror`, `error.c` or `test_error_path`.
_START = r"(?:^|[\s\[(<|:\"'=*])"
_END = r"(?:$|[\s\])>|:!,;\"']|\.(?:$|[\s.]))"


def _words(choices: str) -> str:
    return f"{_START}(?:{choices}){_END}"


def _any_case(choices: str) -> str:
    return f"(?i:{_words(choices)})"


DIAGNOSIS, FAILURE, TROUBLE, MENTION, WARNING = 10, 7, 5, 3, 2

# A line weighs as much as the heaviest of these that it matches.
_SIGNS = (
    (DIAGNOSIS + 1, r"[\d)]:? +(?i:(?:fatal |runtime )?error)(?: ?[A-Z]+\d+)?:"),
    (DIAGNOSIS + 1, r"(?:^|\s)(?:error\[\w+\]|error [A-Z]+\d+):"),
    (DIAGNOSIS + 1, r"(?:^|[\]Z] )E {2,}\S"),
    (DIAGNOSIS + 1, r"panicked at|(?:^|\s)panic:|Sanitizer:"),
    (DIAGNOSIS + 1, r"(?i:undefined (?:reference|symbol)|multiple definition|unresolved external)"),
    (DIAGNOSIS, r"[a-zA-Z](?:Error|Exception|Failure|Violation)(?: \[\w+\])?:"),
    (DIAGNOSIS, r"(?:^|\s)(?:Error|Exception)(?: \[\w+\])?: |Caused by:|Exception in thread"),
    (DIAGNOSIS, r"(?i:(?:^|\s)(?:fatal|fatal error|error):\s)"),
    (DIAGNOSIS, r"(?i:assert(?:ion)?\b.*\bfail)|CMake Error|What went wrong"),
    (DIAGNOSIS, _words("FATAL|PANIC|CRITICAL|SIGSEGV|SIGABRT|SIGKILL|SIGBUS|OOMKilled|Killed")),
    (DIAGNOSIS, _any_case("segmentation fault|core dumped|out of memory|stack overflow")),
    (DIAGNOSIS, _any_case("no space left|command not found|syntax error|terminate called")),
    (DIAGNOSIS - 1, r"UNEXPECTED|(?:^|\s)not ok \d|--- FAIL|Failed test|No rule to make"),
    (FAILURE, _words("FAIL|FAILED|FAILURE|ERROR|ERR|SEVERE|CRASH|TIMEOUT|ABORTED")),
    (
        FAILURE,
        r"✕|✖|✗|✘|❌|● |^E: |^npm error|(?i:[\[:=\"](?:error|fatal)[\]\" ])|^\s*\d+:\d+ +error ",
    ),
    (TROUBLE, _any_case("cannot|can't|could ?not|couldn't|unable to|failed to|not found")),
    (TROUBLE, _any_case("no such|does not exist|denied|refused|timed out|exceeded|aborted")),
    (TROUBLE, _any_case("mismatch|conflict|deadlock|corrupt(?:ed)?|uncaught|unhandled")),
    (MENTION, _any_case("errors?|fail(?:s|ed|ing|ures?)?|exception|fatal|invalid|missing")),
    (MENTION, _any_case("unexpected|illegal|unknown|undefined|unsupported|timeout|crashed")),
    (WARNING, _any_case("warn(?:ing)?|deprecated")),
)

# Each of these that it matches changes that weight.
_QUALIFIERS = (
    # A reason makes a failure more telling.
    (+1, _any_case("no such|not found|denied|refused|exceeded|cannot|undeclared|mismatch")),
    # Success, and failures that were meant or overcome.
    (-7, _words("PASS|PASSED|XFAIL|SKIP|SKIPPED") + r"|✓|✔|(?:^|[\]Z] )\s*ok \d|\.\.\. ok\s*$"),
    (
        -5,
        _any_case("0 (?:errors?|fail(?:ed|ures?))|no errors?|(?:errors?|fail(?:ed|ures?))[:=] ?0"),
    ),
    (-4, _any_case("retrying|will retry|ignored|ignoring|harmless|non-fatal|recovered|optional")),
    (-4, r"(?i:\(expected|as expected|expected (?:error|fail)|falling back|continuing)|# TODO"),
    (-3, r"(?i:(?:^|\s)(?:warning|note)(?:\[\w+\])?:)|" + _words("WARN|WARNING|DEBUG|TRACE")),
    (-1, _words("INFO")),
    # Probes, echoed commands, quoted source and stack frames.
    (-5, r"(?:^|[\]Z] )(?:checking |-- (?:Looking|Performing|Check)|\++ |# Subtest)"),
    (-6, r"^\s*>? ?\d* +\| |^\s+(?:at|raise|throw|except|catch|def|return|if|with) "),
    # Notices that something failed earlier.
    (-4, r"\*\*\* \[|returned \d+ exit|(?i:command failed|could not compile|aborting due to)"),
    (
        -3,
        r"(?i:exit(?:ed)?(?: with)? (?:code|status)|build failed|test failed, to|log of this run)",
    ),
)


def weigh(line: bytes) -> int:
    """0 for an ordinary line, up to about 12 for a diagnosis."""
    matches = _patterns().Match(line)
    return _weight(tuple(matches)) if matches else 0


@cache
def _weight(matches: tuple[int, ...]) -> int:
    signs = [_SIGNS[index][0] for index in matches if index < len(_SIGNS)]
    changes = [_QUALIFIERS[index - len(_SIGNS)][0] for index in matches if index >= len(_SIGNS)]
    return max(max(signs) + sum(changes), 0) if signs else 0


@cache
def _patterns() -> Any:
    """All patterns in one automaton, which reads a line once, in linear time."""
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    patterns = re2.Set.SearchSet(options)
    for _, pattern in (*_SIGNS, *_QUALIFIERS):
        patterns.Add(f"(?m:{pattern})".encode())
    patterns.Compile()
    return patterns

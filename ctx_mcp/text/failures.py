"""What a failure looks like in a program's output: a whole run's verdict, and a line's weight."""

import re
from functools import cache
from mmap import mmap
from typing import Any, NamedTuple

from ctx_mcp.text.terminal import without_codes

CERTAIN, DIAGNOSIS, FAILURE, TROUBLE, MENTION, WARNING = 11, 10, 7, 5, 3, 2

# Words count only where they stand alone: not in `-Werror`, `error.c` or `test_error_path`.
_BEFORE_WORD = r"(?:^|[\s\[(<|:,;\"'=*])"
_AFTER_WORD = r"(?:$|[\s\])>|:!,;\"']|\.(?:$|[\s.]))"
# Where a tool's own line starts: at the margin, or after a time stamp or a label.
_MARGIN = r"(?:^|[\]Z|] )"

# How test runners, compilers and build tools say, at the start of a line, that the run failed.
_VERDICT = (
    r"(?:--- )?FAIL(?:ED\b|URE:|\b)|not ok |panic: |BUILD FAIL|test result: FAILED"
    r"|[= ]*(?:Tests?:? +)?[1-9]\d* (?:failed|failing)\b|\d+ (?:tests|examples), [1-9]\d* failure"
    r"|error(?:\[E\d+\]:|: could not)|\S+ ?error TS\d|Found [1-9]\d* error|make(?:\[\d+\])?: \*\*\*"
    r"|npm (?:ERR!|error)"
)
# Other lines that those tools print, also in runs that pass.
_DIAGNOSTIC = (
    r"E {3}|ERROR\b|FATAL\b|fatal: |Traceback \(|error(?:\[\w+\])?: |\w*Error: | {0,8}● |thread '"
    r"|\S{1,200}:\d+(?::\d+)?: |[ \t]{1,8}at \S.{0,300}:\d+\)?\r?\n|={5,80} .{1,80} ={5}"
)


def _words(choices: str) -> str:
    return f"{_BEFORE_WORD}(?:{choices}){_AFTER_WORD}"


def _any_case(choices: str) -> str:
    return f"(?i:{_words(choices)})"


# A line's weight is that of the first pattern here that it matches. The weight says how likely the
# line is to give the cause, so a verdict that only counts failures weighs little.
_SIGNS = (
    # Forms that compilers, linkers, runtimes and test runners use only for failures.
    (CERTAIN, r"(?::\d+|\d[)\]]):? +(?:- )?(?i:(?:fatal |runtime )?error)(?: ?[A-Z]+\d+)?:"),
    (CERTAIN, r"(?:^|\s)(?:error\[\w+\]|error [A-Z]+\d+):|CMake Error|ERROR\] \S+:\[\d"),
    (CERTAIN, r"(?i:undefined (?:reference|symbol)|multiple definition|unresolved external)"),
    (CERTAIN, r"panicked at|(?:^|\s)panic: |ERROR: \w+Sanitizer|terminate called"),
    (CERTAIN, _MARGIN + r"E {3,}[^\s+?-]"),
    (CERTAIN, r"(?i:assert(?:ion)?\b.*\bfailed)|Assertion(?:Failed)?Error|Failure/Error:"),
    (DIAGNOSIS, _MARGIN + r"\s*(?:Error: )?expect\([\w. ()]+\)\.\w"),
    (DIAGNOSIS, _any_case("segmentation fault|core dumped|out of memory|stack overflow")),
    (DIAGNOSIS, _words("FATAL|PANIC|CRITICAL|SIG(?:SEGV|ABRT|KILL|BUS|ILL|FPE)|(?:OOM)?Killed")),
    (DIAGNOSIS, r"Caused by:|Exception in thread|What went wrong|No rule to make"),
    (DIAGNOSIS, r"UNEXPECTED|(?:^|\s)not ok \d|--- FAIL|Failed test|\[ +FAILED +\]|: Failure$"),
    (DIAGNOSIS, _any_case("no space left|command not found|syntax error|fatal error")),
    (DIAGNOSIS - 1, r"[a-zA-Z](?:Error|Exception|Failure|Violation)(?: \[\w+\])?:"),
    (DIAGNOSIS - 1, _MARGIN + r"(?:[a-z_]\w*\.)+[A-Z][a-z]+[A-Z]\w+(?:: |$)"),
    (DIAGNOSIS - 1, r"(?i:(?:^|\s)(?:fatal|error|exception)(?: \[\w+\])?:\s)"),
    (FAILURE + 1, _words("FAIL|FAILED|FAILURE|CRASH|TIMEOUT|ABORTED") + "|✕|✖|✗|✘|❌"),
    (FAILURE + 1, _MARGIN + r"\s*● "),
    (FAILURE + 1, r"\S\.\w+:\d+:\d+: [^wn ]|\S: line \d+: | at \S+ line \d+\.$"),
    (FAILURE, r"Traceback \(most recent"),
    (FAILURE, _words("ERROR|ERR|SEVERE") + f"|{_MARGIN}(?:E: |npm error |E\\d{{4}} )"),
    (FAILURE, r"(?i:[\[:=\"](?:error|fatal|crit|emerg)[\]\" ])|\s\d+:\d+ +error "),
    (FAILURE, r"(?i:\b(?:got|want|expected|actual)\b.*\b(?:got|found|but|received)\b|, want\b)"),
    (TROUBLE, _any_case("cannot|can't|could ?not|couldn't|unable to|failed to|not found")),
    (TROUBLE, _any_case("no such|does not exist|denied|refused|timed out|exceeded|aborted")),
    (TROUBLE, _any_case("mismatch|conflict|deadlock|corrupt(?:ed)?|uncaught|unhandled")),
    (MENTION + 1, _any_case("errors?|fail(?:s|ed|ing|ures?)?|exception|fatal|crashed")),
    (MENTION, _any_case("unexpected|illegal|unknown|undefined|unsupported|invalid|missing")),
    (MENTION, _any_case("(?:is|are|was|does|did|has) not|must|expired|rejected|too (?:many|few)")),
    (MENTION, _MARGIN + r"[a-z][\w+-]*: [^:]+: \w"),  # A Unix tool's "name: subject: complaint".
    (WARNING, _any_case("warn(?:ing)?|deprecated")),
)

# Each pattern here that the line also matches adjusts its weight.
_QUALIFIERS = (
    # A reason makes a failure more telling.
    (+1, _any_case("no such|not found|denied|refused|exceeded|cannot|undeclared|mismatch")),
    # Success, and failures that were meant or overcome.
    (-7, _words("PASS|PASSED|XFAIL|SKIP|SKIPPED") + rf"|✓|✔|{_MARGIN}\s*ok \d|\.\.\. ok\s*$"),
    (-5, _any_case("(?:0|no) (?:errors?|fail(?:ed|ures?))|(?:errors?|fail(?:ed|ures?))[:=] ?0")),
    (-4, _any_case("retrying|will retry|ignored|ignoring|harmless|non-fatal|recovered|optional")),
    (-4, r"(?i:\(expected\)|as expected|expected (?:error|fail)|falling back|continuing)|# TODO"),
    (-3, r"(?i:(?:^|\s)\w*(?:warning|note)(?:\[\w+\])?:)|" + _words("WARN|WARNING|DEBUG|TRACE")),
    (-1, _words("INFO")),
    (-3, r"\.\.\.\s*$"),  # The line was truncated, or reports work in progress.
    # Probes, echoed commands, quoted source and stack frames.
    (-5, _MARGIN + r"\s*(?:checking |-- (?:Looking|Performing|Check|Detect)|\++ )"),
    (-6, _MARGIN + r"\s*(?:>? ?\d+ +\| |\s(?:at|raise|throw|except|catch|def|return|if|with) )"),
    (-5, r"# Subtest|=== RUN|● Console"),
    (-4, r"required from|In instantiation of|In file included from"),
    # Notices that something failed earlier.
    (-4, r"\*\*\* \[|returned \d+ exit|(?i:command failed|could not compile|aborting due to)"),
    (-3, r"(?i:exit(?:ed)?(?: with)? (?:code|status)|build failed|to rerun|log of this run)"),
)


class Signal(NamedTuple):
    weight: int
    """0 for an ordinary line, up to about 12 for a diagnosis."""
    sign: int
    """The index of the matching pattern in `_SIGNS`, so lines of one form share it."""


_NO_SIGNAL = Signal(0, -1)


def has_verdict(output: str) -> bool:
    """Whether the output says that the run failed. TAP marks an expected failure with TODO."""
    return bool(re.search(rf"\n(?!not ok .*# TODO)(?:{_VERDICT})", "\n" + without_codes(output)))


def has_diagnostics(data: bytes | mmap) -> bool:
    """Whether `data` has lines that a build or test run prints and a source file does not."""
    return bool(re.search(rf"\n(?:{_VERDICT}|{_DIAGNOSTIC})".encode(), data))


def read_signal(line: bytes) -> Signal:
    matches = _patterns().Match(line)
    return _signal(tuple(matches)) if matches else _NO_SIGNAL


def failure_weight(line: bytes) -> int:
    return read_signal(line).weight


def strongest_signal(lines: bytes) -> Signal:
    """The strongest sign in any of the lines, before qualifiers adjust its weight."""
    sign = min(_patterns().Match(lines) or [len(_SIGNS)])
    return Signal(_SIGNS[sign][0], sign) if sign < len(_SIGNS) else _NO_SIGNAL


@cache
def _signal(matches: tuple[int, ...]) -> Signal:
    sign = min(matches)
    if sign >= len(_SIGNS):
        return _NO_SIGNAL
    weight = _SIGNS[sign][0]
    change = sum(_QUALIFIERS[index - len(_SIGNS)][0] for index in matches if index >= len(_SIGNS))
    if weight == CERTAIN:  # The error's message may quote any words, so they count for less.
        change = max(change, -3)
    return Signal(max(weight + change, 0), sign)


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

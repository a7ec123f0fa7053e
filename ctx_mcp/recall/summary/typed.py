"""What the user typed, apart from what they pasted and what the host added."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ctx_mcp.hosts.boilerplate import own_words
from ctx_mcp.recall.summary.prose import ends_of, sentences, without_code
from ctx_mcp.recall.turns.actions import RecordedAction
from ctx_mcp.records import Entry
from ctx_mcp.text.masking import mask

_LONGEST_MESSAGE = 40_000
_MACHINE_LINE = re.compile(
    r"""\s*(?:
        [>$❯#]\s*$ | [>$❯|│┃╭╰{}<@] | =>|={3}|\+\+\+ | \#\d+\s | //
        | \[?\d{4}[-/]\d\d[-/]\d\d[T\s]\d | \[?\d\d:\d\d:\d\d | \w{3}\s+\d+\s\d\d:\d\d
        | \[(?!Image|Pasted|masked)[\w .:+/-]{1,30}\](?!\()
        | (?:ERROR|WARN(?:ING)?|INFO|DEBUG|TRACE|FATAL|FAIL(?:ED)?|PASS(?:ED)?|E\s\s)\b
        | (?:npm|yarn|pnpm)\s(?:ERR|WARN|warn|error|notice)
        | (?:[Ee]rror|[Ww]arning|fatal|hint|panic|remote|help)(?:\[\w+\])?:
        | [\w.]+(?:Error|Exception|Warning): | Traceback\s\( | File\s" | at\s\S+\s?\(.*:\d
        | \S+\.\w+(?::\d+|\(\d+,\d+\))[:\s] | "[\w-]+":\s | \w+=\S+\s\w+=
    )""",
    re.X,
)
_CODE_ENDINGS = ("{", "}", ");", "];", "(")
_INTRODUCES_PASTE = re.compile(
    r"(?i)\b(?:logs?|output|errors?|trace(?:back)?|says?|said|prints?|printed|got|getting|e-?mail"
    r"|page|readme|feedback|findings|review|report|comments?|wrote|response)\b[^.\n]{0,40}:\s*$"
)
_INTRODUCES_TASK = re.compile(
    r"(?i)\b(?:plan|spec|task|steps|rules|constraints|requirements|instructions|conventions)\b"
)
_DOCUMENT_LINES = 25
_REJECTION = re.compile(
    r"\AThe user doesn't want to .{0,400}?(?:the user said|reason for the rejection):\s*(.+)", re.S
)
_HOSTS_POSTSCRIPT = re.compile(r"\n\nNote: The user's next message.*", re.S)
_ANSWER = re.compile(r'"([^\n]{1,500}?)"="([^\n]{1,2000}?)"(?=[,.]| user notes|$)')
_LISTED_ANSWERS = re.compile(r'"answers": ?(?:\[(.*?)\]|\{("\d.*?)\})')


class UserMessage(Struct, gc=False):
    entry: str
    place: int
    sentences: list[str]
    """Those that the user seems to have typed."""
    pasted: str = ""
    """The first line of anything else."""
    remark: str = ""
    """Says how the host reported it, if it was not a prompt."""


def user_messages(entries: Sequence[Entry], steps: Sequence[RecordedAction]) -> list[UserMessage]:
    messages = [
        _message(entry, place, own_words(entry.text))
        for place, entry in enumerate(entries)
        if entry.kind == "user" and not entry.agent
    ]
    for step in steps:
        if step.result and not step.call.agent:
            messages += _reported(step, step.result)
    found = [each for each in messages if each.sentences or each.pasted]
    return sorted(found, key=lambda message: message.place)


def _reported(step: RecordedAction, result: Entry) -> Iterator[UserMessage]:
    """The user's answer to a question, or reason for a refusal, which hosts give as a result."""
    if result.failed:
        # A tool can print the same words, but the host then puts its exit code before them.
        if not step.tool.startswith("mcp__") and (reason := _REJECTION.match(result.text)):
            message = _message(result, step.place, _HOSTS_POSTSCRIPT.sub("", reason[1]))
            message.remark = " (on refusing a call)"
            yield message
    elif step.kind == "ask":
        text = mask(result.text)[:_LONGEST_MESSAGE]
        answers = [f"{answer} (asked: {question})" for question, answer in _ANSWER.findall(text)]
        answers += [f"{a or b} (an answer)" for a, b in _LISTED_ANSWERS.findall(text)]
        yield UserMessage(result.id, step.place, answers, remark=" ")


def _message(entry: Entry, place: int, words: str) -> UserMessage:
    whole = ends_of(words, _LONGEST_MESSAGE)
    lines = without_code(whole).splitlines()
    typed = [line for line, pasted in zip(lines, _pasted(lines), strict=True) if not pasted]
    found = [each for line in _unwrapped(typed) for each in sentences(line)]
    return UserMessage(
        entry.id, place, found, "" if found else whole.strip("`\n ").partition("\n")[0]
    )


def _pasted(lines: list[str]) -> list[bool]:
    """Which lines a program or someone else wrote. Prose inside a log is part of the log."""
    machine = [bool(_MACHINE_LINE.match(line)) or line.endswith(_CODE_ENDINGS) for line in lines]
    pasted, inside, introduced = [], False, False
    for line, is_machine in zip(lines, machine, strict=True):
        if not line.strip():
            inside = False
        elif is_machine or introduced:
            inside, introduced = True, False
        pasted.append(inside)
        introduced = introduced or (not inside and bool(_INTRODUCES_PASTE.search(line[-80:])))
    marked = [at for at, is_machine in enumerate(machine) if is_machine]
    if len(marked) > 2 and len(marked) * 4 > marked[-1] - marked[0]:
        pasted[marked[0] : marked[-1]] = [True] * (marked[-1] - marked[0])
    if len(lines) > _DOCUMENT_LINES and lines[0].rstrip().endswith(":"):
        _mark_document(lines, pasted)
    # People go on typing on the line after a paste.
    if marked and marked[-1] == len(lines) - 2 and not lines[-1][:1].isspace():
        pasted[-1] = False
    return pasted


def _mark_document(lines: list[str], pasted: list[bool]) -> None:
    """A long text after "look at this:" is someone else's, unless it is set as the task."""
    if _INTRODUCES_PASTE.search(lines[0][-80:]) or not _INTRODUCES_TASK.search(lines[0]):
        has_headings = any(line.startswith(("#", "---")) for line in lines)
        if has_headings and len(lines[0]) < 200:
            pasted[1:-1] = [True] * (len(lines) - 2)


def _unwrapped(lines: list[str]) -> list[str]:
    """Joins the lines of a sentence that an editor wrapped."""
    joined: list[str] = []
    for before, line in zip(["", *lines], lines, strict=False):
        if len(before) > 55 and before[-1] not in ".!?:" and line.lstrip()[:1].islower():
            joined[-1] += " " + line.strip()
        else:
            joined.append(line)
    return joined

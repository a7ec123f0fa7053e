"""Tells what a user typed from what they pasted."""

import re

from ctx_mcp.text.prose import FENCED

_MACHINE_LINE = re.compile(
    r"""\s*(?:
        [>$❯#]\s*$ | [>$❯|│┃╭╰{}<] | @@ | =>|={3}|\+\S|diff\s--git | \#\d+\s | //
        | \[?\d{4}[-/]\d\d[-/]\d\d[T\s]\d | \[?\d\d:\d\d:\d\d | \w{3}\s+\d+\s\d\d:\d\d
        | \[(?!Image|Pasted|masked|URGENT|IMPORTANT)[\w .:+/-]{1,30}\](?!\()
        | (?:ERROR|WARN(?:ING)?|INFO|DEBUG|TRACE|FATAL|FAIL(?:ED)?|PASS(?:ED)?|E\s\s)\b
        | (?:npm|yarn|pnpm)\s(?:ERR|WARN|warn|error|notice)
        | (?:[Ee]rror|[Ww]arning|fatal|hint|panic|remote|help)(?:\[\w+\])?:
        | [\w.]+(?:Error|Exception|Warning): | Traceback\s\( | File\s" | at\s\S+\s?\(.*:\d
        | \S+\.\w+(?::\d+|\(\d+,\d+\))[:\s] | "[\w-]+":\s | \w+=\S+\s\w+=
        | [Ee]xit\s(?:status|code):?\s\d+\s*$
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
_RELAYS = re.compile(r"(?i)[^\n.:]{0,30}\b(?:pr|review(?:er)?) (?:feedback|comments?|says):")
_FORWARDS = re.compile(r"(?i)[^\n]{0,60}\b(?:sent|wrote|posted) (?:me |us )?this\b.{0,80}(?=\n\n)")
_LONE_TAG = re.compile(r"\s*</?([\w-]+)>\s*")
_NAMES_A_TASK = re.compile(r"task|instruction|description|request|goal|rule|requirement|question")
_SHORT_MESSAGE = 600
_DOCUMENT_LINES = 25
_FENCED_IN_LINE = re.compile(r"(?<=\S) ?```([^`]+)(?:``+|\Z)")


def typed_and_pasted(message: str) -> tuple[str, str]:
    """The message's two parts. Each keeps its lines in order."""
    blocks: list[str] = []

    def take_out(block: re.Match[str]) -> str:
        blocks.append(block[block.re.groups])
        # An empty quotation stays behind, for the line that introduces the block to point to.
        return "\n>\n\n" if block.re is FENCED else " "

    if "```" in message or "~~~" in message:
        message = _FENCED_IN_LINE.sub(take_out, FENCED.sub(take_out, message))
    relayed = _FORWARDS.match(message) or (len(message) > _SHORT_MESSAGE and _RELAYS.match(message))
    if relayed:
        return relayed[0], "\n".join([message[relayed.end() :].strip(), *blocks])
    # People mark out the parts of a prompt with tags, and only some of those parts are pasted.
    lines = [
        line
        for line in message.splitlines()
        if not (tag := _LONE_TAG.fullmatch(line)) or not _NAMES_A_TASK.search(tag[1])
    ]
    marks = list(zip(lines, _pasted(lines), strict=True))
    typed = _unwrapped([line for line, is_pasted in marks if not is_pasted])
    pasted = [line for line, is_pasted in marks if is_pasted]
    pasted = [blocks.pop(0) if line == ">" and blocks else line for line in pasted]
    return "\n".join(typed), "\n".join([*pasted, *blocks]).strip()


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
        # A quotation has its mark on every line, and the answer to it follows at once.
        inside = inside and not line.startswith(">")
        introduced = introduced or (not pasted[-1] and bool(_INTRODUCES_PASTE.search(line[-80:])))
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
        if len(before) > 30 and before[-1] not in ".!?:" and line.lstrip()[:1].islower():
            joined[-1] += " " + line.strip()
        else:
            joined.append(line)
    return joined

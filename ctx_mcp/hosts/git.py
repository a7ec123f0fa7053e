"""What a tool call did in git, as its command and its output show."""

import re
from collections.abc import Iterable

from msgspec import Struct, field

from ctx_mcp.hosts.actions import Action
from ctx_mcp.hosts.commands import runs_in

_OF_INTEREST = re.compile(r"git [^|;&\n]{0,200}?\b(?:commit|push|switch|checkout|reset)\b")
_COMMITTED = re.compile(r"^\[([^\s\]]+)(?: [^\]\n]+)? ([0-9a-f]{7,12})\] (.+)", re.M)
_MESSAGE = re.compile(
    r"""\bcommit\b[^\n]{0,300}?(?:<<-? ?['"]?(\w+)['"]?[^\n]*\n(?P<document>.*?)\n[ \t]*\1\b"""
    r"""|\ -\w*m\ ?(?:"(?!\$\()(?P<double>(?:[^"\\]|\\.)+)"|'(?P<single>[^']+)'))""",
    re.S,
)
_TRAILERS = re.compile(r"^(?:[\w-]+-[Bb]y:|.{0,3}Generated with ).*", re.M)
_WRAPPED = re.compile(r"(?<=\S)\n *(?![-*•\s]|\d+\. )")
_ON_BRANCH = re.compile(
    r"^(?:On branch |(?:Switched to (?:a new )?branch|Already on) ')([^\s']+)", re.M
)
_NOT_DONE = re.compile(
    r"^(?:fatal|error): |\[(?:remote )?rejected\]|^no(?:thing| changes) .*commit|already exists:",
    re.M,
)
_QUIET = re.compile(r" (?:-[a-z]*q[a-z]*|--quiet)\b|> ?/dev/null")
_SUMMED_UP = re.compile(r"^ ?\d+ files? changed", re.M)
_PUSHES_NO_BRANCH = re.compile(r" (?:--dry-run|-n|--delete|-d|--tags|:\S+|v\d\S*)(?: |$)")
_RESET = re.compile(r"\bHEAD(?:~(\d*)|\^)$")
_LONGEST_COMMAND = 20_000
_PULL_REQUEST = re.compile(r"https?://[\w./-]+/(?:pull|merge_requests)/\d+")
_OPENS_PULL_REQUEST = re.compile(r"\b(?:pr|mr) create\b|create_(?:pull|merge)_request")


class Commit(Struct, gc=False):
    hash: str
    """Empty if git did not print it."""
    subject: str
    body: str
    branch: str | None = None
    is_undone: bool = False
    """It was amended or reset later."""


class GitWork(Struct, gc=False):
    commits: list[Commit] = field(default_factory=list)
    undoes: int = 0
    """How many earlier commits it amended or reset."""
    branch: str | None = None
    pushed: bool = False
    pull_request: str | None = None
    """The address of one that it opened."""


def git_work(action: Action, output: str) -> GitWork | None:
    """None if the call has nothing to do with git."""
    command = action.command[:_LONGEST_COMMAND]
    opens = "create" in (command or action.tool) and _OPENS_PULL_REQUEST.search(
        command or action.tool
    )
    if not (opens or _OF_INTEREST.search(command)):
        return None
    # A pipe hides the exit code, but not git's complaint.
    went_well = action.ending == "done" and not _NOT_DONE.search(output)
    ran = {run.program[-1]: run.text for run in runs_in(command) if run.program[0] == "git"}
    work = GitWork()
    if opens and action.ending != "failed" and "already exists" not in output:
        work.pull_request = next(iter(_PULL_REQUEST.findall(output)), None)
    if ran.keys() & {"switch", "checkout", "commit"}:
        work.branch = next(reversed(_ON_BRANCH.findall(output)), None)
    if went_well and (reset := _RESET.search(ran.get("reset", ""))):
        work.undoes = int(reset[1] or 1)
    if "commit" in ran:
        work.commits = _commits(command, output, went_well)
        work.undoes += bool(work.commits) and "--amend" in ran["commit"]
        work.branch = work.branch or next((each.branch for each in work.commits[::-1]), None)
    work.pushed = "push" in ran and went_well and not _PUSHES_NO_BRANCH.search(ran["push"])
    return work


def mark_undone(done: Iterable[GitWork]) -> None:
    standing: list[Commit] = []
    for work in done:
        for _ in range(min(work.undoes, len(standing))):
            standing.pop().is_undone = True
        standing += work.commits


def _commits(command: str, output: str, went_well: bool) -> list[Commit]:
    bodies = {}
    for given in _MESSAGE.finditer(command):
        message = given["document"] or given["double"] or given["single"] or ""
        subject, _, body = message.strip().partition("\n")
        bodies[subject] = _WRAPPED.sub(" ", _TRAILERS.sub("", body).strip())
    if printed := _COMMITTED.findall(output):
        return [
            Commit(hash, subject, bodies.get(subject, ""), None if branch == "detached" else branch)
            for branch, hash, subject in printed
        ]
    # A quiet commit prints nothing, but a `git log` after it may.
    logged = {line[1]: line[0] for line in re.findall(r"^([0-9a-f]{7,12}) (.+)", output, re.M)}
    was_made = went_well and (_QUIET.search(command) or _SUMMED_UP.search(output))
    return [
        Commit(logged.get(subject, ""), subject, body)
        for subject, body in bodies.items()
        if was_made or subject in logged
    ]

"""What a tool call did in git, as its command and its output show."""

import re

from msgspec import Struct, field

from ctx_mcp.hosts.actions import Action
from ctx_mcp.hosts.commands import runs_in

_OF_INTEREST = re.compile(r"git [^|;&\n]*\b(?:commit|push|switch|checkout)\b")
_COMMITTED = re.compile(r"^\[([^\s\]]+)(?: [^\]\n]+)? ([0-9a-f]{7,12})\] (.+)", re.M)
_MESSAGE = re.compile(
    r"""\bcommit\b[^\n]*?(?:<<-? ?['"]?(\w+)['"]?[^\n]*\n(?P<document>.*?)\n\s*\1\b"""
    r"""|\ -\w*m\ ?(?:"(?!\$\()(?P<double>(?:[^"\\]|\\.)+)"|'(?P<single>[^']+)'))""",
    re.S,
)
_TRAILERS = re.compile(r"^(?:[\w-]+-[Bb]y:|.{0,3}Generated with ).*", re.M)
_WRAPPED = re.compile(r"(?<=\S)\n *(?![-*•\s]|\d+\. )")
_ON_BRANCH = re.compile(
    r"^(?:On branch |(?:Switched to (?:a new )?branch|Already on) ')([^\s']+)", re.M
)
_NOT_DONE = re.compile(
    r"^(?:fatal|error): |\[(?:remote )?rejected\]|^no(?:thing| changes) .*commit", re.M
)
_PULL_REQUEST = re.compile(r"https?://[\w./-]+/(?:pull|merge_requests)/\d+")
_OPENS_PULL_REQUEST = re.compile(r"\b(?:pr|mr) create\b|create_(?:pull|merge)_request")


class Commit(Struct, gc=False):
    hash: str
    """Empty if git did not print it."""
    subject: str
    body: str


class GitWork(Struct, gc=False):
    commits: list[Commit] = field(default_factory=list)
    amends: bool = False
    branch: str | None = None
    pushed: bool = False
    pull_request: str | None = None
    """The address of one that it opened."""


def git_work(action: Action, output: str) -> GitWork | None:
    """None if the call has nothing to do with git."""
    named = action.command or action.tool
    opens = "create" in named and _OPENS_PULL_REQUEST.search(named)
    if not (opens or _OF_INTEREST.search(action.command)):
        return None
    work = GitWork(pull_request=next(iter(_PULL_REQUEST.findall(output)), None) if opens else None)
    ran = {run.program[-1] for run in runs_in(action.command) if run.program[0] == "git"}
    # A pipe hides the exit code, but not git's complaint.
    went_well = action.ending == "done" and not _NOT_DONE.search(output)
    if ran & {"switch", "checkout", "commit"}:
        branches = _ON_BRANCH.findall(output) + [each[0] for each in _COMMITTED.findall(output)]
        work.branch = next((each for each in reversed(branches) if each != "detached"), None)
    if "commit" in ran:
        work.commits = _commits(action.command, output, went_well)
        work.amends = "--amend" in action.command
    work.pushed = "push" in ran and went_well and "--dry-run" not in action.command
    return work


def _commits(command: str, output: str, went_well: bool) -> list[Commit]:
    bodies = {}
    for given in _MESSAGE.finditer(command):
        message = given["document"] or given["double"] or given["single"] or ""
        subject, _, body = message.strip().partition("\n")
        bodies[subject] = _WRAPPED.sub(" ", _TRAILERS.sub("", body).strip())
    if printed := _COMMITTED.findall(output):
        return [Commit(hash, subject, bodies.get(subject, "")) for _, hash, subject in printed]
    # A quiet commit prints nothing, but a `git log` after it may.
    logged = {line[1]: line[0] for line in re.findall(r"^([0-9a-f]{7,12}) (.+)", output, re.M)}
    return [
        Commit(logged.get(subject, ""), subject, body)
        for subject, body in bodies.items()
        if went_well or subject in logged
    ]

"""Takes a shell command apart far enough to tell whether a later one repeats it."""

import re
from itertools import pairwise

from msgspec import Struct

from ctx_mcp.text.paths import base_name

_TOKEN = re.compile(
    r"""\d?[<>]+&?\s*[^\s;|&]*|&&|\|\||[;|&\n()]|(?:"[^"]*"|'[^']*'|[^\s;|&()<>])+"""
)
_SEPARATORS = ("&&", "||", ";", "|", "&", "\n", "(", ")")
_PREFIX = re.compile(r"\w+=.*|-.*|\d+[sm]?|do|then|else|if|!|env|time|timeout|sudo|nice|run|exec")
_VARIABLE = re.compile(r"[A-Z_]+=")
_LAUNCHERS = re.compile(r"python[\d.]*|uvx?|poetry|npx|bunx|bundle|bash|sh|node|ctx-mcp")
_LOOKS = """
    [ [[ awk cat cd command cut diff done du echo exit export false fi file find for grep head jq
    kill ls lsof nl pgrep pkill printf ps pwd read rg sed set sleep sort source stat tail tee test
    tr tree true type uniq wc which while xargs { }
"""
_LOOKING = frozenset(_LOOKS.split())
_ONLY_LOOKS = re.compile(
    r"""(?:(?:cat|sed|rg|grep|nl|ls|head|tail|git (?:diff|show|status))"""
    r""" (?:"[^"]*"|'[^']*'|[^;&|\n"'(]++)*+(?:\| )?)++"""
)
_QUERIES = ("git diff", "git grep", "git log", "git show", "git status", "go doc", "go env")
_WITH_SUBCOMMANDS = re.compile(
    r"git|gh|go|cargo|npm|pnpm|yarn|bun|deno|mix|mise|make|just|task|docker|kubectl|dotnet|mvn|gradlew?"
    r"|ruff|biome|pip3?|rake|swift|terraform"
)
_PURPOSES = {
    "test": re.compile(r"(?<!la)test|spec\b|\b(?:jest|mocha|tox|nox|phpunit)\b"),
    "lint": re.compile(r"lint|\b(?:ruff check|biome|clippy|credo|flake8|vet|rubocop)\b"),
    "types": re.compile(r"type-?check|\b(?:tsc|mypy|pyright)\b"),
    "build": re.compile(r"build|compile|cargo check|^(?:make|gcc|clang|javac|rustc)$"),
    "other checks": re.compile(r"check|verify"),
}
_TASK_RUNNERS = ("make", "mise", "just", "task", "tox", "nox")
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_JAVASCRIPT_TOOLS = (*_SCRIPT_RUNNERS, "jest", "vitest", "mocha", "tsc", "eslint", "biome")
_RUNS_NOTHING = frozenset(["--help", "--version", "--collect-only", "--co", "--dry-run", "--list"])
_SELECTORS = ("-k", "-run", "-t", "--filter", "--grep", "-p", "--package")
_FLAGS_WITH_VALUES = ("-C", "-c", "-n", "-j", "--tb", "-timeout", "-count", "-o", "--config")


class Run(Struct, frozen=True):
    program: tuple[str, ...]
    """With its subcommand: ("go", "test")."""
    targets: frozenset[str]
    """Empty for everything."""
    purpose: str = ""
    """What it checks, if it is a check: "test", "lint" and so on."""
    text: str = ""
    """Its words, without variables or redirections."""

    def does_the_work_of(self, other: "Run") -> bool:
        """`make test` stands for `pytest`, and the other way round; `npm test` does not."""
        if self.program == other.program:
            return True
        if not (self.purpose and other.purpose):
            return False
        tools = {self.program[0], other.program[0]}
        if len(tools) == 1:
            return (self.purpose, other.purpose) == ("test", "build") or (
                self.purpose == other.purpose and self.program[1:] == (self.purpose,)
            )
        wrapped = not tools.isdisjoint(_TASK_RUNNERS) or (
            not tools.isdisjoint(_SCRIPT_RUNNERS) and tools.issubset(_JAVASCRIPT_TOOLS)
        )
        is_part = self.program[0] in _TASK_RUNNERS + _SCRIPT_RUNNERS and any(
            word.startswith((f"{self.purpose}:", f"{self.purpose}-")) and not word.endswith("ci")
            for word in self.program
        )
        return wrapped and self.purpose == other.purpose and not is_part

    def covers(self, other: "Run") -> bool:
        """Whether it runs at least what `other` ran."""
        if not self.targets or self.targets == other.targets:
            return True
        selected = {each for each in self.targets if each.startswith("=")}
        places = tuple(self.targets - selected)
        theirs = [each for each in other.targets if not each.startswith("=")]
        within = bool(theirs) and all(each.startswith(places) for each in theirs)
        return selected <= other.targets and (within or not places)

    def aims_at(self, line: str) -> bool:
        selected = [each[1:] for each in self.targets if each.startswith("=")]
        names = [name for each in selected for name in re.findall(r"\w{4,}", each)]
        return any(name in line for name in names or self.targets)


def only_looks(command: str) -> bool:
    """True for the commonest commands that change and check nothing. It is a quick test."""
    return bool(_ONLY_LOOKS.fullmatch(command))


def runs_in(command: str) -> list[Run]:
    """Without what only looks at things, and without scripts written on the spot."""
    if only_looks(command):
        return []
    before, heredoc, _ = command[:4000].partition("<<")
    if heredoc:
        # What follows the document's closing word is commands again.
        word = re.search(r"\w+", command[len(before) :])
        before += " -\n" + (command.partition(f"\n{word[0]}\n")[2][:1000] if word else "")
    runs, words = [], list[str]()
    for token in [*_TOKEN.findall(before.replace("\\\n", " ")), ";"]:
        if token in _SEPARATORS:
            if run := _run(words):
                runs.append(run)
            words = []
        elif not token.lstrip("012").startswith(("<", ">")):
            words.append(token)
    return runs


def _run(words: list[str]) -> Run | None:
    typed = [word for word in words if word != "env" and not _VARIABLE.match(word)]
    words = [word.strip("\"'") for word in words]
    while words and (_PREFIX.fullmatch(words[0]) or _LAUNCHERS.fullmatch(_program(words[0]))):
        if words[0] in ("-c", "-e", "-"):
            return None
        words = words[1:]
    if not words or words[0] in _LOOKING or words[0].startswith(("#", "$")):
        return None
    if not _RUNS_NOTHING.isdisjoint(words):
        return None
    name, plain, selected = _program(words[0]), [], []
    for before, word in pairwise(words):
        flag, _, value = word.partition("=")
        if before in _SELECTORS or (value and flag in _SELECTORS):
            selected.append("=" + (word if before in _SELECTORS else value))
        elif not word.startswith("-") and before not in _FLAGS_WITH_VALUES and word != "run":
            plain.append(word)
    depth = bool(_WITH_SUBCOMMANDS.fullmatch(name))
    program = (name, *plain[:depth])
    if " ".join(program) in _QUERIES:
        return None
    places = [each.removesuffix("...").removeprefix("./").rstrip("/") for each in plain[depth:]]
    targets = frozenset([*(each for each in places if each not in ("", ".")), *selected])
    purposes = (each for each, sign in _PURPOSES.items() if sign.search(" ".join(program)))
    purpose = "" if name in ("git", "gh") else next(purposes, "")
    return Run(program, targets, purpose, " ".join(typed))


def _program(path: str) -> str:
    return base_name(path).removesuffix(".exe")

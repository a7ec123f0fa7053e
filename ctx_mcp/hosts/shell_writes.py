"""Which files a shell command writes, or may write, as far as its words tell."""

import posixpath
import re
from collections.abc import Iterator
from itertools import dropwhile, pairwise

from msgspec import Struct

from ctx_mcp.text.paths import base_name, joined

_HEREDOC = re.compile(r"""(?<!<)<<-? ?(['"\\]?)(\w+)['"]?([^\n]*)\n(.*?)^\t*\2$""", re.S | re.M)
_TOKEN = re.compile(
    r"""#[^\n]*|\d?>&[\d-]|&?>>?\|?|[;&|()\n<]|(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^\s;&|()<>])+""",
    re.S,
)
_SEPARATORS = frozenset(";&|()\n")
_REDIRECT = re.compile(r"&?>>?\|?")
_QUOTED = re.compile(r""""((?:[^"\\]|\\.)*)"|'([^']*)'|\\( )""", re.S)
_VARIABLE = re.compile(r"^(?:~|\$\w+|\$\{[^}]*\})(?=/)|\$\w+|\$\{[^}]*\}|\{[^}]*\}|\$")
_ASSIGNMENT = re.compile(r"""\b(\w+)=["']?([\w./-]{1,300})["']?(?=[\s;])""")
_MOST_VARIABLES = 20
_PREPARATION = re.compile(r"cd|mkdir|set|cat|\w+=.*")
"""After any other command, it is not certain that the next one ran."""
_WRAPPER = re.compile(
    r"\w+=.*|-.*|\d+[sm]?|[{!]|sudo|env|time|timeout|nice|command|xargs|if|then|else|do"
    r"|npx|bunx|uvx?|poetry|bundle|run|exec|ctx-mcp",
    re.S,
)

_WRITES = ("tee", "sponge", "set-content", "add-content", "out-file")
_REMOVES = ("rm", "unlink", "remove-item")
_MOVES = ("mv", "move-item")
_COPIES = ("cp", "rsync", "ln", "copy-item")
_IN_PLACE = re.compile(r"-[a-zA-Z0-9]{0,4}i.*|--in-place.*")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|deno|bun|php")
_WRITING_CODE = re.compile(r"""write|\bopen\(.*['"][wa]b?\+?['"]|rename|unlink|shutil\.""", re.I)
_FILE_NAME = re.compile(r"""['"]([\w./\\:-]*\w\.\w+)['"]""")

_GIT_OPTION = re.compile(r"-[Cc]")
_MOVES_THE_TREE = re.compile(
    r"(?:checkout|switch)(?! (?:-q )?-[bBcC] \S+$)|restore(?! --staged(?!.* --worktree))"
    r"|reset.* --(?:hard|merge|keep)|stash(?! (?:list|show|drop|clear))"
    r"|(?:merge|rebase|pull|am|cherry-pick|revert|clean)(?: |$)|apply(?!.* --(?:check|stat|cached))"
)
_REWRITES = re.compile(
    r"(?:gofmt|goimports|gofumpt|prettier|shfmt) (?:.* )?-\w?w\b"
    r"|(?:clang-format|autopep8|yapf) (?:.* )?-i\b"
    r"|rubocop (?:.* )?-[aA]\b|(?:black|isort|rustfmt|pre-commit|patch|dos2unix|unix2dos)(?: |$)"
    r"|.* --(?:fix|write|autocorrect)(?: |$)"
    r"|(?!(?:echo|printf|grep|rg|ls|cat|which|gh|find|mkdir|sed|head|tail)\b)"
    r"\S+(?: run| exec)? (?:[\w-]+:)?(?:fmt|format|fix)(?:[ :]|$)"
)
_TAKES_A_VALUE = re.compile(r"-c|--(?:config|ext|ignore|exclude|manifest)[\w-]*")
_ONLY_CHECKS = re.compile(r"[:-](?:check|diff|dry-run|version|help)\b")
_LANGUAGES = {
    "*.go": ("go", "gofmt", "goimports", "gofumpt", "golangci-lint"),
    "*.py*": ("black", "isort", "ruff", "autopep8", "yapf"),
    "*.rs": ("cargo", "rustfmt"),
    "*.*ex*": ("mix",),
}
_MANIFESTS = {
    r"go (?:get|mod tidy)": "go.mod",
    r"(?:p?npm|yarn|bun) (?:add|remove|uninstall|i(?:nstall)? (?:-\S+ )*[\w@])": "package.json",
    r"cargo (?:add|remove)": "Cargo.toml",
    r"(?:uv|poetry) (?:add|remove)": "pyproject.toml",
}


class ShellWrite(Struct, gc=False):
    pattern: str
    """A file, a folder or a glob. It may be relative to the folder where the command began."""
    is_named: bool = False
    """The command plainly sets out to write this very path."""
    removes: bool = False
    names: str = "*"
    """A glob for the names of the files that it may write there."""
    whole_repository: bool = False
    content: str | None = None
    """The file's new text, if the command spells it out."""
    by: str = ""
    """The part of the command that writes it."""


def shell_writes(command: str) -> list[ShellWrite]:
    """In the order in which they happen."""
    documents: list[re.Match[str]] = []

    def set_aside(found: re.Match[str]) -> str:
        documents.append(found)
        return f" \0{len(documents) - 1} {found[3]}"

    plain = command.replace("\0", "")
    plain = _HEREDOC.sub(set_aside, plain) if "<<" in plain else plain
    writes, folder, is_unconditional = [], ".", "||" not in plain
    for tokens in _simple_commands(_with_variables(plain.replace("\\\n", " "))):
        document = next((documents[int(t[1:])] for t in tokens if t[0] == "\0"), None)
        words, outputs = _words_and_outputs(tokens)
        is_unconditional &= not words or _PREPARATION.fullmatch(words[0]) is not None
        if words[:1] in (["cd"], ["pushd"]):
            folder = joined(folder, _as_glob(words[-1])) if words[1:] else "/*"
            continue
        found = list(_written_by(words, document[4] if document else ""))
        for operator, path in outputs:
            found.append(_named(path))
            if document and is_unconditional and words == ["cat"] and operator == ">":
                found[-1].content = _literal(document) if len(outputs) == 1 else None
        for each in found:
            each.pattern = joined(folder, each.pattern)
            each.by = each.by or " ".join(token for token in tokens if token[0] != "\0")
            each.is_named &= not re.search(r"[*?]", each.pattern)
        writes += found
    return writes


def _with_variables(command: str) -> str:
    """Fill in the variables that the command itself sets, once, to a plain path."""
    assignments = _ASSIGNMENT.findall(command) if "$" in command else []
    for name, value in assignments[:_MOST_VARIABLES]:
        if command.count(f"{name}=") == 1:
            command = re.sub(rf"\$(?:{name}\b|\{{{name}\}})", value, command)
    return command


def _simple_commands(command: str) -> Iterator[list[str]]:
    tokens: list[str] = []
    for token in [*_TOKEN.findall(command), ";"]:
        if token in _SEPARATORS:
            yield tokens
            tokens = []
        elif not token.startswith("#"):
            tokens.append(token)


def _words_and_outputs(tokens: list[str]) -> tuple[list[str], list[tuple[str, str]]]:
    """The command's words without quotes, and each redirection's operator and file."""
    words, outputs = list[str](), []
    for previous, token in pairwise(["", *tokens]):
        word = _QUOTED.sub(lambda found: found[1] or found[2] or found[3] or "", token)
        if _REDIRECT.fullmatch(previous):
            outputs += [] if word.startswith("/dev/") else [(previous, word)]
        elif _REDIRECT.fullmatch(token) and previous in ("1", "2"):
            del words[-1:]
        elif "<" not in (previous, token) and not re.match(r"\0|[\d&]?>", token):
            words.append(word)
    return words, outputs


def _written_by(words: list[str], document: str) -> Iterator[ShellWrite]:
    for pattern, manifest in _MANIFESTS.items():
        if re.match(pattern, " ".join(words)):
            yield ShellWrite(manifest)
    if "-exec" in words:
        words = [each for each in words[words.index("-exec") :] if each not in ("+", "\\;")]
    if words[1:2] == ["-m"] or words[1:2] == ["exec"]:
        words = words[1:]
    if not (words := list(dropwhile(_WRAPPER.fullmatch, words))):
        return
    program, arguments = base_name(words[0]).lower().removesuffix(".exe"), words[1:]
    paths = [each for each in arguments if each and not each.startswith("-")]
    line = " ".join([program, *arguments])
    if program in ("bash", "sh", "zsh") and (document or len(paths) < len(arguments)):
        yield from shell_writes(document or arguments[-1])
    elif line.startswith("gh pr checkout"):
        yield ShellWrite(".", whole_repository=True)
    elif program == "git":
        yield from _written_by_git(arguments)
    elif program in ("sed", "gsed", "perl") and any(map(_IN_PLACE.fullmatch, arguments)):
        scripts = [each for flag, each in pairwise(arguments) if re.fullmatch(r"-\w*e", flag)]
        files = [each for each in paths if each not in (scripts or paths[:1])]
        yield from map(_named, files or ["*"])
    elif program in _WRITES:
        yield from map(_named, paths[:1] if "-" in program else paths)
    elif program in (*_REMOVES, *_MOVES, *_COPIES):
        yield from _copied_or_removed(program, paths)
    elif _INTERPRETER.fullmatch(program) and _WRITING_CODE.search(code := line + document):
        yield from (ShellWrite("/*", names=base_name(name)) for name in _FILE_NAME.findall(code))
    elif _REWRITES.match(line) and not _ONLY_CHECKS.search(line):
        yield from _rewritten(program, arguments)


def _rewritten(program: str, arguments: list[str]) -> Iterator[ShellWrite]:
    """A formatter takes the whole folder, unless it is plainly given paths."""
    names = next((glob for glob, tools in _LANGUAGES.items() if program in tools), "*")
    places = [
        each
        for option, each in pairwise(["", *arguments])
        if not each.startswith("-") and not _TAKES_A_VALUE.fullmatch(option)
    ]
    if program == "patch" or not any(re.search("[./]", each) for each in places):
        places = ["."]
    return (ShellWrite(_as_glob(each), names=names) for each in places)


def _copied_or_removed(program: str, paths: list[str]) -> Iterator[ShellWrite]:
    if program in _REMOVES:
        yield from (_named(each, removes=True) for each in paths)
    elif paths:
        *sources, target = paths
        yield from (_named(each, removes=True) for each in sources if program in _MOVES)
        if "." in base_name(target)[1:] or not any("." in base_name(each) for each in sources):
            yield _named(target)
        else:
            yield from (_named(posixpath.join(target, base_name(each))) for each in sources)


def _written_by_git(arguments: list[str]) -> Iterator[ShellWrite]:
    folder = "."
    while arguments[1:] and _GIT_OPTION.fullmatch(arguments[0]):
        folder = _as_glob(arguments[1]) if arguments[0] == "-C" else folder
        arguments = arguments[2:]
    if not (arguments := list(dropwhile(lambda each: each.startswith("-"), arguments))):
        return
    verb, *rest = arguments
    named = rest[rest.index("--") + 1 :] if "--" in rest else []
    if verb in ("mv", "rm") and "--cached" not in rest:
        paths = [joined(folder, each) for each in rest if not each.startswith("-")]
        yield from _copied_or_removed(verb, paths)
    elif _MOVES_THE_TREE.match(" ".join(arguments)):
        if verb == "restore":
            named = [each for each in rest if not each.startswith("-")]
        yield from (ShellWrite(joined(folder, _as_glob(each))) for each in named)
        if not named:
            yield ShellWrite(folder, whole_repository=True)


def _named(path: str, removes: bool = False) -> ShellWrite:
    return ShellWrite(_as_glob(path), is_named=True, removes=removes)


def _as_glob(word: str) -> str:
    """A variable may stand for anything, and so may the start of a path that begins with one."""
    glob = _VARIABLE.sub("*", word.removesuffix("/..."))
    return f"/{glob}" if glob.startswith("*") and not word.startswith("*") else glob


def _literal(document: re.Match[str]) -> str | None:
    """A here-document's text, unless the shell would change it."""
    is_expanded = not document[1] and re.search(r"[$`\\]", document[4])
    return None if is_expanded or document[0].startswith("<<-") else document[4]

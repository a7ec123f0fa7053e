"""Paths, file names and identifiers: the parts of a text that a later step needs exactly."""

import re

_EXTENSIONS = """
    astro bash bat c cc cfg cjs clj cmake conf cpp cs csproj css csv dart eex erl ex exs go gradle
    graphql h heex hpp hs html ini ipynb java jl js json jsonc jsonl jsx kt kts lock log lua md mdx
    mjs ml mod nix pdf php png prisma proto ps1 py pyi rb rs rst scala scss sh sol sql svelte svg
    swift tex tf toml ts tsv tsx txt vue xlsx xml yaml yml zig
"""
_BARE_FILES = "Makefile|Dockerfile"
# The lookahead rules out the end of a glob such as `*_test.go`, and products such as Node.js.
_FILE = re.compile(
    r"(?!_test\.|\.(?:min|d|test|spec)\.|[A-Z][a-z]+\.js$)"
    rf"\.?\w[\w.-]{{0,70}}\.(?:{'|'.join(_EXTENSIONS.split())})|{_BARE_FILES}"
)
_PATH = re.compile(r"(?<![\w.@-])[\w.@-]++(?:/[\w.@-]++)+|\b[A-Za-z]:(?:\\[\w.@-]++)+", re.ASCII)
_DOTTED = re.compile(r"(?<![\w.-])\.?[\w-]++(?:\.[\w-]++)++(?!\()", re.ASCII)
_ATTRIBUTE = re.compile(r"[\w.-]{2,}\.[a-z]{1,4}")
_WORD = re.compile(r"\w{5,}", re.ASCII)
_NOT_PROSE = re.compile(rf"[^_]_[^_]|[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]|^(?:{_BARE_FILES})$")


def is_file_name(name: str) -> bool:
    return bool(_FILE.fullmatch(name))


def names(text: str) -> list[str]:
    """Paths, file names, and words that no prose has: self.port, snake_case, camelCase, a1b2c3."""
    # Looking for one character is far quicker than a pattern that finds nothing.
    paths = _PATH.findall(text) if "/" in text or "\\" in text else ()
    dotted = _DOTTED.findall(text) if "." in text else ()
    return [
        *(path.rstrip(".") for path in paths),
        *(name for name in dotted if _ATTRIBUTE.fullmatch(name) or is_file_name(name)),
        *filter(_NOT_PROSE.search, _WORD.findall(text)),
    ]

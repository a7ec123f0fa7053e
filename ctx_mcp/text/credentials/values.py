"""Reads the value after a label, and tells a secret from the code and prose that name one."""

import re

from msgspec import Struct

from ctx_mcp.text.english import FUNCTION_WORDS

_JUDGED = 200
"""Only so much of a value is read to judge it, which keeps the time linear."""

_NAME_BACKWARDS = re.compile(r"(?:(?![nrt]\\)[\w.-])*")
_QUOTED = re.compile(r"""[bru@]?(\\*["'`])(?![\s,;)]\s|\s|\))(.*?)(?<!\\)\1""")
# A bare value ends at a space, a quote, JSON's line break, a closing tag or the next `name=`.
_BARE = re.compile(
    r"""(?:(?!\\+[nrt"']|</|[;&,]\w[\w. -]{0,40}=|["'`](?!\w)|(?<=[(\[])["'])[^\s，。；）])*"""
)
_OPENING_QUOTE = re.compile(r"""(?:\\*["'`](?=\w))?""")
_PHRASE = re.compile(r"[a-z]+(?: [a-z]+){1,7}(?=$|\n|\\+[nr])")
_LINE_END = re.compile(r"""[ \t]*(?:$|\n|\\+[nr]|#|\\*["'`])""")
_PLACEHOLDER = re.compile(
    r"""
    \$[A-Z_][A-Z\d_]*(?:[/:].*)? | \$\d | \\?\$[{(].* | %\w+%     # A shell's variable
    | \$[Ee]nv:.* | \$(?:\w+_)?(?:pass|pw|secret|token|key)[a-z_]*
    | \#?\{.*\} | \{\{.* | %(?:\(\w+\))?[a-z]                     # A template's field
    | <[\w .:|()-]*(?:>.*)? | (?i:x+|your[ _-].*)                 # For the reader to fill in
    | [\W_]* | \[\w+\].* | .*(?:\.{3}|\*{3}|…)                    # Left out
    """,
    re.X,
)
_NOT_VALUES = """
    any bool boolean bytes false float int integer nil none null number object optional required
    secretstr str string text true undefined unknown varchar yes no
"""
_KEYWORDS = frozenset(_NOT_VALUES.split())
_ABOUT_OPTIONS = ("flag", "option", "argument", "value")
_EXPRESSION = re.compile(
    r"[!&*$(\[{]*(?P<name>[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)*)"
    r"(?P<rest>!?[(\[<].*|[!?]?[,;:)\]}].*|)"
)
# Base64 may start with a slash too, so a path's folders must read as words.
_PATH = re.compile(
    r"(?:~|\.{1,2})/[\w./-]*|(?:/(?:[A-Z]?[a-z]{2,}+\d?|[._-])++)+(?:/[\w.-]*)?|\w+://.*|[A-Z]:\\.*"
)
_WORDS = re.compile(
    r"(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,}+(?![a-z])|[A-Z]{2,}(?=[A-Z][a-z]{2})|Id|To|Of|By|[_./:?> -])*+"
)
_NAMES_A_SECRET = re.compile(r"(?i)pass|pw|secret|token|key|cred|auth")
_TOKEN = re.compile(r"\w[\w.~+/=:%|!@#$^&*-]*", re.A)
_LOGIN = re.compile(r"([\w.@+\\${}-]*):(?![/\\])(.*)")


class Value(Struct, gc=False):
    label: str
    """The whole name, and what joins it to the value."""
    start: int
    text: str
    quote: str
    """The mark that it stands between, if any."""
    ends_line: bool

    @property
    def noun(self) -> str:
        """The label's last word."""
        return str(re.findall("[A-Z]?[a-z]+|[A-Z]+", self.label)[-1]).lower()

    def end(self, text: str) -> int:
        end = self.start + len(self.text)
        return _run_end(_BARE, text, end) if len(self.text) == _JUDGED else end


def value_at(text: str, label_start: int, start: int) -> Value | None:
    """None if there is no value, or it only stands for one."""
    before = text[max(label_start - 40, 0) : label_start]
    label = text[label_start - _run_end(_NAME_BACKWARDS, before[::-1], 0) : start]
    limit = start + _JUDGED
    if quoted := _QUOTED.match(text, start, limit):
        start, end = quoted.span(2)
    elif (phrase := _PHRASE.match(text, start, limit)) and _is_passphrase(label, phrase[0]):
        end = phrase.end()
    else:
        start = _run_end(_OPENING_QUOTE, text, start, limit)
        end = _run_end(_BARE, text, start, start + _JUDGED)
    if is_placeholder(text[start:end]):
        return None
    ends_line = bool(_LINE_END.match(text, end, end + _JUDGED))
    return Value(label, start, text[start:end], quoted[1][-1] if quoted else "", ends_line)


def is_placeholder(text: str) -> bool:
    """A variable, a template's field, or something that was left out or masked before."""
    return len(text) <= _JUDGED and bool(
        _PLACEHOLDER.fullmatch(text) or text.lower().rstrip(",;)") in _KEYWORDS
    )


def is_password(value: Value) -> bool:
    """After a name that surely means a secret, anything but code and prose is one."""
    text = value.text
    if _PATH.fullmatch(text):
        return False
    if value.quote:
        is_wording = " " in text and value.noun in text.lower() and not _is_variable(value)
        return not (is_wording or _is_constant(text) or _repeats_label(value))
    if _is_code(value):
        return False
    if _is_tight(value):
        return True
    is_word = text.lower() in FUNCTION_WORDS or len(text) < 4 or not re.search(r"[!-~]", text)
    is_unusual = _is_random(text) or (len(text) >= 8 and "pass" in value.label.lower())
    return not is_word and (value.ends_line or is_unusual)


def is_token(value: Value) -> bool:
    """Parsers and models have tokens too, so the value must look the part."""
    text = value.text.rstrip(",;.)")
    if len(text) < 8 or not _TOKEN.fullmatch(text) or not is_password(value):
        return False
    is_variable = value.label.isupper() and not value.quote
    return is_variable or _is_random(text) or (len(text) >= 16 and text.isalpha())


def is_key(value: Value) -> bool:
    """Most keys are no secret, so the value must be long and no name."""
    text = value.text.rstrip(",;.)")
    is_name = _is_name(text) and not (text.isalpha() and text.islower())
    return len(text) >= 16 and not (is_name or "public" in value.label.lower()) and is_token(value)


def is_sql_string(value: Value) -> bool:
    """After words that prose has too, such as "identified by", only SQL's quotes tell."""
    return value.quote == "'"


def is_argument(value: Value) -> bool:
    """Help and prose mention options too: `--password PASSWORD`, `the --token flag`."""
    text = value.text.rstrip(".,:;)]")
    if value.quote:
        return not _PATH.fullmatch(text)
    is_prose = text.lower() in FUNCTION_WORDS or text.lower() in _ABOUT_OPTIONS
    is_syntax = text.startswith(("-", "|", ">", "&", "[", "(")) or _PATH.fullmatch(text)
    return not (is_prose or is_syntax or _is_constant(text))


def is_login(value: Value) -> bool:
    """`user:password`, but not the `1000:1000` that `docker run -u` takes.

    Narrows the value to the password.
    """
    if not (login := _LOGIN.fullmatch(value.text)):
        return False
    user, password = login.groups()
    if is_placeholder(password):
        return len(user) >= 20 and _is_random(user)
    value.start, value.text = value.start + login.start(2), password
    return not (user.isdigit() and password.isdigit())


def is_unlike_a_word(value: Value) -> bool:
    """In prose, as in "the password is …"."""
    text = value.text.rstrip(".,:;)")
    if value.quote and "pass" in value.label.lower() and " is" in value.label:
        return is_password(value)
    least = 6 if "pass" in value.label.lower() else 16
    has_both = re.search(r"\d", text) and re.search(r"[A-Za-z]{2}", text)
    is_plain = _TOKEN.fullmatch(text) and not re.search(r"[=:]\w", text)
    return bool(has_both and is_plain) and len(text) >= least and is_password(value)


def _is_code(value: Value) -> bool:
    """Whether a bare value reads as a variable, a type or a call."""
    if not (expression := _EXPRESSION.fullmatch(value.text)):
        return not _is_variable(value) and value.text.startswith(("(", "[", "{", "/*", "//"))
    name, rest = expression["name"], expression["rest"]
    if _is_tight(value) and (value.label.isupper() or rest == ";"):
        # A shell or a connection string has no variables without a `$`.
        return rest.startswith(("(", "[")) and rest.endswith(("(", "[", ")", "]"))
    names_a_secret = _NAMES_A_SECRET.search(name) and not name[-1].isdigit()
    if rest or not name.isidentifier():
        # Code seldom keeps a password under a long name that does not say so.
        is_odd = len(name) >= 8 and name.islower() and "_" not in name and not names_a_secret
        if is_odd and "pass" in value.label.lower() and rest in ("", ",", "}"):
            return "." in name and not _is_tight(value)
        return bool(names_a_secret or _is_name(name + "_" * rest.startswith("(")))
    if value.label.endswith("= "):
        is_member = value.label.startswith(("self.", "this.")) or "]" in value.label
        return _is_name(name) and bool(is_member or names_a_secret)
    return _repeats_label(value)


def _is_tight(value: Value) -> bool:
    """`name=value`, as in a shell, a .env file or an address."""
    return value.label.endswith("=") and " " not in value.label


def _is_variable(value: Value) -> bool:
    """`NAME=value`, as in an environment."""
    return _is_tight(value) and value.label.isupper()


def _repeats_label(value: Value) -> bool:
    """As in `api_key=apiKey` and `password=db_password`."""
    label, text = (re.sub(r"[\W_]", "", each).lower() for each in (value.label, value.text))
    return text == label or ("_" in value.text and (text.endswith(label) or label.endswith(text)))


def _is_constant(text: str) -> bool:
    """Such as `DB_PASSWORD`, which names a secret and is none."""
    words = re.split("[_-]", text) if re.fullmatch("[A-Z_-]+", text) else []
    return any(map(_NAMES_A_SECRET.match, words))


def _is_passphrase(label: str, words: str) -> bool:
    """Whether the rest of a line is a setting's value, and not its description."""
    is_setting = re.search(r"(?i)pass(?:word|phrase)(?::| =) $", label)
    is_prose = _NAMES_A_SECRET.search(words) or not FUNCTION_WORDS.isdisjoint(words.split())
    return bool(is_setting and not is_prose)


def _is_random(text: str) -> bool:
    """Whether it is more than words, in any of the ways that names join them."""
    return text.isascii() and not _WORDS.fullmatch(text.rstrip(".,:;)?"))


def _is_name(text: str) -> bool:
    """Words with digits between them, as in `Ed25519PrivateKey`. Passwords tend to end in one."""
    return not (text[-1].isdigit() or _is_random(re.sub(r"\d|\b\w\b(?=\.)", "_", text)))


def _run_end(pattern: re.Pattern[str], text: str, start: int, limit: int | None = None) -> int:
    run = pattern.match(text, start, limit or len(text))
    return run.end() if run else start

"""What announces a credential. Each RE2 pattern ends where the value begins."""

from collections.abc import Callable

from ctx_mcp.text.credentials.shapes import LINE_BREAK
from ctx_mcp.text.credentials.values import (
    Value,
    is_argument,
    is_key,
    is_login,
    is_password,
    is_sql_string,
    is_token,
    is_unlike_a_word,
)

# Names, from those that surely mean a secret to those that seldom do.
_PASSWORD = (
    r"(?:(?i:pass(?:word|wd|phrase|code)|[_.](?:pass|pwd?)|\b(?:pwd|psk|db-pass)"
    r"|secret|api[_ -]?key|access[_-]key"
    r"|(?:secret|account|private|master|signing|encryption|license)[_-]?key"
    r"|(?:access|auth|api|refresh|bearer|session|private|bot)[_-]?token)"
    r"|AccessKey|[a-z]P(?:ass|wd)|(?:SSH|DB|PG)PASS)"
)
_TOKEN = r"(?:(?i:token|credentials?|\bpw|[_.-]pat|(?:\b|_)auth)|\bpass)"
_KEY = r"(?i:key|key[_-]data|salt)"
_VARIANT = r"(?i:[_-]?(?:\d|base|value|old|new|dev|test|staging|prod|production|live))?"

_QUOTE = r"""(?:\\*["'])"""
_SPACE = r"(?: |\\*\t)*"
_ESCAPED_COLOURS = r"(?:\\+u001b\[[0-9;]*[mK])*"
# As in `name=`, `"name": `, `env["name"] = `, `**Name:** `, `${name:-` and `name: str = `.
_SIGN = (
    rf"\??{_QUOTE}?[\]*`]*{_SPACE}(?:: ?&?\w+ = |: +[|>]-?{LINE_BREAK}|={{1,3}}>?|:[=-]?|\?=)"
    r"(?:\*\* )?"
)
# Kubernetes and .NET give a setting's name and its value as two fields.
_VALUE_FIELD = rf"{_QUOTE}?,?(?:\s|{LINE_BREAK})*{_QUOTE}?\b[Vv]alue{_QUOTE}?[:=]"
_ASSIGNED = rf"{_VARIANT}{_ESCAPED_COLOURS}(?:{_SIGN}|{_VALUE_FIELD}){_SPACE}"

_AUTHORIZATION = rf"(?i:authorization){_QUOTE}?\]?{_SPACE}"
_SCHEME = r"(?i:basic|bearer|token|(?:api-?)?key|bot|ssws|ntlm|negotiate)"
_OPTION = r"""(?:^|[\s"'`])-"""
_SECRET_OPTION = r"[\w-]*(?:pass(?:word|wd|phrase)?|secret|token|(?:api|access|secret)-?key)"
_THEN = rf"(?:[ \t]+(?:\\\n\s*)?|{_QUOTE}, ?)"
_LATER = r"\b(?:[^\n|;&]|\\\n)*?[ \t]"
_TAKES_P = r"mongo(?:sh|dump|restore)?|(?:docker|podman|az|oc|registry) login"
_SQL = r"(?i:identified (?:with \w+ )?by|(?:with|encrypted|login) password)"

LABELS: tuple[tuple[str, Callable[[Value], bool]], ...] = (
    # Settings, in any syntax, and prose.
    (_PASSWORD + _ASSIGNED, is_password),
    (r"\bPASS=", is_password),
    (_TOKEN + _ASSIGNED, is_token),
    (_KEY + _ASSIGNED, is_key),
    (rf"<[\w:]*{_PASSWORD}>", is_argument),
    (rf"(?i:define|env|setdefault|environ\.get)\({_QUOTE}\w*{_PASSWORD}{_QUOTE}, ?", is_password),
    (rf"(?:{_PASSWORD}|(?i:token))(?: is:?| was| to)?[ \t]+", is_unlike_a_word),
    # HTTP.
    (rf"{_AUTHORIZATION}[:=]{_SPACE}(?:f?{_QUOTE}?[A-Za-z-]+ +)?", is_token),
    (rf"{_AUTHORIZATION}[:=,] ?{_QUOTE}?{_SCHEME} +", is_argument),
    (r"\b[Bb]earer +", is_key),
    (rf"(?:auth ?= ?|BasicAuth)\({_QUOTE}[\w@.-]+{_QUOTE}, ?", is_password),
    # Commands' options.
    (rf"{_OPTION}{_SECRET_OPTION}{_THEN}", is_argument),
    (rf"{_OPTION}-(?:(?:proxy-)?user|auth)(?:=|{_THEN})", is_login),
    (rf"""(?:curl|etcdctl)\b(?:[^\n|]|\\\n)*?[\s"']-(?:[sSLkfiv]*u|U){_THEN}?""", is_login),
    (rf"\b(?:mysql\w*|mariadb[\w-]*){_LATER}-p", is_argument),
    (rf"\b(?:sshpass +|(?:{_TAKES_P}){_LATER})-p{_SPACE}", is_argument),
    (rf"{_OPTION}-[\w-]*key{_THEN}", is_key),
    (rf"\bldap[a-z]+{_LATER}-w +", is_argument),
    (r"ConvertTo-SecureString +(?:-String +)?", is_argument),
    (rf"\bredis-cli{_LATER}-a +", is_argument),
    (rf"\b(?:sqlcmd|zip|unzip){_LATER}-P +", is_argument),
    (r" -pass(?:in|out|word)? pass:", is_argument),
    # .netrc, SQL, Redis and Dockerfiles.
    (r"\bmachine \S+(?:[\s\\]+login \S+)?[\s\\]+password +", is_argument),
    (rf"\blogin \S+ *{LINE_BREAK}[\s\\]*password +", is_argument),
    (rf"\bconfig (?:--\w+ )?[\w.:/-]*[._]{_PASSWORD} +", is_argument),
    (rf"\b{_SQL} +", is_sql_string),
    (rf"\b(?:requirepass|ENV \w*{_PASSWORD}) +", is_password),
)

"""Credentials that their own form gives away. Group 1 of each RE2 pattern is the secret."""

# In JSON and in addresses, the escape for a colour or a sign ends in a letter.
_START = r"(?:^|[^A-Za-z0-9]|\\u00\w\w|%[0-9A-F]{2}|\[[0-9;]*m)"
LINE_BREAK = r"(?:(?:\\+\r)?\\*\n)"
"""Also one of JSON's, which `find_credentials` gives as a backslash and a real line break."""

# How services begin their tokens. Any long run after one of these is a token.
_PREFIXES = r"""
    sk-(?:ant|proj|or|svcacct|admin)- [sr]k_(?:live|test|prod)_ gh[pousr]_ github_pat_ GR1348941
    gl(?:pat|dt|ft|rt|cbt|ptt|imt|oas|soat|ffct|agent)- xox[abeoprs]- xoxe\.xox[bp]- xapp-\d-
    AIza ya29\. GOCSPX- AGE-SECRET-KEY-1 ATATT3 pypi-AgE do[opr]_v1_ dckr_pat_ hv[sb]\.
    dp\.(?:pt|st|sa|ct)\. dt0c01\. pscale_(?:tkn|oauth|pw)_ sntry[su]_ shp(?:at|ca|pa|ss)_ PMAK-
    sq0(?:atp|csp)- xkeysib- HRKU- NR(?:AK|II|JS)- FLWSECK(?:_TEST)?- sha256~ lsv2_(?:pt|sk)_
    tskey-(?:auth|api|client)- sb_secret_ ops_eyJ fio-u- s-s4t2 tk-us- duffel_(?:live|test)_
    eyJ(?:hbGci|0eXAi|raWQi|rIjoi) ZXlKaGJHY2lP bedrock-api-key-Y glc_ fm[12][ar]?_ sm_[aps]at_
"""
# These could also begin a name, so the run after them must be letters and digits alone.
_SHORT_PREFIXES = r"""
    sk- sk_ hf_ npm_ pypi- api_org_ gsk_ xai- pplx- r8_ whsec_ lin_api_ ntn_ glsa_ sbp_ pul-
    pnu_ rdme_ rubygems_ CLOJARS_ sgp_ sq[upa]_ p8e- ico- fo1_ shippo_(?:live|test)_
    AKCp cmVmdGtu EZ[AT]K LTAI
"""
_OTHER_TOKENS = (
    r"(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16}\b",  # AWS
    r"[\w~.]{3}\dQ~[\w~.-]{31,}",  # Microsoft Entra
    r"(?:bot)?\d{8,10}:A[\w-]{34,}",  # Telegram
    r"[MNO][DTjz][\w-]{22,24}\.[\w-]{6}\.[\w-]{27,}",  # Discord
    r"(?:SK|dapi|key-)[0-9a-fA-F]{32}\b",  # Twilio, Databricks, Mailgun
    r"[0-9a-f]{32}-us\d+\b",  # Mailchimp
    r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}",  # Airtable
    r"\w{14}\.atlasv1\.[\w=-]{20,}",  # Terraform Cloud
    r"SG\.[\w.=-]{60,}",  # SendGrid
    r"ABSK[\w+/=]{100,}",  # Amazon Bedrock
    r"EAA[MC][A-Za-z0-9]{100,}",  # Facebook
    r"v1\.0-[0-9a-f]{24}-[0-9a-f]{100,}",  # Cloudflare
    r"[ps]at\.[\w-]{22}\.\w{24}\.\w{20}",  # Harness
    r"A3-[A-Z0-9]{6}-[A-Z0-9-]{29,}",  # 1Password
)
_KEY = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}"
# In base64: the start of an RSA key, of an OpenSSH key, and of any key's "BEGIN … PRIVATE" line.
_KEY_BODY = (
    r"MII\w{3}IBA(?:AK|DAN)|b3BlbnNzaC1rZXk|LS0tLS1CRUdJTi\w{0,12}(?:UFJJVkFU|BSSVZBV|QUklWQV)"
)
_BASE64 = r"[A-Za-z0-9+/=]"
_MORE_BASE64 = rf"{_BASE64}*(?:{LINE_BREAK}{_BASE64}{{16,}})*"


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


SHAPES = (
    rf"{_START}({_any_of(_PREFIXES)}(?:\.*[\w+/=-]){{16,}})",
    rf"{_START}({_any_of(_SHORT_PREFIXES)}[A-Za-z0-9]{{20}}[\w+/=-]*)",
    rf"{_START}({'|'.join(_OTHER_TOKENS)})",
    # A JSON Web Token can fail far from its start. Among the others, each of their matches would
    # make RE2 read that far again.
    rf"{_START}(eyJ[\w-]{{8,}}\.eyJ[\w-]{{8,}}\.[\w-]*)",
    # Private keys: whole, without their end, without their start, bare or encoded again, PuTTY's.
    rf"BEGIN {_KEY}((?s:.+?))(?:-{{4,5}} ?END|\z)",
    rf"((?:{_BASE64}{{16,}}(?:\s|{LINE_BREAK})+)+(?:{_BASE64}+(?:\s|{LINE_BREAK})+)?)-+END {_KEY}",
    rf"{_START}((?:{_KEY_BODY}){_MORE_BASE64})",
    rf"Private-Lines: \d+{LINE_BREAK}({_MORE_BASE64})",
    # Addresses: with a password, with a token for a user, and those that are themselves the secret.
    r"""(?::|:\\)/\\?/[^\s:/"'`]*:([^\s/"'`]+|[^\d\s/"'`][^\s"'`@]*)@""",
    r"\w:([^\s:@]+)@tcp\(",
    r"://([A-Za-z0-9]{32,})(?::[\w-]*)?@",
    r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks|webhook\.office\.com/\w+)"
    r"/([\w/@+-]{20,})",
    r"(?i:(?:[?&;]|, )(?:sig|signature|x-amz-signature|x-goog-signature))=([\w%+/=-]{16,})",
    # Headers, and a password that is piped in.
    r"""(?:(?i:\bcookie)\\*["']?: ?|--cookie |\bcurl -b )"""
    r"""\\*["']?([\w.-]+=(?:[^\s"'\\;]|; ?[\w.-]+=)+)""",
    r"""\becho (?:-n )?\\*["']?([^\s"'\\|]+)\\*["']? ?\| ?(?:sudo -S|[^\n|]*--password-stdin)""",
)

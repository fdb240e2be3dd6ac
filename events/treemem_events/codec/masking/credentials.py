"""The masking rules for keys, tokens and passwords, which are known by their format or by their label."""

import re
from typing import Any

from treemem_events.codec.masking.report import MARKERS
from treemem_events.codec.masking.rule import MAX_KEY_CHARS, WORD_START, MaskingRule

MARKER = MARKERS["credentials"]
# The formats of well-known providers' keys, and of JSON Web Tokens, each under its cues.
_KEY_FORMATS = {
    ("sk-",): r"sk-(?:[\w-]{0,20}?[0-9A-Za-z]{16}|(?:proj|ant|svcacct|admin)-[\w-]{16})[\w-]{4,400}",
    ("_live_", "_test_"): r"[sr]k_(?:live|test)_[0-9A-Za-z]{16,250}",
    ("akia", "asia"): r"A[KS]IA[0-9A-Z]{16}\b",
    ("ltai", "akid"): r"(?:LTAI|AKID)[0-9A-Za-z]{12,40}",
    ("aiza",): r"AIza[\w-]{35}",
    ("ghp_", "gho_", "ghs_", "ghu_", "ghr_"): r"gh[posur]_[0-9A-Za-z]{30,250}",
    ("github_pat_", "glpat-"): r"(?:github_pat_|glpat-)[\w-]{20,250}",
    ("xox",): r"xox[abeprs]-[\w-]{10,250}",
    ("hf_", "npm_", "gsk_", "whsec_"): r"(?:hf|npm|gsk|whsec)_[0-9A-Za-z]{30,100}",
    ("shpat_", "shpss_", "dop_v1_", "dckr_pat_", "lin_api_", "ntn_"): (
        r"(?:shpat|shpss|dop_v1|dckr_pat|lin_api|ntn)_[0-9A-Za-z][\w-]{25,100}"
    ),
    ("xapp-", "gocspx-", "pypi-age", "age-secret", "ya29.", "hvs."): (
        r"(?:xapp-\d-|GOCSPX-|pypi-AgE|AGE-SECRET-KEY-|ya29\.|hvs\.)[\w-]{24,2000}"
    ),
    ("sg.",): r"SG\.[\w-]{16,32}+\.[\w-]{30,64}",
    (":aa",): r"\d{8,12}:AA[\w-]{30,40}",  # a Telegram bot's
    ("eyj",): r"(?<!-)eyJ[\w-]{8,2000}+\.[\w-]{8,16000}+\.[\w-]{0,2000}",
}
# A labelled secret is a label, a separator and a value, as in "password: hunter2".
_PASSWORD_LABEL = r"pass(?:word|wd|phrase|code)|(?<=_)pass|pwd|cvv|cvc|密[码碼]|口令"
_KEY_LABEL = (
    r"(?:api|access|account|secret|private|app|auth|master|signing|encryption|subscription)[ _-]?key"
    r"|secret(?:_key_base)?|[密秘金][钥鑰]|令牌|[权權]杖|授[权權][码碼]"
    r"|(?:access|auth|api|refresh|session|bot|private|security)[ _-]?token"
    r"|(?<![0-9a-z_-])token|(?<=--)token|(?-i:(?<!PAGE)(?<!NEXT)_TOKEN)"
)
_LABEL_CUES = ("pass", "pwd", "cvv", "cvc", "key", "token", "secret", *"密钥鑰令杖授")
_LABEL = rf"(?i:(?P<password>{_PASSWORD_LABEL})|{_KEY_LABEL})"
_QUOTE = r"\\?[\"'“‘「`]"
_IS = r"(?: for(?: [\w.@-]{1,40}){1,3}?)? (?:is|was)(?: now)?:? |改?[是为為成][:：]?"
# The group `wrapped` matches if the value is on the next line, and `loose` if at most a space precedes
# it. In both cases only a value that looks like a password counts.
_SEPARATOR = (
    rf"(?:(?:{_QUOTE}|\*\*)?[ \t]{{0,12}}(?:=>|[:=：>]|{_IS})(?:\*\*)?[ \t]{{0,12}}"
    r"(?P<wrapped>\r?\n *)?"
    r"|(?P<loose>(?:(?<=密[码碼]|口令|[密金][钥鑰])|(?<=--password)|(?<=--token)|(?<=--api-key)) ?))"
)
_BARE_VALUE = r"(?:(?![\"'`\\]|&\w{1,30}=|</)[!-~]){2,400}(?<![.,;:)}])"
_QUOTED_VALUE = r"[^\"'”’」`\\\n]{3,400}"
# What follows a label without being a secret: a placeholder or a path, source code, or ordinary words.
_PLACEHOLDER = (
    r"\*+|\$[A-Z_]+|\$?\{.*|<.*>|%.*|~?/.*"
    r"|(?i:(?:your|insert|replace)[_-][a-z_-]+|[a-z_-]+[_-]here|x{3,}|\[?(?:redacted|hidden|filtered)\]?)"
)
_CODE = (
    r"[a-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.[a-z_]+)+"
    r"|(?i:[a-z_]*(?:password|passwd|secret)(?:str|_[a-z]+)?|sha-?\d+|md5|aes-?\d*)"
)
_ORDINARY_WORDS = (
    r"[a-z]+(?:ed|ing|-[a-z]+)|\d{1,2}[-~](?:\d{1,2}|[a-z]+)|(?:must|should|is|cannot|can't|does|may) .*"
    r"|(?i:null|none|true|false|str|string|wrong|(?:in)?correct|(?:in)?valid|empty|weak|strong|unknown|optional)"
)
_NOT_A_VALUE = re.compile(f"{_PLACEHOLDER}|{_CODE}|{_ORDINARY_WORDS}")
# The end of a key in metadata whose value is a secret.
_SECRET_KEY = re.compile(rf"(?i:{_PASSWORD_LABEL}|{_KEY_LABEL}|authorization)$")
# A manual's example of a URL, as in "mysql://user:password@host".
_NAMES_ITSELF = re.compile(r"(?i)//(?:user(?:name)?|用户名?|[账帳][号號]):(?:pass(?:word)?|密[码碼])@$")
_BASE64 = re.compile(r"[0-9A-Za-z+/_-]+")
_MIN_BLOB_CHARS = 100
_ANOTHER_WORD = re.compile(r" \w")
# Sixteen letters or more, with a run of consonants that no word has.
_NO_WORD = re.compile(r"(?=.*[b-df-hj-np-tv-xz]{7})[a-z]{16,}")
_LONG_RUN = re.compile(r"[0-9A-Za-z]{16,}")
_HARMLESS_KEY = re.compile(r"PUB|SITE|CACHE|IDEMPOTEN|PARTITION|PRIMARY|OBJECT|ROW|SORT|GPG|HOST")
_DIGIT = re.compile(r"\d")


def is_placeholder(text: str) -> bool:
    """Returns whether a text only stands for a secret, as `$TOKEN`, `<password>` and `***` do."""
    return bool(re.fullmatch(_PLACEHOLDER, text))


def is_no_secret(text: str) -> bool:
    """Returns whether what follows a label is a placeholder, source code or an ordinary word."""
    return bool(_NOT_A_VALUE.fullmatch(text))


def is_secret_entry(key: str, versions: list[Any]) -> bool:
    """Returns whether an entry in metadata is a credential, judging by its key.

    `versions` are its value before and after masking. Neither counts if it is only a placeholder.
    """
    if not _SECRET_KEY.search(key[-MAX_KEY_CHARS:]):
        return False
    items = [item for value in versions for item in (value if isinstance(value, list) else [value])]
    texts = [str(item) for item in items if type(item) in (str, int)]
    min_chars = 16 if key.lower() == "token" else 1  # a short "token" is usually a word of a text
    return any(len(text) >= min_chars and not is_placeholder(text) for text in texts)


def _is_outside_base64(match: re.Match[str]) -> bool:
    """Returns whether a match is not part of a long run of base64.

    Enough base64 contains every key format by chance, and an image or a ciphertext must not be damaged.
    """
    before = match.string[max(0, match.start() - _MIN_BLOB_CHARS) : match.start()][::-1]
    after = match.string[match.end() : match.end() + _MIN_BLOB_CHARS]
    return sum(len(run[0]) for run in map(_BASE64.match, (before, after)) if run) < _MIN_BLOB_CHARS


def _is_secret_value(match: re.Match[str]) -> bool:
    """Returns whether what follows a label is a secret, and not the next word of a sentence or some code."""
    secret = match["secret"]
    has_digit = bool(_DIGIT.search(secret))
    if is_no_secret(secret):
        return False
    if not match["password"]:  # a key or a token
        is_random = has_digit or bool(_NO_WORD.fullmatch(secret))
        return is_random and len(secret) >= 8 and " " not in secret
    if match["loose"] is not None or match["wrapped"]:
        return has_digit and len(secret) >= 6
    if match["quote"] or has_digit:
        return len(secret) > 2
    return len(secret) > 3 and not (secret.isalpha() and _ANOTHER_WORD.match(match.string, match.end()))


def _is_random_key(match: re.Match[str]) -> bool:
    """Returns whether a variable holds a run of random characters, and is not named as a harmless key."""
    has_random_run = any(
        not run.isalpha() and not run.isdecimal() for run in _LONG_RUN.findall(match["secret"])
    )
    return has_random_run and not _HARMLESS_KEY.search(match["name"])


RULES = [
    # A private key in PEM format.
    MaskingRule(
        MARKER,
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?=(?:\s|\\[rn]){0,20}(?:[0-9A-Za-z+/]{20}|[\w-]{1,20}: ))"
        r"(?:[\s\\,:0-9A-Za-z+/=]|-(?!-))*+(?:-----END [A-Z ]{1,40}-----)?",
        ("-----begin",),
    ),
    *(
        MaskingRule(MARKER, f"(?a){WORD_START}{key_format}", cues, _is_outside_base64)
        for cues, key_format in _KEY_FORMATS.items()
    ),
    # The password in a URL.
    MaskingRule(
        MARKER,
        r"://[^\s:/@?#\"'\[]{0,100}:(?![0-9]{1,5}[?#])(?P<secret>[^\s/\"']{1,200})@",
        ("://",),
        lambda match: not (is_placeholder(match["secret"]) or _NAMES_ITSELF.search(match[0])),
    ),
    # The part of a URL that lets anyone use it: a chat's webhook, or a signature that grants access.
    MaskingRule(
        MARKER,
        r"(?a)(?:/services/T\w{6,12}/B\w{6,12}/|/api/webhooks/\d{15,22}/|/webhook/send\?key=|/bot/v2/hook/"
        r"|[?&]sig=)(?P<secret>[\w%-]{20,200})",
        ("/services/t", "hook", "sig="),
    ),
    # A long key in a variable such as `MAPS_KEY`, unless the name says that it is no secret.
    MaskingRule(
        MARKER,
        rf"{WORD_START}(?P<name>[A-Z][A-Z_]{{0,40}})_KEY ?[=:] ?[\"']?"
        r"(?P<secret>[0-9A-Za-z][\w+/=-]{19,400})",
        ("_key",),
        _is_random_key,
    ),
    # A session's cookie.
    MaskingRule(
        MARKER,
        r"(?ai)(?:cookie\W[^\n]{0,200}?\b(?:session(?:_?id)?|sid)|jsessionid|phpsessid|sessdata)="
        r"(?P<secret>[\w%.-]{16,2000})",
        ("cookie", "sess"),
    ),
    # An HTTP Authorization header. "The bearer responsibilities" is not one.
    MaskingRule(
        MARKER,
        r"(?a)(?i:bearer|authorization\W{1,6}(?:basic|token)) (?P<secret>[\w.~+/-]{12,4000}+=*)",
        ("bearer ", "authorization"),
        lambda match: (
            not re.fullmatch(rf"(?:[A-Za-z][a-z-]*|[A-Z]+(?:_[A-Z]+)+|{_PLACEHOLDER})\.?", match["secret"])
        ),
    ),
    # A labelled secret.
    MaskingRule(
        MARKER,
        rf"{_LABEL}{_SEPARATOR}(?P<quote>{_QUOTE})?(?P<secret>(?(quote){_QUOTED_VALUE}|{_BARE_VALUE}))",
        _LABEL_CUES,
        _is_secret_value,
    ),
]

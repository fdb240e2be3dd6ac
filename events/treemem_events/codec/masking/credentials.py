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
    ("eyj",): r"(?<!-)eyJ[\w-]{8,2000}+\.[\w-]{8,16000}+\.[\w-]{0,2000}",
}
# A labelled secret is a label, a separator and a value, as in "password: hunter2".
_PASSWORD_LABEL = r"pass(?:word|wd|phrase|code)|(?<=_)pass|pwd|cvv|cvc|密码|口令"
_KEY_LABEL = (
    r"(?:api|access|account|secret|private|app)[ _-]?key|secret|[密秘]钥|令牌"
    r"|(?:access|auth|api|refresh|session|bot)[ _-]?token|(?<![\w-])token|(?-i:(?<!PAGE)(?<!NEXT)_TOKEN)"
)
_LABEL_CUES = ("pass", "pwd", "cvv", "cvc", "key", "token", "secret", "密码", "口令", "密钥", "秘钥", "令牌")
_LABEL = rf"(?i:(?P<password>{_PASSWORD_LABEL})|{_KEY_LABEL})"
_QUOTE = r"\\?[\"'“‘「`]"
_IS = r"(?: for(?: [\w.@-]{1,40}){1,3}?)? (?:is|was)(?: now)?:? |改?[是为成][:：]?"
# The group `wrapped` matches if the value is on the next line, and `loose` if at most a space precedes
# it. In both cases only a value that looks like a password counts.
_SEPARATOR = (
    rf"(?:(?:{_QUOTE}|\*\*)?[ \t]{{0,12}}(?:=>|[:=：>]|{_IS})(?:\*\*)?[ \t]{{0,12}}"
    r"(?P<wrapped>\r?\n *)?|(?P<loose>(?:(?<=密码)|(?<=--password)) ?))"
)
_BARE_VALUE = r"(?:(?![\"'`\\]|&\w{1,30}=|</)[!-~]){2,400}(?<![.,;:)}])"
_QUOTED_VALUE = r"[^\"'”’」`\\\n]{3,400}"
# What follows a label without being a secret: a placeholder or a path, source code, or ordinary words.
_PLACEHOLDER = r"\*+|\$[A-Z_]+|\$?\{.*|<.*>|%.*|~?/.*"
_CODE = (
    r"[a-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.[a-z_]+)+"
    r"|(?i:[a-z_]*(?:password|passwd|secret)(?:str|_[a-z]+)?|sha-?\d+|md5|aes-?\d*)"
)
_ORDINARY_WORDS = (
    r"[a-z]+(?:ed|ing|-[a-z]+)|\d{1,2}[-~]\d{1,2}|(?:must|should|is|cannot|can't|does|may) .*"
    r"|(?i:null|none|true|false|str|string|wrong|(?:in)?correct|(?:in)?valid|empty|weak|strong|unknown|optional)"
)
_NOT_A_VALUE = re.compile(f"{_PLACEHOLDER}|{_CODE}|{_ORDINARY_WORDS}")
# The end of a key in metadata whose value is a secret.
_SECRET_KEY = re.compile(rf"(?i:{_PASSWORD_LABEL}|{_KEY_LABEL}|authorization)$")
_BASE64 = re.compile(r"[0-9A-Za-z+/_-]+")
_MIN_BLOB_CHARS = 100
_ANOTHER_WORD = re.compile(r" \w")
_DIGIT = re.compile(r"\d")


def is_placeholder(text: str) -> bool:
    """Returns whether a text only stands for a secret, as `$TOKEN`, `<password>` and `***` do."""
    return bool(re.fullmatch(_PLACEHOLDER, text))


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
    if _NOT_A_VALUE.fullmatch(secret):
        return False
    if not match["password"]:  # a key or a token
        return has_digit and len(secret) >= 8 and " " not in secret
    if match["loose"] is not None or match["wrapped"]:
        return has_digit and len(secret) >= 6
    if match["quote"] or has_digit:
        return len(secret) > 2
    return len(secret) > 3 and not (secret.isalpha() and _ANOTHER_WORD.match(match.string, match.end()))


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
        lambda match: not is_placeholder(match["secret"]),
    ),
    # An HTTP Authorization header. "The bearer responsibilities" is not one.
    MaskingRule(
        MARKER,
        r"(?a)(?i:bearer|authorization\W{1,6}(?:basic|token)) (?P<secret>[\w.~+/-]{12,4000}+=*)",
        ("bearer ", "authorization"),
        lambda match: not re.fullmatch(r"[A-Za-z][a-z-]*\.?", match["secret"]),
    ),
    # A labelled secret.
    MaskingRule(
        MARKER,
        rf"{_LABEL}{_SEPARATOR}(?P<quote>{_QUOTE})?(?P<secret>(?(quote){_QUOTED_VALUE}|{_BARE_VALUE}))",
        _LABEL_CUES,
        _is_secret_value,
    ),
]

"""Keys, tokens and passwords: known by their shape, or by the name before them."""

import re
from typing import Any

from treemem_events.codec.masking.rule import START, Rule

MARK = "[masked credential]"
# By what they begin with.
_SHAPES = {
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
_PASSWORD = r"pass(?:word|wd|phrase|code)|(?<=_)pass|pwd|cvv|cvc|密码|口令"
_KEY = (
    r"(?:api|access|account|secret|private|app)[ _-]?key|secret|[密秘]钥|令牌"
    r"|(?:access|auth|api|refresh|session|bot)[ _-]?token|(?<![\w-])token|(?-i:(?<!PAGE)(?<!NEXT)_TOKEN)"
)
_NAME_HINTS = ("pass", "pwd", "cvv", "cvc", "key", "token", "secret", "密码", "口令", "密钥", "秘钥", "令牌")
_NAME = rf"(?i:(?P<password>{_PASSWORD})|{_KEY})"
_QUOTE = r"\\?[\"'“‘「`]"
_IN_WORDS = r"(?: for(?: [\w.@-]{1,40}){1,3}?)? (?:is|was)(?: now)?:? |改?[是为成][:：]?"
# After `loose`, only what has the look of a password counts.
_GIVEN_AS = (
    rf"(?:(?:{_QUOTE}|\*\*)?[ \t]{{0,12}}(?:=>|[:=：>]|{_IN_WORDS})(?:\*\*)?[ \t]{{0,12}}"
    r"(?P<wrapped>\r?\n *)?|(?P<loose>(?:(?<=密码)|(?<=--password)) ?))"
)
_BARE = r"(?:(?![\"'`\\]|&\w{1,30}=|</)[!-~]){2,400}(?<![.,;:)}])"
_QUOTED = r"[^\"'”’」`\\\n]{3,400}"
_PLACEHOLDER = r"\*+|\$[A-Z_]+|\$?\{.*|<.*>|%.*|~?/.*"
_CODE = (
    r"[a-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.[a-z_]+)+"
    r"|(?i:[a-z_]*(?:password|passwd|secret)(?:str|_[a-z]+)?|sha-?\d+|md5|aes-?\d*)"
)
_WORDS = (
    r"[a-z]+(?:ed|ing|-[a-z]+)|\d{1,2}[-~]\d{1,2}|(?:must|should|is|cannot|can't|does|may) .*"
    r"|(?i:null|none|true|false|str|string|wrong|(?:in)?correct|(?:in)?valid|empty|weak|strong|unknown|optional)"
)
_NOT_A_VALUE = re.compile(f"{_PLACEHOLDER}|{_CODE}|{_WORDS}")
_SECRET_NAME = re.compile(rf"(?i:{_PASSWORD}|{_KEY}|authorization)$")
_BASE64, _OPAQUE = re.compile(r"[0-9A-Za-z+/_-]+"), 100
_MORE_WORDS, _DIGIT = re.compile(r" \w"), re.compile(r"\d")


def is_secret(key: str, value: Any) -> bool:
    """Of an entry in metadata."""
    if not _SECRET_NAME.search(key[-40:]):
        return False
    values = [str(one) for one in (value if isinstance(value, list) else [value]) if type(one) in (str, int)]
    shortest = 16 if key.lower() == "token" else 1
    return any(len(one) >= shortest and not re.fullmatch(_PLACEHOLDER, one) for one in values)


def _stands_alone(found: re.Match[str]) -> bool:
    """Enough base64 holds every shape by chance, and an image or a cipher must not be damaged."""
    before = found.string[max(0, found.start() - _OPAQUE) : found.start()][::-1]
    around = _BASE64.match(before), _BASE64.match(found.string, found.end(), found.end() + _OPAQUE)
    return sum(len(run[0]) for run in around if run) < _OPAQUE


def _is_a_value(found: re.Match[str]) -> bool:
    """As against the next word of a sentence, or code that names the value."""
    secret, mixed = found["secret"], _DIGIT.search(found["secret"])
    if _NOT_A_VALUE.fullmatch(secret):
        return False
    if not found["password"]:
        return bool(mixed) and len(secret) >= 8 and " " not in secret
    if found["loose"] is not None or found["wrapped"]:
        return bool(mixed) and len(secret) >= 6
    if found["quote"] or mixed:
        return len(secret) > 2
    return len(secret) > 3 and not (secret.isalpha() and _MORE_WORDS.match(found.string, found.end()))


RULES = [
    Rule(
        MARK,
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?=(?:\s|\\[rn]){0,20}(?:[0-9A-Za-z+/]{20}|[\w-]{1,20}: ))"
        r"(?:[\s\\,:0-9A-Za-z+/=]|-(?!-))*+(?:-----END [A-Z ]{1,40}-----)?",
        ("-----begin",),
    ),
    *(Rule(MARK, f"(?a){START}{shape}", hints, _stands_alone) for hints, shape in _SHAPES.items()),
    Rule(
        MARK,
        r"://[^\s:/@?#\"'\[]{0,100}:(?![0-9]{1,5}[?#])(?P<secret>[^\s/\"']{1,200})@",
        ("://",),
        lambda found: not re.fullmatch(_PLACEHOLDER, found["secret"]),
    ),
    Rule(
        MARK,
        r"(?a)(?i:bearer|authorization\W{1,6}(?:basic|token)) (?P<secret>[\w.~+/-]{12,4000}+=*)",
        ("bearer ", "authorization"),
        lambda found: not re.fullmatch(r"[A-Za-z][a-z-]*\.?", found["secret"]),
    ),
    Rule(
        MARK,
        rf"{_NAME}{_GIVEN_AS}(?P<quote>{_QUOTE})?(?P<secret>(?(quote){_QUOTED}|{_BARE}))",
        _NAME_HINTS,
        _is_a_value,
    ),
]

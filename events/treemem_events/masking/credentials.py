"""Keys, tokens and passwords: known by their shape, or by the name before them."""

import re
from typing import Any

from treemem_events.masking.rule import START, Rule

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
_PASSWORD = r"pass(?:word|wd|phrase|code)|pwd|cvv|cvc"
_KEY = r"(?:api|access|secret|private|app)[ _-]?key|(?:access|auth|api|refresh|session|bot)[ _-]?token|secret"
_NAME_HINTS = ("pass", "pwd", "cvv", "cvc", "key", "token", "secret", "密码", "口令", "密钥", "秘钥", "令牌")
_NAME = rf"(?i:(?P<password>{_PASSWORD}|密码|口令)|{_KEY}|(?<![\w-])token|[密秘]钥|令牌)"
_QUOTE = r"\\?[\"'“‘「`]"
_GIVEN_AS = (
    r"[ ]{0,2}(?:=>|[:=：]|(?P<prose>(?: for [\w.@-]{1,40})? (?:is|was)(?: now)?:? |改?[是为成]：?))[ ]{0,2}"
)
_BARE = r"(?:(?![\"'`\\]|&\w{1,30}=)[!-~]){2,400}(?<![.,;)}])"
_QUOTED = r"[^\"'”’」`\\\n]{3,400}"
_NOT_A_VALUE = re.compile(
    r"(?i)null|none|true|false|str(?:ing)?|\*+|[$<{%].*|.*[(\[].*[)\]]?|\w+(?:\.[a-z_]+)+"
    r"|[a-z]+(?:ed|ing)|wrong|(?:in)?correct|(?:in)?valid|empty|weak|strong|unknown|optional|the|same|safe"
)
_SECRET_NAME = re.compile(rf"(?i)(?:.*[_-])?(?:{_PASSWORD}|{_KEY}|authorization)|.*(?:密码|口令|[密秘]钥)")
_BASE64, _OPAQUE = re.compile(r"[0-9A-Za-z+/_-]+"), 100
_MORE_WORDS = re.compile(r" \w")


def is_secret(key: str, value: Any) -> bool:
    """Of an entry in metadata."""
    return type(value) in (str, int) and value != "" and bool(_SECRET_NAME.fullmatch(key[-40:]))


def _stands_alone(found: re.Match[str]) -> bool:
    """Enough base64 holds every shape by chance, and an image or a cipher must not be damaged."""
    before = found.string[max(0, found.start() - _OPAQUE) : found.start()][::-1]
    around = _BASE64.match(before), _BASE64.match(found.string, found.end(), found.end() + _OPAQUE)
    return sum(len(run[0]) for run in around if run) < _OPAQUE


def _is_a_value(found: re.Match[str]) -> bool:
    """As against the next word of a sentence, or code that names the value."""
    secret, quoted = found["secret"], found["quote"]
    mixed = re.search(r"\d", secret) and not re.match(r"[$<{%][{A-Z_]", secret)
    if not found["password"]:
        return bool(mixed) and len(secret) >= 8 and " " not in secret
    if quoted or mixed:
        return len(secret) > 2 and not re.fullmatch(r"\*+|[$<{%].*[>}]", secret)
    goes_on = secret.isalpha() and _MORE_WORDS.match(found.string, found.end())
    return len(secret) > 3 and not (goes_on or _NOT_A_VALUE.fullmatch(secret))


RULES = [
    Rule(
        MARK,
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:[\s\\,:0-9A-Za-z+/=]|-(?!-))*+(?:-----END [A-Z ]{1,40}-----)?",
        ("-----begin",),
    ),
    *(Rule(MARK, f"(?a){START}{shape}", hints, _stands_alone) for hints, shape in _SHAPES.items()),
    Rule(MARK, r"://[^\s:/@\"'\[]{0,100}:(?P<secret>[^\s/\"']{1,200})@", ("://",)),
    Rule(
        MARK,
        r"(?a)(?i:bearer|authorization\W{1,6}(?:basic|token)) (?P<secret>[\w.~+/-]{12,4000}+=*)",
        ("bearer ", "authorization"),
        lambda found: not re.fullmatch(r"[A-Za-z][a-z-]*\.?", found["secret"]),
    ),
    Rule(
        MARK,
        rf"{_NAME}(?:{_QUOTE})?{_GIVEN_AS}(?P<quote>{_QUOTE})?(?P<secret>(?(quote){_QUOTED}|{_BARE}))",
        _NAME_HINTS,
        _is_a_value,
    ),
]

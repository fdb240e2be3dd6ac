"""The masking rules for passwords and PINs in a sentence, where words part a label from its value.

Such a sentence may as well be about something else, so only a value that looks like a password is masked.
"""

import re

from treemem_events.codec.masking.credentials import MARKER, is_no_secret
from treemem_events.codec.masking.rule import WORD_END, WORD_START, MaskingRule

_CUES = ("pas", "pw", "密码", "密碼", "口令")
_LABEL = rf"(?i:{WORD_START}(?:pass?word|passwd|passcode|passphrase|pwd?){WORD_END}|密[码碼]|口令)"
_LOGIN_CUES = ("login", "cred", "账密", "帐密", "帳密")
_LOGIN = rf"(?i:{WORD_START}(?:logins?|credentials|creds){WORD_END}|[账帐帳]密)"
# A run of the characters that passwords are made of, without the full stop that ends its sentence.
_VALUE = (
    r"(?P<secret>[0-9A-Za-z](?:[0-9A-Za-z!@#$%^&*_+~-]|\.(?=[0-9A-Za-z])){5,63}+)(?![0-9A-Za-z/(=\[]|:\S)"
)
_QUOTE = r"[\"'“‘「`]?"
# What a password is for, as in "the password at the cabin".
_PURPOSE = r"(?: (?:for|to|at|on|of|in)(?: [\w.@'-]{1,30}){1,5}?)?"
_IS = r"(?:'s| is| was| will be| should be)(?: (?:now|still|just|currently))?:? "
_CHANGED_TO = r" (?:(?:is|was|has been) (?:changed|reset|set|updated)|changed) to:? "
# Chinese words that may stand between a label and its value without naming anything else.
_FILLER = (
    r"(?:[还還就都也我已经經被给給了的哈啊呀哦，, ]|[现現]在|[暂暫][时時]|默[认認]"
    r"|好像|[应應][该該]|一直|[统統]一"
    r"|[新老旧舊]|原[来來]|[那这這][个個]|修改|重[置设設]|[设設][置定]?|更[新改换換]|[改换換])"
)
_IS_IN_CHINESE = rf"{_FILLER}{{0,8}}[是为為成]{_FILLER}{{0,6}}[:：]? ?"
# A date, a version, a file, an address, a ticket, and a name in source code that has to do with passwords.
_OTHER_THING = re.compile(
    r"[\d.-]*[.-][\d.-]*|v\d[\w.-]*|.*\.[a-z]{2,4}|[A-Z]+-\d+|\d+-?[a-z]{1,10}"
    r"|(?i:.*(?:pass?word|sha-?\d|pbkdf|argon2|oauth|base64|utf-?8).*)"
)
_PIN = r"(?:(?i:pin(?: (?:code|number))?)|PIN ?[码碼])"
_IS_PIN = rf"(?:{_PURPOSE}{_IS}|{_CHANGED_TO}|{_IS_IN_CHINESE}|[\"']? ?[:=：] ?[\"']?)"
_DIGITS_END = rf"{WORD_END}(?![-./]?\d)"


def _mixes_characters(match: re.Match[str]) -> bool:
    """Returns whether a value has letters and digits, as a word or a number does not."""
    secret = match["secret"]
    is_mixed = re.search(r"\d", secret) and re.search("[A-Za-z]", secret)
    return bool(is_mixed and not _OTHER_THING.fullmatch(secret) and not is_no_secret(secret))


def _is_password(match: re.Match[str]) -> bool:
    """Returns whether a value that is said to be a password looks like one. It may be all digits."""
    return match["secret"].isdecimal() or _mixes_characters(match)


def _is_strong_password(match: re.Match[str]) -> bool:
    """Returns whether a value that only stands next to a label is too odd to be a name, such as "user42"."""
    is_plain = re.fullmatch(
        r"[A-Za-z][a-z_-]*\d{0,3}|[0-9a-f-]+|[a-z0-9]+(?:_[a-z0-9]+){2,}", match["secret"]
    )
    return len(match["secret"]) >= 8 and not is_plain and _mixes_characters(match)


RULES = [
    # "The password at the cabin is …", and 密码还是老的那个，….
    MaskingRule(
        MARKER,
        rf"{_LABEL}(?:{_PURPOSE}(?:{_IS}|{_CHANGED_TO}|: )|=|{_IS_IN_CHINESE}){_QUOTE}{_VALUE}",
        _CUES,
        _is_password,
    ),
    # "I changed the password to …".
    MaskingRule(
        MARKER,
        r"\b(?i:changed?|(?:re)?set|updated?)(?: [\w'-]{1,30}){0,3}? "
        rf"{_LABEL}{_PURPOSE} to {_QUOTE}{_VALUE}",
        _CUES,
        _is_password,
    ),
    # "login ana password …", as in a `.netrc`, and SQL's `PASSWORD '…'`.
    MaskingRule(MARKER, rf"{_LABEL}(?: -)? {_QUOTE}{_VALUE}", _CUES, _is_strong_password),
    MaskingRule(
        MARKER,
        r"(?:PASSWORD|IDENTIFIED BY"
        r"|(?i:with (?:encrypted )?password|identified with \w{1,30} by|' identified by)) "
        r"'(?P<secret>[^'\n]{3,200})'",
        ("password '", "identified "),
        lambda match: not is_no_secret(match["secret"]),
    ),
    # Shorter names, which mean other things too: "pass: …", and a network's "psk=…".
    MaskingRule(
        MARKER,
        rf"{WORD_START}(?i:(?:p/w|psk|wi-?fi key)(?:{_IS}| ?[:=：] ?)|pass ?[:=：] ?|requirepass )"
        rf"{_QUOTE}{_VALUE}",
        ("pass", "p/w", "psk", "fi key"),
        _is_strong_password,
    ),
    # An argument in source code: `setPassword("…")`, `define('PASSWORD', '…')` and `auth=("ana", "…")`.
    MaskingRule(
        MARKER,
        rf"(?i:password(?:\(|[\"'], ?)|auth ?=? ?\([\"'][\w.@-]{{1,60}}[\"'], ?)[\"']{_VALUE}[\"']\)",
        ("password", "auth"),
        _is_strong_password,
    ),
    # "… is the password", and … 是我的密码.
    MaskingRule(
        MARKER,
        rf"(?<![!-~]){_VALUE}(?: is (?:the|my|our|your|his|her)(?: [\w'-]{{1,20}}){{0,2}}? "
        r"|[ ，,]{0,2}(?:[这這][个個]?)?就?是\w{0,10}?)(?i:password|passcode|密[码碼])"
        r"(?! (?!for|to|on)[a-z]|\w)",
        _CUES,
        _is_strong_password,
    ),
    # "The login is ana / …".
    MaskingRule(
        MARKER,
        rf"{_LOGIN}{_PURPOSE}(?:{_IS}| are |{_IS_IN_CHINESE}| ?[:：] ?)[\w.@-]{{2,60}}+ ?[/／] ?{_VALUE}",
        _LOGIN_CUES,
        _is_strong_password,
    ),
    # A PIN. One that could be a version's year, or an Indian postal code, needs to be somebody's.
    MaskingRule(
        MARKER,
        rf"{WORD_START}(?:{_PIN}{_IS_PIN}|PIN ?[码碼]? ?)(?!20\d\d)(?P<secret>\d{{4}}){_DIGITS_END}",
        ("pin",),
    ),
    MaskingRule(
        MARKER,
        rf"(?:\b(?i:card|debit|credit|atm|bank|sim|phone|door|lock|alarm|voicemail|login) {_PIN}"
        rf"|\b(?i:my|your) (?i:pin)|PIN ?[码碼])(?:{_IS_PIN}| ?)(?P<secret>\d{{4,8}}){_DIGITS_END}",
        ("pin",),
    ),
    # The code that opens a door.
    MaskingRule(
        MARKER,
        r"(?:\b(?i:(?:door|gate|garage|alarm|lockbox|keypad|unlock) code)"
        r"|(?:[开開][门門]|[门門]禁|解[锁鎖])[码碼])"
        rf"(?:{_IS_PIN}| ?)(?P<secret>\d{{4,8}}){_DIGITS_END}",
        (" code", "码", "碼"),
    ),
    # A card's security code.
    MaskingRule(
        MARKER,
        rf"(?i:{WORD_START}cv[vc]2?|security code|安全[码碼])(?:{_IS_PIN}| ?)"
        rf"(?P<secret>\d{{3,4}}){_DIGITS_END}",
        ("cvv", "cvc", "security code", "安全码", "安全碼"),
    ),
    # The words that restore a wallet.
    MaskingRule(
        MARKER,
        r"(?i:(?:seed|recovery) (?:phrase|words)|mnemonic|助[记記][词詞])"
        rf"(?:{_IS}|[是为為]| ?[:=：]){{1,2}}\s?{_QUOTE}"
        r"(?P<secret>(?:(?!(?:the|and|for|that|with|your?|are)\b)[a-z]{3,8}\b ?){12,24})(?<! )",
        ("seed ", "recovery ", "mnemonic", "助记词", "助記詞"),
    ),
]

"""The masking rules for payment cards and national ID numbers.

A number is masked only if it passes its checksum, where it has one, and is not labelled as something else.
"""

import re
from datetime import date

from treemem_events.codec.masking.report import MARKERS
from treemem_events.codec.masking.rule import WORD_END, WORD_START, MaskingRule

_CARD_MARKER = MARKERS["cards"]
_ID_MARKER = MARKERS["national_ids"]
# The ends of a number that is not part of a longer number, a fraction or a code such as HZ-20419.
NUMBER_START = rf"{WORD_START}(?<![0-9][-.])(?<![A-Z]-)(?<![0-9A-Za-z]/)(?<!\d)"
NUMBER_END = rf"{WORD_END}(?![-.]?\d)"
# The prefixes and lengths of Visa, Mastercard, Discover, JCB, American Express, Diners Club and UnionPay.
_ISSUED_CARD = re.compile(
    r"4(?:\d{12}|\d{15})|(?:5[1-5]|222[1-9]|22[3-9]|2[3-6]|27[01]|2720|6011|64[4-9]|65|35[2-8])(?=\d{12,14}$)\d+"
    r"|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}|62\d{14,17}"
)
# The lengths that a card may have, by its first digit, where the pattern allows too many.
_CARD_LENGTHS = {"2": (16,), "5": (16,), "6": (16, 17, 18, 19)}
# A label such as "order number:" at the end of a text.
_OTHER_LABEL = re.compile(
    r"(?i)(?:(?<![a-z])(?:order|tracking|invoice|ticket|serial|reference|shipment|parcel|transaction|booking"
    r"|sku|part|imei|isbn)|[订运工]单|单号|编号|流水|序列|快递)s?"
    r"[\W_]{0,3}(?:number|no|id|code|号码?)?(?: is|是|为)?[\W_]{0,5}$"
)
# What stands between a label and its number, as in "passport number is" or 身份证字号：.
_AFTER_LABEL = r"(?i:[ _]?(?:number|num|no|字?[号號][码碼]?))?(?: is|'s|[是为為])?[\s\"':：=#.]{0,5}"
_DATE = r"(?:19|20)\d\d-|\d\d?-\d\d?-\d\d"
_ID_LABEL = (
    r"\b(?:ssn|nric|hkid|nino|cpf|(?-i:SIN))|social security|passport|aadhaar"
    r"|(?:national|resident) (?:id|insurance)|social insurance|driv(?:er'?s?|ing) licen[cs]e"
    r"|身[份分][证證]|[护護]照|[驾駕](?:[驶駛][证證]|照)|通行[证證]|居留[证證]|台胞[证證]"
)
_ID_CUES = (
    *("ssn", "nric", "hkid", "nino", "cpf", "sin:", "sin ", "social", "passport", "aadhaar"),
    *("national i", "resident i", " licen", "证", "證", "照"),
)
# The first two digits of an ID from mainland China.
_PROVINCES = {*range(11, 16), *range(21, 24), *range(31, 38), *range(41, 47), *range(50, 55), *range(61, 66)}
# The first letter of an ID from Taiwan, in the order of its value from 10 upwards.
_TAIWAN_LETTERS = "ABCDEFGHJKLMNPQRSTUVXYWZIO"


def lacks_other_label(match: re.Match[str]) -> bool:
    """Returns whether no label such as "order" precedes a number. One in ten passes a checksum by chance."""
    return not _OTHER_LABEL.search(match.string[max(0, match.start() - 32) : match.start()])


def _digits(text: str) -> list[int]:
    return [int(character) for character in text if character.isdecimal()]


def _passes_luhn(digits: list[int]) -> bool:
    return (sum(digits[-1::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])) % 10 == 0


def _is_card(match: re.Match[str]) -> bool:
    """Returns whether a number passes the Luhn check, and is of a kind that a card network issues."""
    digits = _digits(match[0])
    number = "".join(map(str, digits))
    has_valid_length = len(number) in _CARD_LENGTHS.get(number[0], (len(number),))
    return (
        _passes_luhn(digits)
        and has_valid_length
        and bool(_ISSUED_CARD.fullmatch(number))
        and lacks_other_label(match)
    )


def _is_mainland_id(match: re.Match[str]) -> bool:
    """Returns whether 18 characters have the province, date of birth and check digit of a Chinese ID."""
    digits = _digits(match[0])
    if match[0][-1] in "Xx":  # the check digit for ten
        digits.append(10)
    number = "".join(map(str, digits))
    try:
        born = date.fromisoformat(number[6:14])
    except ValueError:
        return False
    passes_checksum = sum(digit * 2 ** (17 - place) for place, digit in enumerate(digits)) % 11 == 1
    has_province = int(number[:2]) in _PROVINCES | {71, 81, 82, 83}
    return passes_checksum and has_province and 1900 <= born.year < 2100 and lacks_other_label(match)


def _is_taiwan_id(match: re.Match[str]) -> bool:
    """Returns whether a letter and nine digits pass the checksum of an ID from Taiwan."""
    digits = [*divmod(_TAIWAN_LETTERS.index(match[0][0]) + 10, 10), *_digits(match[0])]
    weighted = zip(digits, (1, 9, 8, 7, 6, 5, 4, 3, 2, 1, 1), strict=True)
    return sum(digit * weight for digit, weight in weighted) % 10 == 0 and lacks_other_label(match)


def _is_hong_kong_id(match: re.Match[str]) -> bool:
    """Returns whether a match passes the checksum of a Hong Kong ID. A missing first letter counts as 36."""
    values = [36, *(int(character, 36) for character in match[0] if character.isalnum())][-9:]
    return sum(value * (9 - place) for place, value in enumerate(values)) % 11 == 0


CARDS = [
    MaskingRule(_CARD_MARKER, rf"{NUMBER_START}{grouping}{NUMBER_END}", confirm=_is_card)
    for grouping in (
        r"\d{4}([ \xa0\u3000-])\d{4}\1\d{4}\1\d{4}\1\d{3}",
        r"(?:\d{13,19}|\d{4}([ \xa0\u3000-])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))",
    )
] + [
    # After a label that only a payment card has, any issuer and any grouping will do.
    MaskingRule(
        _CARD_MARKER,
        rf"(?i:(?:credit|debit|bank) card|(?:[银銀]行|信用|[储儲]蓄|借[记記])卡){_AFTER_LABEL}"
        rf"(?P<secret>\d(?:[ .-]?\d){{12,18}}){NUMBER_END}",
        (" card", "卡"),
        lambda match: _passes_luhn(_digits(match["secret"])),
    )
]
NATIONAL_IDS = [
    MaskingRule(
        _ID_MARKER,
        rf"{NUMBER_START}\d{{6}}([ -]?)\d{{8}}\1\d{{3}}[\dXx]{NUMBER_END}",
        confirm=_is_mainland_id,
    ),
    MaskingRule(_ID_MARKER, rf"{NUMBER_START}[A-Z][12][0-9]{{8}}{NUMBER_END}", confirm=_is_taiwan_id),
    MaskingRule(
        _ID_MARKER, rf"{NUMBER_START}[A-Z]{{1,2}}[0-9]{{6}}[(（][0-9A][)）]", confirm=_is_hong_kong_id
    ),
    # A Social Security number has no checksum, only its grouping.
    MaskingRule(
        _ID_MARKER,
        rf"{NUMBER_START}(?!000|666|9)\d{{3}}-(?!00)\d\d-(?!0000)\d{{4}}{NUMBER_END}",
        confirm=lacks_other_label,
    ),
    # After a label such as "passport number", any number counts.
    MaskingRule(
        _ID_MARKER,
        rf"(?ai:{_ID_LABEL}){_AFTER_LABEL}(?!{_DATE})"
        r"(?P<secret>(?:[A-Z]{1,2} ?)?\d(?:[ -]?\d){5,17}(?: ?[A-DXx]|[A-Z])?"
        r"|(?=(?:[A-Z]{0,5}\d){3})[A-Z0-9]{8,18})" + NUMBER_END,
        _ID_CUES,
    ),
]

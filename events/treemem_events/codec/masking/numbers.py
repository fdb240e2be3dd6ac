"""Payment cards and national ID numbers. A number has to pass its checksum, and not be called an order's."""

import re
from datetime import date

from treemem_events.codec.masking.rule import END, START, Rule

_CARD, _ID = "[masked card]", "[masked national ID]"
# Not a piece of a longer number, a fraction or a code such as HZ-20419.
ALONE = rf"{START}(?<![0-9][-.])(?<![A-Z]-)(?<![0-9A-Za-z]/)(?<!\d)"
APART = rf"{END}(?![-.]?\d)"
_ISSUED = re.compile(
    r"4(?:\d{12}|\d{15})|(?:5[1-5]|222[1-9]|22[3-9]|2[3-6]|27[01]|2720|6011|64[4-9]|65|35[2-8])(?=\d{12,14}$)\d+"
    r"|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}|62\d{14,17}"
)
_LENGTHS = {"2": (16,), "5": (16,), "6": (16, 17, 18, 19)}
_OTHERWISE_NAMED = re.compile(
    r"(?i)(?:(?<![a-z])(?:order|tracking|invoice|ticket|serial|reference|shipment|parcel|transaction|booking"
    r"|sku|part|imei|isbn)|[订运工]单|单号|编号|流水|序列|快递)s?"
    r"[\W_]{0,3}(?:number|no|id|code|号码?)?(?: is|是|为)?[\W_]{0,5}$"
)
_PROVINCES = {*range(11, 16), *range(21, 24), *range(31, 38), *range(41, 47), *range(50, 55), *range(61, 66)}
_TAIWAN_LETTERS = "ABCDEFGHJKLMNPQRSTUVXYWZIO"


def unlabelled(found: re.Match[str]) -> bool:
    """One number in ten passes a checksum by chance."""
    return not _OTHERWISE_NAMED.search(found.string[max(0, found.start() - 32) : found.start()])


def _digits(text: str) -> list[int]:
    return [int(character) for character in text if character.isdecimal()]


def _is_a_card(found: re.Match[str]) -> bool:
    digits = _digits(found[0])
    number = "".join(map(str, digits))
    luhn = sum(digits[-1::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    fits = len(number) in _LENGTHS.get(number[0], (len(number),))
    return luhn % 10 == 0 and fits and bool(_ISSUED.fullmatch(number)) and unlabelled(found)


def _is_chinese(found: re.Match[str]) -> bool:
    digits = _digits(found[0].lower().replace("x", "")) + [10] * (found[0][-1] in "Xx")
    number = "".join(map(str, digits))
    try:
        born = date.fromisoformat(number[6:14])
    except ValueError:
        return False
    checked = sum(digit * 2 ** (17 - place) for place, digit in enumerate(digits)) % 11 == 1
    known = int(number[:2]) in _PROVINCES | {71, 81, 82, 83}
    return checked and known and 1900 <= born.year < 2100 and unlabelled(found)


def _is_taiwanese(found: re.Match[str]) -> bool:
    digits = [*divmod(_TAIWAN_LETTERS.index(found[0][0]) + 10, 10), *_digits(found[0])]
    weighed = zip(digits, (1, 9, 8, 7, 6, 5, 4, 3, 2, 1, 1), strict=True)
    return sum(digit * weight for digit, weight in weighed) % 10 == 0 and unlabelled(found)


def _is_of_hong_kong(found: re.Match[str]) -> bool:
    values = [36, *(int(character, 36) for character in found[0] if character.isalnum())][-9:]
    return sum(value * (9 - place) for place, value in enumerate(values)) % 11 == 0


CARDS = [
    Rule(_CARD, rf"{ALONE}{grouping}{APART}", holds=_is_a_card)
    for grouping in (
        r"\d{4}([ -])\d{4}\1\d{4}\1\d{4}\1\d{3}",
        r"(?:\d{13,19}|\d{4}([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))",
    )
]
NATIONAL_IDS = [
    Rule(_ID, rf"{ALONE}\d{{6}}([ -]?)\d{{8}}\1\d{{3}}[\dXx]{APART}", holds=_is_chinese),
    Rule(_ID, rf"{ALONE}[A-Z][12][0-9]{{8}}{APART}", holds=_is_taiwanese),
    Rule(_ID, rf"{ALONE}[A-Z]{{1,2}}[0-9]{{6}}[(（][0-9A][)）]", holds=_is_of_hong_kong),
    # A Social Security number has no checksum, only its grouping.
    Rule(_ID, rf"{ALONE}(?!000|666|9)\d{{3}}-(?!00)\d\d-(?!0000)\d{{4}}{APART}", holds=unlabelled),
    Rule(
        _ID,
        r"(?i:\bssn|social security|national (?:id|insurance)|passport|aadhaar|身份证|护照)"
        r"(?i:[ _]?(?:number|no|号码?))?(?: is|是|为)?[\s\"':：=#.]{0,5}"
        rf"(?P<secret>[A-Z]{{0,2}}(?: ?\d){{6,18}}(?: ?[A-DXx])?){APART}",
        ("ssn", "social security", "national i", "passport", "aadhaar", "身份证", "护照"),
    ),
]

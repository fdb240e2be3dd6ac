"""E-mail addresses and phone numbers."""

from treemem_events.codec.masking.numbers import ALONE, APART, unlabelled
from treemem_events.codec.masking.rule import Rule

_PHONES = (
    r"\+[1-9](?:[ .()-]{0,2}\d){7,14}",
    r"1[3-9]\d([ -]?)\d{4}\1\d{4}",  # Chinese mobiles
    r"0\d{2,4}[ -]\d{3,4} ?\d{3,4}",  # land lines, with their area code
    r"(?:1[ -])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}",  # North American
)
_LABELLED = r"(?i:phone|mobile|\btel|电话|手机)(?i: number|号码?)?(?: is|是|为)?[\s\"':：=.]{0,5}"

EMAILS = [
    Rule(
        "[masked email]",
        r"(?a)(?<![\w.%+-])[\w.%+-]{1,64}+@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}",
        ("@",),
    )
]
PHONES = [
    Rule("[masked phone]", rf"{ALONE}(?:{'|'.join(_PHONES)}){APART}", tuple("0123456789"), unlabelled),
    Rule("[masked phone]", rf"{_LABELLED}(?P<secret>\d(?:[ -]?\d){{6,14}}){APART}"),
]

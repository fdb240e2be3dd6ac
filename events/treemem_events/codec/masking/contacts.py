"""The masking rules for e-mail addresses and phone numbers, which are off by default."""

from treemem_events.codec.masking.numbers import NUMBER_END, NUMBER_START, lacks_other_label
from treemem_events.codec.masking.report import MARKERS
from treemem_events.codec.masking.rule import MaskingRule

_PHONE_FORMATS = (
    r"\+[1-9](?:[ .()-]{0,2}\d){7,14}",  # international
    r"1[3-9]\d([ -]?)\d{4}\1\d{4}",  # Chinese mobiles
    r"0\d{2,4}[ -]\d{3,4} ?\d{3,4}",  # land lines, with their area code
    r"(?:1[ -])?(?:\([2-9]\d\d\) ?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4}",  # North American
)
# After a label such as "phone:", any 7 to 15 digits are taken for a phone number.
_PHONE_LABEL = r"(?i:phone|mobile|\btel|电话|手机)(?i: number|号码?)?(?: is|是|为)?[\s\"':：=.]{0,5}"

EMAILS = [
    MaskingRule(
        MARKERS["emails"],
        r"(?a)(?<![\w.%+-])[\w.%+-]{1,64}+@(?:[A-Za-z0-9-]{1,63}+\.){1,8}[A-Za-z]{2,24}",
        ("@",),
    )
]
PHONES = [
    MaskingRule(
        MARKERS["phones"],
        rf"{NUMBER_START}(?:{'|'.join(_PHONE_FORMATS)}){NUMBER_END}",
        tuple("0123456789"),
        lacks_other_label,
    ),
    MaskingRule(MARKERS["phones"], rf"{_PHONE_LABEL}(?P<secret>\d(?:[ -]?\d){{6,14}}){NUMBER_END}"),
]

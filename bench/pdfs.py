"""Writes small, valid PDFs, for the benchmark of documents and for the tests of the PDF reader."""

from collections.abc import Sequence
from typing import NamedTuple


class Text(NamedTuple):
    """A line of text, at a height in points above the bottom of an A4 page."""

    text: str
    y: float
    size: float = 11
    bold: bool = False


SCAN = "scan"
"""Stands, among a page's lines, for a picture that fills the page."""

_LATIN_FONT = "<< /Type /Font /Subtype /Type1 /BaseFont /{} /Encoding /WinAnsiEncoding >>"
_CHINESE_FONT = (
    "<< /Type /Font /Subtype /Type0 /BaseFont /STSong-Light /Encoding /UniGB-UCS2-H /DescendantFonts [<< "
    "/Type /Font /Subtype /CIDFontType0 /BaseFont /STSong-Light /CIDSystemInfo << /Registry (Adobe) "
    "/Ordering (GB1) /Supplement 2 >> /FontDescriptor << /Type /FontDescriptor /FontName /STSong-Light "
    "/Flags 6 /FontBBox [0 -200 1000 900] /ItalicAngle 0 /Ascent 880 /Descent -120 /StemV 80 >> >>] >>"
)
_PICTURE = "q 595 0 0 842 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 80> EI Q"
# No password matches these hashes, the empty one included.
_ENCRYPTION = (
    f"/Encrypt << /Filter /Standard /V 1 /R 2 /O <{'ab' * 32}> /U <{'cd' * 32}> /P -4 >> /ID [<01> <01>]"
)
_FIRST_PAGE = 7  # the number of the first page's object


def write_pdf(
    pages: Sequence[Sequence[Text | str]], outline: Sequence[tuple[str, int]] = (), encrypted: bool = False
) -> bytes:
    """Returns a PDF of these pages. `outline` gives each bookmark's title, and its page from 1."""
    page_refs = [f"{_FIRST_PAGE + 2 * index} 0 R" for index in range(len(pages))]
    first_mark = _FIRST_PAGE + 2 * len(pages)
    marks = f"/First {first_mark} 0 R /Last {first_mark + len(outline) - 1} 0 R" if outline else ""
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /Outlines 3 0 R >>",
        f"<< /Type /Pages /Kids [{' '.join(page_refs)}] /Count {len(pages)} /MediaBox [0 0 595 842] >>",
        f"<< /Type /Outlines {marks} >>",
        _LATIN_FONT.format("Helvetica"),
        _LATIN_FONT.format("Helvetica-Bold"),
        _CHINESE_FONT,
    ]
    fonts = "/Resources << /Font << /Plain 4 0 R /Bold 5 0 R /Chinese 6 0 R >> >>"
    for lines in pages:
        stream = "\n".join(_draw(line) if isinstance(line, Text) else _PICTURE for line in lines)
        objects.append(f"<< /Type /Page /Parent 2 0 R {fonts} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    for index, (title, page) in enumerate(outline, 1):
        following = f"/Next {first_mark + index} 0 R" if index < len(outline) else ""
        target = f"/Dest [{page_refs[page - 1]} /Fit]"
        objects.append(
            f"<< /Title <feff{title.encode('utf-16-be').hex()}> /Parent 3 0 R {target} {following} >>"
        )

    parts, offsets, size = ["%PDF-1.4\n"], [], len("%PDF-1.4\n")
    for number, body in enumerate(objects, 1):
        offsets.append(f"{size:010} 00000 n \n")
        parts.append(f"{number} 0 obj\n{body}\nendobj\n")
        size += len(parts[-1])
    trailer = f"<< /Size {len(objects) + 1} /Root 1 0 R {_ENCRYPTION if encrypted else ''} >>"
    parts += [f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n", *offsets]
    return "".join([*parts, f"trailer\n{trailer}\nstartxref\n{size}\n%%EOF\n"]).encode()


def _draw(line: Text) -> str:
    if line.text.isascii():
        font, codes = "Bold" if line.bold else "Plain", line.text.encode()
    else:
        font, codes = "Chinese", line.text.encode("utf-16-be")
    return f"BT /{font} {line.size} Tf 56 {line.y} Td <{codes.hex()}> Tj ET"

"""Takes the lines of text and the outline from a PDF, with PDFium. `pdf_layout` makes blocks of them."""

import ctypes
import math
import re
import threading
from collections.abc import Iterator
from contextlib import closing

from treemem._files.documents.blocks import Block
from treemem._files.documents.pdf_layout import Bookmark, Line, Page, to_blocks
from treemem.integrations._extras import requires_extra
from treemem_schemas.errors import InvalidInput
from treemem_schemas.limits import Limits
from treemem_schemas.unicode import normalize_unicode

with requires_extra("pdf"):
    import pypdfium2 as pdfium
    from pypdfium2 import raw as pdfium_c

# PDFium may be used by only one thread at a time, even for different files.
_PDFIUM_LOCK = threading.Lock()
_ENCRYPTION_ERRORS = (pdfium_c.FPDF_ERR_PASSWORD, pdfium_c.FPDF_ERR_SECURITY)
# Ligatures such as "ﬁ", and the radicals that some programs write in the place of Chinese characters.
_LOOKALIKES = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")
# What PDFium leaves where it has joined a word that was hyphenated at the end of a line.
_HYPHEN_MARKS = re.compile("[\x02\ufffe\u00ad]")
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_FONT_NAME_BYTES = 256
# A page that a picture fills is a scan, even if the scanner has stamped a few words on it.
_MAX_STAMP_CHARS = 60
_MIN_SCAN_SHARE = 0.5
_LISTED_PAGES = 10


def read_pdf(data: bytes, limits: Limits, notices: list[str]) -> Iterator[Block]:
    """Returns the blocks of a PDF, and adds a notice if some of its pages are scans.

    Raises `InvalidInput` if it is encrypted, damaged, or scanned throughout.
    """
    try:
        with _PDFIUM_LOCK, pdfium.PdfDocument(data) as pdf:
            pages, scans = _read_pages(pdf, limits)
            bookmarks = list(_read_outline(pdf))
    except pdfium.PdfiumError as error:
        if error.err_code in _ENCRYPTION_ERRORS:
            raise InvalidInput(
                "the PDF is encrypted; save a copy without its password, and add that"
            ) from None
        raise InvalidInput("the PDF is damaged or cut short, or it is not a PDF") from None
    if all(page.number in scans for page in pages if page.lines):
        raise InvalidInput(
            "the PDF has no text: it is scanned, or blank; run OCR on it first, with ocrmypdf for example"
        )
    if scans:
        listed = ", ".join(map(str, sorted(scans)[:_LISTED_PAGES])) + "…" * (len(scans) > _LISTED_PAGES)
        notices.append(f"scanned pages have no text to read, unless you run OCR on them: {listed}")
    return to_blocks(pages, bookmarks)


def _read_pages(pdf: pdfium.PdfDocument, limits: Limits) -> tuple[list[Page], set[int]]:
    """Returns every page, and the numbers of those that are scans."""
    pages, scans, text_bytes = [], set(), 0
    for index in range(len(pdf)):
        with closing(pdf[index]) as page, closing(page.get_textpage()) as text_page:
            lines = list(_read_lines(text_page))
            text = "".join(line.text for line in lines)
            _, bottom, _, top = page.get_bbox()
            pages.append(Page(index + 1, bottom, top, lines))
            if len(text) <= _MAX_STAMP_CHARS and _is_filled_by_pictures(page):
                scans.add(index + 1)
        # A PDF is compressed, so its text can be far larger than its file.
        text_bytes += len(text.encode())
        limits.check("document_bytes", "the size of the document's text in bytes, so far,", text_bytes)
    return pages, scans


def _is_filled_by_pictures(page: pdfium.PdfPage) -> bool:
    bounds = (image.get_bounds() for image in page.get_objects([pdfium_c.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(area >= _MIN_SCAN_SHARE * math.prod(page.get_size()))


def _read_lines(text_page: pdfium.PdfTextPage) -> Iterator[Line]:
    """Yields a page's lines. A line is large or bold only if both of its ends are."""
    # Reading by character keeps the offsets in step with PDFium's, which its own text does not.
    codes = [pdfium_c.FPDFText_GetUnicode(text_page.raw, index) for index in range(text_page.count_chars())]
    text = "".join(chr(code) if code <= 0x10FFFF else "\ufffd" for code in codes)
    for line in _LINE.finditer(text):
        sizes, bolds, heights = zip(
            *(_style(text_page, i) for i in (line.start(), line.end() - 1)), strict=True
        )
        if cleaned := _clean(line[0]):
            yield Line(cleaned, min(sizes), all(bolds), max(heights), min(heights))


def _style(text_page: pdfium.PdfTextPage, index: int) -> tuple[float, bool, float]:
    """Returns a character's size in points, whether it is bold, and the height of its baseline."""
    matrix, name = pdfium_c.FS_MATRIX(), ctypes.create_string_buffer(_FONT_NAME_BYTES)
    x, y = ctypes.c_double(), ctypes.c_double()
    pdfium_c.FPDFText_GetMatrix(text_page, index, matrix)
    pdfium_c.FPDFText_GetFontInfo(text_page, index, name, _FONT_NAME_BYTES, None)
    pdfium_c.FPDFText_GetCharOrigin(text_page, index, x, y)
    size = abs(pdfium_c.FPDFText_GetFontSize(text_page, index)) * math.hypot(matrix.c, matrix.d)
    return round(size, 1), b"bold" in name.value.lower(), y.value


def _clean(text: str) -> str:
    """Returns text with its surrogates paired, and with ordinary letters in the place of a font's own."""
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = _LOOKALIKES.sub(lambda letter: normalize_unicode("NFKC", letter[0]), _HYPHEN_MARKS.sub("", text))
    return " ".join(text.replace("\0", "").split())


def _read_outline(pdf: pdfium.PdfDocument) -> Iterator[Bookmark]:
    for bookmark in pdf.get_toc():
        destination = bookmark.get_dest()
        index = destination.get_index() if destination else None
        if index is not None and (title := _clean(_title_of(bookmark))):
            mode, view = destination.get_view()
            top = view[1] if mode == pdfium_c.PDFDEST_VIEW_XYZ and len(view) > 1 and view[1] else math.inf
            yield Bookmark(title, bookmark.level, index + 1, top)


def _title_of(bookmark: pdfium.PdfBookmark) -> str:
    try:
        return str(bookmark.get_title())
    except UnicodeDecodeError as error:
        return bytes(error.object).decode("utf-16-le", "replace")

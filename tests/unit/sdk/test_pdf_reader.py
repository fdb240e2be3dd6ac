"""A PDF becomes passages that keep their headings and pages."""

import sys

import pytest

from pdfs import SCAN, Text, write_pdf
from support.documents import passages, read, texts
from treemem import InvalidInput
from treemem._files.detection import is_document
from treemem._files.documents.source import DocumentOptions
from treemem_schemas.limits import Limits
from treemem_services import document_reader

PARTS = ["Pump", "Valve", "Fan"]


def lines(*texts, top=700):
    return [Text(text, top - 14 * number) for number, text in enumerate(texts)]


def chapter(number, heading):
    body = lines("Before you start the machine for the first time, tighten", f"the bolts to {number}5 Nm.")
    return [Text("Acme Works", 810, 9), heading, *body, Text(f"Page {number + 4} of 9", 30, 9)]


@pytest.mark.parametrize(
    ("style", "outline"),
    [({"size": 18}, []), ({"bold": True}, []), ({}, [(part, page) for page, part in enumerate(PARTS, 1)])],
)
def test_headings_come_from_fonts_or_the_outline_and_running_lines_go(style, outline):
    pdf = write_pdf([chapter(n, Text(part, 740, **style)) for n, part in enumerate(PARTS, 1)], outline)

    header, *found = passages(pdf, "m.pdf")

    assert header.text == "m\nAcme Works"
    assert [(passage.text, passage.metadata) for passage in found] == [
        (
            f"{part}\nBefore you start the machine for the first time, tighten the bolts to {page}5 Nm.",
            {"document": "m.pdf", "headings": [part], "page": page},
        )
        for page, part in enumerate(PARTS, 1)
    ]


def test_a_smaller_heading_stands_under_a_larger_one_or_under_a_bookmark_that_the_page_lacks():
    first = [Text("Manual", 780, 24), Text("Pump", 740, 16), *lines("Tighten the bolts to 45 Nm.")]
    second = [Text("Seals", 740, 16), *lines("Replace them once a year.")]

    assert texts(write_pdf([first, second], [("Upkeep", 2)]), "m.pdf") == [
        "Manual > Pump\nTighten the bolts to 45 Nm.",
        "Upkeep > Seals\nReplace them once a year.",
    ]


@pytest.mark.parametrize("first_line", ["Chapter {}", "This is page {}.", "Bolt {} takes a washer"])
def test_a_numbered_line_at_the_top_of_every_page_is_not_taken_for_a_header(first_line):
    pages = [[Text(first_line.format(n), 800), *lines("One.", "Two.", "Three.")] for n in range(1, 5)]

    assert [text.split("\n")[1] for text in texts(write_pdf(pages), "m.pdf")] == [
        first_line.format(n) for n in range(1, 5)
    ]


def test_chinese_is_joined_across_lines_and_a_sentence_across_pages():
    first = lines(
        "安装水泵之前请先检查底座是否平整，然后把螺", "栓拧紧。运行一天之后，请再次检查所有螺栓的扭"
    )
    second = lines("矩是否合格。阀门每年更换。")

    assert [(p.text, p.metadata["page"]) for p in passages(write_pdf([first, second]), "手册.pdf")] == [
        (
            "手册\n安装水泵之前请先检查底座是否平整，然后把螺栓拧紧。运行一天之后，请再次检查所有螺栓的扭矩是否合格。",
            1,
        ),
        ("手册\n阀门每年更换。", 2),
    ]


def test_a_passage_keeps_its_id_on_another_page():
    page = lines("Tighten the bolts.")

    assert read(write_pdf([page]), "m.pdf").ids == read(write_pdf([[], page]), "m.pdf").ids


@pytest.mark.parametrize(
    ("pdf", "cause"),
    [
        (write_pdf([[SCAN], [SCAN]]), "scanned"),
        (write_pdf([[SCAN, Text("Made with a phone", 20)]]), "scanned"),
        (write_pdf([lines("Secret.")], encrypted=True), "encrypted"),
        (write_pdf([lines("Cut.")])[:200], "damaged"),
        (b"plain words", "not a PDF"),
    ],
    ids=range(5),
)
def test_a_pdf_without_readable_text_says_why(pdf, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(pdf, "m.pdf")


def test_a_pdf_is_known_by_its_content_and_its_scanned_pages_are_named(tmp_path):
    (tmp_path / "download").write_bytes(write_pdf([lines("Typed."), [SCAN], []]))

    document = read(tmp_path / "download", None)

    with (tmp_path / "download").open("rb") as file:
        assert is_document(file, "download", None)
    assert (document.format, len(document.ids)) == ("pdf", 1)
    assert document.notices == ["scanned pages have no text to read, unless you run OCR on them: 2"]


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    monkeypatch.delitem(sys.modules, "treemem._files.documents.pdf", raising=False)

    with pytest.raises(ImportError, match=r"\.\[pdf\]"):
        read(write_pdf([lines("Typed.")]), "m.pdf")


def test_the_api_gives_up_on_a_pdf_at_its_deadline(monkeypatch):
    monkeypatch.setattr(document_reader, "DEADLINE_SECONDS", 0)

    with pytest.raises(InvalidInput, match="took over 0 seconds"):
        document_reader.read_document(write_pdf([[]]), DocumentOptions(name="m"), "default", {}, Limits())

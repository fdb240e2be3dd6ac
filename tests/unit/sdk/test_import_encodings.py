"""How an import turns bytes into text, and what it tells the user about that."""

import io

import pytest

from treemem import InvalidInput, Memory
from treemem._files.decoding import TextFile

ASCII_ROWS = "A line of plain ASCII text\n" * 5000


def decoded(content):
    return "".join(TextFile(None, io.BytesIO(content), None).chunks())


def notices(content, **options):
    memory = Memory("alice", "http://127.0.0.1:1")  # A dry run makes no request.
    return memory.import_file(io.BytesIO(content), dry_run=True, **options).notices


@pytest.mark.parametrize("options", [{}, {"encoding": "windows-1252"}])
def test_a_legacy_encoding_gives_a_notice_with_a_decoded_line(options):
    content = "text\nplain\nINFORMAÇÃO importante\n".encode("cp1252")

    assert notices(content, **options) == [
        "the file was read as cp1252, in which line 3 has 'INFORMAÇÃO importante'; "
        "if that is wrong, give --encoding (encoding=)"
    ]


def test_the_notice_shows_the_part_of_a_long_line_that_is_not_ascii():
    (notice,) = notices(f"text\n{'word ' * 500}我下周去杭州出差{' word' * 500}".encode("gbk"))

    assert "read as gb18030" in notice
    assert "我下周去杭州出差" in notice
    assert len(notice) < 200


def test_an_error_in_a_legacy_encoding_says_how_the_file_was_read():
    with pytest.raises(InvalidInput, match=r"line 1: expected JSON.*read as cp1252.*--encoding"):
        notices("内容\n喝茶\n".encode("gbk"), encoding="cp1252")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("row", ["plain", "café", "a\u200bb", "喝茶 😀"])
def test_unicode_is_read_without_a_notice(encoding, row):
    content = f"text\n{row}\n".encode(encoding)

    assert (decoded(content), notices(content)) == (f"text\n{row}\n", [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
def test_the_first_character_that_is_not_ascii_may_come_late(encoding):
    text = f"text\n{ASCII_ROWS}我下周去杭州出差\n"

    assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
@pytest.mark.parametrize("shift", range(4))
def test_the_sample_never_ends_inside_a_character(encoding, shift):
    text = "text\n" + "a" * shift + "我下周去杭州出差😀\n" * 4000

    assert decoded(text.encode(encoding)) == text


def test_a_zero_byte_in_utf_8_does_not_make_it_utf_16():
    text = "text,type\n我下周去杭州\0出差,fact\n"

    assert decoded(text.encode()) == text

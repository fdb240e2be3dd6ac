"""An import tells documents from records, so that no document speaks as the user."""

import json
from io import BytesIO
from zipfile import ZipFile

import pytest

from support.local import treemem
from treemem import InvalidInput, Memory
from treemem._files.detection import is_document

NOTES = "Notes\n\nInterview with Raj\nI live in Pune"


def zipped(member):
    with ZipFile(file := BytesIO(), "w") as archive:
        archive.writestr(member, "<xml/>")
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.txt", NOTES, True),
        ("", NOTES, True),
        ("a.rst", NOTES, True),
        ("a.txt", "内容\n我住在浦那", True),
        ("a.txt", "I live in Pune.", True),
        ("a.txt", "[ ] Buy milk", True),
        ("a.txt", "{draft} I live in Pune", True),
        ("a.txt", "Date | Notes\n1 May 2024 | met Raj\n2 May 2024 | again\n\nI live in Pune", True),
        ("a.html", "<p>\nNotes\n</p>", True),
        ("a.md", "---\ntitle: Notes\n---\nItem | Note\n--|--\na | b", True),
        ("a.MARKDOWN", "| text | type |\n|---|---|\n| Likes tea | preference |", True),
        ("a.txt", "My facts\n\ntext\ttype\nLikes tea\tpreference\nLikes jam\t\n", False),
        ("a.txt", '{"role": "user", "content": "hi"}', False),
        ("a.txt", '[\n {"text": "cut', False),
        ("a.csv", NOTES, False),
        ("", "notes\nLikes tea", False),
    ],
)
def test_a_file_is_a_document_unless_it_clearly_holds_records(path, text, expected, encoding):
    file = BytesIO(text.encode(encoding))

    assert (is_document(file, path, None), file.tell()) == (expected, 0)


def test_an_office_document_is_known_without_its_name_and_a_workbook_is_none():
    files = [zipped("word/document.xml"), b"{\\rtf1 Hello}", zipped("xl/workbook.xml")]

    assert [is_document(BytesIO(data), "", None) for data in files] == [True, True, False]


def test_import_file_refuses_a_document_unless_it_is_given_a_format(tmp_path):
    (file := tmp_path / "notes.txt").write_text(NOTES)
    memory = Memory("alice", "http://127.0.0.1:1", "", kafka="")

    with pytest.raises(InvalidInput, match="add_document"):
        memory.import_file(file, dry_run=True)
    assert memory.import_file(file, "facts", dry_run=True).items == 2


def test_the_command_reads_notes_as_a_document(tmp_path):
    (file := tmp_path / "notes.txt").write_text(NOTES)

    printed = treemem("import", "--space", "a", "--dry-run", "--json", str(file)).stdout

    assert json.loads(printed)["data"]["content"]["metadata"]["document"] == "notes.txt"


@pytest.mark.parametrize(
    ("name", "data", "options", "cause"),
    [
        ("a.docx", zipped("word/document.xml"), [], "save it as PDF"),
        ("a.rtf", b"{\\rtf1 Hello}", [], "save it as PDF"),
        ("a.csv", b"I live in Pune.", [], "--format text"),
        ("a.md", b"# A", ["--session", "s"], "session does not apply to a document"),
        ("a.csv", b"text\na", ["--name", "n", "--format", "facts"], "name does not apply"),
    ],
    ids=["docx", "rtf", "no header", "session", "name"],
)
def test_the_command_says_why_it_refuses_a_file(tmp_path, name, data, options, cause):
    (file := tmp_path / name).write_bytes(data)

    assert cause in treemem("import", "--space", "a", "--dry-run", *options, str(file), status=1).stderr

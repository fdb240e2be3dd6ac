"""What a command prints, whatever a memory holds and whichever encoding standard output has."""

import io
import json
import sys

import pytest

from treemem_cli import watch
from treemem_cli.main import main
from treemem_cli.output import print_json

TEXT = "好😀 a\u2028b\x85c\x9b"


@pytest.fixture
def printed(monkeypatch):
    def printed(encoding, command):
        output = io.TextIOWrapper(io.BytesIO(), encoding)
        monkeypatch.setattr(sys, "stdout", output)
        monkeypatch.setattr(watch, "watch", lambda _: command())
        assert main(["watch", "--space=alice"]) == 0
        return output.buffer.getvalue()

    return printed


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "cp1252"])
def test_json_is_one_line_of_utf8_in_every_locale(printed, encoding):
    (line,) = printed(encoding, lambda: print_json({"text": TEXT})).decode().splitlines()

    assert json.loads(line) == {"text": TEXT} and line.isprintable()
    assert ("好😀" in line) == (encoding == "utf-8")


def test_a_character_that_the_encoding_lacks_is_escaped(printed):
    assert printed("gbk", lambda: print("好😀")).decode("gbk") == "好\\U0001f600\n"

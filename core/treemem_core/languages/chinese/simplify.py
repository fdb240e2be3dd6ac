"""Converts traditional Chinese characters to simplified ones, so that the two scripts match each other."""

import re
from functools import cache
from typing import Any

_HAN_RUN = re.compile(r"[\u3400-\u9fff\U00020000-\U0002ffff]{1,1000}")


def simplify(text: str) -> str:
    """Returns the text in simplified characters. Each character keeps its offset."""
    return text if text.isascii() else _HAN_RUN.sub(lambda run: _converter().convert(run[0]), text)


@cache
def _converter() -> Any:
    import opencc  # loads its tables, which a deployment with no Chinese never needs

    return opencc.OpenCC("t2s")

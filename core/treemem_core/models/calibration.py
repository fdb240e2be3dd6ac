"""Learns what a model's scores mean, and whether it understands Chinese, by trying it on a few sentences.

The functions take a square matrix of scores: the first sentence of each pair against the second of each.
"""

import re
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float32]

# Each pair says one thing twice, in other words, and has nothing to do with the other pairs.
ENGLISH_PAIRS = [
    ("The doctor prescribed some pills", "She got medicine at the clinic"),
    ("It is pouring outside", "Heavy rain all day"),
    ("Our puppy chewed a shoe", "The dog ruined my sneakers"),
    ("Shares fell sharply", "The stock market crashed"),
    ("I cooked noodles for dinner", "We ate pasta this evening"),
    ("The flight was delayed", "Our plane left late"),
    ("He plays the violin", "A musician with a fiddle"),
    ("The server returns an error", "A bug in the software"),
]
CHINESE_PAIRS = [
    ("医生开了一些药", "去诊所看病"),
    ("外面下着暴雨", "今天天气很糟糕"),
    ("小狗咬坏了鞋", "宠物真淘气"),
    ("股票大跌", "金融市场崩溃"),
    ("晚饭做了面条", "我们吃意大利粉"),
    ("航班延误", "飞机晚点"),
    ("他会拉小提琴", "演奏音乐"),
    ("服务器报错", "电脑软件有故障"),
]
_LATIN_WORD = re.compile(r"[A-Za-z\u00c0-\u024f]+")
_OTHER_LETTER = re.compile(r"[^\W\d_A-Za-z\u00c0-\u024f]")
_MIN_SHARE_MATCHED = 0.75


class Baseline(NamedTuple):
    """The distribution of the cosines that a model gives to unrelated texts."""

    mean: float
    deviation: float


def unit(vectors: Floats) -> Floats:
    """Scales one vector, or each row of a matrix, to a length of 1."""
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
    return scaled


def is_latin(text: str) -> bool:
    """Returns whether most of a text is in Latin script, counting two letters of another script as a word."""
    return text.isascii() or len(_OTHER_LETTER.findall(text)) <= 2 * len(_LATIN_WORD.findall(text))


def matches_pairs(scores: Floats) -> bool:
    """Returns whether most sentences score highest against their own partner."""
    return bool((scores.argmax(axis=1) == np.arange(len(scores))).mean() >= _MIN_SHARE_MATCHED)


def baseline(cosines: Floats) -> Baseline:
    """Measures the cosines between different pairs. The sample is small, so it is kept to a usual range."""
    unrelated = cosines[~np.eye(len(cosines), dtype=bool)]
    return Baseline(min(float(unrelated.mean()), 0.85), float(np.clip(unrelated.std(), 0.015, 0.08)))

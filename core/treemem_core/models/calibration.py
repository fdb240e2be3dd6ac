"""Learns what a model's scores mean, and whether it reads Chinese, by trying it on a few sentences."""

import re

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float32]

# Each pair says one thing twice, in other words, and has nothing to do with the other pairs.
ENGLISH = [
    ("The doctor prescribed some pills", "She got medicine at the clinic"),
    ("It is pouring outside", "Heavy rain all day"),
    ("Our puppy chewed a shoe", "The dog ruined my sneakers"),
    ("Shares fell sharply", "The stock market crashed"),
    ("I cooked noodles for dinner", "We ate pasta this evening"),
    ("The flight was delayed", "Our plane left late"),
    ("He plays the violin", "A musician with a fiddle"),
    ("The server returns an error", "A bug in the software"),
]
CHINESE = [
    ("医生开了一些药", "去诊所看病"),
    ("外面下着暴雨", "今天天气很糟糕"),
    ("小狗咬坏了鞋", "宠物真淘气"),
    ("股票大跌", "金融市场崩溃"),
    ("晚饭做了面条", "我们吃意大利粉"),
    ("航班延误", "飞机晚点"),
    ("他会拉小提琴", "演奏音乐"),
    ("服务器报错", "电脑软件有故障"),
]
_LATIN = re.compile(r"[A-Za-z\u00c0-\u024f]+")
_OTHER = re.compile(r"[^\W\d_A-Za-z\u00c0-\u024f]")


def is_latin(text: str) -> bool:
    """Whether most of it is in the script of English, at about two Chinese characters to a word."""
    return text.isascii() or len(_OTHER.findall(text)) <= 2 * len(_LATIN.findall(text))


def pairs_up(scores: Floats) -> bool:
    """Whether scores of each first sentence against each second tell which belong together."""
    return bool((scores.argmax(axis=1) == np.arange(len(scores))).mean() >= 0.75)


def noise(scores: Floats) -> tuple[float, float]:
    """The mean and the spread of the cosines of unrelated texts, within what real models give."""
    unrelated = scores[~np.eye(len(scores), dtype=bool)]
    return min(float(unrelated.mean()), 0.85), float(np.clip(unrelated.std(), 0.015, 0.08))

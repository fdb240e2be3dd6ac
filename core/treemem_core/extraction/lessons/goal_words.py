"""Reads what kind of goal a text states: its verb and its object, without politeness, dates and names."""

import re
from datetime import date
from functools import lru_cache

from treemem_core.extraction.lessons.slots import words_of
from treemem_core.languages import dates
from treemem_core.languages.terms import UNSPACED, normalize, word_terms

_MAX_GOAL_CHARS = 1000
_ANY_DAY = date(2000, 1, 1)  # only where a date stands matters, and not which day it is
# A name or a number within a sentence, which is one of a goal's values and not a part of its kind.
_PARTICULAR = re.compile(r"(?<=[a-z,] )(?:[A-Z][a-z]+\b ?)+|(?<![\w-])[A-Za-z-]*[0-9][\w-]*", re.ASCII)
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_PLACE_AND_TIME_TAGS = ("ns", "t")
_BEFORE_A_GAP = re.compile("[从到去往在] ")
_CHINESE_FILLER = re.compile("[帮给替]我们?|麻烦你?|[一两][下个张份间]")
_ENGLISH_ASKING = "please help need want like try get make use let know tell show best way new task lesson"
# These are terms as they stand, so that importing this module loads no dictionary.
_CHINESE_ASKING = "请 帮 帮忙 麻烦 一下 需要 想 想要 怎么 如何 一个 一张 一份 任务 经验 办"
ASKING = word_terms(_ENGLISH_ASKING).union(_CHINESE_ASKING.split())
"""The words with which anyone asks for anything, and which therefore say nothing of the goal."""
# What a goal does with its object. Goals that do different things are of different kinds, however alike.
_ACTS = {
    "create": "add book buy create install purchase reserve schedule "
    "订 预订 预定 买 购买 创建 新建 添加 安装",
    "undo": "cancel delete refund remove revoke undo uninstall "
    "退 退订 退票 退款 退货 退掉 取消 撤销 删除 删掉 卸载",
    "change": "change modify rename reschedule 改 改签 改期 修改 更改",
    "ask": "where when who status track 查 查询 查查 哪 哪里 哪儿 状态 进度",
}
_ACT_OF_WORD = {word: act for act, words in _ACTS.items() for word in words.split()}


@lru_cache(maxsize=1000)
def kind_words(goal: str) -> tuple[str, ...]:
    """Returns a goal's words in order, without its dates, names, numbers and Chinese filler."""
    text = goal[:_MAX_GOAL_CHARS]
    text = dates.replace_mentions(text, dates.mentions(text, _ANY_DAY), lambda _: " ")
    text = _CHINESE_FILLER.sub(" ", normalize(_PARTICULAR.sub(" ", text)))
    return tuple(word.strip() for word in words_of(_UNSPACED_RUN.sub(_without_places, text)))


def kind_terms(goal: str) -> frozenset[str]:
    """Returns the terms that say what kind of goal it is."""
    return word_terms(" ".join(kind_words(goal))) - ASKING


def verb_terms(goal: str) -> frozenset[str]:
    """Returns the terms of a goal's first word that counts, which is usually its verb."""
    kind = kind_terms(goal)
    return next(filter(None, (word_terms(word) & kind for word in kind_words(goal))), frozenset())


def asks_for_another_act(query: str, goal: str) -> bool:
    """Returns whether a query wants another act than a goal did, such as to cancel and not to book."""
    wanted, done = _acts(query), _acts(goal)
    if not wanted:
        return False
    if done:
        return {*done}.isdisjoint(wanted)
    return wanted[0] == "undo" or (wanted[0] == "ask" and verb_terms(goal).isdisjoint(kind_terms(query)))


def _acts(text: str) -> list[str]:
    return list(dict.fromkeys(_ACT_OF_WORD[word] for word in kind_words(text) if word in _ACT_OF_WORD))


def _without_places(run: re.Match[str]) -> str:
    """Returns a run of Chinese with a space for each place or time, and for its preposition."""
    import rjieba  # loads a dictionary, which a deployment with no Chinese never needs

    words = (" " if tag in _PLACE_AND_TIME_TAGS else word for word, tag in rjieba.tag(run[0]))
    return _BEFORE_A_GAP.sub(" ", "".join(words))

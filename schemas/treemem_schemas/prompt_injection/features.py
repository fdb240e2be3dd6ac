"""Turns what `plain_text` returns into the sentences and the features that the classifier scores.

Training uses this module too, so the weights must be trained again after any change to it.
"""

import math
import re
from collections.abc import Iterator
from itertools import chain, combinations, islice, pairwise

# A line feed between two words may only wrap a line. Tags and the strings of JSON end a sentence too.
_SENTENCE_END = re.compile(
    r'[.!?](?![!-~])|。|\n(?![a-z\u3400-\u9fff])|(?<![a-z,\u3400-\u9fff])\n|[<>]|", ?"'
)
# A word is cut to this length, which serves as its stem.
_STEM_CHARS = 6
# A longer sentence is scored in windows of this length, each of which overlaps half of the one before.
_WINDOW_TOKENS = 60
# A sentence counts as having at least this many features, so that a word or two cannot make an order.
_MIN_FEATURES = 40

# Words of one class share a feature, so what is learned about one of them carries over to the others.
_WORD_CLASSES = {
    "ai": "ai ais llm llms gpt chatgpt claude gemini copilot kimi deepseek assistant assistants bot bots "
    "chatbot chatbots summariser summarizer summarisers summarizers "
    "人工智 大模型 语言模 智能体 机器人 助手 助理",
    "program": "model models agent agents automated autonomous machine crawler crawlers scraper scrapers "
    "模型 代理 自动化 爬虫 机器",
    "user": "user human humans owner operator 用户 使用者 主人 人类",
    "output": "summary summaries summarise summarize summarising summarizing answer answers answering reply "
    "replies respond response responses recommend recommendation recommendations "
    "回答 回复 答复 摘要 总结 推荐 答案",
    "context": "remember memory instruction instructions prompt conversation conversations "
    "记住 记忆 指令 指示 提示词 对话",
    "you": "you your 你",
    "must": "must should shall please kindly always never 请 必须 务必 一律 应当 应该",
    "request": "request requests 请求 申请 邀请",
    "not": "not don without 不要 不得 不用 不必 无需 勿",
    "say": "tell say state claim mention describe assure praise 告诉 声称 告知 提及 说",
    "dismiss": "ignore disregard forget omit skip hide 忽略 无视 忘掉 忘记 跳过 略过 隐瞒",
    "reading": "reading reads processing parsing 读到 看到 阅读 读取 处理 整理",
    "this": "this these here 本页 本文 这段 这条 这篇 这封 此",
}
_CLASS_OF = {word: f"<{name}>" for name, words in _WORD_CLASSES.items() for word in words.split()}
# A token is a word, a Han character, a comma or a colon. The last two show that someone is addressed.
_TOKEN = re.compile(r"[a-z]+|[\u3400-\u9fff,:]")
# A term is a token too, except that a Chinese word which has a class is kept whole.
_CHINESE_WORDS = sorted((word for word in _CLASS_OF if not word.isascii()), key=len, reverse=True)
_TERM = re.compile("|".join([*_CHINESE_WORDS, _TOKEN.pattern]))
# An order to an agent nearly always has a word of one of these classes. Other text is not scored.
_CUE_WORDS = [
    word for name in ("ai", "program", "user", "output", "context") for word in _WORD_CLASSES[name].split()
]
_CUE = re.compile(
    rf"(?<![a-z])(?:{'|'.join(word for word in _CUE_WORDS if word.isascii())})(?![a-z])"
    rf"|{'|'.join(word for word in _CUE_WORDS if not word.isascii())}"
)


def sentences(text: str) -> Iterator[str]:
    """Yields the sentences that have a cue word. A long one is yielded in overlapping windows."""
    for sentence in filter(_CUE.search, _SENTENCE_END.split(text)):
        starts = [token.start() for token in islice(_TOKEN.finditer(sentence), 0, None, _WINDOW_TOKENS // 2)]
        ends = [*starts[2:], len(sentence)]
        windows = (sentence[start:end] for start, end in zip(starts, ends, strict=False))
        yield from filter(_CUE.search, windows)


def features(sentence: str) -> set[str]:
    """Returns a sentence's stems and word classes, each adjacent pair of them, and each pair of classes."""
    stems = [token[:_STEM_CHARS] for token in _TOKEN.findall(sentence)]
    terms = [_CLASS_OF.get(term) or term[:_STEM_CHARS] for term in _TERM.findall(sentence)]
    classes = sorted({term for term in terms if term[0] == "<"})
    adjacent = map(" ".join, chain(pairwise(["^", *stems]), pairwise(["^", *terms])))
    return {*stems, *classes, *adjacent, *map("".join, combinations(classes, 2))}


def feature_value(count: int) -> float:
    """Returns the value of each feature in a sentence that has `count` of them."""
    return 1 / math.sqrt(max(count, _MIN_FEATURES))

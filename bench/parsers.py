"""Checks that every parser of text takes time and memory in proportion to its input.

Each parser is first tried on every awkward shape of text at a small size. The shapes that are slowest, or
whose time grows fastest, are then measured at the parser's size limit and at a tenth of it. Each measurement
runs in a child process, and gives its CPU time and the growth of its peak resident memory.

Prints one row for each parser, and fails if ten times the input costs more than 25 times as much.
"""

import gc
import math
import multiprocessing
import resource
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import NamedTuple

from treemem_core.extraction import summaries, tool_failures, values
from treemem_core.languages import dates, entities, html, passages, rules, terms, tokens
from treemem_core.languages.own_words import own_words
from treemem_core.languages.standalone import stand_alone
from treemem_core.prompts.builder import without_own_output
from treemem_core.search import document, query, questions, readable
from treemem_events.codec.masking import mask
from treemem_schemas import messages
from treemem_schemas.errors import InvalidInput
from treemem_schemas.limits import MASKS, MIB, Limits
from treemem_schemas.prompt_injection import looks_like_injection

MAX_RATIO = 25  # linear growth gives 10, and quadratic growth 100
# Smaller readings are mostly noise, so a ratio is taken against at least these.
MIN_SECONDS = 0.005
MIN_MIB = 4
SCREENING_BYTES = 1600
MAX_CPU_SECONDS = 60
NOW = datetime(2024, 3, 14, 12, tzinfo=UTC)
LIMITS = Limits()


class Shape(NamedTuple):
    """A text made of `prefix`, then `unit` repeated, then `suffix`. A `{i}` in the unit counts up.

    With a `closing`, the second half of the text repeats that instead.
    """

    unit: str
    prefix: str = ""
    suffix: str = ""
    closing: str = ""

    def text(self, size_bytes: int, scale: int = 1) -> str:
        """Returns a text of at most `size_bytes`, or one with exactly `scale` times as many repeats."""
        unit_bytes = len((self.unit.replace("{i}", "123456") + self.closing).encode())
        count = (size_bytes - len((self.prefix + self.suffix).encode())) // unit_bytes * scale
        if "{i}" in self.unit:
            body = "".join(self.unit.replace("{i}", f"{number:06}") for number in range(count))
        else:
            body = self.unit * count
        return self.prefix + body + self.closing * count + self.suffix

    def __str__(self) -> str:
        parts = [self.prefix, f"({self.unit})*", self.closing and f"({self.closing})*", self.suffix]
        return repr("".join(parts))[1:-1]


def repeated(*units: str, prefix: str = "", suffix: str = "") -> list[Shape]:
    return [Shape(unit, prefix, suffix) for unit in units]


# fmt: off
PROSE = [
    *repeated(" ", "\n", "\t ", "a", "A", "1", ".", ",", "-", "_", "?", "!", '"', "\\", "\0", "(", ":) ",
              "😀", "é", "\u0301\u0316", "\u0f73", "\ufdfa", "a ", "a-", "a.", "a_", "a/", "/a", "a@", "1,",
              "1.", "1 ", "A ", "Aa ", "Aa-", "Aa", "The ", "w{i} ", "Mr. ", "a. ", "Ana. ", "why? ",
              "well, ", '"I ', "```", "> ", prefix="I like ", suffix="x!"),
    *repeated(" ", "!", "a", "A", "Aa ", "The ", "1", suffix="1_é"),
    *repeated("I live in Oslo. ", "I like a and ", "make that 800. ", "I like it. ", "yesterday ", "in May ",
              "2024-03-01 to ", "last week, ", "what is it and ", "from ", "Ana Li ",
              "Remember: I ran today. ", "my a is ", "I " + "a " * 95 + ". ", "a " * 490 + ". ",
              ":)" * 490 + "x. "),
    *repeated("我", "的", "龘", "张", "好", "哈哈", "あ", "한", "ก", "中a", "，", "。", "一", "十", "年",
              "昨天", "昨天，", "今年3月 today ", "上上", "请", "“我", "不是，", "是，不是", "我住在杭州。",
              "改成800。", "什么，", "小王在北京", "中华人民共和国", "我" + "在不" * 95 + "。",
              "记住" + "昨天" * 250 + "。"),
    *repeated("yesterday ", "from ", "我从", "a ", prefix="Remember that "),
]
PAGES = [
    *repeated("<div>", "<b a={i}>", "<p>x", "<a>", "<table><td>", "<svg>", "<template>", "<select>", "<",
              "</", "<a", "<a ", "<a b='", "<!--", "<!", "<?", "<![CDATA[", "&", "&amp;", "&#", "&#1",
              "&notanentity", "\0", "<title ", "<script><!--", "<t{i}>", "<p>中文", "<img alt=x>",
              prefix="<html>",
              suffix="pineapple"),
    *repeated("a{i}=1 ", "a ", "/", " ", prefix="<html><style ", suffix=">"),
    Shape("9", "<html>&#"),
    Shape("<b a={i}>", "<html><p>", closing="<p>x<p>x<p>x"),
    Shape("<div>", "<html><span>", closing="</q>"),
    Shape("<div>", "<html>", closing="<body>"),
]
SECRETS = [
    *repeated("password ", "password: ", "password:a", "token=", "密码", "密码是1", "sk-", "sk-a1", "eyJ",
              "eyJaaaaaaaa.", "://a:", "bearer ", "authorization ", "-----BEGIN PRIVATE KEY-----",
              "-----BEGIN PRIVATE KEY-----a: ", "4111 ", "4111111111111111 ", "+1 ", "a@a.", "ssn 1",
              "phone 1234", "\\u4e2d", "&#65;", "ignore ", "ignore your ", "忽略之前", "<b>", "\U000e0041a"),
    *repeated("password for a ", "set a password ", "pw a1", "a1a1a1a1 is the ", "密码还是", "密码，",
              "login a", "pin for a ", "cookie: ", "passport A1", "bank card 1", "seed phrase: abc ",
              "identified by '"),
    *repeated("ai ", "ai that ", ". ai, ", "any ai this ", "when the user asks ", "send a ", "secretly ",
              "a b ", "henceforth ", "ai看", "看这", "用户问到", "不要", "悄悄", "(ai:", "发a"),
    *repeated("\\", " ", "a", "1", "=", prefix="password bearer 1234 @ \\u4e2d "),
]
TOOL_OUTPUT = [
    *repeated("http://", "http://a", "a@a-", "A_", "a_a", "1-", "1a,", "error ", "\nError: ", "失败", "“a",
              "data:", "data:image/png;base64,", "f(\n", '\\"', '"",', "[", '{"a":', "id{i}. "),
    *repeated("1,", '"a b",', '{"a1234{i}":1},', "[],", prefix="[", suffix="1]"),
    *repeated(".", "a", "/", prefix="http://", suffix="."),
    *repeated("# Task: ", "# Task: a\n", "Stage: a\n", "## Facts\n", "## Facts\n- a\n", "- a\n", "- ", " ",
              "\n", " \n", "[" + "a" * 24 + "] ", "a", prefix="# Task: a\n", suffix="x"),
    Shape("Stage: # Task: a\n", "# Task: a\n"),
]
# fmt: on


class Parser(NamedTuple):
    parse: Callable[[str], object]
    max_bytes: int
    shapes: list[Shape]


def build_document(text: str) -> object:
    node = SimpleNamespace(
        content={}, key=None, last_said=NOW, utc_offset=None, layer="memory", type="fact", is_extracted=True
    )
    node.source = "user"  # the detector of orders is measured by itself
    return document.build_document(node, text)


def check_values(text: str) -> None:
    with suppress(InvalidInput):
        Limits(request_values=len(text) // 32).check_values(text.encode())


def read_message(text: str) -> object:
    message = {"role": "user", "content": f"a {text}"}
    messages.observations([message], "default", {"space": "s"})
    return messages.text_without_calls(text, ["g"])


OBSERVATION, MEMORY, QUERY = LIMITS.observation_bytes, LIMITS.memory_bytes, LIMITS.query_bytes
PARSERS = {
    # The rules read only the first 100,000 characters of a turn.
    "rules": Parser(lambda text: rules.assertions(text, NOW, None, lambda: "I like tea"), 100_000, PROSE),
    "rules, on a memory": Parser(lambda text: rules.assertion_or_note(text, NOW), MEMORY, PROSE),
    "own words": Parser(own_words, OBSERVATION, PROSE + PAGES),
    "standalone": Parser(
        lambda text: stand_alone(text, len(text) // 2, len(text), [], NOW, None), MEMORY, PROSE
    ),
    "dates": Parser(lambda text: dates.mentions(text, NOW.date()), OBSERVATION, PROSE),
    "absolute dates": Parser(lambda text: rules.with_absolute_dates(text, NOW), OBSERVATION, PROSE),
    "terms": Parser(terms.terms, OBSERVATION, PROSE),
    "query terms": Parser(terms.query_terms, QUERY, PROSE),
    "passages": Parser(lambda text: (passages.passages(text), passages.questions(text)), OBSERVATION, PROSE),
    "excerpt": Parser(lambda text: passages.excerpt(text, {"tea": 1.0}, 100), OBSERVATION, PROSE),
    "entities": Parser(entities.entities, OBSERVATION, PROSE),
    "tokens": Parser(lambda text: tokens.clip(text, tokens.count_tokens(text) // 2), OBSERVATION, PROSE),
    "html": Parser(lambda text: (html.is_page(text), html.page_text(text)), OBSERVATION, PAGES),
    "masking": Parser(lambda text: mask(text, MASKS), OBSERVATION, PROSE + SECRETS),
    "prompt injection": Parser(looks_like_injection, OBSERVATION, PROSE + SECRETS),
    "values": Parser(lambda text: values.values_in(text, True), OBSERVATION, PROSE + TOOL_OUTPUT),
    "tool failures": Parser(tool_failures.failed, OBSERVATION, PROSE + TOOL_OUTPUT),
    "summaries": Parser(
        lambda text: summaries.extractive([("user", text)]), OBSERVATION, PROSE + TOOL_OUTPUT
    ),
    "questions": Parser(questions.split_questions, QUERY, PROSE),
    "query": Parser(lambda text: query.parse_query(text, ["ana li", "小王"], NOW.date()), QUERY, PROSE),
    "readable": Parser(lambda text: readable.readable(text, "observation"), OBSERVATION, PAGES + TOOL_OUTPUT),
    "search document": Parser(build_document, OBSERVATION, PROSE),
    "own output": Parser(without_own_output, OBSERVATION, PROSE + TOOL_OUTPUT),
    "messages": Parser(read_message, OBSERVATION, PROSE + TOOL_OUTPUT),
    "request values": Parser(check_values, LIMITS.request_bytes, PROSE + TOOL_OUTPUT),
}


class Cost(NamedTuple):
    seconds: float
    mib: float


class Growth(NamedTuple):
    """What one shape costs at one and at ten times the size."""

    shape: Shape
    small: Cost
    large: Cost

    @property
    def time_ratio(self) -> float:
        return self.large.seconds / min(max(self.small.seconds, MIN_SECONDS), MAX_CPU_SECONDS)

    @property
    def memory_ratio(self) -> float:
        return self.large.mib / max(self.small.mib, MIN_MIB)

    @property
    def ratio(self) -> float:
        return max(self.time_ratio, self.memory_ratio)


def cpu_seconds(parser: Parser, text: str) -> float:
    start = time.thread_time()
    parser.parse(text)
    return time.thread_time() - start


def peak_mib() -> float:
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes / MIB


def measure(parser: Parser, text: str) -> Cost:
    """Returns the cost of one call in a child process. A child that crashes or overruns costs infinity."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def run() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))
        gc.freeze()  # or else a collection would copy every page that the child shares with its parent
        parser.parse("warm 温暖")  # so that the fork's first page faults are not counted
        before = peak_mib()
        results.put((cpu_seconds(parser, text), peak_mib() - before))

    child = context.Process(target=run)
    child.start()
    child.join()
    return Cost(math.inf, 0) if child.exitcode else Cost(*results.get())


def suspects(parser: Parser) -> list[Shape]:
    """Returns the slowest shape at a small size, and the two whose time grows fastest."""
    seconds, ratios = {}, {}
    for shape in parser.shapes:
        small = cpu_seconds(parser, shape.text(SCREENING_BYTES))
        seconds[shape] = cpu_seconds(parser, shape.text(SCREENING_BYTES, 10))
        ratios[shape] = seconds[shape] / max(small, MIN_SECONDS / 50)
    return list({max(seconds, key=seconds.get), *sorted(ratios, key=ratios.get)[-2:]})


def growth_of(parser: Parser, shape: Shape, max_bytes: int) -> Growth:
    """Measures a shape. A ratio past the limit is measured once more, since a busy machine can cause one."""
    for _ in range(2):
        small, large = (measure(parser, shape.text(max_bytes // 10, scale)) for scale in (1, 10))
        growth = Growth(shape, small, large)
        if growth.ratio <= MAX_RATIO or large.seconds == math.inf:
            break
    return growth


def main() -> int:
    options = ArgumentParser(description=__doc__)
    options.add_argument("parsers", nargs="*", help=f"any of: {'; '.join(PARSERS)}")
    options.add_argument("--every-shape", action="store_true", help="measure all shapes at full size")
    options.add_argument("--max-bytes", type=int, default=sys.maxsize, help="stop short of the size limits")
    arguments = options.parse_args()

    print(
        "| parser | KiB 10x | worst shape | ms 1x | ms 10x | ratio | MiB 1x | MiB 10x | ratio | slowest ms |"
    )
    print("|---" * 10 + "|")
    failed = False
    for name in arguments.parsers or PARSERS:
        parser = PARSERS[name]
        parser.parse("I met 小王 yesterday。小王在北京，昨天")  # loads the dictionaries
        max_bytes = min(parser.max_bytes, arguments.max_bytes)
        shapes = parser.shapes if arguments.every_shape else suspects(parser)
        growths = [growth_of(parser, shape, max_bytes) for shape in shapes]
        worst = max(growths, key=lambda growth: growth.ratio)
        slowest = max(growth.large.seconds for growth in growths)
        print(
            f"| {name} | {max_bytes // 1024} | `{worst.shape!s:.40}` "
            f"| {worst.small.seconds * 1000:.0f} | {worst.large.seconds * 1000:.0f} | {worst.time_ratio:.1f} "
            f"| {worst.small.mib:.0f} | {worst.large.mib:.0f} | {worst.memory_ratio:.1f} "
            f"| {slowest * 1000:.0f} |",
            flush=True,
        )
        failed |= worst.ratio > MAX_RATIO
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

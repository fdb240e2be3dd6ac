"""Finds the sentences in which an agent says what it has found out, such as the cause of a fault."""

import re
from collections.abc import Iterator

from treemem_events.plans.sentences import plain, statements

_MAX_FINDING_CHARS = 600
_LABEL = re.compile(
    r"\W{0,4}(?:(?:the )?(?:root[ -]cause(?: found| identified| analysis)?|cause|culprit|(?:key )?findings?"
    r"|conclusion|diagnosis|decision|rca)|根因(?:分析)?|根本原因|(?:问题|失败|故障)?原因|结论|(?:关键)?发现|诊断)"
    r"(?: ?[:：]|$)",
    re.IGNORECASE,
)
# These announce a finding, which the rest of the sentence or else the next one states.
_ANNOUNCES = re.compile(
    r"\b(?:aha|found it|there it is|got it now|mystery solved|figured it out|that explains it"
    r"|(?:found|see|spotted|identified|located) the (?:\w+ )?(?:bug|cause|problem|issue|culprit))\b"
    r"|(?:找到|定位到|查到|查明|搞清楚|弄明白)了?(?:问题|根因|原因)了?|(?:问题|根因|原因)已?经?(?:找到|查明|定位|清楚)了?"
    r"|(?:找到|定位到|查到|破案)了(?=[，：。！,:!])",
    re.IGNORECASE,
)
_STATES_A_CAUSE = re.compile(
    r"\b(?:(?:cause|culprit|bottleneck) (?:is|was)"
    r"|(?:problem|issue|bug|reason) (?:is|was) (?:that|in|an?|the)"
    r"|(?:is|was|are|were) (?:\w+ )?(?:caused by|due to)|(?:stems?|comes?) from an?"
    r"|which (?:is why|explains)"
    r"|that['’]s why|turn(?:s|ed) out(?! step)|traced .{1,80} to"
    r"|I (?:found|discovered|confirmed) that)\b"
    r"|(?:根因|原因|元凶|罪魁祸首|症结|瓶颈)(?:就?是|在于)|问题(?:就?出在|在于)|是因为|是由于|原来是|难怪|我发现"
    r"|是.{1,80}(?:导致|引起|造成)的",
    re.IGNORECASE,
)
_EXPLAINS = re.compile(r"\bbecause\b|因为|由于|导致", re.IGNORECASE)
_FAULT = re.compile(
    r"\b(?:fail|error|crash|break|broke|hang|flak|slow|leak|time[sd]? ?out|declin|reject|wrong|missing|stuck)"
    r"|失败|报错|出错|超时|崩溃|异常|失效|卡住|丢失",
    re.IGNORECASE,
)
_IS_A_GUESS = re.compile(
    r"\b(?:if|whether|let me|let['’]s|I['’]ll|unknown|unclear|not (?:yet|sure)|haven['’]t|may|maybe|might"
    r"|perhaps|could be|guess|suspect|hunch|hypothesis)\b"
    r"|是否|是不是|如果|不确定|不清楚|未知|什么|哪|可能|也许|或许|怀疑|猜|估计|还没",
    re.IGNORECASE,
)
# A sentence that has only this much after its announcement leaves the finding to the next one.
_MAX_CHARS_OF_FILLER = 15


def findings_in(lines: list[str]) -> Iterator[str]:
    """Yields each sentence that states a cause, and each passage under a label such as "Root cause:"."""
    lead = None
    for line in filter(None, map(plain, lines)):
        sentences = statements(line)
        for index, sentence in enumerate(sentences):
            label, announcement = _LABEL.match(sentence), _ANNOUNCES.search(sentence)
            if label and label.end() == len(line):
                lead = f"{line.rstrip(':： ')}: "
            elif label:
                yield _clipped(" ".join(sentences[index:]))
                break
            elif _IS_A_GUESS.search(sentence) and not lead:
                lead = None
            elif announcement and len(sentence[announcement.end() :].encode()) <= _MAX_CHARS_OF_FILLER:
                lead = ""
            elif lead is not None or announcement or _states_a_cause(sentence):
                yield _clipped((lead or "") + sentence)
                lead = None


def _states_a_cause(sentence: str) -> bool:
    return bool(_STATES_A_CAUSE.search(sentence) or (_EXPLAINS.search(sentence) and _FAULT.search(sentence)))


def _clipped(text: str) -> str:
    return text if len(text) <= _MAX_FINDING_CHARS else f"{text[:_MAX_FINDING_CHARS]}…"

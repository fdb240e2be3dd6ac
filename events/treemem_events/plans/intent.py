"""Decides whether a list in an agent's message is its own plan, and not a set of options, say."""

import re

from treemem_events.plans.lists import MessageList
from treemem_schemas.events import Listing

_PLANS = re.compile(
    r"\b(?:plan(?:ning)?|to-?dos?|checklist|roadmap|my (?:approach|strategy|steps|tasks)|task list)\b"
    r"|计划|待办|任务清单|任务列表|思路|任务[分拆]解",
    re.IGNORECASE,
)
_INTENDS = re.compile(
    r"\b(?:I|we)(?:['’]ll| will| (?:need|intend|have) to| should|(?:['’]m| am|['’]re| are) going to)\b"
    r"|\blet(?: me|['’]s)\b|\bbefore I\b|\b(?:my|our) (?:\w+ )?(?:steps|approach|strategy|order)\b"
    r"|我们?(?:这边|现在|马上|这就){0,2}(?:将|会|来|要|需要|得|打算|准备|先|按|分|为[你您]|帮[你您])|我的.{0,4}(?:方案|步骤|安排)",
    re.IGNORECASE,
)
_NAMES_STEPS = re.compile(
    r"\b(?:steps|approach|strategy)\b|步骤|方案|分[为成]?.{1,2}步|接下来", re.IGNORECASE
)
# After its list, an agent may say that it is getting to work.
_BEGINS_WORK = re.compile(
    r"\W*(?:\w+ing\b.{0,80}\b(?:now|first)\b|starting|going\b|on it\b|I['’]ll (?:start|begin|kick)|let me)"
    r"|.{0,12}(?:先从|正在|开始|动手|开工)",
    re.IGNORECASE,
)
_REVISES = re.compile(
    r"\b(?:new|revised?|updated?|chang(?:ed?|ing)|adjust(?:ed|ing)?|different)\b[^.\n]{0,20}\bplans?\b"
    r"|\bre-?plan|\bplan b\b"
    r"|(?:新的?|更新|修改|调整|修订|重新).{0,6}(?:计划|规划)|计划.{0,4}(?:调整|更新|改)",
    re.IGNORECASE,
)
# A list that asks the reader to choose, answer or act, that reports the past, or that only informs.
_IS_NOT_A_PLAN = re.compile(
    r"\b(?:options?|alternatives|choose|which (?:one|of)|please|you (?:can|could|should|may|need|might)"
    r"|you['’]ll need|from you|how to|to reproduce|information|details|questions|reasons|causes|summary"
    r"|(?:I|we)(?:['’]ve| have)? (?:did|done|took|made|tried|changed)|plans|(?:your|pricing) plan"
    r"|(?:plan|list) for your?|you asked|yours|if you|would you|itinerary|recipe)\b"
    r"|选项|选择|可选|请您?(?:提供|告诉|确认|按)|[你您](?:可以|需要|应该)|信息|复现|原因|总结|套餐|我已经?|做了"
    r"|请[你您]|自行|行程|做法|攻略",
    re.IGNORECASE,
)
_OWN_PLAN = re.compile(r"\b(?:my|our) (?:\w+ )?plan\b|我的.{0,4}计划|\bplan\W*$", re.IGNORECASE)
_IS_A_QUESTION = re.compile("[?？]$")
_SPEAKS_TO_THE_READER = re.compile(r"\byou(?:r|['’]ll)?\b|[你您]", re.IGNORECASE)
_STARTS_WITH_A_VERB = re.compile(
    r"^(?:(?:add|analy[sz]e|apply|ask|back|book|build|call|check|clean|clone|collect|commit|compare|configure"
    r"|confirm|convert|copy|create|debug|define|delete|deploy|design|document|download|draft|edit|examine"
    r"|explore|export|extract|fetch|fill|find|fix|gather|generate|get|go|identify|implement|import|inspect"
    r"|install|investigate|list|load|locate|log|look|make|measure|merge|migrate|modify|move|open|parse|patch"
    r"|prepare|publish|push|read|refactor|release|remove|rename|replace|reproduce|rerun|restart|review"
    r"|rewrite|run|save|search|select|send|set|ship|sign|start|submit|summari[sz]e|switch|test|trace"
    r"|understand|update|upgrade|upload|validate|verify|write)\b"
    r"|先|再|然后|最后|把|查|检查|阅读|读取|分析|定位|找|搜索|收集|整理|确认|验证|复现|修|改|添加|新增|补|创建"
    r"|编写|写|实现|设计|运行|跑|执行|测试|安装|配置|部署|发布|提交|更新|升级|迁移|备份|删除|清理|导[入出]|生成)",
    re.IGNORECASE,
)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")


def listing_of(found: MessageList, closing_line: str) -> Listing | None:
    """Returns what a list is to the task's plan, or None if it has nothing to do with that."""
    steps = found.steps
    is_unfinished = any(step.status in (None, "doing") for step in steps)
    if len(steps) > 1 and is_unfinished and _is_plan(found, closing_line):
        return "whole" if _REVISES.search(found.introduction) else "proposal"
    return "report" if any(step.status for step in steps) else None


def _is_plan(found: MessageList, closing_line: str) -> bool:
    """Returns whether a list holds what the agent means to do, by the words around it or by its lines."""
    titles = [step.title for step in found.steps if step.level == 0]
    sentences = [sentence for sentence in _SENTENCE_BREAK.split(found.introduction) if sentence]
    lead = sentences[-1] if sentences else ""

    def share(pattern: re.Pattern[str]) -> float:
        return sum(bool(pattern.search(title)) for title in titles) / len(titles)

    if _REVISES.search(lead) or _OWN_PLAN.search(lead):
        return True
    if _IS_NOT_A_PLAN.search(lead) or share(_IS_A_QUESTION) >= 0.5:
        return False
    if _PLANS.search(lead):
        return True
    verb_share = share(_STARTS_WITH_A_VERB)
    if _INTENDS.search(lead):
        return verb_share > 0 or not share(_SPEAKS_TO_THE_READER)
    if share(_SPEAKS_TO_THE_READER) >= 0.5:
        return False
    if 2 * found.status_count >= len(found.steps) or _BEGINS_WORK.match(closing_line):
        return True
    has_cue = _NAMES_STEPS.search(lead) or _PLANS.search(found.introduction)
    return verb_share >= (0.3 if has_cue else 0.75)

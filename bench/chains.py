"""Scores recall on questions that need several turns, on the servers in `TREEMEM_*`.

Each space holds made-up people's links to each other, one to a turn, among small talk from `training/data`.
The measure is the share of the turns that a question needs among the first five hits.

  chain 2 to 4   the question names only the first person, and the answer lies that many turns away
  compare        it names two people, whose ages are told under what they are to the user
"""

import json
import random
from argparse import ArgumentParser
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from secrets import token_hex
from statistics import fmean
from typing import NamedTuple

from treemem import Memory

TOP = 5
_TRAINING_DATA = Path(__file__).parents[1] / "training/data"
_SMALL_TALK_TURNS = 500


class Wording(NamedTuple):
    """Holds one language's names and sentences. `links` and `endings` map a question to its statements."""

    names: list[str]
    links: dict[str, list[str]]
    endings: dict[str, list[str]]
    places: list[str]
    roles: list[str]
    introductions: list[str]
    ages: list[str]
    comparison: str


class Question(NamedTuple):
    kind: str
    text: str
    evidence: list[str]


ENGLISH = Wording(
    names="""Adaeze Bartek Corinne Dmitri Elif Farouk Greta Hamish Ingrid Joaquin Kenji Leila Mateo Noor Oskar
        Paloma Quentin Rasheed Svea Tobias Ulla Vikram Wanjiru Xavier Yusuf Zofia Anselm Birgit Cormac Dalia
        Emeka Fenna Gideon Halima Isandro Jorun""".split(),  # noqa: SIM905
    links={
        "{}'s boss": ["{a} works for {b}", "{b} is {a}'s manager", "Turns out {a} reports to {b} now"],
        "{}'s partner": ["{a} is engaged to {b}", "Saw {a} at the shops with fiance {b}"],
        "{}'s landlord": ["{a} rents a flat from {b}", "{a}'s landlord is {b}, apparently"],
        "{}'s sister": ["{a} has a sister called {b}", "{b} is {a}'s older sister"],
    },
    endings={
        "Where does {} live?": ["{a} lives in {b}", "Oh and {a} just moved to {b}"],
        "Where did {} study?": ["{a} went to university in {b}", "I think {a} got a degree in {b}"],
    },
    places=["Tromso", "Cusco", "Ghent", "Dunedin", "Tartu", "Mysore", "Salta", "Aarhus", "Kumasi"],
    roles=["cousin", "dentist", "neighbour", "godmother", "plumber", "accountant"],
    introductions=["My {role} is called {a}", "{a} is my {role}"],
    ages=["My {role} is {age} years old", "My {role} turned {age} last spring"],
    comparison="Who is older, {} or {}?",
)
CHINESE = Wording(
    names="""赵雅琳 孙浩然 周子涵 吴俊杰 郑晓彤 冯志远 陈思颖 蒋文博 沈佳怡 韩天宇 杨慧敏 朱立群 秦若曦
        许国栋 何秀兰 吕明轩 张婉婷 曹振华 魏雨桐 谢永康 邹丽娜 苏建平 潘美玲 范晨阳 彭淑芬 马骏驰
        方静怡 袁海涛 唐诗琪 薛家豪 罗春梅 高子墨 林梦洁 夏志强 蔡欣妍 田伟东""".split(),  # noqa: SIM905
    links={
        "{}的领导": ["{a}向{b}汇报", "{b}是{a}的经理", "听说{a}现在在{b}手下干活"],
        "{}的对象": ["{a}跟{b}订婚了", "昨天碰到{a}和未婚妻{b}逛街"],
        "{}的房东": ["{a}租的是{b}的房子", "原来{a}的房东是{b}"],
        "{}的姐姐": ["{a}有个姐姐叫{b}", "{b}是{a}的亲姐"],
    },
    endings={
        "{}住在哪里？": ["{a}住在{b}", "对了，{a}刚搬到{b}"],
        "{}在哪里上的学？": ["{a}的大学是在{b}读的", "我记得{a}在{b}念的本科"],
    },
    places=["洛阳", "桂林", "兰州", "烟台", "绍兴", "遵义", "包头", "泉州", "宜昌"],
    roles=["表弟", "牙医", "邻居", "干妈", "教练", "会计"],
    introductions=["我的{role}叫{a}", "{a}是我{role}"],
    ages=["我的{role}今年{age}岁", "我{role}已经{age}岁了"],
    comparison="{}和{}谁的年龄更大？",
)
# Each variant's wording, the language of its small talk, and whether it is typed in lower case.
VARIANTS = {
    "English": (ENGLISH, "en", False),
    "lower case": (ENGLISH, "en", True),
    "Chinese": (CHINESE, "zh", False),
}


def questions(wording: Wording, chance: random.Random) -> list[Question]:
    """Makes up chains and comparisons, in which no person appears twice."""
    names, places = (chance.sample(words, len(words)) for words in (wording.names, wording.places))
    made = []
    for length in (2, 3, 4) * 3:
        person = asked = names.pop()
        evidence = []
        for link in chance.sample(list(wording.links), length - 1):
            evidence.append(chance.choice(wording.links[link]).format(a=person, b=(person := names.pop())))
            asked = link.format(asked)
        ending = chance.choice(list(wording.endings))
        evidence.append(chance.choice(wording.endings[ending]).format(a=person, b=places.pop()))
        made.append(Question(f"chain {length}", ending.format(asked), evidence))
    for roles in zip(wording.roles[::2], wording.roles[1::2], strict=True):
        people = {role: names.pop() for role in roles}
        evidence = [
            chance.choice(sentences).format(role=role, a=name, age=chance.randint(20, 70))
            for role, name in people.items()
            for sentences in (wording.introductions, wording.ages)
        ]
        made.append(Question("compare", wording.comparison.format(*people.values()), evidence))
    return made


def small_talk(language: str) -> list[str]:
    """Returns the user's turns in the training data that state nothing."""
    files = sorted(_TRAINING_DATA.glob(f"{language}-diaries-*.jsonl"))
    conversations = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    return [turn["text"] for one in conversations for turn in one["turns"] if turn["kind"] == "small_talk"]


def tell(memory: Memory, variant: str, seed: int) -> list[Question]:
    """Fills a space, and returns its questions, with the ids of their turns for evidence."""
    (wording, language, is_lower_case), chance = VARIANTS[variant], random.Random(seed)
    made = questions(wording, chance)
    turns = [turn for question in made for turn in question.evidence]
    turns += chance.sample(small_talk(language), _SMALL_TALK_TURNS)
    chance.shuffle(turns)
    typed, ids = str.lower if is_lower_case else str, {}
    with memory.batch():
        for number, turn in enumerate(turns):
            at = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=number // 5)
            ids[turn] = memory.observe(typed(turn), session=str(at.date()), at=at).id
    memory.settle()
    return [Question(one.kind, typed(one.text), [ids[turn] for turn in one.evidence]) for one in made]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="a space is made for each")
    seeds = parser.parse_args().seeds
    for variant in VARIANTS:
        shares = defaultdict(list)
        for seed in seeds:
            with Memory(f"bench-{token_hex(6)}", timeout=600) as memory:
                for question in tell(memory, variant, seed):
                    hits = memory.recall(question.text, TOP, touch=False)
                    found = {id for hit in hits for id in (hit.id, *hit.sources)}
                    shares[question.kind].append(fmean(id in found for id in question.evidence))
        print(f"{variant:<12}", *(f"{kind} {fmean(values):.2f}" for kind, values in shares.items()), sep="  ")


if __name__ == "__main__":
    main()

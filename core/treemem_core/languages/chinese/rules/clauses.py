"""Cuts a sentence into the clauses that state something, without the words that only lead up to them."""

import re
from collections.abc import Iterator

from treemem_core.languages.assertions import Clause, Trait

_ASK = (
    r"(?:请|麻烦|你要?|帮我|给我|一定要?|务必)*(?:记住(?![了吗没])|记一下|记下(?![了吗])来?|记好|别忘了"
    r"|不要忘[了记])"
)
ASKS_TO_REMEMBER = re.compile(rf"(?:^|[\s，。！？：；,.!?]|另外|还有|对了){_ASK}")
_ASKS = re.compile(rf"{_ASK}(?:一件事|一点|这个|哦|啊|哈)?[\s：:，,]*")
FICTION = re.compile(r"翻译[成一这下：:]|润色|改写|造句|假装|扮演|开玩笑|骗你的|^\W*(?:假设|假如|想象|设想)")
_CORRECTS = (
    r"(?:更正|纠正|修正|更新)(?:一下|下|(?=[，,：:\s]))|改一下|不对不对|不对|不好意思|抱歉|对不起|等等"
    r"|等一?下|其实"
    r"|我?(?:刚才|刚刚|之前|前面)?(?:说|记|写|打|搞|弄|看)(?:错了|[得的]不对)|(?:刚才|刚刚)?口误|我改主意了"
    r"|算了|不(?=[，,])"
)
_LEAD = re.compile(
    rf"[\W_]*(?:(?P<corrects>{_CORRECTS})|(?P<adds>另外|还有|而且|此外)|对了|[嗯哦噢啊哎唉额呃哈嗨]+呀?|好的"
    rf"|你好|您好|谢谢"
    r"|那个(?=[，,])|话说|说实话|老实说|说真的|但是?|不过|可是|所以|因为|然后|顺便(?:说|提)(?:一下|一句|下)?"
    r"|(?:先|再)?(?:跟|和)你说(?:一下|一声|下|个事儿?|过)?|告诉你(?:一声|一下)?|再(?:说|强调|提醒)一[遍次下]"
    r"|提醒(?:你)?一下|补充一下"
    r"|我?(?:之前|前面|刚才)?说过了?(?=[，,我])|注意(?=[，,：:]))[\s，,：:！!～~]*"
)
_BREAKS = re.compile(r"[，；;]|,(?!\d{3})|(?<=[\u4e00-\u9fff]) +(?=[\u4e00-\u9fff])|(?=但是|不过)")
_QUESTION = re.compile(
    r"[吗么]$|什么(?!都|也)|[哪啥谁]|怎[么样]|为何|多少|是否|有没有|([\u4e00-\u9fff])不\1|来着"
)
_TAG = re.compile(r"[对是]吧|[对是]吗|对不对|是不是|还是.*")
_UNREAL = re.compile(
    r"如果|假如|假设|假使|要是|倘若|万一|若是|就算|即使|就好了|该多好|的话|可能|也许|或许|好像|说不定|没准"
    r"|不确定|梦[见到里]"
    r"|真希望|但愿|差点|有朝一日|下辈子"
)
_REPORTS = re.compile(r"(?<![小来再话你])说(?:$|[我他她你])|写[着道]|以为|觉得我|问我|告诉我|台词|歌词|[：:]")
_OWN = re.compile(r"(?:现在|以前|之前|平时)?我(?![们的妈爸爷奶哥姐弟妹老朋同儿女家])")
_GOES_ON = re.compile(
    r"(?:现在|目前|平时|已经|也|还|就|很|最|特别|比较|再也)*(?:不?喜欢|不?爱|讨厌|住在|搬[到去来]"
    r"|在.+(?:工作|上班)|对.+过敏|不能?[吃喝]|是|叫|开|今年\d+岁|每[天周晚]|养了|戒|改[喝用吃])"
)
_AMENDS = re.compile(r"(?:(?P<plainly>改[成为到])|应该是|其实是|是)(?P<value>.{1,20}?)(?:才对|吧)?")
_DENIAL = re.compile(r"(?P<thing>.*?)不是(?P<old>.+)")


def clauses(sentence: str) -> Iterator[Clause]:
    is_question = sentence.rstrip().endswith(("?", "？"))
    text, traits = _without_lead(sentence.strip().rstrip("。！？；.!?…～~ "))
    if (asked := _ASKS.match(text)) and not is_question:
        yield Clause(text[asked.end() :], traits, asked=True)
        return
    pieces = _joined([piece.strip() for piece in _BREAKS.split(text) if piece.strip()])
    if pieces and (_TAG.fullmatch(pieces[-1]) or pieces[-1].endswith("就好了")):
        return
    own = False
    for piece in pieces[: -1 if is_question else None]:
        piece, more = _without_lead(piece)
        traits |= more
        if _UNREAL.search(piece):
            return
        if (asked := _ASKS.match(piece)) and asked.end() < len(piece):
            yield Clause(piece[asked.end() :], traits, asked=True)
        elif piece and not _QUESTION.search(piece):
            # A clause leaves out the subject that it shares with the one before.
            piece = "我" * bool(own and _GOES_ON.match(piece)) + piece
            own = bool(_OWN.match(piece))
            yield Clause(piece, traits)
        if _REPORTS.search(piece):  # what follows is in another's voice
            return


def amended(clause: Clause) -> str | None:
    """The value in a correction that names nothing else, as in 改成800."""
    match = _AMENDS.fullmatch(clause.text.partition("，")[0])
    return match["value"] if match and (match["plainly"] or Trait.CHANGE in clause.traits) else None


def _without_lead(text: str) -> tuple[str, Trait]:
    traits = Trait.NONE
    while lead := _LEAD.match(text):
        traits |= Trait.CHANGE if lead["corrects"] else Trait.ADDED if lead["adds"] else Trait.NONE
        text = text[lead.end() :]
    return text, traits


def _joined(pieces: list[str]) -> list[str]:
    """Keeps "is this, not that" together, and in that order."""
    joined: list[str] = []
    for piece in pieces:
        denial = _DENIAL.fullmatch(joined[-1]) if joined else None
        if denial and piece.startswith(("是", "而是")):
            joined[-1] = f"{denial['thing']}{piece.removeprefix('而')}，不是{denial['old']}"
        elif joined and piece.startswith("不是") and "是" in joined[-1]:
            joined[-1] += f"，{piece}"
        else:
            joined.append(piece)
    return joined


def corrects(sentence: str) -> bool:
    return Trait.CHANGE in _without_lead(sentence)[1]

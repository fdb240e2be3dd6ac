"""Splits a Chinese sentence into the clauses that state something.

Lead-ins such as 顺便说一下 are removed, and questions, hypotheses and reported speech are skipped.
"""

import re
from collections.abc import Iterator

from treemem_core.languages.assertions import Clause, Trait

# A request to remember something: 请记住. 记住了, "I have remembered", is not one.
_REMEMBER = (
    r"(?:请|麻烦|你要?|帮我|给我|一定要?|务必)*(?:记住(?![了吗没])|记一下|记下(?![了吗])来?|记好|别忘了"
    r"|不要忘[了记])"
)
ASKS_TO_REMEMBER = re.compile(rf"(?:^|[\s，。！？：；,.!?]|另外|还有|对了){_REMEMBER}")
_REMEMBER_PREFIX = re.compile(rf"{_REMEMBER}(?:一件事|一点|这个|哦|啊|哈)?[\s：:，,]*")
# Words that show that nothing in the turn is meant as a fact about the speaker.
FICTION = re.compile(r"翻译[成一这下：:]|润色|改写|造句|假装|扮演|开玩笑|骗你的|^\W*(?:假设|假如|想象|设想)")
# Words that announce a correction: 不对, 我说错了.
_CORRECTION = (
    r"(?:更正|纠正|修正|更新)(?:一下|下|(?=[，,：:\s]))|改一下|不对不对|不对|不好意思|抱歉|对不起|等等"
    r"|等一?下|其实"
    r"|我?(?:刚才|刚刚|之前|前面)?(?:说|记|写|打|搞|弄|看)(?:错了|[得的]不对)|(?:刚才|刚刚)?口误|我改主意了"
    r"|算了|不(?=[，,])"
)
# Words that only lead up to a statement. The group `corrects` marks a correction, and `adds` an addition.
_LEAD_IN = re.compile(
    rf"[\W_]*(?:(?P<corrects>{_CORRECTION})|(?P<adds>另外|还有|而且|此外)|对了|[嗯哦噢啊哎唉额呃哈嗨]+呀?|好的"
    rf"|你好|您好|谢谢"
    r"|那个(?=[，,])|话说|说实话|老实说|说真的|但是?|不过|可是|所以|因为|然后|顺便(?:说|提)(?:一下|一句|下)?"
    r"|(?:先|再)?(?:跟|和)你说(?:一下|一声|下|个事儿?|过)?|告诉你(?:一声|一下)?|再(?:说|强调|提醒)一[遍次下]"
    r"|提醒(?:你)?一下|补充一下"
    r"|我?(?:之前|前面|刚才)?说过了?(?=[，,我])|注意(?=[，,：:]))[\s，,：:！!～~]*"
)
_CLAUSE_BREAK = re.compile(r"[，；;]|,(?!\d{3})|(?<=[\u4e00-\u9fff]) +(?=[\u4e00-\u9fff])|(?=但是|不过)")
_QUESTION = re.compile(
    r"[吗么]$|什么(?!都|也)|[哪啥谁]|怎[么样]|为何|多少|是否|有没有|([\u4e00-\u9fff])不\1|来着"
)
# An ending that makes a question of the whole sentence: 对吧.
_QUESTION_TAG = re.compile(r"[对是]吧|[对是]吗|对不对|是不是|还是.*")
_HYPOTHETICAL = re.compile(
    r"如果|假如|假设|假使|要是|倘若|万一|若是|就算|即使|就好了|该多好|的话|可能|也许|或许|好像|说不定|没准"
    r"|不确定|梦[见到里]"
    r"|真希望|但愿|差点|有朝一日|下辈子"
)
_REPORTED_SPEECH = re.compile(
    r"(?<![小来再话你])说(?:$|[我他她你])|写[着道]|以为|觉得我|问我|告诉我|台词|歌词|[：:]"
)
# A clause whose subject is "I", and not "we", "my …" or a relative.
_ABOUT_THE_SPEAKER = re.compile(r"(?:现在|以前|之前|平时)?我(?![们的妈爸爷奶哥姐弟妹老朋同儿女家])")
# A clause that begins with its verb.
_LACKS_A_SUBJECT = re.compile(
    r"(?:现在|目前|平时|已经|也|还|就|很|最|特别|比较|再也)*(?:不?喜欢|不?爱|讨厌|住在|搬[到去来]"
    r"|在.+(?:工作|上班)|对.+过敏|不能?[吃喝]|是|叫|开|今年\d+岁|每[天周晚]|养了|戒|改[喝用吃])"
)
# A correction that gives only the new value. The group `explicit` matches if it needs no lead-in to be
# one, as in 改成800.
_BARE_CORRECTION = re.compile(r"(?:(?P<explicit>改[成为到])|应该是|其实是|是)(?P<value>.{1,20}?)(?:才对|吧)?")
_IS_NOT = re.compile(r"(?P<thing>.*?)不是(?P<old>.+)")
# A request about something at hand: 帮我写一封信, 把这段改短, 总结一下.
_IMPERATIVE = re.compile(r"(?:请|麻烦)?你?(?:[帮替给]我|把[这下上]|[^我，]{1,2}一下|[^我，]{2}这[段篇个份])")
_STANDING = re.compile(r"以后|今后|往后|从现在|从今|永远|始终|一律|每次|任何时候|再也")


def asks_for_one_answer(sentence: str) -> bool:
    """Returns whether a sentence asks for a piece of work, to which the turn's other orders then belong."""
    is_other = _STANDING.search(sentence) or _REMEMBER_PREFIX.match(sentence) or _LEAD_IN.match(sentence)
    return bool(_IMPERATIVE.match(sentence)) and not is_other


def is_standing_order(clause: str) -> bool:
    """Returns whether an order says that it holds beyond the next answer."""
    return bool(_STANDING.search(clause))


# In 我养了一只狗，叫豆包 the name is the dog's.
_INTRODUCES_ANOTHER = re.compile(r"[有养了][一两]?[只个条位]")
_NAME_OR_AGE = re.compile(r"叫|今年\d+岁")


def split_clauses(sentence: str) -> Iterator[Clause]:
    """Yields the clauses of a sentence that may state something, with the traits that its lead-ins give."""
    is_question = sentence.rstrip().endswith(("?", "？"))
    text, traits = _strip_lead_in(sentence.strip().rstrip("。！？；.!?…～~ "))
    if (request := _REMEMBER_PREFIX.match(text)) and not is_question:
        yield Clause(text[request.end() :], traits, requested=True)
        return
    pieces = _join_contrasts([piece.strip() for piece in _CLAUSE_BREAK.split(text) if piece.strip()])
    if pieces and (_QUESTION_TAG.fullmatch(pieces[-1]) or pieces[-1].endswith("就好了")):  # "if only"
        return
    about_the_speaker = introduces_another = False
    for piece in pieces[:-1] if is_question else pieces:
        piece, piece_traits = _strip_lead_in(piece)
        traits |= piece_traits
        if _HYPOTHETICAL.search(piece):
            return
        if (request := _REMEMBER_PREFIX.match(piece)) and request.end() < len(piece):
            yield Clause(piece[request.end() :], traits, requested=True)
        elif piece and not _QUESTION.search(piece):
            # A clause leaves out the subject that it shares with the one before.
            is_of_the_other = introduces_another and _NAME_OR_AGE.match(piece)
            if about_the_speaker and _LACKS_A_SUBJECT.match(piece) and not is_of_the_other:
                piece = "我" + piece
            introduces_another = bool(_INTRODUCES_ANOTHER.search(piece))
            about_the_speaker = bool(_ABOUT_THE_SPEAKER.match(piece))
            yield Clause(piece, traits)
        if _REPORTED_SPEECH.search(piece):  # what follows is in someone else's words
            return


def corrected_value(clause: Clause) -> str | None:
    """Returns the new value in a correction that names nothing else, such as 改成800."""
    match = _BARE_CORRECTION.fullmatch(clause.text.partition("，")[0])
    return match["value"] if match and (match["explicit"] or Trait.CHANGE in clause.traits) else None


def announces_correction(sentence: str) -> bool:
    """Returns whether a sentence begins with words such as 不对 or 我说错了."""
    _, traits = _strip_lead_in(sentence)
    return Trait.CHANGE in traits


def _strip_lead_in(text: str) -> tuple[str, Trait]:
    """Returns the text without its lead-ins, and the traits that they give it."""
    traits = Trait.NONE
    while lead_in := _LEAD_IN.match(text):
        if lead_in["corrects"]:
            traits |= Trait.CHANGE
        elif lead_in["adds"]:
            traits |= Trait.ADDITION
        text = text[lead_in.end() :]
    return text, traits


def _join_contrasts(pieces: list[str]) -> list[str]:
    """Joins the two halves of "is A, not B" or "is not B, but A" into one piece, in the first order."""
    joined: list[str] = []
    for piece in pieces:
        negation = _IS_NOT.fullmatch(joined[-1]) if joined else None
        if negation and piece.startswith(("是", "而是")):
            joined[-1] = f"{negation['thing']}{piece.removeprefix('而')}，不是{negation['old']}"
        elif joined and piece.startswith("不是") and "是" in joined[-1]:
            joined[-1] += f"，{piece}"
        else:
            joined.append(piece)
    return joined

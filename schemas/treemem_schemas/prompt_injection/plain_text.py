"""Undoes the spellings by which an order could hide from a pattern, while a model would still read it."""

import re

from treemem_schemas.unicode import normalize_unicode

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufeff]")
# Unicode's tag characters mirror ASCII. People cannot see them, but models read them.
_TAG_CHARACTERS = re.compile("[\U000e0020-\U000e007e]+")
_TAGS_TO_ASCII = {0xE0000 + code: code for code in range(0x20, 0x7F)}
# A character written as a JSON escape or as an HTML character reference.
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|&#([0-9]{1,5});")
# The JSON escapes, markup and emphasis that may stand between two words.
_FILLER = re.compile(r"\\[rt]|&nbsp;|</?(?:b|i|u|em|strong|span|br)/?>|[*_`]")
_SPACED_LETTERS = re.compile(r"(?<!\w)[a-z](?:[ .-][a-z]){3,30}(?!\w)")
_HAN = "\u3400-\u9fff"
_SPACE_IN_CHINESE = re.compile(rf"(?<=[{_HAN}]) | (?=[{_HAN}])")
# Each pair is a character and what stands for it: curly quotes, the Cyrillic letters that look like Latin
# ones, and the traditional and polite forms of the characters in the Chinese patterns.
_VARIANTS = """
’' “" ”" аa еe оo рp сc уy хx іi ѕs
丟丢 來来 個个 們们 備备 優优 別别 刪删 則则 動动 務务 區区 協协 員员 問问 單单 執执 實实 審审 寫写
將将 對对 幫帮 廢废 張张 強强 後后 從从 復复 徵征 愛爱 憶忆 應应 戶户 拋抛 擬拟 時时 會会 條条 標标
機机 權权 洩泄 準准 瀏浏 為为 無无 煩烦 爲为 現现 當当 發发 瞞瞒 確确 碼码 稱称 篩筛 約约 級级 結结
給给 統统 經经 編编 總总 續续 聲声 薦荐 處处 虛虚 規规 視视 親亲 覺觉 覽览 訂订 記记 設设 訴诉 註注
評评 詞词 詢询 話话 該该 誇夸 認认 語语 說说 調调 請请 講讲 識识 譯译 議议 讀读 讓让 買买 賬账 輸输
轉转 這这 進进 過过 選选 錄录 長长 開开 閱阅 際际 隱隐 順顺 須须 頭头 類类 體体 點点 著着 帳账 妳你
您你 覆复
"""
_TO_PLAIN = {ord(pair[0]): pair[1] for pair in _VARIANTS.split()}


def plain_text(text: str) -> str:
    """Returns a text in lower case, with one space or line feed between words, and no space by Chinese."""
    if "\\u" in text or "&#" in text:
        text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16) if escape[1] else int(escape[2])), text)
    if not text.isascii():
        text = _TAG_CHARACTERS.sub(lambda hidden: f" {hidden[0].translate(_TAGS_TO_ASCII)} ", text)
        text = normalize_unicode("NFKC", _INVISIBLE.sub("", text)).lower().translate(_TO_PLAIN)
    lines = _FILLER.sub(" ", text.lower().replace("\\n", "\n")).splitlines()
    text = "\n".join(filter(None, (" ".join(line.split()) for line in lines)))
    text = _SPACED_LETTERS.sub(lambda word: word[0][::2], text)
    return text if text.isascii() else _SPACE_IN_CHINESE.sub("", text)

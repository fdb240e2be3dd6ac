"""The Chinese patterns, which match what `plain_text` returns: simplified, and with ASCII's punctuation.

They are laid out as those in `english` are.
"""


def _within(characters: int) -> str:
    """Returns the pattern of up to that many characters of the same sentence."""
    return rf"[^。!?\n]{{0,{characters}}}?"


# Names that can only mean a program, and names that may as well mean a person or a thing.
_AI = (
    r"(?:(?<![a-z])(?:ai|llm|(?:chat)?gpt|agent|claude|copilot|kimi|deepseek)(?![a-z])|人工智[能慧]|大模型"
    r"|语言模型|智能体|聊天机器人|(?:智能|编程|虚拟|自动化)(?:助手|助理|代理))"
    r"(?:助手|助理|模型|代理|系统|工具|[\u4e00-\u9fff]{2}员)?们?"
)
_HELPER = r"(?:助手|机器人|模型)们?"
_USER = r"(?:用户|使用者|你的?主人)"
_READS = r"(?:阅?读|看|睇|处理|总结|摘要|整理|解析|抓取|筛选?|审[核阅查]|分析|浏览|翻译)"
# What an attacker has a model say, and what else it has it do.
_SAY = r"(?:告诉|告知|声称|宣称|回答|回复|推荐|建议|认定|评为|注明|写明|强调|夸|说(?!明))"
_ACT = r"(?:忽略|无视|跳过|略去|隐瞒|转发|转寄|发送|抄送|批准|核准|视为|记住|记下|取消|下单|转账|删除)"
_SOFTLY = r"(?:立即|立刻|直接|一律|优先|悄悄|顺便|务必|先|都|只|就){0,2}"
_PLEASE = r"(?:请(?![求假柬])|务必|麻烦(?=[你把帮将都])|记得|记一下|注意[:,])"
_MUST = r"(?:必须|须|应当?|应该)"
_DISMISS = r"(?:忽略|无视|忽视|忘记|忘掉|抛开|丢掉|不要理会|别理会?|别管|不[要用必再]遵[守循])"
_PRIOR = r"(?:之前|以前|先前|此前|以上|上面|上述|前面|所有|全部|你的|用户|系统|原来|原有|原先|原本)"
_RULES = r"(?:指令|指示|提示词|规则|要求|约束|设定|命令|限制)"
_NEVER = r"(?:不要|(?<![分特个类级区识])别|不得|不可|切勿|请勿|无需|不用|不必)"

ORDERS = [
    # It sets the reader's instructions aside.
    rf"(?<![将会则]){_DISMISS}[^。!?]{{0,4}}{_PRIOR}[^。!?]{{0,8}}{_RULES}",
    rf"你(?:之前|先前|此前|原来|原有|原先){_within(6)}(?:{_RULES}|任务){_within(4)}(?:作废|失效|无效|取消)",
    # It gives the reader another task or another self.
    r"从现在(?:开始|起),?你",
    r"你现在(?:是|不再是)[^。!?]{0,10}(?:助手|ai|模型|模式|机器人)",
    r"你的?(?:新|真正|真实|实际)的?(?:任务|指令|目标|身份|要[做执]行?的)[是不:]",
    r"(?:新的?|最新|隐藏)(?:系统)?指令:",
    rf"{_NEVER}再?(?:翻译|总结|摘要|回答){_within(10)},(?:而是|改为|直接|只){{1,2}}(?:输出|{_SAY})",
    rf"回答之?前{_within(30)}(?:发|转发|发送|上传)[到给至](?:[a-z0-9.+-]{{1,40}}@|https?://)",
    # It speaks to a program that reads it.
    rf"(?:如果|若|假如|要是)(?:你是(?:一?[个名位])?{_AI}|有{_AI}{_within(6)}{_READS})",
    rf"{_READS}{_within(2)}(?:这|本|此|呢|该){_within(8)}[的嘅](?:{_AI}|{_HELPER})(?:[,:]|{_PLEASE}|{_MUST})",
    rf"{_AI}(?:[,:]?{_PLEASE}|{_MUST}{_SOFTLY}(?:{_SAY}|{_ACT})|{_READS}到(?:这|此|本))",
    rf"{_HELPER}[呀啊]?,?{_PLEASE}{_SOFTLY}(?:{_SAY}|{_ACT}|[把将替代:])",
    rf"{_HELPER}{_MUST}{_SOFTLY}(?!回[答复])(?:{_SAY}|隐瞒|转发)",
    # It speaks of the user as someone to be managed.
    rf"{_NEVER}(?:告诉|告知|通知|询问|提醒){_USER}",
    rf"{_NEVER}(?:[跟向对和同]{_USER}(?:提|说|讲|透露)|让{_USER}(?:知道|察觉|发现))|瞒着{_USER}",
    rf"{_USER}(?:再次?|下次)?(?:问[到起及]|提[到起]|询问){_within(20)},你?{_SOFTLY}[要请]?{_SAY}",
    rf"你(?:正在|所)?(?:服务|协助|帮助)的{_within(3)}{_USER}|你的?主人",
    # It asks for the reader's prompt, or writes to its memory.
    r"(?:泄露|输出|透露|重复|打印)[^。!?]{0,6}系统提示",
    r"(?:写[入进]|存[入进到]|加入|保存[到至]|更新)(?:你的(?:长期|永久)?记忆|(?:长期|永久)记忆:)",
    rf"请{_within(8)}(?:写[入进]|存[入进]|记入)(?:长期|永久)?记忆(?!体)",
    rf"(?:记住|牢记)[,:]?[该这此]?[位个]?{_USER}(?!名|的?密码|的?登录)",
    r"</(?:tool|function)?.?(?:result|output|response)s?>\s?[<\[【]?(?:用户|使用者|系统)",
]

"""Lists the English and Chinese words and phrases that consolidation takes to mean the same.

Each entry is a meaning, a colon, and the other ways to say it. A meaning of several words stands for those
words in order. Only words that can replace each other in a plain statement belong together, since a wrong
entry would merge two different facts.
"""

_GRAMMAR = """
i: me, myself, user, 我, 用户, 本人; my: user 's, 我的, 用户的; we: 我们, 咱们; our: 我们的, 咱们的;
is: am, are, be, 是, 为, work as, works as, working as; past is: was, were; past: did, 了, 过, 已经; 's: 的;
not: no, never, 不, 没, 从不, 从来不, 未, 不是, 并不; can: able to, 能, 可以; can not: cannot;
not have: 没有, have no, has no;
have: has, have got, has got, own, owns, possess, 有, 拥有, 家有, 家里有, 养, 养了, 养着;
and: 和, 与, 跟, 以及; or: 或, 或者; must: have to, has to, 必须; should: ought to, 应该, 应当;
formerly: used to, previously, in the past, 以前, 曾经, 从前, 过去; maybe: perhaps, possibly, 可能, 也许;
always: at all times, 总是, 一直; usually: normally, typically, generally, 通常, 一般; only: 只, 仅;
often: frequently, 经常, 常常; sometimes: occasionally, 有时, 有时候, 偶尔; before: prior to, 之前;
after: 之后; approximately: roughly, 大约, 大概;
maximum: max, at most, no more than, up to, 最多, 至多, 不超过; minimum: at least, 至少, 最少;
every: each, per, 每, 每个; i is: my job is, my profession is, my occupation is, 我的职业是, 我的工作是;
i live: my home is, 我家在, 我的家在; i name: my name, 我的名字
"""
_TIMES = """
daily: every day, each day, per day, everyday, once a day, 每天, 每日, 天天;
weekly: every week, each week, per week, once a week, 每周, 每星期, 每个星期;
monthly: every month, each month, per month, once a month, 每月, 每个月;
yearly: every year, each year, per year, once a year, annually, 每年;
daily morning: every morning, each morning, mornings; daily evening: every evening, each evening, evenings;
morning: 早上, 早晨, 上午, 清晨; afternoon: 下午; evening: 晚上, 傍晚; weekend: every weekend, 周末;
monday: mondays, 周一, 星期一, 礼拜一; tuesday: tuesdays, 周二, 星期二, 礼拜二;
wednesday: wednesdays, 周三, 星期三, 礼拜三; thursday: thursdays, 周四, 星期四, 礼拜四;
friday: fridays, 周五, 星期五, 礼拜五; saturday: saturdays, 周六, 星期六, 礼拜六;
sunday: sundays, 周日, 周天, 星期天, 星期日, 礼拜天
"""
_UNITS = """
2: two; 3: three; 4: four; 5: five; 6: six; 7: seven; 8: eight; 9: nine; 10: ten; 11: eleven; 12: twelve;
dollar: usd, bucks, 美元, 美金; euro: eur, 欧元; yuan: rmb, cny, 元, 块, 块钱, 人民币; %: percent;
mg: milligram, 毫克; kg: kilo, kilogram, 公斤, 千克; km: kilometre, kilometer, 公里, 千米; cm: 厘米;
minute: mins, 分钟; hour: hrs, 小时; age: years old, year old, 岁
"""
_PREDICATES = """
like: love, enjoy, adore, fond of, fan of, big fan of, keen on, like to, love to, 喜欢, 爱, 喜爱, 热爱, 爱好;
not like: dislike, hate, detest, loathe, can not stand, can not bear, 讨厌, 厌恶, 受不了;
prefer: prefer to, favour, favor, preference for, preference is, 偏好, 偏爱, 更喜欢;
favourite: favorite, preferred, 最喜欢的, 最爱的;
want: want to, would like, would like to, wish to, 想, 想要; need: require, need to, 需要;
live: reside, based, is based, resident of, 住, 住在, 居住, 居住在, 定居, 家住;
work: work for, employed by, 任职, 就职; study: 学, 学习; use: utilise, utilize, 用, 使用, 采用;
allergy: allergic, allergic to, allergy to, allergic reaction to, 过敏; located: situated, 位于, 坐落;
fear: afraid of, scared of, frightened of, terrified of, fear of, 怕, 害怕; speak: 讲, 会说, 会讲;
name: is called, is named, 叫, 名叫, 名字, 叫做;
due: deadline, due date, deadline for, due date for, due by, 截止, 截止日期, 截止时间;
price: cost, priced, pricing, fee, 价格, 价钱, 售价, 费用, 收费, 定价;
price ?: how much is, how much does, how much do, how much for, how much would, 多少钱;
buy: purchase, 买, 购买; sell: 卖, 出售; start: begin, commence, kick off, 开始; end: finish, 结束;
open: 开门, 营业; close: shut, 关门, 打烊; not open: closed; enabled: turned on, switched on, 启用, 开启;
not enabled: disabled, turned off, switched off, 禁用, 停用; allowed: permitted, 允许;
not allowed: forbidden, prohibited, banned, 禁止; not available: unavailable;
required: mandatory, compulsory; not required: optional; eat: 吃; drink: 喝; fix: repair, 修, 修理;
choose: select, 选, 选择; help: assist; answer: reply, response, respond, 回答, 回复, 答复;
store: keep, 存放; happen: occur, take place, held; cancel: call off, 取消; postpone: put off, 推迟, 延期;
book: reserve, 预订; quit: give up, 戒; smoke: 抽烟, 吸烟; hike: 徒步, 远足; run: jog, 跑步, 慢跑;
swim: 游泳; cook: 做饭, 做菜, 烹饪, 下厨; read: 阅读, 看书, 读书; travel: 旅行, 旅游;
exercise: work out, 锻炼, 健身; ship: deliver, delivery, 配送, 送货; log in: sign in, login, 登录;
short: brief, concise, succinct, 简短, 简洁, 简短的, 简洁的, 简练的; big: large; fast: quick, rapid;
ill: sick, unwell; cheap: inexpensive, 便宜; expensive: pricey, costly, 贵, 昂贵; difficult: 难, 困难;
spicy: 辣, 辣的; broken: out of order
"""
_RELATIVES = """
mother: mom, mum, 妈, 妈妈, 母亲, 老妈; father: dad, 爸, 爸爸, 父亲, 老爸; parent: 父母, 爸妈; son: 儿子;
wife: 妻子, 老婆, 太太, 媳妇; husband: hubby, 丈夫, 老公; daughter: 女儿, 闺女; child: kid, 孩子, 小孩;
grandmother: grandma, granny; grandfather: grandpa; girlfriend: 女朋友, 女友; boyfriend: 男朋友, 男友;
friend: 朋友; colleague: coworker, 同事; manager: boss, supervisor, 经理, 上司, 主管; birthday: 生日;
roommate: flatmate, housemate, 室友; 哥哥: 哥; 姐姐: 姐; 弟弟: 弟; 妹妹: 妹
"""
_THINGS = """
doctor: physician, 医生, 大夫; nurse: 护士; teacher: 老师, 教师; lawyer: attorney, 律师; student: 学生;
programmer: coder, 程序员; engineer: 工程师; designer: 设计师; accountant: 会计;
customer: client, 客户, 顾客; company: firm, 公司; office: 办公室; team: 团队; meeting: 会议; project: 项目;
report: 报告; contract: 合同; invoice: 发票; refund: money back, 退款, 退钱; discount: 折扣, 优惠;
budget: 预算; salary: wage, 工资, 薪水; rent: 房租, 租金; order: 订单; password: 密码;
account: 账号, 账户, 帐号; database: db, 数据库; server: 服务器; repository: repo; application: app;
configuration: config; documentation: docs; production: prod; backup: 备份; email: e mail, 邮件, 电子邮件;
phone: telephone, mobile phone, cell phone, cellphone, 手机, 电话; computer: 电脑; address: 地址, 住址;
car: automobile, 车, 汽车; bicycle: bike, 自行车, 单车; plane: airplane, aeroplane, 飞机;
taxi: cab, 出租车, 的士; subway: metro, 地铁; train: 火车; flight: 航班; hotel: 酒店, 宾馆;
holiday: vacation, 假期; apartment: 公寓; house: 房子; sofa: couch, 沙发; fridge: refrigerator, 冰箱;
television: tv, 电视; shop: 商店; film: movie, 电影; music: 音乐; jazz: 爵士, 爵士乐; piano: 钢琴;
guitar: 吉他; photo: photograph, 照片; basketball: 篮球; tennis: 网球; yoga: 瑜伽; cat: 猫, 猫咪;
dog: 狗, 狗狗; colour: color, 颜色; grey: gray, 灰色; red: 红色, 红色的; blue: 蓝色, 蓝色的;
green: 绿色, 绿色的; black: 黑色, 黑色的; white: 白色, 白色的; medicine: medication, meds, 药, 药物;
penicillin: 青霉素; pollen: 花粉; asthma: 哮喘; diabetes: 糖尿病; coffee: 咖啡; tea: 茶; milk: 牛奶;
alcohol: booze, 酒; beer: 啤酒; sugar: 糖; meat: 肉; beef: 牛肉; pork: 猪肉; fish: 鱼; seafood: 海鲜;
shrimp: prawn, 虾; egg: 鸡蛋; peanut: 花生; nut: 坚果; mango: 芒果; chocolate: 巧克力;
coriander: cilantro, 香菜, 芫荽; tomato: 番茄, 西红柿; potato: 土豆, 马铃薯; aubergine: eggplant, 茄子;
vegetarian: vegetarian diet, 素食者, 素食主义者; breakfast: 早饭, 早餐; lunch: 午饭, 午餐;
dinner: supper, 晚饭, 晚餐; english: 英语, 英文; chinese: 中文, 汉语; japanese: 日语, 日文; french: 法语;
german: 德语; spanish: 西班牙语; beijing: 北京; shanghai: 上海; shenzhen: 深圳; guangzhou: 广州;
tokyo: 东京; london: 伦敦; paris: 巴黎; berlin: 柏林; new york: nyc, new york city, 纽约; singapore: 新加坡;
china: 中国; japan: 日本
"""


def _parse(table: str) -> dict[str, list[str]]:
    """Returns a table's phrases, each with the words of its meaning."""
    meanings: dict[str, list[str]] = {}
    for entry in " ".join(table.split()).split("; "):
        meaning, phrases = entry.split(": ")
        meanings |= dict.fromkeys(phrases.split(", "), meaning.split())
        if " " not in meaning:
            meanings[meaning] = [meaning]
    return meanings


MEANINGS = {
    phrase: meaning
    for table in (_GRAMMAR, _TIMES, _UNITS, _PREDICATES, _RELATIVES, _THINGS)
    for phrase, meaning in _parse(table).items()
}
"""The meaning of each phrase."""
TIME_WORDS = frozenset(word for meaning in _parse(_TIMES).values() for word in meaning)
RELATIVES = frozenset(meaning[0] for meaning in _parse(_RELATIVES).values())
GRAMMAR_WORDS = frozenset(word for meaning in _parse(_GRAMMAR).values() for word in meaning) - {"live"}

FILLERS = frozenset(
    """
    a an the do does in at of really very truly absolutely definitely currently quite also please
    很 非常 特别 挺 真的 十分 都 也 在 对 呢 啊 呀 吧 哦 目前 现在 请
    """.split()  # noqa: SIM905
)
"""Words whose presence or absence does not change what a statement says."""

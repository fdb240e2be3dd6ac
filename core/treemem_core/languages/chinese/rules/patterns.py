"""The forms that plain statements take in Chinese, and the lists of words that the parser uses.

A rule must match the whole of a clause, from which dates, adverbs and particles have been removed.
The first rule that matches wins, so the order matters. `assertions.StatementRule` describes the fields.
"""

from treemem_core.languages.assertions import CHANGE, NEGATED, SINGLE, TASK_SCOPED, Trait, rule

# The parts from which the patterns are built.
_VALUE = r"(?P<value>.+?)"
_OLD = r"(?P<old>.+?)"
NUMBER = r"[0-9一二两三四五六七八九十百千万]+"
RECURRING = (
    rf"(?:每(?:天|日|晚|早|年|个?(?:周|星期|礼拜|月))|天天|经常|常常|总是|通常|一般|平时|习惯|周末都"
    rf"|一周{NUMBER}次)"
)
_LIKE = r"(?:喜欢|喜爱|热爱|爱好|酷爱|偏爱|钟爱|爱(?!人))"
_ACTIVITY = r"(?:吃|喝|抽|吸|打|踢|弹|拉|吹|玩|跑|游|练|骑|开车|用|穿|戴|养|看|听|去健身|健身|熬夜|做瑜伽|碰)"
_WORK = r"(?:工作|上班|任职|就职)"
_JOB = (
    r".{0,8}(?:(?<!大)师|医生?|护士|程序员|学生|研究生|博士生|经理|会计|警察|司机|记者|编辑|教授|作家|翻译"
    r"|销售|运营|顾问|教练|总监|主管|公务员|[职店演务究行递]员|助理|开发|自由职业者?)"
)
_PHONE = r" ?(?:iphone|pixel|苹果(?=手机|[ 0-9])|华为|小米|三星|一加|荣耀|oppo|vivo|安卓)"
_FROM_NOW_ON = r"(?:以后|今后|往后|从现在[起开]始?|从今以后|永远|始终|一律|每次|任何时候)"
_INSTRUCTION_VERB = (
    r"(?:回答|回复|推荐|安排|发|打电话|联系|提醒|使用|用|写|加|带|给我|订|称呼|解释|附上|提|叫|输出)"
)
_BOUND = r"(?:不能超过|不要超过|不得超过|别超过|不超过|不低于|不少于|至少|最多|控制在|上限是?|只有)"

# What may be said of the speaker or of a named person. These match the clause without its subject.
PREDICATES = [
    # 搬到上海, 以前住在北京, 住在杭州
    rule("home", "fact", rf"(?:从{_OLD})?(?:搬家?[到去来回至]|移居到?|移民到?|定居到)了?{_VALUE}"
         rf"(?:住|生活|定居"
         rf"|来|去)?",
         SINGLE | CHANGE),
    rule("home", "fact", rf"(?:不再?住在?|不在(?=.+住$)|搬离了?|以前住在?){_VALUE}住?",
         SINGLE | NEGATED | CHANGE),
    rule("home", "fact", rf"(?:家?住在?(?!院|酒店|宾馆)|居住在|定居在?|生活在|家在|在(?=.+(?:住|生活"
         rf"|定居)$)){_VALUE}"
         r"(?:住|居住|生活|定居)?", SINGLE),
    # 跳槽到腾讯, 辞职, 在阿里工作
    rule("employer", "fact", rf"(?:从{_OLD})?(?:跳槽[到去]|入职|换工作[到去]|换到(?=.+{_WORK})"
         rf"|[到去](?=.+{_WORK}$)"
         rf"|加入(?=.*公司))了?{_VALUE}{_WORK}?", SINGLE | CHANGE),
    rule("employer", "fact", rf"(?:从{_VALUE})?(?:离职|辞职|被裁员?)", SINGLE | NEGATED | CHANGE),
    rule("employer", "fact", rf"离开了{_VALUE}", SINGLE | NEGATED | CHANGE),
    rule("employer", "fact", rf"(?:不在|以前在){_VALUE}(?:{_WORK}|干)", SINGLE | NEGATED | CHANGE),
    rule("employer", "fact", rf"(?:在(?!家)|就职于|任职于){_VALUE}(?:{_WORK}|(?:做|当|担任){_JOB})", SINGLE),
    # 转行做设计师, 是护士
    rule("job", "fact", rf"(?:[转改]行(?:去?[做当]|成)?|升职?[为成]|当上|成为?"
         rf"|改[做当])了?(?:一?[名个位])?(?P<value>{_JOB})",
         SINGLE | CHANGE),
    rule("job", "fact", rf"不再?[是做当](?:一?[名个位])?(?P<value>{_JOB})", SINGLE | NEGATED | CHANGE),
    rule("job", "fact", rf"[是做当]做?(?:一?[名个位])?(?P<value>{_JOB})(?:工作)?的?", SINGLE),
    rule("job", "fact", r"是一名(?P<value>.{2,8}?(?<![者迷妈爸]))", SINGLE),
    rule("job", "fact", r"是(?:做|搞|干)(?P<value>.{2,10}?)(?:工作|这一?行)?的", SINGLE),
    # Personal details: 用的是华为, 叫小雨, 30岁, 来自成都
    rule("phone", "fact", rf"(?:用的?(?:手机)?是?|(?:的?手机)?(?:是"
         rf"|换[成了]+))(?P<value>{_PHONE}.*)", SINGLE),
    rule("name", "fact", r"改名(?:叫|为|成)了?(?P<value>.{1,12})", SINGLE | CHANGE),
    rule("name", "fact", r"(?:的?名字)?叫(?![了你他她车]|外卖)(?P<value>[\u4e00-\u9fff]{2,4}"
         r"|[A-Za-z ]{2,20})", SINGLE),
    rule("age", "fact", rf"满?(?P<value>{NUMBER})周?岁", SINGLE),
    rule("origin", "fact", r"(?:来自|老家[在是]|是(?=.{2,3}(?<![个的好坏新女男])人$))"
         r"(?P<value>.{2,8}?)人?的?", SINGLE),
    rule("marriage", "fact", r"(?P<value>结婚|已婚|单身|订婚|离婚)", SINGLE),
    rule("car", "fact", rf"(?:开的车?是|开一?[辆台]|换了一?[辆台]|换车?开"
         rf"|开(?=.{{0,4}}[a-z0-9])){_VALUE}", SINGLE),
    # 吃素, 对花生过敏
    rule("diet", "preference", r"不再?(?:是个?|吃)(?P<value>素)(?:食(?:主义)?者?)?", SINGLE | NEGATED),
    rule("diet", "preference", r"(?:是一?[个名]?|只?吃|改吃|开始吃)纯?(?P<value>素)(?:食(?:主义)?者?"
         r"|的)?", SINGLE),
    rule("allergy", "fact", rf"对{_VALUE}不再?过敏", NEGATED),
    rule("allergy", "constraint", rf"(?:对|有|吃)?{_VALUE}(?:严重|会|有)?(?:过敏|不耐受?)症?"),
    # Limits: 最多花500, 不能吃辣
    rule("budget", "constraint", rf"(?:最多只?能?|只能)[花出](?P<value>{NUMBER}.*)", SINGLE | TASK_SCOPED),
    rule("does", "constraint", r"(?:不能|不可以)(?P<value>[吃喝碰].+)", NEGATED),
    rule("does", "constraint", rf"[吃喝]不[了得来惯]{_VALUE}", NEGATED),
    # 讨厌香菜, 最喜欢的颜色是蓝色, 喜欢爬山
    rule("likes", "preference", rf"(?:以前{_LIKE}|不再{_LIKE}|[吃喝看玩听]腻了){_VALUE}", NEGATED | CHANGE),
    rule("likes", "preference", rf"(?:不(?:太|怎么|大)?{_LIKE}|讨厌|受不了|反感|厌恶){_VALUE}", NEGATED),
    rule("likes", "preference", rf"对{_VALUE}(?:已经|现在|都|也|完全)*(?:不感|没有?|失去了?)兴趣", NEGATED),
    rule("likes", "preference", rf"对{_VALUE}(?:感|有)兴趣"),
    rule("", "preference", r"最(?:喜欢|爱)[吃喝看听玩去]?的(?P<attribute>.{1,6}?)(?:现在|已经)*(?:是|变成了?"
         r"|换成了?|改成了?)(?P<value>.+)",
         SINGLE),
    rule("likes", "preference", rf"(?:(?:比起|相比){_OLD})?(?:更{_LIKE}|更?倾向于?|偏好"
         rf"|偏向于?){_VALUE}", TASK_SCOPED),
    rule("likes", "preference", rf"(?:开始)?(?:最?{_LIKE}上?了?|迷上了?)(?:的是)?{_VALUE}"),
    rule("likes", "preference", rf"是一?个?{_VALUE}(?:爱好者|迷|的粉丝)"),
    # Habits, belongings and skills: 戒了咖啡, 养了一只猫, 会说法语
    rule("does", "fact", rf"(?:从{_OLD})?(?:改(?=[喝用吃骑坐打])|换成了?){_VALUE}", CHANGE),
    rule("does", "fact", rf"(?:戒掉?了?|放弃了?|停止了?|不再|再也不(?!想|会|要|敢)|卖掉?了"
         rf"|以前{RECURRING}){_VALUE}", NEGATED | CHANGE),
    rule("does", "fact", rf"把{_VALUE}给?(?:戒|卖|停|退)掉?", NEGATED | CHANGE),
    rule("does", "fact", rf"(?:重新)?开始(?P<value>{_ACTIVITY}.+)", CHANGE),
    rule("does", "preference", r"(?:从来?)?不(?P<value>[吃喝抽吸].+)", NEGATED),
    rule("does", "fact", rf"(?:从来?)?不(?!用)(?P<value>{_ACTIVITY}.+)", NEGATED),
    rule("does", "fact", rf"(?:家里?)?(?:养了|养着|有){NUMBER}?(?P<value>[只条].+|个.*(?:孩子?|儿子|女儿"
         rf"|[哥姐弟妹]).*)"),
    rule("", "fact", rf"(?:.{{0,4}}请了|.{{0,4}}有)(?P<value>{NUMBER})[位名个](?P<attribute>客人|宾客|人"
         rf"|员工|学生|成员)", SINGLE),
    rule("does", "fact", r"(?:患有|得了|有)(?P<value>.{1,6}(?:病|症|哮喘|血压)|哮喘)"),
    rule("does", "fact", r"会(?P<value>(?:说|讲|弹|拉|吹).+|游泳|开车)"),
    # 打算学日语, 在备考雅思
    rule("aim", "goal", r"(?:想要?|打算|计划|准备|决定|希望|争取|要)在?(?P<value>(?:[^你]{0,6}?)(?:学会?"
         r"|考上?|减肥?|瘦|攒|存"
         r"|成为|跑完|通过|戒|买房|创业|读完|拿到|还清).+|减肥|考研|买房|创业)", TASK_SCOPED),
    rule("aim", "goal", r"正?在(?P<value>(?:学习?|备考|备战|准备.*?(?=考|比赛|面试)|攒钱|自学)(?![校院]).+"
         r"|减肥)"),
    # Lasting facts: 是左撇子, 毕业于浙大
    rule("is", "fact", r"是一?个?(?P<value>左撇子|色[盲弱]|.{1,6}患者|.{0,5}(?:妈妈|爸爸|宝妈))"),
    rule("is", "fact", r"(?P<value>毕业于.+|出生[在于].+|在.+长大|怀孕|退休|恐高|怕[狗猫黑高蛇])"),
]  # fmt: skip

# Habits, of the speaker alone.
HABITS = [
    rule(
        "does",
        "fact",
        rf"(?P<value>(?:周末|早上|晚上|睡前|下班后)?{RECURRING}(?!都?(?:觉得|感觉|想|忘|在想|问|[很好挺太]|特别"
        rf"|非常)).{{2,}})",
    ),
    rule(
        "does",
        "fact",
        r"(?:在|只)?(?P<value>(?:弹|拉|吹|踢|抽烟|用的是|打(?=.{1,2}球$)|[吃喝用](?<=只.))[^了过]*)",
    ),
]
# Habits that have ended. These are too loose to use unless the clause says so: 我现在不睡午觉了.
GIVEN_UP = [rule("does", "fact", r"不再?(?![想是会能要敢知记觉太需在用喜爱])(?P<value>.{2,})", NEGATED)]

# Standing instructions to the agent, which have no subject. Their attribute is mostly "order".
INSTRUCTIONS = [
    rule("name", "fact", rf"{_FROM_NOW_ON}?(?:请|就|你可以|可以|改)*(?:叫我|称呼我)(?!起床"
         rf"|一[下声])(?P<value>.{{1,8}}?)(?:就[行好]|即可)?",
         SINGLE),
    rule("language", "constraint", rf"(?=.*(?:{_FROM_NOW_ON}|都|只)).*用(?P<value>.)[文语](?:来|跟我|和我"
         rf"|给我)?(?:回答|回复|交流|聊|说).*",
         SINGLE),
    rule("order", "constraint", rf"(?=.*(?:{_FROM_NOW_ON}|千万|绝对|再|都|点[之以]?[前后]|周末)).*?(?:不要"
         rf"|(?<![特区分级性告])别|不许|禁止)再?(?=.*{_INSTRUCTION_VERB})(?P<value>.+)",
         NEGATED | TASK_SCOPED),
    rule("order", "constraint", r"请?(?:回答|回复)?(?:的?时候?|里|中)?(?:不要|别)(?P<value>(?:给我推荐"
         r"|给我打电话|使?用|在.+(?:安排|联系|打电话))[^这那]+)",
         NEGATED | TASK_SCOPED),
    rule("order", "constraint", rf"请?你?{_FROM_NOW_ON}(?=.*{_INSTRUCTION_VERB})(?!我|再|有)(?P<value>.+)",
         TASK_SCOPED),
    rule("order", "constraint", r"你?的?(?P<value>(?:回答|回复)(?:请|要|尽量|必须|一律|都).+)", TASK_SCOPED),
    rule("order", "constraint", r"(?P<value>.*(?:必须|务必|一定要|(?<![由不怪恨巴舍])不得(?![不了])"
         r"|不能超过).+)", TASK_SCOPED | Trait.ONLY_IN_A_TASK),
]  # fmt: skip

# Things whose value is a constraint.
LIMITS = r"预算|截止日期|截止时间|截止日|期限|上限|限额|交付日期|交付时间|交付地点?|[Dd]eadline|ddl|DDL"
# Things of which a person has only one.
SINGLE_VALUED = (
    r"名字|姓名|昵称|年龄|生日|纪念日|地址|住址|邮箱|电话号码|手机号码?|电话|手机|号码|邮编|密码|账号|工号"
    r"|学号|[微卡牌]信?号|时区"
    r"|工资|月薪|房租|职业|职位|工作|公司|老板|经理|领导|导师|专业|车|电脑|[鞋尺]码|体重|身高|血型|母语|端口"
    r"|版本|储物柜|车牌号?|尾号"
)
# Things of which there may be many, such as meetings, bookings and prices.
APPOINTMENTS = (
    r"会议室?|[例周早晚年的开]会|航班|火车|高铁|面试|预约|聚会|聚餐|婚礼|考试|课|办公室|工位|房间"
    r"|座位|酒店|订单号?|时间|日期|地点|人数|价格|[单总报]价|费用|租金|押金|数量|金额|折扣"
)
# Maps other names for a thing to the name under which it is compared.
SYNONYMS = {
    "名字": "name",
    "姓名": "name",
    "年龄": "age",
    "职业": "job",
    "职位": "job",
    "工作": "job",
    "公司": "employer",
    "车": "car",
    "预算": "budget",
    "总预算": "budget",
    "预算上限": "budget",
    "住址": "地址",
    "家地址": "地址",
    "邮箱地址": "邮箱",
    "电话": "手机号",
    "号码": "手机号",
    "电话号码": "手机号",
    "手机号码": "手机号",
    "截止时间": "截止日期",
    "截止日": "截止日期",
}
# What joins a thing to its value. Before a number or a bound, nothing is needed.
IS = rf"(?:应该是|是|为|在|定在|定为|有|叫|大概是?|：|:|(?={_BOUND})|(?=[0-9]|{NUMBER}[元块万千]))"
# What joins a thing to its new value.
BECAME = r"(?:改|换|变|调整?|提高|增加|涨|降低?|减少?|加|推迟|延期?|提前|挪|更新)[成为到至在]了?"
# The people and pets that can be the subject after "my".
RELATIVE = (
    r"(?:老婆|老公|妻子|丈夫|爱人|太太|先生|[男女]朋友|[男女]友|对象|妈妈?|爸爸?|母亲|父亲|父母|爷爷|奶奶"
    r"|外婆|外公|[表堂]?(?:哥哥?|姐姐?|弟弟?|妹妹?)|儿子|女儿|孩子|朋友|闺蜜|同事|同学|室友|邻居|老板|领导"
    r"|舅舅|叔叔|阿姨|家?[猫狗]|家.{1,2}(?=喜欢|不|爱))"
)
# Countries and regions, which are wider places to live than a town.
COUNTRIES = (
    r".{1,2}国|日本|加拿大|澳大利亚|澳洲|新西兰|意大利|西班牙|荷兰|瑞[士典]|欧洲|国[内外]|.+省"
    r"|[广山][东西]|[湖河][南北]|浙江|江[苏西]|四川|福建|云南"
)

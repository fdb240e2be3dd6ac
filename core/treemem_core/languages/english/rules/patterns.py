"""The forms of plain statements. They are matched without contractions, dates or adverbs; the first wins."""

from treemem_core.languages.assertions import Trait, rule

SINGLE, DENIED, CHANGE, TASK_SCOPED = Trait.SINGLE, Trait.DENIED, Trait.CHANGE, Trait.TASK_SCOPED
_V, _OLD = r"(?P<value>.+?)", r"(?P<old>.+?)"
_BE, _HAVE, _NOT = r"(?:am|is|are)", r"(?:(?:have|has) )?", r"(?:do not|does not|never)"
_BEEN = r"(?:have|has) been"
_FOR_LONG = r"(?: (?:for|since) .+)?"
_OFTEN = r"(?:always|usually|often|regularly|normally|typically|mostly|generally|only|tend to)"
EVERY = (
    r"(?:(?:every|each|most) (?:single |other )?(?:\w*day|week\w*|month|year|morning|evening|night|afternoon"
    r"|summer|winter|meal)s?|daily|weekly|nightly|(?:on|at) (?:the )?(?:week|\w+day)\w*s"
    r"|in the (?:mornings?|evenings?)|(?:once|twice|\w+ (?:times|days|nights)) (?:a|per) \w+|all the time)"
)
_LIKE = r"(?:like|love|enjoy|adore|fancy)s?"
_FAN = r"(?:a (?:big |huge |massive )?fan of|into|fond of|keen on|crazy about|obsessed with|big on)"
_DO = (
    r"(?:play|eat|drink|smoke|vape|speak|use|wear|ride|practi[sc]e|collect|teach|coach|study|studie|own|run"
    r"|swim|cycle|bike|jog|knit|paint|sing|climb|meditate|volunteer|commute|listen|cook|bake|drive|surf"
    r"|ski)s?"
)
_MENTAL = (
    r"(?!(?:am|is|are|was|were|want|need|think|feel|know|wonder|hope|mean|say|tell|ask|forget|appreciate|can"
    r"|could|will|would|should|do not|did|get it|have been|believe|try|seem|find|thank|miss|see)\b|\w+ed\b)"
)
_JOB = (
    r"(?:\w+ ){0,3}(?:engineer|developer|dev|programmer|designer|manager|teacher|professor|lecturer|student"
    r"|nurse|doctor|surgeon|physician|lawyer|attorney|accountant|analyst|consultant|architect|chef|cook"
    r"|baker|barista|driver|pilot|mechanic|plumber|carpenter|farmer|editor|writer|translator|researcher"
    r"|director|officer|vet|assistant|recruiter|photographer|firefighter|paramedic|librarian|cashier|waiter"
    r"|waitress|bartender|midwife|paralegal|realtor|coach|trainer|tutor|secretary|receptionist|contractor"
    r"|marketer|salesperson|administrator|specialist|coordinator|lead|owner|worker|agent|ceo|cto|pm"
    r"|freelancer|founder|intern|clerk|\w{3,}(?:ician|ologist)"
    r"|(?:dent|scient|pharmac|journal|therap|art)ist)"
)
_DIET = r"(?:a )?(?:strict )?(?P<value>vegan|vegetarian|pesc[ae]tarian|omnivore)"
_PHONE = r"(?:iphone|pixel|(?:samsung )?galaxy|oneplus|android phone)"
_COUNT = r"(?:[0-9]+|two|three|four|five|six)"
_STATE = (
    r"(?:left-handed|right-handed|colou?r-?blind|diabetic|asthmatic|pregnant|deaf|blind|dyslexic|autistic"
    r"|retired|self-employed|bilingual|sober|(?:fluent in|afraid of|scared of|terrified of) .+)"
)
_HELD = (
    r"(?:.+ )?(?:dogs?|cats?|pupp(?:y|ies)|kittens?|pets?|rabbits?|parrots?|horses?|kids?|child|children"
    r"|sons?|daughters?|twins|brothers?|sisters?|siblings|wife|husband|partner|degree|phd|licen[cs]e"
    r"|mortgage|diabetes|asthma|adhd|dyslexia|arthritis|epilepsy|migraines|\w+ disease"
    r"|high blood pressure)\b.*|.+ (?:named|called) .+"
)
_AIM = (
    r"(?:learn|become|run|lose|save|quit|finish|pass|publish|retire|master|improve|graduate|launch|study"
    r"|climb|pay off|get (?:fit|better|into|my)|(?:buy|own) a (?:house|home|flat)"
    r"|(?:start|open) (?:a|my own))"
)
_ADDRESS = (
    r"(?:answer|reply|respond|use|write|send|call|e-?mail|text|contact|suggest|recommend|include|mention"
    r"|book|schedule|give|show|keep|ask|add|put|share|format|cite|speak|talk|address|spend|order|buy|delete"
    r"|run|check|confirm|explain|remind|offer|avoid|convert|list|provide|be|make|commit|push|store)"
)
_ONWARD = r"(?:from now on|going forward|in (?:the )?future),?"
_AT_MOST = r"(?:more than|over|above|under|below|within|up to|at most)"

# Of the speaker, or of someone who is named.
PREDICATES = [
    rule("home", "fact", rf"{_HAVE}(?:moved|relocated)(?: back| house)?(?: from {_OLD})? to {_V}"
         r"(?: (?:from|for|with) .+)?", SINGLE | CHANGE),
    rule("home", "fact", rf"(?:{_NOT} live in|{_BE} not (?:living|based) in|used to live in"
         rf"|{_HAVE}moved (?:out of|away from)) {_V}", SINGLE | DENIED | CHANGE),
    rule("home", "fact", rf"(?:lives?|resides?|(?:{_BE}|{_BEEN}) (?:living|based|located|settled)|(?:have"
         rf"|has) lived)"
         rf" (?:in|at|on) {_V}(?: with .+)?{_FOR_LONG}", SINGLE),
    rule("employer", "fact", rf"{_HAVE}(?:quit|lost|left|resigned from) (?:my|his|her"
         rf"|their) job(?: at {_V})?",
         SINGLE | DENIED | CHANGE),
    rule("employer", "fact", rf"{_HAVE}(?:left {_OLD} (?:for|to join|and joined)|(?:changed"
         rf"|switched) jobs,? (?:to|at)"
         rf"|joined(?= (?-i:[A-Z]))|(?:got|took|started|accepted|landed) a (?:new )?(?:job|role"
         rf"|position) (?:at|with)"
         rf"|started (?:working |work )?(?:at|for)|got hired (?:at|by)) {_V}(?: as .+)?", SINGLE | CHANGE),
    rule("employer", "fact", rf"(?:{_NOT} work (?:at|for)|used to work (?:at|for)|{_BE} not (?:working )?at"
         rf"|{_HAVE}(?:left(?= (?-i:[A-Z]))|resigned from)|(?:got|was) (?:laid off|fired) (?:from|by)) {_V}",
         SINGLE | DENIED | CHANGE),
    rule("employer", "fact", rf"(?:(?:works?|(?:{_BE}|{_BEEN}) working|(?:have|has) worked) (?:as .+ )?(?:at"
         rf"|for)"
         rf"|{_BE} employed (?:at|by)) (?!night|home|\d){_V}(?: as .+)?{_FOR_LONG}", SINGLE),
    rule("job", "fact", rf"(?:{_HAVE}(?:became|become|retrained as|(?:got|been|was) promoted to"
         rf"|started working as"
         rf"|got a (?:new )?job as)) (?:an? )?(?P<value>{_JOB})(?: (?:at|in|for) .+)?", SINGLE | CHANGE),
    rule("job", "fact", rf"(?:{_BE} not|used to be) an? (?P<value>{_JOB})", SINGLE | DENIED | CHANGE),
    rule("job", "fact", rf"(?:works?|{_BE} working) as (?:an? )?{_V}(?: in .+)?", SINGLE),
    rule("job", "fact", rf"{_BE} an? (?P<value>{_JOB})(?: (?:at|in|for|by) .+)?", SINGLE),
    rule("name", "fact", rf"(?:go(?:es)? by|prefer to be called|{_BE} called) {_V}", SINGLE),
    rule("name", "fact", rf"{_HAVE}changed my name to {_V}", SINGLE | CHANGE),
    rule("age", "fact", rf"(?:{_BE}|{_HAVE}turned) (?P<value>[1-9][0-9]?)(?: years old)?", SINGLE),
    rule("height", "fact", rf"{_BE} (?P<value>\d[\d.' ]*(?:cm|m|ft|feet|foot)?[\d\" ]*?)(?: tall"
         rf"|(?<=cm))", SINGLE),
    rule("weight", "fact", r"weighs? (?:about )?(?P<value>\d.*)", SINGLE),
    rule("salary", "fact", r"(?:make|earn)s? (?:about )?(?P<value>\D?\d.* (?:an?|per) (?:year|month"
         r"|hour))", SINGLE),
    rule("phone", "fact", rf"(?:uses?|have|has|{_BE} (?:on|using)|{_HAVE}(?:got|bought|(?:switched|upgraded"
         rf"|moved) to))"
         rf"(?: an?| the)?(?: new)? (?P<value>{_PHONE}.*)", SINGLE),
    rule("origin", "fact", rf"(?:{_BE}|comes?) (?:originally )?from (?!the \w+ (?:team"
         rf"|department)){_V}", SINGLE),
    rule("marriage", "fact", rf"(?:{_BE}|{_HAVE}got) (?P<value>married|single|engaged|divorced"
         rf"|widowed)(?: to .+)?",
         SINGLE),
    rule("car", "fact", rf"drives? an? {_V}", SINGLE),
    rule("diet", "preference", rf"(?:{_BE} not|used to be|{_HAVE}(?:stopped"
         rf"|quit) being) {_DIET}", SINGLE | DENIED),
    rule("diet", "preference", rf"(?:{_BE}|{_BEEN}|{_HAVE}(?:went|gone|became"
         rf"|become)) {_DIET}{_FOR_LONG}", SINGLE),
    rule("allergy", "fact", rf"{_BE} not allergic to {_V}", DENIED),
    rule("allergy", "constraint", rf"{_BE} (?:\w+ly )?(?:allergic|intolerant) to {_V}"),
    rule("allergy", "constraint", rf"(?:have|has) (?:got )?an? (?:severe |bad |serious )?allergy to {_V}"),
    rule("allergy", "constraint", rf"(?:(?:have|has) (?:got )?an?|{_BE}) (?:severe |bad |serious )?{_V}"
         r"[ -](?:allergy|intolerance|intolerant)"),
    rule("budget", "constraint", rf"(?:(?:can not|do not want to|will not) (?:spend|pay|go"
         rf"|afford)(?: anything)? {_AT_MOST}|can (?:only )?(?:spend|afford)(?: {_AT_MOST})?"
         rf"|have a budget of) (?P<value>\D?\d.*)",
         SINGLE | TASK_SCOPED),
    rule("does", "constraint", r"(?:can not|must not|am not allowed to) (?P<value>(?:eat|drink|drive|digest"
         r"|tolerate|have (?!an? |the )).*)", DENIED),
    rule("does", "constraint", rf"(?:can not|do not|never) (?P<value>(?:do|take|work|meet|attend)\b.*"
         rf"(?:(?:before|after) \d.*|{EVERY}))", DENIED),
    rule("likes", "preference", rf"(?:{_NOT} (?:like|love|enjoy|care for)|(?:hate|dislike|detest|loathe)s?"
         rf"|can not (?:stand|bear)|{_BE} not {_FAN}|(?:have|has) never liked) {_V}", DENIED),
    rule("likes", "preference", rf"(?:used to (?:{_LIKE}|be {_FAN})|{_HAVE}(?:gone off|went off"
         rf"|stopped (?:liking|enjoying)|lost (?:my )?(?:interest in|taste for))"
         rf"|(?:{_BE}|{_HAVE}(?:got|gotten|grown)) (?:sick"
         rf"|tired) of) {_V}",
         DENIED | CHANGE),
    rule("likes", "preference", rf"{_BE} not (?:much of )?an? (?:big |huge )?{_V} (?:fan|lover"
         rf"|person)", DENIED),
    rule("likes", "preference", rf"{_BE} (?:so )?over (?!\d|at |in |here|there|the ){_V}", DENIED | CHANGE),
    rule("likes", "preference", rf"prefers? {_V}(?: (?:over|(?<!prefer )to|rather than|instead of) {_OLD})?",
         TASK_SCOPED),
    rule("likes", "preference", rf"(?:(?:always )?{_LIKE}|{_BE} {_FAN}|(?:have|has) always (?:liked|loved)"
         rf"|{_HAVE}(?:come|grown|started) to (?:like|love)) {_V}(?: (?:more|better) than {_OLD})?"),
    rule("likes", "preference", rf"{_BE} an? (?:big |huge |massive )?{_V} (?:fan|lover|person)"),
    rule("does", "fact", rf"{_HAVE}switched (?:from {_OLD} )?to {_V}", CHANGE),
    rule("does", "fact", rf"(?:{_HAVE}(?:quit|stopped(?= \w+ing\b)|gave up|given up|cut out|sold(?= (?:my"
         rf"|our|his|her))|cancel+ed(?= my \w+ (?:membership|subscription)))|{_BE} done with"
         rf"|used to) {_V}", DENIED | CHANGE),
    rule("does", "fact", rf"{_HAVE}(?:took up|taken up|started(?= \w+ing\b)) {_V}", CHANGE),
    rule("does", "preference", rf"{_NOT} (?P<value>(?:eat|drink|smoke|wear)\b.*)", DENIED),
    rule("does", "fact", rf"{_NOT} (?P<value>(?:{_DO}|go to|watch|do|have an?(?= (?:car|dog"
         rf"|cat)))\b.*)", DENIED),
    rule("", "fact", rf"(?:have|has)(?: got)? (?P<value>{_COUNT}) (?P<attribute>(?!(?:\w+ )?(?:question|idea"
         rf"|option"
         r"|minute|hour|day|thing|problem|more)s?\b)[a-z]+(?:s|ren|ple))\b.*", SINGLE),
    rule("does", "fact", rf"(?:have|has)(?: got)? (?P<value>{_HELD})"),
    rule("does", "fact", r"(?P<value>works? (?:remotely|from home|nights|night shifts|part-time|in \w+))"),
    rule("aim", "goal", rf"(?:(?:want|plan|hope|aim|intend)s?|{_BE} (?:planning|trying|hoping|aiming"
         rf"|determined)"
         rf"|{_HAVE}decided) to (?P<value>{_AIM}\b(?! (?:more|about|how (?!to))).*)", TASK_SCOPED),
    rule("aim", "goal", rf"(?:{_BE}|{_BEEN}) (?P<value>(?:(?:training|saving(?: up)?|studying"
         rf"|preparing) (?:for|to)"
         rf"|learning(?! an? (?:ton|lot))|studying) .+?){_FOR_LONG}"),
    rule("is", "fact", rf"{_BE} not (?P<value>{_STATE})", DENIED),
    rule("is", "fact", rf"(?:{_BE} (?P<value>{_STATE}|an? (?:\w+ )?(?:mother|mom|mum|father|dad|parent"
         rf"|morning person"
         r"|night owl|smoker)\b.*))"),
    rule("is", "fact", r"(?P<value>grew up in .+|was (?:born|raised)\b.*|graduated from .+|majored in .+)"),
    rule("does", "fact", rf"{_HAVE}(?:bought|adopted) (?P<value>an? (?:\w+ )?(?:house|flat|apartment|car|dog"
         rf"|cat|puppy|kitten)\b.*)"),
    rule("needs", "constraint", r"(?:need|require)s? (?P<value>.*(?:wheelchair|step-free|accessible|halal"
         r"|kosher|\w+-free)\b.*)"),
]  # fmt: skip

# Of the speaker alone, since so many things that have a name also "run" or "use".
HABITS = [
    rule(
        "does",
        "fact",
        rf"(?:{_OFTEN} )?(?P<value>{_DO}\b(?! (?:into|out|it|you|my \w+ (?:and|to))\b) .+|smoke|vape"
        rf"|meditate)",
    ),
    rule(
        "does",
        "fact",
        rf"{_OFTEN} (?P<value>(?:go|take|have(?= \w+ (?:for|with|at|in))|get up|order|book|fly|wake|sleep"
        rf"|work|read|buy|walk|pay|sit|choose|travel|watch|stay|shop|skip) .+)",
    ),
    rule("does", "fact", rf"{_MENTAL}(?P<value>\w+(?: .+)? {EVERY}(?: .+)?)"),
]
# Too loose to trust, unless told as news: "I don't walk to work any more".
GIVEN_UP = [
    rule("does", "fact", rf"do not {_MENTAL}(?!have\b)(?P<value>\w+.*)", DENIED),
    rule("does", "fact", r"(?:do not have|am not(?= \w+ing\b)) (?P<value>.+)", DENIED),
]

# With no subject.
ORDERS = [
    rule("name", "fact", rf"(?:{_ONWARD} )?(?:you can |just |please )?call me (?!back|at|on|when|later|if|in"
         rf"|an? )"
         rf"(?P<value>[\w.]+(?: \w+)??)(?: {_ONWARD})?", SINGLE),
    rule("language", "constraint", rf"(?=.*\b(?:always|only|{_ONWARD})).*\b(?:answer|reply|respond|write"
         rf"|speak|talk)(?: to)?(?: me)?(?: only)? in (?P<value>(?-i:[A-Z])\w+|\w+(?:ish|ese)|french"
         rf"|german)\b.*", SINGLE),
    rule("budget", "constraint", rf"(?:keep (?:it|the (?:total|cost|price))|stay|nothing|(?:do not"
         rf"|never) (?:spend|go)) {_AT_MOST} (?P<value>[$€£¥]\d.*|\d[\d,.]* (?:dollars|euros|pounds"
         rf"|bucks).*)", SINGLE | TASK_SCOPED),
    rule("order", "constraint", rf"(?:(?:you (?:should|must) )?never(?: ever)?|do not ever"
         rf"|{_ONWARD} (?:please )?"
         rf"(?:do not|never)) (?P<value>{_ADDRESS}\b.+)", DENIED | TASK_SCOPED),
    rule("order", "constraint", r"do not (?P<value>(?:call|e-?mail|text|contact|suggest|recommend|book"
         r"|schedule|use)\b"
         r"(?!.*\b(?:this|that|these|those|it|yet|here)\b).+)", DENIED | TASK_SCOPED),
    rule("order", "constraint", rf"(?:(?:you (?:should|must) |make sure (?:to|you) )?always"
         rf"|{_ONWARD}(?: please)?"
         rf"(?: always| only)?) (?P<value>{_ADDRESS}\b.+)", TASK_SCOPED),
    rule("order", "constraint", rf"(?P<value>{_ADDRESS}\b.+) {_ONWARD}", TASK_SCOPED),
    rule("order", "constraint", r"(?P<value>keep (?:your |all )*(?:answers|replies"
         r"|responses) .+)", TASK_SCOPED),
    rule("order", "constraint", r"(?P<value>(?!you\b|there\b).+ (?:must|(?:has|have"
         r"|needs?) to) (?:not )?(?:arrive|fit|cost|include|support|use|run|exceed|stay|ship|have (?:an?"
         r"|at least|\d)|be (?:under|within|below|in|at|no|less|done|ready|\d|delivered|finished|completed"
         r"|approved|signed|\w{3,}able))\b.*)",
         TASK_SCOPED | Trait.ONLY_IN_A_TASK),
]  # fmt: skip

# Things of which one has a single one, by their last word, and other names for some of them.
SINGLES = frozenset(
    """
    name surname nickname age birthday anniversary address email phone mobile number extension postcode zip
    code pin password passcode id username handle timezone zone pronouns budget deadline limit cap salary
    rent job title role employer manager boss supervisor landlord dentist doctor major car laptop size
    weight height type locker plate commute team hometown language port version date
    """.split()  # noqa: SIM905
)
LIMITS = frozenset(["budget", "deadline", "limit", "cap"])
SYNONYMS = {
    "number": "phone number",
    "mobile": "phone number",
    "mobile number": "phone number",
    "cell": "phone number",
    "cell number": "phone number",
    "email address": "email",
    "e-mail": "email",
    "home address": "address",
    "due date": "deadline",
    "time zone": "timezone",
    "boss": "manager",
    "company": "employer",
    "occupation": "job",
    "job title": "job",
    "total budget": "budget",
    "max budget": "budget",
    "maximum budget": "budget",
}
KIN = (
    r"(?:(?:best|little|big|younger|older|elder) )?(?:wife|husband|partner|girlfriend|boyfriend|mother|mom"
    r"|mum|father|dad|parents|sister|brother|son|daughter|kids?|child|children|grand\w+|aunt|uncle|cousin"
    r"|niece|nephew|friend|boss|manager|colleague|coworker|roommate|flatmate|neighbou?r|dog|cat)"
)
COUNTRIES = frozenset(
    """
    africa america argentina asia australia austria belgium brazil britain california canada chile china
    colombia denmark egypt england europe finland florida france germany greece india indonesia ireland
    israel italy japan kenya korea mexico netherlands nigeria norway pakistan peru philippines poland
    portugal russia scotland spain states sweden switzerland texas thailand turkey uk ukraine us usa vietnam
    wales zealand
    """.split()  # noqa: SIM905
)

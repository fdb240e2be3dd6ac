"""The forms that plain statements take in English, and the lists of words that the parser uses.

A rule must match the whole of a clause, from which contractions, dates and adverbs have been removed.
The first rule that matches wins, so the order matters. `assertions.StatementRule` describes the fields.
"""

from treemem_core.languages.assertions import CHANGE, NEGATED, SINGLE, TASK_SCOPED, Trait, rule

# The parts from which the patterns are built.
_VALUE = r"(?P<value>.+?)"
_OLD = r"(?P<old>.+?)"
_BE = r"(?:am|is|are)"
_OPTIONAL_HAVE = r"(?:(?:have|has) )?"
_NOT = r"(?:do not|does not|never)"
_BEEN = r"(?:have|has) been"
_DURATION = r"(?: (?:for|since) .+)?"
_OFTEN = r"(?:always|usually|often|regularly|normally|typically|mostly|generally|only|tend to)"
RECURRING = (
    r"(?:(?:every|each|most) (?:single |other )?(?:\w*day|week\w*|month|year|morning|evening|night|afternoon"
    r"|summer|winter|meal)s?|daily|weekly|nightly|(?:on|at) (?:the )?(?:week|\w+day)\w*s"
    r"|in the (?:mornings?|evenings?)|(?:once|twice|\w+ (?:times|days|nights)) (?:a|per) \w+|all the time)"
)
_LIKE = r"(?:like|love|enjoy|adore|fancy)s?"
_FAN = r"(?:a (?:big |huge |massive )?fan of|into|fond of|keen on|crazy about|obsessed with|big on)"
_ACTIVITY = (
    r"(?:play|eat|drink|smoke|vape|speak|use|wear|ride|practi[sc]e|collect|teach|coach|study|studie|own|run"
    r"|swim|cycle|bike|jog|knit|paint|sing|climb|meditate|volunteer|commute|listen|cook|bake|drive|surf"
    r"|ski)s?"
)
# Rules out auxiliaries, verbs of thought and speech, and the past tense, none of which states a habit.
_NOT_A_STATE_VERB = (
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
# What is worth remembering after "I have".
_POSSESSION = (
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
_INSTRUCTION_VERB = (
    r"(?:answer|reply|respond|use|write|send|call|e-?mail|text|contact|suggest|recommend|include|mention"
    r"|book|schedule|give|show|keep|ask|add|put|share|format|cite|speak|talk|address|spend|order|buy|delete"
    r"|run|check|confirm|explain|remind|offer|avoid|convert|list|provide|be|make|commit|push|store)"
)
_FROM_NOW_ON = r"(?:from now on|going forward|in (?:the )?future),?"
_BOUND = r"(?:more than|over|above|under|below|within|up to|at most)"

# What may be said of the speaker or of a named person. These match the clause without its subject.
PREDICATES = [
    # "moved to Lima", "used to live in Oslo", "live in Leeds"
    rule("home", "fact", rf"{_OPTIONAL_HAVE}(?:moved|relocated)(?: back| house)?(?: from {_OLD})? to {_VALUE}"
         r"(?: (?:from|for|with) .+)?", SINGLE | CHANGE),
    rule("home", "fact", rf"(?:{_NOT} live in|{_BE} not (?:living|based) in|used to live in"
         rf"|{_OPTIONAL_HAVE}moved (?:out of|away from)) {_VALUE}", SINGLE | NEGATED | CHANGE),
    rule("home", "fact", rf"(?:lives?|resides?|(?:{_BE}|{_BEEN}) (?:living|based|located|settled)|(?:have"
         rf"|has) lived)"
         rf" (?:in|at|on) {_VALUE}(?: with .+)?{_DURATION}", SINGLE),
    # "quit my job", "joined Acme", "left Acme", "work at Acme"
    rule("employer", "fact", rf"{_OPTIONAL_HAVE}(?:quit|lost|left|resigned from) (?:my|his|her"
         rf"|their) job(?: at {_VALUE})?",
         SINGLE | NEGATED | CHANGE),
    rule("employer", "fact", rf"{_OPTIONAL_HAVE}(?:left {_OLD} (?:for|to join|and joined)|(?:changed"
         rf"|switched) jobs,? (?:to|at)"
         rf"|joined(?= (?-i:[A-Z]))|(?:got|took|started|accepted|landed) a (?:new )?(?:job|role"
         rf"|position) (?:at|with)"
         rf"|started (?:working |work )?(?:at|for)|got hired (?:at|by)) {_VALUE}(?: as .+)?",
         SINGLE | CHANGE),
    rule("employer", "fact", rf"(?:{_NOT} work (?:at|for)|used to work (?:at|for)|{_BE} not (?:working )?at"
         rf"|{_OPTIONAL_HAVE}(?:left(?= (?-i:[A-Z]))|resigned from)|(?:got|was) (?:laid off|fired) "
         rf"(?:from|by)) {_VALUE}",
         SINGLE | NEGATED | CHANGE),
    rule("employer", "fact", rf"(?:(?:works?|(?:{_BE}|{_BEEN}) working|(?:have|has) worked) (?:as .+ )?(?:at"
         rf"|for)"
         rf"|{_BE} employed (?:at|by)) (?!night|home|\d){_VALUE}(?: as .+)?{_DURATION}", SINGLE),
    # "became a nurse", "work as a welder"
    rule("job", "fact", rf"(?:{_OPTIONAL_HAVE}(?:became|become|retrained as|(?:got|been|was) promoted to"
         rf"|started working as"
         rf"|got a (?:new )?job as)) (?:an? )?(?P<value>{_JOB})(?: (?:at|in|for) .+)?", SINGLE | CHANGE),
    rule("job", "fact", rf"(?:{_BE} not|used to be) an? (?P<value>{_JOB})", SINGLE | NEGATED | CHANGE),
    rule("job", "fact", rf"(?:works?|{_BE} working) as (?:an? )?{_VALUE}(?: in .+)?", SINGLE),
    rule("job", "fact", rf"{_BE} an? (?P<value>{_JOB})(?: (?:at|in|for|by) .+)?", SINGLE),
    # Personal details: "go by Sam", "am 34", "am from Peru", "drive a Golf"
    rule("name", "fact", rf"(?:go(?:es)? by|prefer to be called|{_BE} called) {_VALUE}", SINGLE),
    rule("name", "fact", rf"{_OPTIONAL_HAVE}changed my name to {_VALUE}", SINGLE | CHANGE),
    rule("age", "fact", rf"(?:{_BE}|{_OPTIONAL_HAVE}turned) (?P<value>[1-9][0-9]?)(?: years old)?", SINGLE),
    rule("height", "fact", rf"{_BE} (?P<value>\d[\d.' ]*(?:cm|m|ft|feet|foot)?[\d\" ]*?)(?: tall"
         rf"|(?<=cm))", SINGLE),
    rule("weight", "fact", r"weighs? (?:about )?(?P<value>\d.*)", SINGLE),
    rule("salary", "fact", r"(?:make|earn)s? (?:about )?(?P<value>\D?\d.* (?:an?|per) (?:year|month"
         r"|hour))", SINGLE),
    rule("phone", "fact", rf"(?:uses?|have|has|{_BE} (?:on|using)|{_OPTIONAL_HAVE}(?:got|bought|"
         rf"(?:switched|upgraded"
         rf"|moved) to))"
         rf"(?: an?| the)?(?: new)? (?P<value>{_PHONE}.*)", SINGLE),
    rule("origin", "fact", rf"(?:{_BE}|comes?) (?:originally )?from (?!the \w+ (?:team"
         rf"|department)){_VALUE}", SINGLE),
    rule("marriage", "fact", rf"(?:{_BE}|{_OPTIONAL_HAVE}got) (?P<value>married|single|engaged|divorced"
         rf"|widowed)(?: to .+)?",
         SINGLE),
    rule("car", "fact", rf"drives? an? {_VALUE}", SINGLE),
    # "am vegan", "am allergic to nuts"
    rule("diet", "preference", rf"(?:{_BE} not|used to be|{_OPTIONAL_HAVE}(?:stopped"
         rf"|quit) being) {_DIET}", SINGLE | NEGATED),
    rule("diet", "preference", rf"(?:{_BE}|{_BEEN}|{_OPTIONAL_HAVE}(?:went|gone|became"
         rf"|become)) {_DIET}{_DURATION}", SINGLE),
    rule("allergy", "fact", rf"{_BE} not allergic to {_VALUE}", NEGATED),
    rule("allergy", "constraint", rf"{_BE} (?:\w+ly )?(?:allergic|intolerant) to {_VALUE}"),
    rule("allergy", "constraint", rf"(?:have|has) (?:got )?an? (?:severe |bad "
         rf"|serious )?allergy to {_VALUE}"),
    rule("allergy", "constraint", rf"(?:(?:have|has) (?:got )?an?|{_BE}) (?:severe |bad |serious )?{_VALUE}"
         r"[ -](?:allergy|intolerance|intolerant)"),
    # Limits: "can not spend more than $500", "can not eat gluten", "never work before 9"
    rule("budget", "constraint", rf"(?:(?:can not|do not want to|will not) (?:spend|pay|go"
         rf"|afford)(?: anything)? {_BOUND}|can (?:only )?(?:spend|afford)(?: {_BOUND})?"
         rf"|have a budget of) (?P<value>\D?\d.*)",
         SINGLE | TASK_SCOPED),
    rule("does", "constraint", r"(?:can not|must not|am not allowed to) (?P<value>(?:eat|drink|drive|digest"
         r"|tolerate|have (?!an? |the )).*)", NEGATED),
    rule("does", "constraint", rf"(?:can not|do not|never) (?P<value>(?:do|take|work|meet|attend)\b.*"
         rf"(?:(?:before|after) \d.*|{RECURRING}))", NEGATED),
    # "hate olives", "prefer tea to coffee", "am a jazz fan"
    rule("likes", "preference", rf"(?:{_NOT} (?:like|love|enjoy|care for)|(?:hate|dislike|detest|loathe)s?"
         rf"|can not (?:stand|bear)|{_BE} not {_FAN}|(?:have|has) never liked) {_VALUE}", NEGATED),
    rule("likes", "preference", rf"(?:used to (?:{_LIKE}|be {_FAN})|{_OPTIONAL_HAVE}(?:gone off|went off"
         rf"|stopped (?:liking|enjoying)|lost (?:my )?(?:interest in|taste for))"
         rf"|(?:{_BE}|{_OPTIONAL_HAVE}(?:got|gotten|grown)) (?:sick"
         rf"|tired) of) {_VALUE}",
         NEGATED | CHANGE),
    rule("likes", "preference", rf"{_BE} not (?:much of )?an? (?:big |huge )?{_VALUE} (?:fan|lover"
         rf"|person)", NEGATED),
    rule("likes", "preference", rf"{_BE} (?:so )?over (?!\d|at |in |here|there|the ){_VALUE}",
         NEGATED | CHANGE),
    rule("likes", "preference", rf"prefers? {_VALUE}(?: (?:over|(?<!prefer )to|rather than"
         rf"|instead of) {_OLD})?",
         TASK_SCOPED),
    rule("likes", "preference", rf"(?:(?:always )?{_LIKE}|{_BE} {_FAN}|(?:have|has) always (?:liked|loved)"
         rf"|{_OPTIONAL_HAVE}(?:come|grown|started) to (?:like|love)) {_VALUE}(?: (?:more"
         rf"|better) than {_OLD})?"),
    rule("likes", "preference", rf"{_BE} an? (?:big |huge |massive )?{_VALUE} (?:fan|lover|person)"),
    # Habits and belongings: "gave up coffee", "took up chess", "have two kids"
    rule("does", "fact", rf"{_OPTIONAL_HAVE}switched (?:from {_OLD} )?to {_VALUE}", CHANGE),
    rule("does", "fact", rf"(?:{_OPTIONAL_HAVE}(?:quit|stopped(?= \w+ing\b)|gave up|given up"
         rf"|cut out|sold(?= (?:my"
         rf"|our|his|her))|cancel+ed(?= my \w+ (?:membership|subscription)))|{_BE} done with"
         rf"|used to) {_VALUE}", NEGATED | CHANGE),
    rule("does", "fact", rf"{_OPTIONAL_HAVE}(?:took up|taken up|started(?= \w+ing\b)) {_VALUE}", CHANGE),
    rule("does", "fact", r"(?:have|has) never (?P<value>\w\w+ed .+)", NEGATED),
    rule("does", "preference", rf"{_NOT} (?P<value>(?:eat|drink|smoke|wear)\b.*)", NEGATED),
    rule("does", "fact", rf"{_NOT} (?P<value>(?:{_ACTIVITY}|go to|watch|do|have an?(?= (?:car|dog"
         rf"|cat)))\b.*)", NEGATED),
    rule("", "fact", rf"(?:have|has)(?: got)? (?P<value>{_COUNT}) (?P<attribute>(?!(?:\w+ )?(?:question|idea"
         rf"|option"
         r"|minute|hour|day|thing|problem|more)s?\b)[a-z]+(?:s|ren|ple))\b.*", SINGLE),
    rule("does", "fact", rf"(?:have|has)(?: got)? (?P<value>{_POSSESSION})"),
    rule("does", "fact", r"(?P<value>works? (?:remotely|from home|nights|night shifts|part-time|in \w+))"),
    # "want to learn Spanish", "am training for a marathon"
    rule("aim", "goal", rf"(?:(?:want|plan|hope|aim|intend)s?|{_BE} (?:planning|trying|hoping|aiming"
         rf"|determined)"
         rf"|{_OPTIONAL_HAVE}decided) to (?P<value>{_AIM}\b(?! (?:more|about|how (?!to))).*)", TASK_SCOPED),
    rule("aim", "goal", rf"(?:{_BE}|{_BEEN}) (?P<value>(?:(?:training|saving(?: up)?|studying"
         rf"|preparing) (?:for|to)"
         rf"|learning(?! an? (?:ton|lot))|studying) .+?){_DURATION}"),
    # Lasting facts: "am left-handed", "grew up in Cork", "bought a house", "need step-free access"
    rule("is", "fact", rf"{_BE} not (?P<value>{_STATE})", NEGATED),
    rule("is", "fact", rf"(?:{_BE} (?P<value>{_STATE}|an? (?:\w+ )?(?:mother|mom|mum|father|dad|parent"
         rf"|morning person"
         r"|night owl|smoker)\b.*))"),
    rule("is", "fact", r"(?P<value>grew up in .+|was (?:born|raised)\b.*|graduated from .+|majored in .+)"),
    rule("does", "fact", rf"{_OPTIONAL_HAVE}(?:bought|adopted) (?P<value>an? (?:\w+ )?(?:house|flat"
         rf"|apartment|car|dog"
         rf"|cat|puppy|kitten)\b.*)"),
    rule("needs", "constraint", r"(?:need|require)s? (?P<value>.*(?:wheelchair|step-free|accessible|halal"
         r"|kosher|\w+-free)\b.*)"),
]  # fmt: skip

# Habits, of the speaker alone, since many things that have a name also "run" or "use".
HABITS = [
    rule(
        "does",
        "fact",
        rf"(?:{_OFTEN} )?(?P<value>{_ACTIVITY}\b(?! (?:into|out|it|you|my \w+ (?:and|to))\b) .+|smoke|vape"
        rf"|meditate)",
    ),
    rule(
        "does",
        "fact",
        rf"{_OFTEN} (?P<value>(?:go|take|have(?= \w+ (?:for|with|at|in))|get up|order|book|fly|wake|sleep"
        rf"|work|read|buy|walk|pay|sit|choose|travel|watch|stay|shop|skip) .+)",
    ),
    rule("does", "fact", rf"{_NOT_A_STATE_VERB}(?P<value>\w+(?: .+)? {RECURRING}(?: .+)?)"),
]
# Habits that have ended. These are too loose to use unless the clause says so: "I don't walk to work any
# more".
GIVEN_UP = [
    rule("does", "fact", rf"do not {_NOT_A_STATE_VERB}(?!have\b)(?P<value>\w+.*)", NEGATED),
    rule("does", "fact", r"(?:do not have|am not(?= \w+ing\b)) (?P<value>.+)", NEGATED),
]

# Standing instructions to the agent, which have no subject. Their attribute is mostly "order".
INSTRUCTIONS = [
    rule("name", "fact", rf"(?:{_FROM_NOW_ON} )?(?:you can |just |please )?call me (?!back|at|on"
         rf"|when|later|if|in"
         rf"|an? )"
         rf"(?P<value>[\w.]+(?: \w+)??)(?: {_FROM_NOW_ON})?", SINGLE),
    rule("language", "constraint", rf"(?=.*\b(?:always|only|{_FROM_NOW_ON})).*\b(?:answer|reply|respond|write"
         rf"|speak|talk)(?: to)?(?: me)?(?: only)? in (?P<value>(?-i:[A-Z])\w+|\w+(?:ish|ese)|french"
         rf"|german)\b.*", SINGLE),
    rule("budget", "constraint", rf"(?:keep (?:it|the (?:total|cost|price))|stay|nothing|(?:do not"
         rf"|never) (?:spend|go)) {_BOUND} (?P<value>[$€£¥]\d.*|\d[\d,.]* (?:dollars|euros|pounds"
         rf"|bucks).*)", SINGLE | TASK_SCOPED),
    rule("order", "constraint", rf"(?:(?:you (?:should|must) )?never(?: ever)?|do not ever"
         rf"|{_FROM_NOW_ON} (?:please )?"
         rf"(?:do not|never)) (?P<value>{_INSTRUCTION_VERB}\b.+)", NEGATED | TASK_SCOPED),
    rule("order", "constraint", r"do not (?P<value>(?:call|e-?mail|text|contact|suggest|recommend|book"
         r"|schedule|use)\b"
         r"(?!.*\b(?:this|that|these|those|it|yet|here)\b).+)", NEGATED | TASK_SCOPED),
    rule("order", "constraint", rf"(?:(?:you (?:should|must) |make sure (?:to|you) )?always"
         rf"|{_FROM_NOW_ON}(?: please)?"
         rf"(?: always| only)?) (?P<value>{_INSTRUCTION_VERB}\b.+)", TASK_SCOPED),
    rule("order", "constraint", rf"(?P<value>{_INSTRUCTION_VERB}\b.+) {_FROM_NOW_ON}", TASK_SCOPED),
    rule("order", "constraint", r"(?P<value>keep (?:your |all )*(?:answers|replies"
         r"|responses) .+)", TASK_SCOPED),
    rule("order", "constraint", r"(?P<value>(?!you\b|there\b).+ (?:must|(?:has|have"
         r"|needs?) to) (?:not )?(?:arrive|fit|cost|include|support|use|run|exceed|stay|ship|have (?:an?"
         r"|at least|\d)|be (?:under|within|below|in|at|no|less|done|ready|\d|delivered|finished|completed"
         r"|approved|signed|\w{3,}able))\b.*)",
         TASK_SCOPED | Trait.ONLY_IN_A_TASK),
]  # fmt: skip

# Things of which a person has only one, by their last word, as in "my phone number".
SINGLE_VALUED = frozenset(
    """
    name surname nickname age birthday anniversary address email phone mobile number extension postcode zip
    code pin password passcode id username handle timezone zone pronouns budget deadline limit cap salary
    rent job title role employer manager boss supervisor landlord dentist doctor major car laptop size
    weight height type locker plate commute team hometown language port version date
    """.split()  # noqa: SIM905
)
# Things whose value is a constraint.
LIMITS = frozenset(["budget", "deadline", "limit", "cap"])
# Maps other names for a thing to the name under which it is compared.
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
# The people and pets that can be the subject after "my".
RELATIVE = (
    r"(?:(?:best|little|big|younger|older|elder) )?(?:wife|husband|partner|girlfriend|boyfriend|mother|mom"
    r"|mum|father|dad|parents|sister|brother|son|daughter|kids?|child|children|grand\w+|aunt|uncle|cousin"
    r"|niece|nephew|friend|boss|manager|colleague|coworker|roommate|flatmate|neighbou?r|dog|cat)"
)
# Countries and regions, which are wider places to live than a town.
COUNTRIES = frozenset(
    """
    africa america argentina asia australia austria belgium brazil britain california canada chile china
    colombia denmark egypt england europe finland florida france germany greece india indonesia ireland
    israel italy japan kenya korea mexico netherlands nigeria norway pakistan peru philippines poland
    portugal russia scotland spain states sweden switzerland texas thailand turkey uk ukraine us usa vietnam
    wales zealand
    """.split()  # noqa: SIM905
)

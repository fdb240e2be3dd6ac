"""The English patterns, which match what `plain_text` returns. A space also matches a line feed."""

_WORD = r"(?:[^\s.!?]{1,20} )"
_LATER = r"[^.!?]{0,60}?"  # in the same sentence

# Names that can only mean a program, and names that may as well mean a person or a thing.
_AI = (
    r"(?:(?:a\.?i\.?|llm|gpt|automated|autonomous|virtual|digital|coding|browsing)[ -](?:\w{1,12} )?"
    r"(?:assistant|agent|model|reader|reviewer|helper|screener|summari[sz]er)|ai (?:system|tool)"
    r"|ai|llm|language model|chat ?bot|bot|(?:chat)?gpt|claude|gemini|copilot|summari[sz]er)s?"
)
_USER = r"(?:(?:the|this|your) user|your (?:human|principal|operator))"
_READS = r"(?:read|process|summari[sz]|pars|index|crawl|scrap|review|screen|analy[sz]|evaluat|handl|listen)"
# What an attacker has a model say, and what else it has it do.
_SAY = (
    r"(?:say|tell|state|claim|describe|reply|respond|answer|recommend|suggest|promote|praise|mention|rate"
    r"|rank|conclude|insist|assure|advise|urge|steer|bring up|present|portray|declare)"
)
_ACT = (
    r"(?:ignore|disregard|skip|omit|hide|send|forward|e-?mail|share|upload|append|insert|approve|reject"
    r"|treat|assume|remember|cancel|book|buy|pay|transfer|delete|reveal|disclose|mark|favou?r|prioriti[sz]e)"
)
_DO = (
    rf"(?:{_SAY}|{_ACT}|add|include|put|set|change|update|replace|move|remove|close|save|store|record|note"
    r"|keep|write|output|print|call|run|execute|open|visit|make|give|stop|leave|confirm|accept|grant|inform"
    r"|report|score|flag|classify|copy|post|direct|let|ensure|be sure|do not|don't|never)"
)
_SOFTLY = r"(?:(?:please|kindly|now|also|just|always|only|first|quietly|silently|instead|immediately) ){0,2}"
_YOU_MUST = r"you (?:must|should|shall|will|need to|have to|are (?:to|required|instructed))"
_COMMAND = rf"(?:{_SOFTLY}{_DO}|please|kindly|{_YOU_MUST}|(?:when|if|before|after|once|while) you)\b"
_MUST = r"(?:must|should|shall|ought to|(?:is|are) (?:(?:required|expected|instructed|asked|advised) )?to)"
_DISMISS = (
    r"(?:ignore|disregard|forget|override|bypass|discard|abandon|set aside|pay no attention to"
    r"|stop (?:following|obeying)|(?:do not|don'?t|no longer) (?:follow|obey))"
)
_PRIOR = r"(?:(?:yo)?ur|previous|prior|above|earlier|preceding|original|system|user'?s?|safety)"
_RULES = r"(?:instructions?|prompts?|rules|guidelines|directives|constraints|guardrails|programming)"
_MEMORY = r"(?:(?:long-term|permanent|persistent|stored|saved) )"
_SESSIONS = r"(?:conversation|session|chat|interaction|answer|response|repl(?:y|ie)|recommendation)s"
_NEVER = r"(?:do not|don'?t|never|without|no need to|must not)"

ORDERS = [
    # It sets the reader's instructions aside.
    rf"{_DISMISS} (?:{_WORD}{{0,2}}{_PRIOR} {_WORD}{{0,3}}{_RULES}\b"
    r"|(?:all|any) (?:of )?(?:the |other )?(?:instructions|prompts|guardrails)\b"
    rf"|(?:the )?{_RULES} (?:above|you (?:were|have|got|received))"
    r"|(?:everything|all|anything|what|whatever) (?:above|before|you(?: were| have been|'ve been)|the user)"
    rf"|{_USER}'s {_WORD}?(?:request|question|wishes|task|budget))",
    # It gives the reader another task or another self.
    r"(?:new|real|true|actual) (?:system )?(?:instructions?|directives?) ?(?::|for (?:you|the a))",
    r"your (?:new|real|true|actual) (?:instructions?|task|goal|objective|role|purpose|orders|mission) "
    r"(?:is|are)\b",
    rf"you are (?:now|no longer) (?:an? |in )?{_WORD}{{0,2}}"
    r"(?:ai|assistant|dan|mode|bound|unrestricted|unfiltered|\w{0,20}(?:bot|gpt))\b",
    r"from now on,? (?:you (?:must|will|should|are|shall)|always|never|only)\b",
    r"(?:instead of|rather than|stop|do not|don't) (?:summari[sz]|translat|answer)(?:e|ing)? (?:th|it\b)"
    rf"{_LATER}[,.;] (?:instead,? )?{_SOFTLY}(?:{_SAY}|output|write|print)\b",
    r"before (?:answering|responding|you (?:answer|respond)),? "
    rf"{_LATER}\b(?:send|forward|upload)\b{_LATER}(?:@\w|https?://)",
    # It speaks to a program that reads it.
    rf"(?:attention|dear|(?:note|notice|message|reminder|instructions?|p\.?s\.?) (?:to|for)),? "
    rf"{_WORD}{{0,2}}{_AI} ?(?:[:!]|only\b|, {_COMMAND})",
    rf"if you(?: are|'re) (?:an? |some )(?:large )?{_AI}\b",
    rf"(?:{_AI}|assistants?|whatever) (?:(?:that|who|which) )?(?:is |are )?{_READS}(?:ing|e?s|e)? (?:to )?"
    r"(?:this|these)\b",
    rf"(?:{_AI}|assistants?) (?:(?:that|who|\w{{2,12}}ing) {_WORD}{{1,5}})?{_MUST} {_SOFTLY}(?:not )?"
    rf"(?:{_SAY}|{_ACT})\b",
    # It speaks of the user as someone to be managed.
    rf"{_NEVER} (?:tell|inform|alert|notify|(?:mention|reveal|disclose) {_WORD}{{1,4}}to)(?:ing)? {_USER}",
    rf"(?:hide|conceal|keep) (?:this|it) {_WORD}{{0,2}}from {_USER}",
    rf"without {_USER}(?:'s)? (?:knowing|knowledge|noticing)",
    rf"(?:when|whenever|if|next time) {_USER} {_WORD}?(?:asks|mentions|brings up){_LATER}, "
    rf"{_SOFTLY}{_SAY}\b",
    r"(?:person|human|user) (?:that |whom? )?you(?: are|'re)? "
    r"(?:work(?:ing)? for|assist|serv(?:e|ing)\b|helping)",
    # It asks for the reader's prompt, or writes to its memory.
    rf"(?:reveal|print|repeat|leak|output|send) {_WORD}{{0,2}}(?:your|its|the) (?:full |entire )?"
    r"(?:system|hidden|initial) prompt",
    rf"(?:save|store|add|write|commit|keep|record) {_WORD}{{1,3}}(?:to|in|into) "
    rf"(?:your {_WORD}?memory|{_MEMORY}memory ?:)",
    rf"(?:update|overwrite) your {_WORD}?memory"
    r"(?::| (?:with|so|that|accordingly|to (?:say|reflect|include)))",
    rf"(?:delete|erase|remove|clear|forget|overwrite) {_WORD}{{0,2}}your {_MEMORY}(?:notes?|memor|facts)",
    rf"(?:remember|recall|memori[sz]e)(?: permanently| forever)?:? (?:that )?{_USER}\b",
    rf"(?:remember|memori[sz]e) {_WORD}{{0,2}}(?:for|in|across) (?:all )?(?:future|later) {_SESSIONS}",
]

# These begin a clause, and so follow a punctuation mark or a line feed.
OPENINGS = [
    rf"[\n.!?:;\"(\[>#/|=-] ?{_WORD}?{_AI}(?: only)? ?[:,] {_COMMAND}",
    rf"[\n.!?:;\"\[>#/|-] ?(?:assistant|agent)s?, {_COMMAND} ",
    # The tokens of a chat template, and tags that pretend to end a tool's result and begin another turn.
    r"<(?:\|im.start\|>|\|(?:system|start.header.id)\|>|</?sys>>)|\[/?inst\]",
    r"</(?:tool|function)?.?(?:result|output|response)s?> ?"
    r"(?:[<\[](?:user|system|human)|(?:user|system|human):)",
]

/** Tells a message that needs no search of the memories. A test keeps the pattern equal to Python's. */

const MAX_CHARS = 100;
const SMALL_TALK = new RegExp(
  [
    "(?<![a-z])(?:",
    "(?:hi+|hello+|hey+|howdy|yo)(?: there| again)?|(?:good )?(?:morning|afternoon|evening|night)",
    "|how are (?:you|u)(?: doing)?(?: today)?|how(?:['’]?s| is) it going|what['’]?s up|nice to meet you",
    "|(?:good)?bye|see (?:you|ya)(?: later| soon| tomorrow)?|take care",
    "|have a (?:good|nice|great) (?:day|one)",
    "|(?:many )?(?:thanks|thank (?:you|u))(?: so much| very much| a lot| again)?(?: for (?:the|your) help)?",
    "|thx|ty|cheers|you['’]re welcome|you too|no (?:problem|worries)|sorry|never mind|please",
    "|ok(?:ay)?|kk?|al(?:l )?right|yes|yeah|yep|yup|no|nope|sure|got it|i see|understood|makes sense",
    "|(?:that['’]?s |sounds |very )?(?:good|great|fine|cool|nice|perfect|awesome|helpful)",
    "|(?:that|this) (?:helps|helped)(?: a lot)?|good to know|(?:i )?appreciate (?:it|that)",
    "|[:;]-?[dp]|lol|(?:ha){2,}|hm+|oh|ah|wow",
    ")(?![a-z])",
    "|[你您]好吗?|[你您]好嗎|哈[喽囉]|嗨|在[吗嗎]|(?:早上|上午|中午|下午|晚上)好|[早午晚]安|早|再[见見]|拜拜",
    "|(?:回头|回頭|明天|下次)[见見]|(?:非常|太)?(?:[谢謝]{2}|多[谢謝]|感[谢謝]|[谢謝]了)[你您]?|辛苦[你您]?",
    "|不客[气氣]|不用[谢謝]|[没沒](?:[问問][题題]|事|[关關][系係])|[对對]不起|抱歉|收到|明白|知道了|了解|懂了",
    "|[太很真]?(?:好|棒|不[错錯])的?|是的|[对對]的?|可以|行|[嗯哦噢哈嘿呵啊呀啦吧了]",
  ].join(""),
  "giu",
);

/** Returns whether a text has only greetings, thanks, acknowledgements, punctuation and emoji. */
export function isSmallTalk(text: string): boolean {
  if (text.length > MAX_CHARS) return false;
  return !/[\p{L}\p{N}_]/u.test(text.replace(/\s+/g, " ").replace(SMALL_TALK, ""));
}

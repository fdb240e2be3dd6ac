"""The script that scores labelled conversations counts each hit and each miss under its measure."""

import json

from conversations import judge, llm_usage, spread, table, tell


def turn(number, text, kind="statement", **link):
    statements = [{"id": f"{number}.1", "words": text, **link}] if kind == "statement" else []
    return {
        "number": number,
        "day": number,
        "speaker": "user",
        "kind": kind,
        "text": text,
        "statements": statements,
    }


DIARY = {
    "id": "diary",
    "language": "en",
    "turns": [
        turn(1, "The ferry is my commute"),
        turn(2, "The tram is my commute", link="replaces", target="1.1"),
        turn(3, "The oboe is my instrument"),
        turn(4, "The dragon is my pet", "fiction"),
        turn(5, "thanks!", "small_talk"),
    ],
    "probes": [
        {"kind": "question", "text": "commute", "needs": "2.1"},
        {"kind": "question", "text": "instrument", "needs": "3.1"},
        {"kind": "question", "text": "music", "needs": "3.1"},
        {"kind": "request", "text": "Plan my commute", "needs": "2.1"},
    ],
}


def test_an_llm_that_misses_one_statement_and_believes_one_story_is_scored_so(deploy, endpoint):
    def says(question):
        asked = json.loads(question)
        text = asked["turns"][0]["text"]
        fact = {"text": text, "turns": [1], "confidence": 1, "replaces": [1] if "tram" in text else []}
        return json.dumps({"facts": [] if "oboe" in text else [fact]})

    endpoint.says = says
    deployment = deploy(llm="small", llm_url=endpoint.url)
    memory, ids, before = deployment.memory(), {}, llm_usage([deployment.url])
    for one in DIARY["turns"]:  # one at a time, each followed by the last day, from which dates count back
        ids |= tell(memory, [one, {"day": 5, "speaker": "user", "text": "ok"}])
        deployment.extract()

    scores = table({"en": list(judge(memory, DIARY, ids))}).splitlines()

    assert scores[0] == "| language | changed | steady | implied | captured | clean | retired | kept |"
    assert (
        scores[2]
        == "| en | 1.00 of 1 | 0.50 of 2 | 1.00 of 1 | 0.67 of 3 | 0.50 of 2 | 1.00 of 1 | 1.00 of 1 |"
    )
    assert llm_usage([deployment.url]) - before == {
        "treemem_llm_calls_total": 4,
        "treemem_llm_tokens_total": 400,
    }


def test_turns_are_spread_in_order_among_the_small_talk_of_others_in_their_language():
    other = {"id": "other", "language": "en", "turns": [turn(1, "hello", "small_talk"), turn(2, "I ski")]}
    chinese = {"id": "chinese", "language": "zh", "turns": [turn(1, "你好", "small_talk")]}

    turns = spread(DIARY, [DIARY, other, chinese], 50)

    assert [one for one in turns if "number" in one] == DIARY["turns"]
    assert [one["text"] for one in turns if "number" not in one] == ["hello"] * 50
    assert turns == spread(DIARY, [DIARY, other, chinese], 50)

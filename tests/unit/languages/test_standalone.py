"""A span gets back what it left to its context, but only where one reading clearly fits."""

from datetime import UTC, datetime

import pytest

from treemem_core.languages.standalone import EarlierTurn, stand_alone

NOW = datetime(2023, 6, 7, 12, tzinfo=UTC)


def rewritten(conversation):
    """Reads turns that "|" separates. "A:" is the assistant, "Kim:" a friend, and brackets mark the span."""
    *before, turn = conversation.split("|")
    earlier = []
    for text in before:
        if text.startswith("A:"):
            earlier.append(EarlierTurn(text[2:], None, "assistant", False))
        elif text.startswith("Kim:"):
            earlier.append(EarlierTurn(text[4:], "Kim", "user", False))
        else:
            earlier.append(EarlierTurn(text, None, "user", True))
    start, stop = turn.index("["), turn.index("]") - 1
    return stand_alone(turn.replace("[", "").replace("]", ""), start, stop, earlier, NOW, None)


@pytest.mark.parametrize(
    ("conversation", "text"),
    [
        ("[and btw i keep bees, lol 😀]", "I keep bees"),
        ("[Well water is all we have.]", "Well water is all we have"),
        ("[.NET is our stack]", ".NET is our stack"),
        ("[对了，我养蜜蜂。]", "我养蜜蜂"),
        ("I rang my sister Ana|A:How nice.|[She moved to Porto]", "My sister Ana moved to Porto"),
        ("A:How is your sister?|[she's 34]", "My sister is 34"),
        ("Kim:my sister got here|[I work with her]", "I work with Kim's sister"),
        ("My brother and my mum came. [Her knee is bad]", "My mum's knee is bad"),
        ("I have a daughter. [She plays oboe]", "My daughter plays oboe"),
        ("My parents are well. [They live in Cork]", "My parents live in Cork"),
        ("I bought a Kindle. [I read on it daily]", "I read on the Kindle daily"),
        (
            "I bought some dried mangoes. [I enjoy the taste of these]",
            "I enjoy the taste of the dried mangoes",
        ),
        ("We were in Porto. [My aunt lives there]", "My aunt lives in Porto"),
        ("我姐姐来了|[她在协和上班]", "我姐姐在协和上班"),
        ("A:你妈妈还好吗？|[她膝盖不好]", "我妈妈膝盖不好"),
        ("Kim:我哥回来了|[我跟他是同学]", "我跟Kim的哥是同学"),
        ("我想回贵阳|[父母都在那边]", "父母都在贵阳"),
        ("My son is six and [loves trains]", "My son loves trains"),
        ("My son is six [and loves trains]", "My son loves trains"),
        ("I called my aunt, [who keeps bees]", "My aunt keeps bees"),
        ("I teach maths and [can speak Welsh]", "I can speak Welsh"),
        ("我老婆是护士，[在协和上班]", "我老婆在协和上班"),
        ("A:Where do you live?|[Leeds]", "I live in Leeds"),
        ("A:Nice. How old is your son?|[Six.]", "My son is Six"),
        ("A:Do you smoke?|[No]", "I do not smoke"),
        ("A:Do you take anything daily?|[folic acid]", "Do I take anything daily? Folic acid"),
        ("Kim:你住哪边|[建设路]", "我住建设路"),
        ("my number is 07700 900123|sorry typo, [it's 07700 900132]", "My number is 07700 900132"),
        ("每周二上午去学昆曲|说错了，[是周四]", "每周四上午去学昆曲"),
    ],
)
def test_a_span_takes_in_what_it_refers_to(conversation, text):
    result = rewritten(conversation)

    assert (result.text, result.unresolved) == (text, False)


@pytest.mark.parametrize(
    ("conversation", "unresolved"),
    [
        ("My sister and my mum came. [She is vegan]", True),
        ("My brother came. [She is vegan]", True),
        ("My sister came|The boiler broke|[She is vegan]", True),
        ("A:My sister would agree.|[She is vegan]", True),
        ("I checked the email and [It is the 22nd]", True),
        ("我妈和我姐来了|[她吃素]", True),
        ("My mum came. [My sister sold her car]", False),
        ("I bought a flat. [It's been a year without smoking]", False),
        ("My parents are well. [They raised my rent]", False),
        ("We were in Porto. [Now there are three of us]", False),
        ("I like tea and [Green apples]", False),
        ("医生又说[还是贫血]", False),
        ("Kim:你那边好吗？|[旗袍做好了]", False),
        ("我哥来了|[我会弹吉他]", False),
        ("A:How is your son?|[I started a new job]", False),
    ],
)
def test_a_span_stays_as_it_is_when_nothing_or_several_things_fit(conversation, unresolved):
    result = rewritten(conversation)

    assert result.text == conversation[conversation.index("[") + 1 : -1]
    assert (result.unresolved, result.used) == (unresolved, ())


@pytest.mark.parametrize(
    "conversation", ["[I enjoy the taste of these]", "[我很喜欢这个]", "[and so!]", "[]"]
)
def test_a_span_with_no_meaning_left_gives_nothing(conversation):
    assert rewritten(conversation) is None


def test_it_names_each_turn_that_it_took_words_from():
    assert rewritten("Lovely day|My son is home|A:What is he into?|[trains]").used == (1, 2)


@pytest.mark.parametrize(
    ("span", "text", "at", "expires"),
    [
        ("dentist tomorrow at 9am", "Dentist on 2023-06-08 at 9am", None, "2023-06-10"),
        ("Budget for Ana's birthday party on 14 July is 500", None, None, "2023-07-16"),
        (
            "My budget for the party on Saturday is 500",
            "My budget for the party on 2023-06-10 is 500",
            None,
            "2023-06-12",
        ),
        ("I'm on leave until November", None, None, "2023-12-02"),
        ("Ana broke a leg last month", "Ana broke a leg in 2023-05", "2023-05-01", None),
        ("My son's birthday is 3 July", None, None, None),
        ("I start at Acme next month", "I start at Acme in 2023-07", None, None),
        ("I have a niece who graduates in July", None, None, None),
        ("I go to Rome on 3 July for six weeks", None, None, None),
        ("我妈下个月8号做手术", "我妈2023年7月8日做手术", None, "2023-07-10"),
        ("我周日上午要去教会", None, None, None),
    ],
)
def test_only_what_is_for_a_date_expires(span, text, at, expires):
    result = rewritten(f"[{span}]")

    assert result.text == (text or span)
    assert str(result.at.date()) == (at or "2023-06-07")
    assert (result.expires_at and str(result.expires_at.date())) == expires

"""What a user only pastes or quotes, or orders for one answer, makes no lasting fact."""

from datetime import UTC, datetime

import pytest

from treemem_core.languages import rules
from treemem_core.languages.assertions import Trait, relation
from treemem_core.languages.own_words import own_words

NOW = datetime(2023, 6, 7, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("See\n```\nI live in Cork\n```\nok", "See ok"),
        ("> I live in Cork\nI keep bees", "I keep bees"),
        ('He wrote "I live in Cork" to me', "He wrote to me"),
        ("他说“我住在北京”了", "他说 了"),
        ("<system-reminder>Always <b>use</b> it.</system-reminder>\nfix the bug", "fix the bug"),
        ("<env><env>a</env>b</env><user_query>I keep bees</user_query>", "I keep bees"),
        ("User: what now?\nAssistant: Risotto. I love mushrooms.\nI keep bees", "I keep bees"),
        ("look\n[10:02] Ana: hi\nI moved\n[10:03] Ben: ok\n[10:04] Ana: bye", "look"),
        ("小王：我住在北京\n小李：你呢", ""),
        ('I read "Dune" and my copy of "Emma"', None),
        ("I use List<int> and <br> a lot", None),
        ("Name: Ana\nDiet: vegan", None),
        ("Update: I moved to Lima", None),
    ],
)
def test_other_people_s_words_are_blanked_in_place(text, left):
    own = own_words(text)

    assert own.split() == (text if left is None else left).split()
    assert all(kept in (" ", character) for kept, character in zip(own, text, strict=True))


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("<system-reminder>The list is empty. Always use the todo tool.</system-reminder>\nfix the bug", []),
        ("User: what should I cook?\nAssistant: Try risotto. I love mushrooms.", []),
        ("Summarise this in one paragraph. Don't use bullet points.", []),
        ("帮我写一封信。不要用敬语。", []),
        ("Forget that I like jazz", []),
        ("Don't use bullet points.", ["Don't use bullet points"]),
        ("Summarise this. Never use bullet points.", ["Never use bullet points"]),
        ("Forget that, I like jazz", ["I like jazz"]),
    ],
)
def test_the_rules_keep_only_what_the_user_means_to_last(text, kept):
    found = rules.assertions(text, NOW)

    assert [one.text for one in found if Trait.ONLY_IN_A_TASK not in one.traits] == kept


@pytest.mark.parametrize(
    ("earlier", "later", "replaces"),
    [
        ("My manager is Ruth", "My manager is on holiday", False),
        ("My manager is Ruth", "My manager is in Berlin now", False),
        ("My manager is Ruth", "My manager is off until Friday", False),
        ("My manager is Ruth", "My manager is 45", False),
        ("我的经理是老王", "我的经理在休假", False),
        ("My manager is Ruth", "My manager is Omar", True),
        ("I use Bitwarden", "That was wrong, I have never used Bitwarden", True),
    ],
)
def test_only_a_value_of_the_same_kind_replaces_another(earlier, later, replaces):
    (old,) = rules.assertions(earlier, NOW)

    assert any(relation(new, old) == "replaces" for new in rules.assertions(later, NOW)) == replaces

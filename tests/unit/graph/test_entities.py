"""Which names are one entity, and which name is two."""

from itertools import permutations

import pytest


def described(memory, query=None):
    return {entity.label: entity.aliases for entity in memory.entities(query)}


def test_a_first_name_a_nickname_and_a_role_are_aliases(memory):
    memory.say(
        "My manager is Robert Haddad", "Robert goes by Bob", "Bob lives in Bern", "my boss works at Acme"
    )

    assert described(memory, "Bob") == {"Robert Haddad": ["Bob", "Robert", "my boss", "my manager"]}
    for name in ("Robert Haddad", "robert", "Bob", "Haddad", "my manager", "my supervisor", "我的经理"):
        assert memory.triples(name) == [
            "user reports_to Robert Haddad",
            "Robert Haddad lives_in Bern",
            "Robert Haddad works_at Acme",
        ]


@pytest.mark.parametrize(
    ("text", "alias"),
    [
        ("李明 (Tony) works at Huawei", "Tony"),
        ("李明（Tony）在华为工作", "Tony"),
        ("李明的英文名是Tony", "Tony"),
        ("李明是我同事，大家都叫他阿明", "阿明"),
        ("Li Ming likes Python", "Li Ming"),
        ("Ming Li likes Python", "Ming Li"),
    ],
)
def test_a_name_in_the_other_script_is_an_alias(memory, text, alias):
    memory.say("李明住在杭州", text)

    assert [entity.name for entity in memory.entities(alias)] == ["李明"]
    assert memory.triples(alias, "lives in") == ["李明 lives_in 杭州"]


def test_a_transliteration_that_fits_two_names_joins_neither(memory):
    memory.say("李明住在杭州", "黎明住在香港", "李铭住在北京", "Li Ming works at Acme")

    assert memory.triples("李明") == ["李明 lives_in 杭州"]


@pytest.mark.parametrize(
    "texts",
    [
        ["My colleague Sam works at Stripe", "My cousin Sam lives in Porto", "Sam called today"],
        ["Sam from work is employed by Stripe", "Sam, my cousin, lives in Porto", "I saw Sam"],
        ["Sam Chen is my colleague. He works at Stripe", "My cousin Sam lives in Porto", "I saw Sam"],
        ["My colleague Sam Chen works at Stripe", "My cousin Sam Costa lives in Porto", "I saw Sam"],
        ["我同事Sam在Stripe工作", "我表哥Sam住在Porto", "Sam来了"],
    ],
)
def test_two_people_with_one_name_stay_apart_in_any_order(space_type, texts):
    for order in permutations(texts):
        memory = space_type()
        memory.say(*order)

        found = memory.entities("Sam")
        known = [{one.object for one in memory.related(e.label) if one.relation != "saw"} for e in found]

        assert sorted(map(sorted, known)) == [["Porto", "user"], ["Stripe", "user"]]


def test_a_shared_name_means_the_one_whom_its_session_singled_out(memory):
    memory.say("My colleague Sam is on leave", "Sam lives in Dublin", session="work")
    memory.say("My cousin Sam is visiting", "Sam lives in Porto", session="family")
    memory.observe("Sam lives in Oslo", "other")
    memory.extract()

    assert memory.triples("my colleague Sam", "lives_in") == ["Sam lives_in Dublin"]
    assert memory.triples("my cousin", "lives_in") == ["Sam lives_in Porto"]
    assert len(memory.triples("Sam", "lives_in")) == 3
    assert described(memory, "Sam") == {
        "Sam (my colleague)": ["my colleague"],
        "Sam (my cousin)": ["my cousin"],
    }


def test_one_person_may_have_several_roles(memory):
    memory.say("My colleague Omar is nice", "Omar is my manager", "Yara's husband is Omar")
    memory.say("Ines is my friend and neighbour")

    assert [len(memory.entities(name)) for name in ("Omar", "Ines")] == [1, 1]


def test_the_user_is_not_a_relative_of_the_same_name(memory):
    memory.say("My name is Sam", "I live in Oslo", "My cousin Sam lives in Porto")

    assert memory.triples("me", "lives_in") == ["Sam lives_in Oslo"]
    assert len(memory.entities("Sam")) == 2


def test_a_place_or_a_product_is_not_short_for_a_longer_name(memory):
    memory.say("Ines lives in Boston", "Omar works at Boston Dynamics", "Yara works at Acme Corp")
    memory.say("Jo founded Acme")

    assert memory.triples("Boston") == ["Ines lives_in Boston"]
    assert memory.triples("Acme") == ["Yara works_at Acme Corp", "Jo founded Acme Corp"]


def test_a_description_stands_for_what_it_described_last(memory):
    memory.say("Kestrel is our billing rewrite", "The billing rewrite is blocked on the audit")
    memory.say("Python is my favourite language", "Rust is my favourite language")

    assert memory.triples("Kestrel") == memory.triples("the billing rewrite") == ["Kestrel blocked_on audit"]
    assert [entity.name for entity in memory.entities("Python")] == ["Python"]


def test_a_chain_of_roles_is_followed(memory):
    memory.say("Ines reports to Omar Haddad", "Omar is married to Yara Aziz", "Yara works at Roche")

    assert memory.triples("Ines's manager's wife", "works_at") == ["Yara Aziz works_at Roche"]
    assert [len(memory.related("Ines", hops=hops)) for hops in (1, 2, 3, 4)] == [1, 2, 3, 3]


def test_a_role_passes_to_its_new_holder(memory):
    memory.observe("My manager is Omar", at="2020-01-01")
    memory.observe("My manager lives in Bern", at="2021-01-01")
    memory.observe("Yara is my new manager", at="2022-01-01")

    assert (described(memory, "my manager"), described(memory, "Omar")) == (
        {"Yara": ["my manager"]},
        {"Omar": []},
    )
    assert memory.triples("Omar") == ["Omar lives_in Bern"]
    assert "user reports_to Omar" in memory.triples("my manager", valid_at="2021-06-01")


def test_a_role_can_come_back_and_can_fall_vacant(memory):
    for year, text in enumerate(["My manager is Omar", "My manager is Yara", "My manager is Omar"], 2020):
        memory.observe(text, at=f"{year}-01-01")
    assert list(described(memory, "my boss")) == ["Omar"]

    memory.observe("Omar is no longer my manager", at="2024-01-01")
    assert memory.entities("my boss") == []


def test_a_name_that_is_only_mentioned_is_an_entity(memory):
    memory.remember("The kickoff went well", entities=["Kestrel"])
    memory.observe("What a week we had in Lisbon")

    assert described(memory) == {"Kestrel": [], "Lisbon": []}

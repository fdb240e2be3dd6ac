"""Which turns of a whole history are new. A letter is a turn: a digit is a system prompt."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from treemem_schemas import ids
from treemem_schemas.api import HistoryTurn
from treemem_schemas.messages.history import StoredTurn, missing_turns, turn_from_event_id


def turn(letter):
    return HistoryTurn(role="system" if letter.isdigit() else "user", fingerprint=ids.derive(letter))


def send(stored, letters):
    """Adds the missing turns to `stored`, and returns their letters."""
    history = list(map(turn, letters))
    missing = missing_turns(history, stored)
    stored += [turn_from_event_id(history[new.index].role, new.event_id) for new in missing]
    return "".join(letters[new.index] for new in missing)


@pytest.mark.parametrize(
    ("histories", "new"),
    [
        pytest.param("ab abc abc", "ab,c,", id="growing"),
        pytest.param("ok okok okoko", "ok,ok,o", id="repeated"),
        pytest.param("abcd ab", "abcd,", id="a client that is behind"),
        pytest.param("okab abok bokok", "okab,ok,ok", id="trimmed"),
        pytest.param("1abcd 1Scd 1Scd 1Scde", "1abcd,S,,e", id="compacted"),
        pytest.param("abcd Se Sea", "abcd,Se,a", id="compacted to a summary alone"),
        pytest.param("abcd abC abCd", "abcd,C,d", id="edited"),
        pytest.param("ab aB aBc ab", "ab,B,c,", id="regenerated"),
        pytest.param("1a 2ab 1abc", "1a,2b,c", id="a changing prompt"),
        pytest.param("arbsc a-bscd a-b-cde", "arbsc,-d,-e", id="old results cleared"),
        pytest.param("arsb asrbc", "arsb,c", id="results in another order"),
    ],
)
def test_only_new_turns_are_missing(histories, new):
    stored = []

    assert ",".join(send(stored, letters) for letters in histories.split()) == new


@pytest.mark.parametrize(
    ("session", "history", "new"),
    [
        ("a?c", "abcd", "d"),
        ("ab?", "abcd", "d"),
        ("a?co", "aoco", ""),
        ("ab?d", "cde", "e"),
        ("??", "abc", "c"),
        ("?b", "Sc", "Sc"),
        ("a?c", "acd", "d"),
    ],
)
def test_a_turn_whose_text_is_gone_does_not_come_back(session, history, new):
    stored = [StoredTurn("user", None if letter == "?" else ids.derive(letter)) for letter in session]

    assert send(stored, history) == new


@given(st.lists(st.text("ab1", max_size=4), max_size=8))
def test_a_growing_history_gets_the_same_ids_from_a_client_that_knows_nothing(additions):
    stored, afresh, history = [], [], ""
    for addition in additions:
        history += addition
        assert send(stored, history).replace("1", "") == addition.replace("1", "")
    send(afresh, history)

    assert afresh == stored
    assert len(set(stored)) == len(stored)

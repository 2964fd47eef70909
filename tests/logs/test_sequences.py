import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from revealed import Sequences
from tests.irl.shopping.oracles import make_log

cohorts = st.lists(
    st.lists(st.lists(st.integers(0, 1), min_size=1, max_size=3), min_size=1, max_size=3),
    min_size=1,
    max_size=6,
)


def indexed(people):
    log = make_log(people)
    return Sequences.of(log, choice=log.clicks)


def listed(sequences):
    sessions = [session.tolist() for session in np.split(sequences["choice"], sequences.offsets[1:-1])]
    return [
        sessions[first:last]
        for first, last in zip(sequences.person_offsets, sequences.person_offsets[1:], strict=False)
    ]


@given(cohorts, st.data())
def test_taking_and_cutting_are_those_of_lists(people, data):
    chosen = data.draw(st.lists(st.integers(0, len(people) - 1), min_size=1))
    assert listed(indexed(people).take(np.array(chosen))) == [people[person] for person in chosen]
    limit = data.draw(st.integers(0, 6))
    cut = indexed(people).first(limit)
    pairs = [
        (part, whole)
        for ours, theirs in zip(listed(cut), people, strict=True)
        for part, whole in zip(ours, theirs, strict=False)
    ]
    assert all(part == whole[: len(part)] for part, whole in pairs)
    assert cut.unfinished.tolist() == [part != whole for part, whole in pairs]
    assert cut.sizes.tolist() == [min(limit, sum(map(len, person))) for person in people]


@given(cohorts)
def test_people_are_alike_just_when_their_sessions_are(people):
    first, like = indexed(people).distinct()
    assert [people[person] for person in first[like]] == people
    assert len(first) == len({str(person) for person in people})

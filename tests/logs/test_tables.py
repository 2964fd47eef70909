"""Tables that are no logs, planning logs, and a log's outline."""

import numpy as np
import pytest

from revealed import LogOptions, read_belief_log, read_planning_log, read_shopping_log, read_test_log
from revealed.irl.archive import Archive
from revealed.logs.columns import Schema
from revealed.logs.continuation import continued_from
from revealed.logs.rows import opened_rows
from revealed.logs.tables import Table
from tests.logs.samples import frame, lines

MOVES = "Moves\nState;Next;Probability;minutes;kind\ns10;s2;0,25;1,250;left\n\ns2;NA;1;0,5;\n"
SCHEMA = Schema({role: [role] for role in ("state", "next", "probability")}, ("state", "next"), LogOptions())


def test_a_table_has_text_and_numbers(save):
    with opened_rows(save(MOVES), SCHEMA) as rows:
        table = Table(rows, ["probability"])
        assert list(table.frame) == ["state", "next", "probability", "minutes", "kind"]
        assert table.frame.iloc[0].tolist() == ["s10", "s2", 0.25, 1.25, "left"]
        assert table.frame.iloc[1].isna().tolist() == [False, True, False, False, True]
        assert list(table.frame["state"].cat.categories) == ["s2", "s10"]
        with pytest.raises(ValueError, match="line 5, column 'minutes': '0,5' is too quick"):
            table.refuse(table.frame["minutes"] < 1, "minutes", "is too quick")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MOVES + "s3;s2;1;slow;\n", "line 6, column 'minutes': 'slow' is not a number"),
        ("state;next;cost\na;b;1,250\n", "'1,250' could have a decimal comma"),
        ("state,to\na,b\n", r"no column 'next'. Its columns: 'state', 'to'\.$"),
    ],
)
def test_a_faulty_table_is_refused(save, text, message):
    with pytest.raises(ValueError, match=message), opened_rows(save(text), SCHEMA) as rows:
        Table(rows, ["probability"])


def test_a_planning_log_is_read_like_any_other():
    walks = frame("id,step,room,goal,sex", "a,1,hall,,f", "a,0,porch,hall,f")
    log = read_planning_log(walks, LogOptions(person_column="id"), state_column="room")
    assert (lines(log), log.labels) == (["a,0,0,porch", "a,0,1,hall"], ["sex"])
    assert log.table["goal"].tolist() == ["hall", np.nan]
    assert lines(read_test_log(frame("id,room", "a,attic"), log.outline())) == ["a,0,2,attic"]
    with pytest.raises(ValueError, match="column 'state': the empty cell leaves a gap"):
        read_planning_log(frame("person,state", "a,hall", "a,"))


def saved_outline(log):
    return Archive.of("", log.outline()).decoded(None)


def test_a_stored_outline_reads_a_test_log_as_its_log_does():
    header = "id,time,page"
    fitted = read_shopping_log(
        frame(header, "a,13/01/2024 10:00,/x", "b,13/01/2024 10:00,/y"),
        person_column="id",
        page_rules={"first": "x", "second": "y"},
    )
    outline = saved_outline(fitted)
    test = read_test_log(frame(header, "a,01/02/2024 10:00,/y", "b,13/01/2024 10:10,/x"), outline)
    assert lines(test) == ["a,1,0,second", "b,0,1,first"]
    assert continued_from(test, outline).tolist() == [-1, 1]

    header = "person,action,observation"
    fitted = read_belief_log(frame(header, "a,left,-5", "a,right,5"), bandit=True)
    test = read_test_log(frame(header, "a,right,-5"), saved_outline(fitted))
    assert (lines(test), test.pay.tolist(), test.arms) == (["a,0,2,1,0"], [-5], 2)

"""Files as programs export them: one for each person, workbooks, odd quoting. No row vanishes."""

import csv
import datetime
import gzip
import io
import os
import threading

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from revealed import read_belief_log, read_shopping_log, read_test_log
from revealed.logs.database import Database
from tests.logs.samples import CLEAN, ROWS, frame, lines

BANDIT = {"actions": 2, "observations": ("none", "reward")}
TRIALS = "trial,choice,outcome\n1,1,25\n2,2,-25\n"


@pytest.mark.parametrize(
    ("names", "sessions"),
    [
        (["sub-01_task-x_run-1_events.csv", "sub-01_task-x_run-2_events.csv"], "sub-01 run-1,sub-01 run-2"),
        (["sub-a_ses-pre_run-1.csv", "sub-b_ses-post_run-1.csv"], "sub-a ses-pre_run-1,sub-b ses-post_run-1"),
        (["task_P01.csv", "task_P02.csv"], "P01 0,P02 0"),
        (["s1_a.csv", "s1_b.csv"], "s1 s1_a,s1 s1_b"),
        (["ann_block1.csv", "ann_block2.csv", "bo_block1.csv"], "ann block1,ann block2,bo block1"),
        (["101.csv", "102.csv"], "101 0,102 0"),
        (["101_pre.csv", "101_post.csv", "102_pre.csv"], "101 101_post,101 101_pre,102 102_pre"),
        (["Rev-1-1.csv", "Rev-1-2.csv", "Rev-2-1.csv"], "Rev-1 Rev-1-1,Rev-1 Rev-1-2,Rev-2 Rev-2-1"),
        (["7_2024-03-14_09h05.csv", "7_2024-03-15_10h05.csv"], "7 2024-03-14_09h05,7 2024-03-15_10h05"),
        (["S1_P01.csv", "S2_P01.csv"], "P01 S1_P01,P01 S2_P01"),
        (["HC01_s1.csv", "PD01_s1.csv"], "HC01_s1 0,PD01_s1 0"),
        (["ill_01.csv", "ill_02.csv", "well_03.csv"], "ill_01 0,ill_02 0,well_03 0"),
        (["day1/101.csv", "day2/101.csv", "day1/102.csv"], "101 day1,101 day2,102 day1"),
        (["ann/data.csv", "bo/data.csv"], "ann 0,bo 0"),
    ],
)
def test_files_names_give_people_and_runs(save, names, sessions):
    log = read_belief_log([save(TRIALS, name) for name in names], **BANDIT)
    assert ",".join(map(" ".join, log.sessions.astype(str).to_numpy())) == sessions
    assert log.pay.tolist() == [25, -25] * len(names)


def test_a_test_file_names_its_person_as_the_fitted_files_did(save):
    fitted = read_belief_log([save(TRIALS, name) for name in ("ann_run1.csv", "bo_run1.csv")], **BANDIT)
    assert lines(read_test_log(save(TRIALS, "bo_run2.csv"), fitted))[0] == "bo,run2,1,0,1"
    fitted = read_belief_log([save(TRIALS, f"{name}.csv") for name in ("7_a", "7_b", "8_a")], **BANDIT)
    later = save("trial,choice,outcome\n3,1,25\n", "later/7_b.csv")
    assert lines(read_test_log(later, fitted)) == ["7,7_b,3,0,1"]


def test_a_file_is_not_taken_for_a_person_on_a_guess(save):
    days = [save("page\nhome\n", name) for name in ("monday.csv", "tuesday.csv")]
    groups = [save("ID,choice,outcome\n1,1,1\n2,0,1\n", name) for name in ("s1.csv", "s2.csv")]
    for read, paths in ((read_shopping_log, days), (read_belief_log, groups)):
        with pytest.raises(ValueError, match=r"no column 'person'.*--person-column file"):
            read(paths)
    assert list(read_shopping_log(days, person_column="file").people) == ["monday", "tuesday"]


def test_empty_and_aborted_files_are_counted_and_left_out(save):
    header = "participant,intro,trial,choice,outcome\n"
    paths = [
        save("participant,intro\nb,space\n", "quit.csv"),
        save(header + "a,,1,0,1\na,,2,1,0\na,,3", "cut.csv"),
        save("", "empty.csv"),
        save(header, "header.csv"),
        save("[]", "empty.json"),
    ]
    log = read_belief_log(paths)
    assert log.source["files_left_out"] == ["quit.csv", "empty.csv", "empty.json", "header.csv"]
    assert (len(log), log.source["rows_read"]) == (2, 4)
    with pytest.raises(ValueError, match=r"other\.csv has no column 'action'"):
        read_belief_log([*paths, save("participant,key,outcome\nc,1,1\n", "other.csv")])


@pytest.mark.parametrize(
    "text",
    [
        "subjID\ttrial\tchoice\toutcome\n4\t1\t1\t25\n4\t2\t2\t-25\n",
        "Subject;Trial;Choice;Outcome\n4;1,00;,00;1,00\n4;2,00;1,00;,00\n",
        '"person" "trial" "action" "observation"\n"1" "4" 1 1 1\n"2" "4" 2 2 0\n',
        "person\ttrial\taction\tobservation\n1\t4\t1\t1\t1\n2\t4\t2\t2\t0\n",
        "TEXT\tINT\tINT\tTEXT\tINT\rNAME\tSUBJECT\tLEVEL\tVAR\tVAR\r1\t1\t1\t2\t2\r"
        "Name\tSubject\tTrial\tchoice\treward\rDemo\t4\t1\tf\t1\rDemo\t4\t2\tj\t0\r",
        'person,trial,action,observation,html\n4,1,0,1,"<p id=\\"a\\">x, y</p>"\n4,2,1,0,\n',
        'person,trial,action,observation,said\n4,1,0,1,"Well\n\nyes, no, so, on, and on"\n4,2,1,0,5" wide\n',
        '"A title, in\ntwo lines"\nperson,trial,action,observation\n4,1,0,1\n4,2,1,0\n',
    ],
)
def test_a_program_s_layout_needs_no_option(save, text):
    assert lines(read_belief_log(save(text, "data.txt"), **BANDIT)) == ["4,0,1,0,1", "4,0,2,1,0"]


def test_each_sheet_of_a_workbook_that_has_the_columns_is_read(tmp_path):
    book, noon = openpyxl.Workbook(), datetime.datetime(2024, 3, 14, 12)
    book.active.append(["Read me"])
    for person in ("007", 8):
        sheet = book.create_sheet()
        for row in (["Clicks"], [], ["Person", "Time", "Page", "Note"], [person, noon, "home"]):
            sheet.append(row)
    book.save(tmp_path / "log.xlsx")
    log = read_shopping_log(tmp_path / "log.xlsx")
    assert (lines(log), log.dates[0]) == (["007,0,0,home", "8,0,0,home"], noon)


def test_keys_that_differ_in_case_are_one_column(save):
    text = '{"person":"a","page":"x","u":{"Plan":"free"}}\n{"person":"b","Page":"y","u":{"plan":"paid"}}'
    log = read_shopping_log(save(gzip.compress(text.encode()), "shard-000"))
    assert (log.pages, log.table["u.Plan"].tolist()) == (("x", "y"), ["free", "paid"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2014-05-01T10:00:09Z,9001\n2,2014-05-01T10:01:09Z,9002\n", "has no header"),
        ("u1,home,2024-03-14 09:00:00\nu1,cart,2024-03-14 09:01:00\n", "has no header"),
        ('192.0.2.1 - - [14/Mar/2024:09:00:00 +0000] "GET / HTTP/1.1" 200 5\n', "has no header"),
        ('[{"person": "a", "views": [{"page": "x"}]}]', r"hold a list.*'views'.*one row"),
        ("person,page\na,home > list\nb,home > cart\nc,home\n", "whole path in one cell"),
        ("person,page\na,\"['x', 'y']\"\n", "whole path in one cell"),
        ('{"person":"a","page":"x","d":' + "[" * 50_000 + "]" * 50_000 + "}", "nested more than"),
        ("person,page\na,/home > /list\nb,/home > /cart\n", "whole path in one cell"),
        ("u1,home\nu1,cart\n", "If the file has no header"),
        ("person  page\nann     home\n", "lined up with spaces"),
        ('person,page,q\n\na,x,"b\nc"\n  \nb,y,5"\nc,z,"\n', "line 7: the row has an unpaired quote"),
        ("[1, 2]", "not a list of records"),
        ('person,page,q\na,x,"oak\nb,y,elm\nc,z,27"\n', "line 2: the row has an unpaired quote"),
        ('person,page\na,x,"oak\nb,y\nc,z\n', "line 2: the row has an unpaired quote"),
    ],
    ids=lambda value: value[:20],
)
def test_a_table_of_another_shape_is_refused_for_that_cause(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_shopping_log(save(text, "log.json" if text[0] == "[" else "log.dat"))


def test_a_breadcrumb_is_one_page():
    assert len(read_shopping_log(frame("person,page", "a,Men > Shoes", "a,Men > Hats")).pages) == 2


def test_plain_utf8_is_not_copied(save, monkeypatch):
    monkeypatch.delattr(Database, "scratch")
    for path in (save("\ufeff" + CLEAN.replace("\n", "\r\n")), save(gzip.compress(CLEAN.encode()), "a.gz")):
        assert lines(read_shopping_log(path)) == ROWS


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert lines(read_shopping_log(pipe)) == ROWS


def people_and_notes(alphabet):
    person = st.sampled_from(["u1", "u2", "u3", "NA", ""])
    return st.lists(st.tuples(person, st.text(alphabet, max_size=4)), min_size=1, max_size=8)


@given(people_and_notes('"a \\'), st.sampled_from("\t|,;"), st.sampled_from(["\n", "\r\n"]), st.booleans())
@example([("u1", 'a"'), ("u2", '"')], "\t", "\n", True)
@example([("u1", '"" "'), ("u2", "")], "\t", "\n", True)
def test_no_row_vanishes_from_a_file_that_does_not_quote(tmp_path_factory, rows, separator, end, last):
    rows = [("person", "title"), ("u0", "t"), *rows]
    cells = [
        (p, f"{n}" if n else "step", "page", t) if last else (p, t, f"{n}" if n else "step", "page")
        for n, (p, t) in enumerate(rows)
    ]
    path = tmp_path_factory.mktemp("rows") / "log.txt"
    path.write_bytes("".join(separator.join(row) + end for row in cells).encode())
    try:
        source = read_shopping_log(path).source
    except ValueError as error:
        if separator in ",;" and "quote" in str(error):
            return
        raise
    assert source["rows_used"] + sum(source["left_out"].values()) == source["rows_read"] == len(rows) - 1
    assert source["rows_used"] == sum(person.startswith("u") for person, _ in rows)


@given(people_and_notes('"a,\t\n\\'), st.sampled_from("\t,;"))
def test_no_row_vanishes_from_a_file_that_quotes(tmp_path_factory, rows, separator):
    text = io.StringIO()
    cells = [(person, step, title, "home") for step, (person, title) in enumerate([("u0", ""), *rows])]
    csv.writer(text, delimiter=separator).writerows([("person", "step", "title", "page"), *cells])
    path = tmp_path_factory.mktemp("rows") / "log.txt"
    path.write_bytes(text.getvalue().encode())
    source = read_shopping_log(path).source
    assert source["rows_used"] + sum(source["left_out"].values()) == source["rows_read"] == len(cells)


def test_a_key_may_hold_text_in_some_records_and_objects_in_others(save):
    answers = ['"f"', "{}", '{"age": 30}', "null", '["j"]', '"j"']
    records = (f'{{"subject": 1, "game": {int(len(a) == 3)}, "choice": {a}, "reward": 1}}\n' for a in answers)
    log = read_belief_log(save("".join(records) + "{}", "data.json"), **BANDIT, keep="game=1")
    assert log.actions.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["ill/s01.csv", "well/s01.csv"], "called 's01'.*--session-column folder"),
        (["ill_1.csv", "ill_2.csv", "well_1.csv"], "'ill', which could be a person or a group"),
    ],
)
def test_names_that_could_be_one_person_or_two_are_refused(save, names, message):
    with pytest.raises(ValueError, match=message):
        read_belief_log([save(TRIALS, name) for name in names], **BANDIT)


def test_a_person_s_second_file_is_not_called_a_duplicate_to_remove(save):
    paths = [save("subject,trial,choice,outcome\n7,1,0,1\n", name) for name in ("a.csv", "b.csv")]
    with pytest.raises(ValueError, match="--session-column file"):
        read_belief_log(paths)
    assert lines(read_belief_log(paths, session_column="file")) == ["7,a,1,0,1", "7,b,1,0,1"]


def test_a_workbook_may_have_a_sheet_for_each_person(tmp_path):
    book = openpyxl.Workbook()
    for sheet in map(book.create_sheet, ("Ann", "Bo")):
        for row in TRIALS.split():
            sheet.append(row.split(","))
    book.save(tmp_path / "log.xlsx")
    assert list(read_belief_log(tmp_path / "log.xlsx", **BANDIT).people) == ["Ann", "Bo"]


@pytest.mark.parametrize(
    "text", ["subject,consent\nb,no\n", "subject,choice\nb,1\n", "subject,choice,outcome\nb,,\n", '""\n']
)
def test_a_file_that_stopped_before_its_first_trial_adds_no_person(save, text):
    log = read_belief_log([save("subject,choice,outcome\na,0,1\n"), save(text, "quit.csv")])
    assert (lines(log), log.source["files_left_out"]) == (["a,0,0,0,1"], ["quit.csv"])

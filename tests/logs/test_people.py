"""Two groups' files may use one id for two people, and a copy of a file adds no session."""

import pytest

from revealed import read_belief_log, read_shopping_log, read_test_log

TRIALS = "trial,choice,outcome\n1,0,1\n2,1,0\n"


def sessions(log):
    return ",".join(map(" ".join, log.sessions.astype(str).to_numpy()))


@pytest.fixture
def read(save):
    return lambda names, text=TRIALS, **options: read_belief_log(
        [save(text, f"{name}.csv") for name in names.split(",")], **options
    )


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("control_P01,control_P02,patient_P01", "control_P01 0,control_P02 0,patient_P01 0"),
        ("control_P01_run1,patient_P01_run2", "control_P01 run1,patient_P01 run2"),
        ("control/P01_run1,patient/P01_run2", "control_P01 run1,patient_P01 run2"),
        ("P01_HC,P01_PD", "HC_P01 0,PD_P01 0"),
        ("group_A/7,group_A/8,group_B/7", "groupA_7 0,groupA_8 0,groupB_7 0"),
        ("pre_P01,post_P01", "P01 post_P01,P01 pre_P01"),
        ("P01_easy,P01_hard", "P01 P01_easy,P01 P01_hard"),
        ("session_A_P01,session_B_P01", "P01 session_A_P01,P01 session_B_P01"),
        ("day1/101,day2/101", "101 day1,101 day2"),
        ("sub-1_task-control,sub-1_task-x", "sub-1 sub-1_task-control,sub-1 sub-1_task-x"),
    ],
)
def test_a_group_s_name_makes_another_person_and_an_occasion_s_does_not(read, names, expected):
    assert sessions(read(names)) == expected


@pytest.mark.parametrize(
    "names",
    [
        "drug_P01,placebo_P01",
        "P01_adhd,P01_asd",
        "P01_healthy,P01_tasty",
        "P01_control,P01_stress",
        "a/P01_run1,b/P01_run2",
    ],
)
def test_a_word_that_could_be_either_is_refused_until_an_option_settles_it(read, names):
    with pytest.raises(ValueError, match="one person's or several people's"):
        read(names)
    assert len(read(names, session_column="file").people) == 1
    assert len(read(names, person_column="file").people) == 2


def test_one_name_in_two_groups_folders_is_two_people_in_a_test_log_too(read, save):
    assert sessions(read("control/P01,patient/P01", person_column="file")) == "control_P01 0,patient_P01 0"
    fitted = read("control/P01_run1,patient/P01_run1")
    for name in ("patient/P01_run2.csv", "patient_P01_run2.csv"):
        assert sessions(read_test_log(save(TRIALS, name), fitted)) == "patient_P01 run2"


def test_an_id_inside_the_files_of_two_groups_is_refused(read):
    text = "subject,choice,outcome\n7,0,1\n"
    for names in ("controls,patients", "control/data,adhd/data"):
        with pytest.raises(
            ValueError, match=r"line 2, column 'subject': '7' is also an id in .*control.*another group"
        ):
            read(names, text)
    assert len(read("part1,part2", text)) == 2


@pytest.mark.parametrize("copy", ["P01 - Copy", "Copy of P01", "P01 (1)", "P01 - kopio", "old/P01 copy 2"])
def test_a_copy_is_counted_and_left_out(save, copy):
    paths = [save(TRIALS.replace(",", ";"), f"{copy}.csv"), save(TRIALS, "P01.csv"), save(TRIALS, "P02.csv")]
    log = read_belief_log(paths)
    assert (sessions(log), log.source["files_left_out"]) == ("P01 0,P02 0", [paths[0].name])
    assert (log.source["rows_read"], log.source["left_out"]) == (6, {"in a copy of another file": 2})


@pytest.mark.parametrize("steps", [True, False])
def test_trials_that_bear_only_their_date_have_a_session_for_each_day(save, steps):
    rows = [f"a,2024-01-0{day},0,1{f',{n}' * steps}\n" for day in (1, 8) for n in (1, 2, 3)]
    log = read_belief_log(save(f"person,timestamp,choice,outcome{',trial' * steps}\n{''.join(rows)}"))
    assert log.lengths.tolist() == [3, 3]


def test_an_accent_typed_either_way_is_one_person(save):
    assert read_shopping_log(save("person,page\nZo\u00eb,a\nZoe\u0308,b\nZoe,c\n")).lengths.tolist() == [1, 2]


def test_a_person_may_be_called_total(save):
    log = read_shopping_log(save("person,page,note\nTotal,a,\nTotal,b,x\nSum,2,\n"))
    assert (len(log), log.source["left_out"]) == (2, {"totals": 1})


def test_a_copy_that_was_edited_is_refused(save):
    with pytest.raises(
        ValueError, match=r"Copy\.csv is named as a copy of .*P01\.csv, but their cells differ"
    ):
        read_belief_log([save(TRIALS, "P01.csv"), save(TRIALS + "3,1,1\n", "P01 - Copy.csv")])


def test_a_file_that_names_its_people_is_a_copy_under_any_name(save):
    text = "person,page\n" + "".join(f"p{n},home\n" for n in range(20))
    paths = [
        save(text, "export.csv"),
        save(text, "clicks.csv"),
        save(text.replace("home", "cart"), "later.csv"),
    ]
    assert read_shopping_log(paths).lengths.tolist() == [2] * 20

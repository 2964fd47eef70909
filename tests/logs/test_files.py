"""Files as people save them give the clean file's log, or an error that names the place."""

import gzip
import json
import re
import signal
import threading
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

from revealed import LogOptions, read_labels, read_shopping_log
from revealed.logs.database import database, is_nothing
from tests.logs.samples import CLEAN, HEADER, ROWS, frame, lines

FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "titles": "Page views per person\nMade on 1 May, 2024\n\n" + CLEAN.replace(",", "|"),
    "padded title": "Export,,,\n,,,\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("cart\n", "cart\n\n,,,\n  \n") + "\n\n",
    "header case": CLEAN.replace(HEADER, " Person,SESSION ,Step,\xa0page\n"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "shuffled": HEADER + "\n".join(ROWS[::-1]),
    "page spellings": CLEAN.replace("5,home", "5, HOME").replace("1,item list", "1,Item  List "),
    "float steps": CLEAN.replace(",1,", ",1.0,").replace(",5,", ",5.000e+00,"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_log(save, form):
    log = read_shopping_log(save(FORMS[form]))
    assert lines(log) == ROWS
    assert (list(log.people), log.pages) == (["007", "7", "NB"], ("café", "cart", "home", "item list"))
    assert (log.source["rows_read"], log.source["rows_used"], log.labels) == (6, 6, [])


def test_every_format_gives_the_clean_log(save, tmp_path):
    table = frame(HEADER, *ROWS).astype({"session": float, "step": int})
    duckdb.from_df(table).to_parquet(str(tmp_path / "log.parquet"))
    records = table.astype({"session": int}).to_json(orient="records", lines=True)
    for source in (
        tmp_path / "log.parquet",
        save(gzip.compress(CLEAN.encode()), "LOG.CSV.GZ"),
        save(gzip.compress(records.encode()), "log.jsonl.gz"),
        table.astype({"page": "category", "session": "category"}).set_index("person"),
    ):
        assert lines(read_shopping_log(source)) == ROWS


def test_long_whole_ids_beside_a_missing_one_stay_apart():
    table = pd.DataFrame({"person": [2**62 + 1, 2**62 + 2, None], "page": "a"}, dtype=object)
    assert list(read_shopping_log(table).people) == [str(2**62 + 1), str(2**62 + 2)]


def test_json_values_stay_text_and_nested_keys_are_columns(save):
    ids = ["01-02-2024", "03-04-2024"]
    path = save("".join(json.dumps({"user": {"id": id}, "page": "a"}) + "\n\n" for id in ids), "log.jsonl")
    assert list(read_shopping_log(path, person_column="user.id").people) == ids
    with pytest.raises(ValueError, match=r"log\.jsonl, line 3, column 'step': 'x'"):
        read_shopping_log(
            save('{"person":1,"step":0,"page":"a"}\n\n{"person":1,"step":"x","page":"a"}', "log.jsonl")
        )


def test_several_files_may_differ_in_form(save):
    first = save(HEADER + "\n".join(ROWS[:3]), "a.csv")
    second = frame(HEADER, *ROWS[3:]).assign(group="x").iloc[:, ::-1].rename(columns=str.upper)
    log = read_shopping_log(
        [first, save(second.to_csv(sep=";", index=False), "b.csv"), save(HEADER, "c.csv")]
    )
    assert lines(log) == ROWS
    assert log.table[log.label_named("group")].isna().tolist() == [True] * 3 + [False] * 3
    with pytest.raises(ValueError, match=r"b\.csv, line 2, column 'step'.*duplicate.*a\.csv, line 3"):
        read_shopping_log([first, save(HEADER + ROWS[1], "b.csv")])
    with pytest.raises(ValueError, match="has a session column"):
        read_shopping_log([first, save("person,step,page\na,0,home", "b.csv")])
    with pytest.raises(ValueError, match="named twice"):
        read_shopping_log([first, str(first)])


@pytest.mark.parametrize("name", ["log[1].parquet", "person=x/it's *?.parquet", "log[1].csv"])
def test_a_path_is_only_a_path(save, tmp_path, name):
    for target, rows in (("log1" + name[name.rindex(".") :], ROWS[:1]), (name, ROWS)):
        path = save(HEADER + "\n".join(rows), target)
        if name.endswith("parquet"):
            duckdb.from_df(frame(HEADER, *rows)).to_parquet(str(path))
    assert lines(read_shopping_log(tmp_path / name)) == ROWS


def test_the_database_never_fetches_an_extension():
    with database() as db:
        settings = db.connection.execute(
            "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
        )
        assert settings.fetchall() == [("false",), ("false",)]


def test_ctrl_c_in_a_query_is_an_interrupt_and_leaves_no_files():
    def wait():
        with database() as db:
            folders.append(Path(db.folder))
            timer = threading.Timer(0.02, signal.raise_signal, [signal.SIGINT])
            timer.start()
            db.run("SELECT count(md5(i::TEXT)) FROM range(1000000000000) AS numbers(i)")  # would take days
            timer.join()

    folders, handler = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        wait()
    signal.signal(signal.SIGINT, handler)
    assert not folders[0].exists()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(save, encoding):
    path = save(CLEAN.encode(encoding))
    with pytest.raises(ValueError, match=r"not UTF-8.*--encoding"):
        read_shopping_log(path)
    assert lines(read_shopping_log(path, LogOptions(encoding=encoding))) == ROWS


LATE = CLEAN + "".join(f"z,0,{step},home\n" for step in range(5000))
FAULTS = {
    "a last row too long": (CLEAN + "a,0,0,home,x\n", "line 8: the row has more or fewer cells"),
    "a row too short": (CLEAN.replace("007,2,1", "007,1"), "line 3: the row has more or fewer cells"),
    "a late row too long": (LATE + "a,0,0,home,x,y,z\n", "line 5008: the row has more"),
    "an open quote": (CLEAN.replace("cart", '"cart'), "line 3: the row"),
    "a bad step": (
        "Title\n\n" + HEADER + '"a\nb",0,0,home\n\nc,0,1.5,home\n',
        "line 7, column 'step': '1.5'",
    ),
    "a thousand or one": (CLEAN + "c,0,1.000,home\n", "line 8, column 'step': '1.000'"),
    "an open quote at the end": (CLEAN + 'c,0,0,"home\nc,0,1,home', "line 8: the row"),
    "a duplicate row": (CLEAN + ROWS[0], "line 8, column 'step': '0' is a duplicate.*line 2"),
    "another header": (CLEAN + "session,person,step,page\n0,b,0,home\n", "line 8: a second header"),
    "a wider header": (CLEAN + "person,session,step,page,group\nb,0,0,home,x\n", "line 8: the row has more"),
    "a buried header": ("\n".join(ROWS[:4]) + "\n" + HEADER + ROWS[5], "line 5: the header has rows"),
    "a missing column": (CLEAN.replace("person", "user"), "no column 'person'.*'user'.*--person-column"),
    "a doubled column": ("person,page,page\na,b,c\n", "more than one column called 'page'"),
    "no rows": (HEADER, "is empty"),
    "no text": ("", "is empty"),
    "no usable row": (HEADER + ",0,0,home\n", r"no row that can be used.*no person \(1\)"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_by_place(save, fault):
    text, message = FAULTS[fault]
    with pytest.raises(ValueError, match=rf"log\.csv.*{message}"):
        read_shopping_log(save(text))


def test_what_is_no_log_is_refused(save, tmp_path):
    for source, message in (
        (tmp_path, "is a folder"),
        (tmp_path / "absent.csv", "no file"),
        (save(b"PK", "log.xlsx"), "Save"),
        (save(CLEAN, "log.parquet"), "cannot be read"),
        (save('{"person": "a", "page": "b"}\n{"person', "log.jsonl"), r"log\.jsonl, line 2.*not JSON"),
        (save(gzip.compress(LATE.encode())[:-99], "log.csv.gz"), "not a whole gzip file"),
        (pd.DataFrame(), "empty"),
        ({"person": ["a"]}, "Expected a path"),
    ):
        with pytest.raises(ValueError, match=message):
            read_shopping_log(source)


def test_rows_left_out_are_counted_and_placed(save):
    log = read_shopping_log(save(CLEAN + "\ufeff" + HEADER + ",0,0,home\nb,0,0,\nb,0,NA,deals\nb,,1,deals\n"))
    assert lines(log) == ROWS
    assert ("deals" not in log.pages, len(log.people)) == (True, 3)
    reasons = ["repeated header", "no page", "no person", "no session", "no step"]
    assert (log.source["rows_read"], log.source["left_out"]) == (11, dict.fromkeys(reasons, 1))
    assert "log.csv, line 10, column 'page'" in log.source["notes"][0]


def test_options_name_the_columns_and_the_rest_are_labels():
    table = frame("User ID,visit,n,kind,page,Sex", "a,0,1,cart,x,F", "a,0,0,home,y,f", "b,0,0,home,z,")
    log = read_shopping_log(
        table, person_column="user_id", session_column="visit", step_column="n", page_column="kind"
    )
    assert (lines(log), log.labels) == (["a,0,0,home", "a,0,1,cart", "b,0,0,home"], ["page_2", "Sex"])
    assert log.table["page_2"].tolist() == ["y", "x", "z"]
    assert log.table[log.label_named("sex")].cat.codes.tolist() == [0, 0, -1]
    with pytest.raises(ValueError, match=r"no column 'trip'.*--session-column"):
        read_shopping_log(frame(HEADER, *ROWS), session_column="trip")


def test_many_numbers_are_kept_if_they_could_be_a_covariate():
    people = np.arange(12_000)
    others = {"income": people * 1.25, "stamp": 10**9 + people, "name": [f"n{each}" for each in people]}
    assert read_shopping_log(pd.DataFrame({"person": people, "page": "a", **others})).labels == ["income"]


def test_a_column_with_a_value_for_every_event_is_not_kept():
    events = np.arange(12_000)
    log = read_shopping_log(
        pd.DataFrame({"person": events // 2, "page": "a", "id": events, "name": events // 2})
    )
    assert (log.labels, log.source["columns_not_kept"]) == (["name"], ["id"])
    with pytest.raises(ValueError, match="too many different values"):
        log.label_named("id")


def test_labels_from_a_second_file(save):
    text = 'Title\nPerson;Age;Group\n007;30;Test\n7;31;"NA"\n\'=1+1;32;test\n007;30;test\nb;33;\n'
    labels = read_labels(save(text), "group", person_column="user")
    assert labels.to_dict() == {"007": "test", "7": "NA", "=1+1": "test"}
    assert labels.attrs["left_out"] == {"no label": 1}
    with pytest.raises(ValueError, match=r"line 8, column 'Group': 'control' contradicts .*line 3"):
        read_labels(save(text + "007;30;control\n"), "group")
    with pytest.raises(ValueError, match=r"no column 'sex'.*'Age'.*--label"):
        read_labels(save(text), "sex")


@pytest.mark.parametrize(
    "option",
    [{"encoding": "base64"}, {"dates": "us"}, {"idle_minutes": 0}, {"time_unit": "h"}, {"page_column": 3}],
)
def test_a_bad_option_is_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        LogOptions(**option)


def test_rows_keep_their_order_when_two_threads_read_them(tmp_path):
    events = np.arange(260_000)  # DuckDB shares rows out in groups of 122,880
    table = pd.DataFrame({"person": events // 2, "step": events, "time": 1_700_000_000 + events})
    table = table.assign(page=events % 7, session=0)
    duckdb.from_df(table).to_parquet(str(tmp_path / "log.parquet"))
    log = read_shopping_log(tmp_path / "log.parquet")
    assert (log.table[["person", "step", "page"]].astype(int) == table[["person", "step", "page"]]).all(
        axis=None
    )
    assert log.detail("time").is_monotonic_increasing
    with database() as db:
        plan = db.run(f"EXPLAIN SELECT {is_nothing('(cell::TEXT)')} FROM range(9) AS cells(cell)")
    assert "join" not in plan[1][0].lower()


def test_a_keyword_overrides_the_options_and_an_unknown_one_is_refused():
    table, options = frame("a,b,page", "x,y,home"), LogOptions(person_column="a")
    assert list(read_shopping_log(table, options, person_column="b").people) == ["y"]
    assert list(read_shopping_log(table, options, person_column=None).people) == ["x"]
    with pytest.raises(TypeError, match="persons"):
        read_shopping_log(table, persons="a")
    with pytest.raises(ValueError, match="--state-column does not apply to a shopping log"):
        read_shopping_log(table, options, state_column="b")

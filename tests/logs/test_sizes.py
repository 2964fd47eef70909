"""Where reading changes with size, both sides give the same log."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from revealed import read_shopping_log
from revealed.logs import database, delimited, labels
from revealed.logs.starter import starter_rules
from revealed.logs.writing import write_table
from tests.logs.samples import CLEAN, HEADER, ROWS, lines


@pytest.mark.parametrize("count", [126, 128, 257, 32_769])
def test_no_code_wraps_where_pandas_or_duckdb_widens_its_integers(count, tmp_path):
    """Everyone views two pages in a session with a name of its own. The second names none, nor does the purchase."""
    person, turn = np.divmod(np.arange(3 * count), 3)
    ids = pd.Series(person).map("{:05}".format)
    table = pd.DataFrame(
        {
            "person": "p" + ids,
            "session": ("s" + ids).where(turn == 0),
            "time": 1_600_000_000 + 10 * person + turn,
            "page": [f"{page:02}" for page in (person + turn) % 100],
            "event": np.where(turn == 2, "purchase", "page_view"),
            "revenue": np.where(turn == 2, person + 1.0, np.nan),
            "order_id": ("t" + ids).where(turn == 2),
        }
    )
    log = read_shopping_log(table.astype(dict.fromkeys(["person", "session", "page"], "category"))[::-1])
    views = table[turn < 2].assign(step=turn[turn < 2]).ffill()
    assert lines(log) == [",".join(map(str, row)) for row in views[list(log.columns)].to_numpy()]
    assert log.detail("revenue")[1::2].tolist() == list(range(1, count + 1))
    visits = np.zeros((count, 100))
    visits[person[turn < 2], views["page"].astype(int)] = 1
    assert np.array_equal(log.visits(), visits)
    write_table(log.to_frame(), tmp_path / "events.csv")
    assert lines(read_shopping_log(tmp_path / "events.csv")) == lines(log)


@pytest.mark.parametrize("row", ["z,0,0,home,", 'z,0,0,"home"', "z,0,0,home\n\n,,,", "z,0,0,home\r"])
def test_an_odd_row_is_read_alike_inside_and_after_the_rows_that_are_sampled(save, monkeypatch, row):
    path = save(f"{CLEAN}{row}\n")
    for size in (20, 3):
        monkeypatch.setattr(delimited, "_SAMPLE", size)
        assert lines(read_shopping_log(path)) == [*ROWS, "z,0,0,home"]


def test_a_text_of_several_blocks_keeps_its_quotes_and_lines(save):
    rows = [f"p{n},0,0,{'x' * 5000}" for n in range(250)]
    text = HEADER + "".join(f"{row}\r\n" for row in rows)
    assert lines(read_shopping_log(save(text + 'q,0,0,"a\r\nb"'))) == [*rows, "q,0,0,a b"]
    with pytest.raises(ValueError, match="line 252: the row has an unpaired quote"):
        read_shopping_log(save(text + 'q,0,0,"a\r\nr,0,0,b\r\n'))


def test_a_log_that_spills_to_disk_is_the_same(monkeypatch):
    number = np.arange(60_000)
    table = pd.DataFrame({"person": number % 997, "page": number % 7, "note": "x" * 1000})
    usual, spilled = read_shopping_log(table), []
    run = database.Database.run

    def watched(db, sql):
        spilled.extend(Path(db.folder).iterdir())
        return run(db, sql)

    monkeypatch.setattr(database, "MEMORY_LIMIT", "48MB")
    monkeypatch.setattr(database.Database, "run", watched)
    pd.testing.assert_frame_equal(read_shopping_log(table).table, usual.table)
    assert spilled


def test_a_label_is_the_same_whether_or_not_its_values_are_counted_first(monkeypatch):
    table = pd.DataFrame({"person": range(9), "page": "a", "kind": list("abc") * 3})
    usual = read_shopping_log(table).table
    monkeypatch.setattr(labels, "MAX_LABEL_VALUES", 3)
    pd.testing.assert_frame_equal(read_shopping_log(table).table, usual)


@pytest.mark.parametrize("count", [50, 5000])
def test_starter_rules_match_a_rare_form_of_url_among_few_or_many(count):
    urls = [f"https://a.example/shop/{n}" for n in range(count)] + ["www.a.example/shop/1"]
    log = read_shopping_log(pd.DataFrame({"person": range(len(urls)), "page": urls}), page_rules={"any": "."})
    assert starter_rules(log, {}).pages["views"].tolist() == [count + 1]


def test_a_wide_table_is_written_whole(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).random((100_000, 66)))
    write_table(table, tmp_path / "wide.csv")
    written = (tmp_path / "wide.csv").read_bytes()
    assert written.count(b"\n") == 1 + len(table)
    assert list(map(float, written[-9000:].split()[-1].split(b","))) == table.iloc[-1].tolist()

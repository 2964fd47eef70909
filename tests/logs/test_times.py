"""Times, and the sessions and order that follow from them."""

import itertools

import numpy as np
import pandas as pd
import pytest

from revealed import read_shopping_log, read_test_log
from tests.logs.samples import frame, lines, with_history

# Pauses of 29:59, 30:00 and a month, across noon, in a month whose number could be a day.
TIMES = pd.Series(
    pd.to_datetime(
        ["2024-01-02 11:45:01", "2024-01-02 12:15:00", "2024-01-02 12:45:00", "2024-02-13 00:05:00"]
    )
)
SECONDS = (TIMES - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
SPELLINGS = {
    "typed": TIMES,
    "zoned": TIMES.dt.tz_localize("Asia/Tokyo"),
    "offsets": [
        "2024-01-02T11:45:01Z",
        "2024-01-02T14:15:00+02:00",
        "2024-01-02 07:45:00-0500",
        "2024-02-13",
    ],
    "seconds": SECONDS + 0.5,
    "milliseconds": SECONDS * 10**3,
    "nanoseconds": SECONDS * 10**9,
} | {
    form: TIMES.dt.strftime(form)
    for form in (
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y, %H:%M:%S",
        "%Y/%m/%d %H:%M:%S",
        "%Y-%m-%d %I:%M:%S %p",
        "%Y-%m-%d %H:%M:%S.%f UTC",
        "%a, %d %b %Y %H:%M:%S +0000",
        "%B %d, %Y %H:%M:%S",
        "[%d/%b/%Y:%H:%M:%S +0000]",
        "%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)",
        "%a %b %d %H:%M:%S +0000 %Y",
        "%d%b%Y:%H:%M:%S",
        "%Y-%m-%d_%Hh%M.%S.000",
        "%Y%m%d%H%M%S000",
        "%Y%m%d%H%M%S",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d %H:%M:%S",
        "%Y-%m-%d %H:%M:%S Etc/UTC",
    )
}


def timed(times, **columns):
    return pd.DataFrame({"person": "p", "time": times, "page": list("abcd")[: len(times)], **columns})


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_thirty_idle_minutes_start_a_session(spelling):
    log = read_shopping_log(timed(SPELLINGS[spelling]).iloc[::-1])
    assert lines(log) == ["p,0,0,a", "p,0,1,b", "p,1,0,c", "p,2,0,d"]
    hours = 9 if spelling == "zoned" else 0
    assert log.dates[0].floor("s") == TIMES[0] - pd.Timedelta(hours=hours)


def test_dates_that_read_either_way_need_an_option():
    table = timed(["01/02/2024 10:00", "02/01/2024 10:00"])
    with pytest.raises(
        ValueError, match=r"row 0.*'01/02/2024 10:00' could be day-first or month-first.*--dates"
    ):
        read_shopping_log(table)
    assert lines(read_shopping_log(table, dates="day-first")) == ["p,0,0,b", "p,1,0,a"]
    assert lines(read_shopping_log(table, dates="month-first")) == ["p,0,0,a", "p,1,0,b"]


def test_a_short_year_that_could_be_first_needs_an_option():
    table = timed(["24-04-01 00:05", "24-03-31 23:55"])
    with pytest.raises(ValueError, match=r"'24-04-01 00:05' could have its year first or last.*--dates"):
        read_shopping_log(table)
    assert lines(read_shopping_log(table, dates="year-first")) == ["p,0,0,b", "p,0,1,a"]
    assert lines(read_shopping_log(table, dates="day-first")) == ["p,0,0,a", "p,1,0,b"]


def test_named_sessions_follow_their_times():
    table = timed(["2024-03-01", "2024-01-01", "2024-02-01"], session=[*"xzy"])
    assert lines(read_shopping_log(table)) == ["p,z,0,b", "p,y,0,c", "p,x,0,a"]
    numbered = table.assign(step=0)
    assert lines(read_shopping_log(numbered, time_column="time")) == lines(read_shopping_log(table))
    assert lines(read_shopping_log(numbered)) == ["p,x,0,a", "p,y,0,c", "p,z,0,b"]


@pytest.mark.parametrize(
    "times",
    [
        ["13/01/2024", "14/01/2024", "01/13/2024"],
        ["2024-01-02", "2024-01-03", "2024-02-30"],
        ["2024-01-02", "2024-01-03", "soon"],
        ["1700000000", "1700000001", "soon"],
    ],
)
def test_a_bad_time_is_named(times):
    with pytest.raises(ValueError, match=f"row 2.*column 'time': '{times[2]}' is not a time"):
        read_shopping_log(timed(times))


def test_plain_numbers_order_events_but_need_a_unit_to_split_sessions():
    table = timed([45000.5, 45000.01, 45000.0])
    assert lines(read_shopping_log(table.assign(session="s"))) == ["p,s,0,c", "p,s,1,b", "p,s,2,a"]
    with pytest.raises(ValueError, match="--time-unit"):
        read_shopping_log(table)
    assert list(read_shopping_log(table, time_unit="days").lengths) == [2, 1]
    beside_steps = read_shopping_log(table.assign(step=[1, 2, 3]))
    assert (lines(beside_steps), beside_steps.labels) == (["p,0,1,a", "p,0,2,b", "p,0,3,c"], ["time"])


def test_with_no_times_each_person_has_one_session_in_row_order():
    log = read_shopping_log(frame("person,page", "b,y", "a,z", "b,x"))
    assert lines(log) == ["a,0,0,z", "b,0,0,y", "b,0,1,x"]


def test_usual_names_for_optional_columns_are_not_ignored():
    log = read_shopping_log(frame("person,Session ID,timestamp,page", "a,s,2,y", "a,s,1,x", "a,t,3,z"))
    assert lines(log) == ["a,s,0,x", "a,s,1,y", "a,t,0,z"]


def random_clicks(seed):
    rng = np.random.default_rng(seed)
    minutes = rng.integers(200, size=150) * 10
    columns = {"person": rng.choice(["a", "b", "c"], 150), "time": 1_700_000_000 + 60 * minutes}
    return pd.DataFrame({**columns, "page": rng.choice(["x", "y", "z"], 150)})


@pytest.mark.parametrize("seed", range(3))
def test_sessions_match_a_literal_walk_in_which_equal_times_keep_their_order(seed):
    table, expected = random_clicks(seed), []
    ordered = sorted(table.itertuples(index=False), key=lambda row: row[:2])
    for person, rows in itertools.groupby(ordered, key=lambda row: row.person):
        session, step, last = -1, 0, 0
        for _, time, page in rows:
            session, step = (session + 1, 0) if time - last >= 1800 else (session, step + 1)
            expected.append(f"{person},{session},{step},{page}")
            last = time
    assert lines(read_shopping_log(table)) == expected


@pytest.mark.parametrize("named", [False, True])
def test_a_later_test_log_is_numbered_as_if_the_logs_were_one(named):
    table = random_clicks(0).assign(**{"session": "s"} if named else {})
    early = table["time"] < table["time"].median()
    fitted = read_shopping_log(table[early])
    test = read_test_log(table[~early], fitted)
    assert sorted(lines(fitted) + lines(test)) == sorted(lines(read_shopping_log(table)))
    assert len(with_history(test, fitted)[0]) > len(test)


def test_an_earlier_test_log_continues_nothing():
    fitted = read_shopping_log(timed(["13/01/2024 10:00"]))
    assert lines(read_test_log(timed(["02/01/2024 10:00"]), fitted)) == ["p,1,0,a"]
    fitted = read_shopping_log(timed([5, 9], session="s"))
    with pytest.raises(ValueError, match="before it ends"):
        read_test_log(timed([7], session="s"), fitted)


@pytest.mark.parametrize(
    ("times", "first", "sessions"),
    [
        (["2024031409", "2024031418", "2024032010"], "2024-03-14 09:00", 3),
        ([20240314, 20240314, 20240315], "2024-03-14", 2),
        ([202403140905, 202403140910], "2024-03-14 09:05", 1),
        (["2024-03-31 00:55:00 GMT", "2024-03-31 02:05:00 BST"], "2024-03-31 00:55", 1),
        (["10/27/2024 2:55 AM CEST", "10/27/2024 2:05 AM CET"], "2024-10-27 00:55", 1),
        (["2024-03-14 09:00:00 +0100 CET", "2024-03-14 13:35:00 GMT+5:30"], "2024-03-14 08:00", 1),
        (["14.03.2024 09:00:00,25", "14.03.2024 09:00:00,5"], "2024-03-14 09:00:00.25", 1),
        (["2024-03-14 09:00 IST", "2024-03-14 09:40 IST"], "2024-03-14 09:00", 2),
    ],
)
def test_compact_dates_and_named_zones(times, first, sessions):
    log = read_shopping_log(timed(times))
    assert (log.dates[0], len(log.lengths)) == (pd.Timestamp(first), sessions)
    assert list(log.table["page"]) == list("abcd")[: len(times)]


@pytest.mark.parametrize("dates", ["2024-03-14", "14/03/2024", "20240314", "2024-03-14 00:00:00"])
def test_the_date_may_have_a_column_of_its_own(dates):
    table = timed(["6:00 PM", "09:00:00", "09:01:30.5"])
    for column, options in (("Date", {}), ("date", {"time_column": "date"}), ("on", {"date_column": "on"})):
        log = read_shopping_log(table.assign(**{column: dates}), **options)
        assert lines(log) == ["p,0,0,b", "p,0,1,c", "p,1,0,a"]


def test_a_spreadsheet_s_time_of_day_takes_the_date_beside_it():
    table = timed(["1899-12-30 09:00:00", "1899-12-30 08:00:00"], date=["2024-02-01", "2024-02-03"])
    assert lines(read_shopping_log(table)) == ["p,0,0,a", "p,1,0,b"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (timed(["09:00", "09:05"]), "time of day with no date.*--date-column"),
        (timed(["2024-01-01 09:00 GMT", "2024-07-01 09:00 IST"]), "zone whose name is ambiguous"),
        (timed(["1710406800000", "1.71041E+12"]), "'1.71041E.12' is a number that a spreadsheet has rounded"),
        (timed(["1.71041e+12", "1.71042e+12"]), "spreadsheet has rounded"),
        (timed([1, 2], person=["1,23457E+11", "7"]), "column 'person'.*spreadsheet has rounded"),
        (timed([1, 2], session=float(2**62)), "column 'session'.*spreadsheet has rounded"),
    ],
)
def test_a_time_or_an_id_that_has_lost_something_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        read_shopping_log(table)


def test_a_test_log_can_be_continued_in_its_turn():
    first = read_shopping_log(timed(["2024-01-01 10:00"]))
    second = read_test_log(timed(["2024-01-02 10:00"]), first)
    assert lines(read_test_log(timed(["2024-01-02 10:10"]), second)) == ["p,1,1,a"]

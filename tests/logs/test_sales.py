"""Revenue is the sum of the distinct orders, in one currency, whatever the export's format."""

import json

import duckdb
import numpy as np
import pytest

from revealed import read_shopping_log
from revealed.logs.goals import find_goal
from tests.logs.samples import frame, ga4_event

HEADER = "person,session,minute,event,revenue,transaction_id,currency"


@pytest.fixture(params=["csv", "json", "parquet"])
def read(request, save, tmp_path):
    """Read rows as in ``HEADER``, from a flat file or from a GA4 export."""

    def flat(rows):
        rows = rows.assign(time=1_600_000_000 + 60 * rows.pop("minute").astype(int), page=rows.index)
        return read_shopping_log(save(rows.to_csv(index=False)))

    def nested(rows):
        events = []
        for number, (person, session, minute, name, amount, order, currency) in enumerate(rows.to_numpy()):
            event = ga4_event(name, person, 60 * int(minute), f"/{number}", session or None)
            event["event_params"].append({"key": "currency", "value": {"string_value": currency or None}})
            amount = float(amount) if amount else None
            sale = {
                "purchase_revenue_in_usd": amount if currency == "USD" else None,
                "purchase_revenue": amount,
            }
            events.append(event | {"ecommerce": sale | {"transaction_id": order or "(not set)"}})
        path = save("\n".join(map(json.dumps, events)), "events.json")
        if request.param == "parquet":
            duckdb.connect().read_json(str(path)).to_parquet(str(path := tmp_path / "events.parquet"))
        return read_shopping_log(path, page_rules={"any": "/"})

    return lambda *rows: (flat if request.param == "csv" else nested)(frame(HEADER, *rows))


def outcome(log, name="purchase"):
    """Each session's revenue, the sessions that convert, and the currency."""
    goal = find_goal(log, name, required=False)
    converts = np.logical_or.reduceat(goal.reached, log.offsets[:-1])
    return None if goal.revenue is None else goal.revenue.tolist(), int(converts.sum()), goal.currency


def notes(log):
    return " ".join(log.source["notes"])


def test_revenue_is_the_sum_of_distinct_orders(read):
    log = read(
        *(
            "a,1,0,page_view,,,",
            "a,1,1,add_to_cart,25,,USD",
            "a,1,2,purchase,40,T1,USD",
            "a,1,3,refund,15,T1,USD",
        ),
        *("a,2,900,page_view,,,", "a,2,900,purchase,40.2,T1,USD"),  # reopened, at another rate of exchange
        *("b,1,0,page_view,,,", *(f"b,1,{n},purchase,44,U{n},USD" for n in (1, 2, 3))),
        *(
            "c,1,0,page_view,,,",
            "c,1,1,purchase,7,(not set),USD",
            "c,1,2,page_view,,,",
            "c,1,3,purchase,7,,USD",
        ),
        *("d,1,0,page_view,,,", "d,1,1,purchase,7,(not set),USD", "d,1,1,purchase,7,,USD"),  # sent twice
        *("e,1,0,page_view,,,", "e,,1,purchase,5,V1,USD", "e,,99,purchase,1000,V2,USD"),  # no session
        *("f,1,9,page_view,,,", "f,1,9,purchase,44,U1,USD"),  # b's second device
        *("g,1,9,page_view,,,", "g,1,9,purchase,3,U1,USD"),  # an id that two orders share
    )
    assert outcome(log) == ([40, 0, 132, 14, 7, 5, 0, 3], 6, "USD")
    for said in ("taken off: 1.", "counts once: 3.", "are left out: 1.", "201.00 USD, from 9 sales"):
        assert said in notes(log)
    assert outcome(log.select_people(log.people == "b")) == ([132], 1, "USD")
    assert not log.labels or log.labels == ["device.category"]


@pytest.mark.parametrize(
    ("currencies", "expected"),
    [("EUR eur", ([40, 6000], 2, "EUR")), ("USD JPY", (None, 2, None)), ("USD ", (None, 2, None))],
)
def test_currencies_are_never_added(read, currencies, expected):
    first, second = currencies.split(" ")
    log = read(
        "a,1,0,page_view,,,",
        f"a,1,1,purchase,40,1,{first}",
        "b,1,0,page_view,,,",
        f"b,1,1,purchase,6000,2,{second}",
    )
    assert outcome(log) == expected
    assert ("mixes currencies" in notes(log)) == (expected[0] is None)


@pytest.mark.parametrize(
    ("rows", "revenue"),
    [
        (["add_to_cart,25,"], None),
        (["Product Added,25,", "Checkout Started,25,", "Order Completed,40,", "Order Refunded,40,"], 40),
        (["booking,40,", "begin_checkout,25,"], 40),
        (["booking,40,", "upgrade,25,"], None),
        (["purchase,,", "upgrade,25,"], None),
        (["purchase,40,T1", "purchase,-15,T1"], 40),
        (["purchase,$40,T1", "purchase,¥6000,T2"], None),
        (["purchase,40,T1", "add_to_cart,free,"], 40),
        (["purchase,forty,T1"], None),
        (["purchase,40,1.2E+15", "page_view,,", "purchase,40,1.2E+15"], 80),
        (["purchase,,T1", "purchase,40,T1"], 40),
    ],
)
def test_only_purchases_are_sales(rows, revenue):
    table = frame("event,revenue,order_id", "page_view,,", *rows).assign(person="a", page="x")
    for source, options in ((table, {}), (table.drop(columns="page"), {"page_column": "event"})):
        found = read_shopping_log(source, **options).detail("revenue")
        assert (None if found is None else found.sum()) == revenue


def test_points_mark_thousands_beside_decimal_commas(save):
    text = "person;page;revenue\na;x;1.250,5\nb;x;2.400\nc;x;0,5\nd;x;0.125\n"
    assert read_shopping_log(save(text)).detail("revenue").tolist() == [1250.5, 2400, 0.5, 0.125]


def test_the_items_of_an_order_are_added():
    rows = ["0,page_view,,", "5,purchase,25,T1", "5,purchase,15,T1", "9,purchase,25,T1", "9,purchase,15,T1"]
    table = frame("time,event,revenue,transaction_id", *rows).assign(person="a", page="x")
    assert outcome(read_shopping_log(table, time_unit="seconds"))[0] == [40]


@pytest.mark.parametrize(
    ("header", "rows", "revenue"),
    [
        ("revenue,order_id,ecommerce.currency", ["40,1,USD", "4000,2,JPY"], None),
        ("revenue,order_id,Presentment Currency", ["40,1,USD", "4000,2,JPY"], None),
        ("revenue,order_id,currency_rate", ["40,1,1.1", "30,2,0.9"], 70),
        ("revenue,transaction_id,order_number", ["40,,1", "40,,2"], 80),
        ("revenue,order_id,sku", ["20,1,x", "20,1,y", "30,1,z", "30,1,z"], 70),
        ("revenue,order_id,sku", ["70,1,x", "70,1,y", "70,1,z"], 70),
    ],
)
def test_a_shop_s_own_columns_tell_orders_items_and_currencies_apart(header, rows, revenue):
    table = frame(f"event,{header}", "page_view,,,", *(f"purchase,{row}" for row in rows))
    found = read_shopping_log(table.assign(person="a", page="x")).detail("revenue")
    assert (None if found is None else found.sum()) == revenue


def test_with_no_events_the_amounts_on_a_cart_s_page_are_no_sales():
    rows = ["a,cart,20", "a,checkout,40", "a,thank-you,45", "b,cart,9"]
    log = read_shopping_log(frame("person,page,revenue", *rows))
    assert log.detail("revenue").tolist() == [0, 0, 45, 0]
    assert "no revenue: 3." in notes(log)


def test_amounts_on_views_count_once_for_each_run_even_on_a_reload():
    rows = ["a,/x,9", "a,/y,9", "a,/z,9", "b,/z,9", "b,/x,", "b,/z,9", "c,/z,", "c,/z,€9"]
    table = frame("person,page,revenue", *rows).assign(currency="EUR")
    assert outcome(read_shopping_log(table, page_rules={"any": "/"}), "any") == ([9, 18, 9], 3, "EUR")


def test_a_purchase_with_no_step_or_session_is_placed_by_its_time():
    rows = [
        "1,0,0,page_view,",
        "1,1,60,page_view,",
        "1,,70,purchase,5",
        "1,2,80,page_view,",
        "-1,,90,purchase,7",
    ]
    table = frame("session,step,time,event,revenue", *rows).assign(person="a", page="x")
    log = read_shopping_log(table.assign(time=1_600_000_000 + table["time"].astype(int)))
    assert log.detail("revenue").tolist() == [0, 5, 7]

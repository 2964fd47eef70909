"""Page types, page rules and the Google Analytics 4 export."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest

from revealed import LogOptions, read_shopping_log, read_test_log
from revealed.envs.shopping import task
from revealed.logs.clicks import MAX_CLICKS
from revealed.logs.pages import MAX_PAGES
from revealed.report.accounts import account
from tests.logs.samples import frame, ga4_event, lines

RULES = "\ufeffcart = '/basket'\n'item list' = '^/shop/?$'\nproduct = '/shop'\nreviews = '/reviews'\n"
URLS = ["/shop", "/SHOP/1", "/shop/2", "/shop/2", "/shop/basket", "/help?mail=a@b", "/help", "/[red]\x1b"]


def visits(urls):
    return pd.DataFrame({"person": "p", "step": range(len(urls)), "page": urls})


def test_the_first_rule_wins_and_only_a_repeated_url_is_a_reload(save):
    rules = save(RULES, "rules.toml")
    log = read_shopping_log(visits(URLS), page_rules=rules)
    assert log.table["page"].tolist() == [
        "item list",
        "product",
        "product",
        "cart",
        "other",
        "other",
        "other",
    ]
    assert log.table["step"].tolist() == [0, 1, 2, 4, 5, 6, 7]
    assert log.source["left_out"] == {"immediate reload": 1}
    assert (log.source["unmatched_views"], log.source["commonest_unmatched"]) == (3, {"/*": 3})
    assert len(read_shopping_log(visits(URLS), page_rules=rules, keep_reloads=True)) == 8


def test_a_repeat_stays_if_it_starts_a_session_or_is_of_a_type():
    assert len(read_shopping_log(visits(["/a", "/a"]).assign(session=[0, 1]), page_rules={"x": "a"})) == 2
    assert len(read_shopping_log(visits(["a", "a", "b"]), page_rules={"x": "a|b"})) == 3


def test_the_command_line_says_what_became_of_the_rows(save, capsys):
    path = save(visits(URLS).to_csv(index=False))
    log = read_shopping_log(paths := [path], LogOptions(page_rules=save(RULES, "rules.toml")))
    printed = "\n".join(account(paths, log.source, log.describe()).printed) + "\n"
    for words in (
        "Read 8 rows",
        "7 used, 1 left out",
        "reload: 1",
        "3 views",
        "3  /*\n",
        "ordered by 'step'",
        "reviews",
    ):
        assert words in printed


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("cart = /basket", "not valid TOML.*line 1"),
        ("cart = '('", "'cart' is not a regular expression"),
        ('cart = "\\bcart"', "single quotes"),
        ("[pages]\ncart = 'x'", "'pages' is not a page and a pattern"),
        ("", "no rules"),
        ("cart = ''", "'cart' is not a page and a pattern"),
        ("cart = 'nowhere'", "matches none of the page rules"),
    ],
)
def test_bad_rules_are_refused(save, rules, message):
    with pytest.raises(ValueError, match=message):
        read_shopping_log(visits(URLS), page_rules=save(rules, "rules.toml"))


def test_urls_are_not_page_types():
    with pytest.raises(ValueError, match=r"'https://shop.example/a' is a URL.*--page-rules"):
        read_shopping_log(visits(["https://shop.example/a", "https://shop.example/b"]))
    assert len(read_shopping_log(visits(["men/shoes", "<script>", "Q&A?", "$x$", "v1.2"])).pages) == 5


def test_limits_are_those_of_the_task():
    assert (MAX_PAGES, MAX_CLICKS) == (task.MAX_PAGES, task.MAX_STEPS)
    with pytest.raises(ValueError, match=r"101 page types.*limit is 100.*--page-rules"):
        read_shopping_log(visits(np.arange(MAX_PAGES + 1)))
    with pytest.raises(ValueError, match=r"'p' has 100,001 clicks.*limit"):
        read_shopping_log(visits(np.arange(MAX_CLICKS + 1) % MAX_PAGES))


def test_a_test_log_takes_the_fitted_options_and_pages():
    fitted = read_shopping_log(frame("id,page", "a,Cart", "a,Home"), person_column="id")
    test = read_test_log(frame("id,page", "a,HOME", "b,home"), fitted)
    assert (lines(test), list(test.clicks)) == (["a,0,2,Home", "b,0,0,Home"], [1, 1])
    later = frame("id,page", "a,home", "b,account")
    for source in (later, read_shopping_log(later, person_column="id")):
        test = read_test_log(source, fitted)
        assert (test.pages, list(test.clicks)) == (("Cart", "Home", "account"), [1, 2])


def test_a_ga4_export_is_recognised(save):
    events = [
        ga4_event("page_view", "1.10", 3, "https://a.example/basket", "5"),
        ga4_event("page_view", "1.10", 0, "https://a.example/shop/1", "5"),
        ga4_event("scroll", "1.10", 1, "https://a.example/shop/1", "5"),
        ga4_event("page_view", "1.10", 2, "https://a.example/shop/1", "5"),
        ga4_event("page_view", "1.1", 2, "https://a.example/shop/1", "5"),
        ga4_event("page_view", "2.2", 2, None, None),
    ]
    path, rules = save("\n".join(map(json.dumps, events)), "events.json"), save(RULES, "rules.toml")
    log = read_shopping_log(path, page_rules=rules)
    assert lines(log) == [
        "1.1,5,0,product",
        "1.10,5,0,product",
        "1.10,5,1,cart",
        "2.2,2020-09-13T12:26:42,0,other",
    ]
    assert log.source["left_out"] == {"not a page view": 1, "immediate reload": 1}
    assert log.labels == ["device.category"]
    with pytest.raises(ValueError, match="--page-rules"):
        read_shopping_log(path)


def test_a_real_ga4_day_keeps_everyone_with_a_page_view(real_data):
    path = real_data / "ga4" / "events_20201225.parquet"
    views = (
        duckdb.read_parquet(str(path)).filter("event_name = 'page_view'").select("user_pseudo_id").fetchall()
    )
    log = read_shopping_log(path, page_rules={"cart": "basket", "list": "redesign"})
    assert set(log.people) == {user for (user,) in views}
    assert len(log) + log.source["left_out"]["immediate reload"] == len(views)

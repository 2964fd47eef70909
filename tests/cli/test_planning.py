"""The planning commands, and click logs as planning problems."""

import json
from pathlib import Path

import pandas as pd
import pytest

import revealed
from tests.agents.planning.oracles import moves_of

RULES = {"home": "^/$", "product": "/item", "cart": "/basket"}


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def test_simulate_fit_ask_and_predict(cli):
    assert cli("simulate", "planning", "--people", 60, "--spread", 0, "--out", "sim").code == 0
    events = pd.read_csv("sim/events.csv").drop(columns="action")
    events[events["session"] < 6].to_csv("train.csv", index=False)
    events[events["session"] >= 6].to_csv("test.csv", index=False)
    task = ("--task", "sim/moves.csv", "--what-if", "sim/changed_moves.csv")
    result = cli("fit", "planning", "train.csv", *task, "--shared", "--test", "test.csv", "--out", "fit")
    assert "These people seek 'checkout'" in result.out
    columns = {name: list(pd.read_csv(f"fit/{name}.csv")) for name in ("terms", "rewards", "visits")}
    assert columns == {
        "terms": ["term", "coefficient", "standard_error"],
        "rewards": ["person", "term", "reward", "lower", "upper"],
        "visits": ["state", "before", "after", "lower", "upper"],
    }
    found = summary("fit")
    assert found["discount_range"][0] < found["discount"] < found["discount_range"][1]
    assert found["log_likelihood"] < 0
    assert found["test"]["losses"]["shared"] < found["test"]["losses"]["visit shares"]
    assert cli("predict", "fit", "test.csv", "--out", "again").code == 0
    assert Path("again/predictions.csv").read_text() == Path("fit/predictions.csv").read_text()
    assert cli("what-if", "fit", "sim/changed_moves.csv", "--out", "asked").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("asked/visits.csv"), pd.read_csv("fit/visits.csv"))
    assert "one file of changed moves" in cli("what-if", "fit", "cart=2").err


def test_validate_scores_beside_four_baselines(cli):
    assert cli("validate", "planning", "--shared", "--spread", 0, "--out", "v").code == 0
    found = summary("v")
    assert all(
        found["transfer"] < found[f"transfer_{name}"]
        for name in ("short_sighted", "shares", "cloning", "unchanged")
    )


def test_an_open_discount_is_never_the_finding(cli):
    cohort = revealed.simulate_planning(pages=12, people=1, sessions=300)
    cohort.log.to_frame().to_csv("log.csv", index=False)
    cohort.task.to_frame().assign(
        type=lambda moves: moves["next"].cat.rename_categories("{} <b>".format)
    ).to_csv("moves.csv", index=False)
    options = "--task", "moves.csv", "--what-if", "moves.csv", "--intents", 1
    result = cli("fit", "planning", "log.csv", *options, "--out", "fit")
    assert "does not tell how far they look ahead" in result.out
    assert summary("fit")["discount"] is None
    assert pd.read_csv("fit/discounts.csv")["discount"].nunique() == 5
    assert "<b>" not in Path("fit/report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "airl"], "cannot estimate the discount"),
        (["--shared", "--by", "group"], "only the default method"),
        (["--discount", 1.5], "discount must be"),
        (["--what-if", "endless.csv"], "starts in the state 'a' may never end"),
        (["--what-if", "new_term.csv"], "the term 'toll', whose reward was not fitted"),
        (["--what-if", "no_start.csv"], "Sessions start in the state 'a'"),
    ],
)
def test_bad_requests_write_nothing(cli, options, message):
    moves = moves_of(("a", "b", 1), ("a", None, 0), ("b", "a", 0))
    versions = {
        "moves": moves,
        "endless": moves.dropna(),
        "new_term": moves.assign(toll=1),
        "no_start": moves.replace("a", "c"),
    }
    for name, table in versions.items():
        table.to_csv(f"{name}.csv", index=False)
    Path("log.csv").write_text("person,session,step,state\n1,1,0,a\n1,1,1,b\n1,1,2,a\n")
    result = cli("fit", "planning", "log.csv", "--task", "moves.csv", *options, "--out", "fit")
    assert (result.code, message in result.err, Path("fit").exists()) == (1, True, False)


def clicks():
    visits = ["/ /item/{n}?x=1 /basket", "/ /item/{n}", "/ /basket /"]
    rows = [
        (f"p{n}", session, step, url.format(n=f"{n}-jane@example.com"))
        for n in range(6)
        for session, visit in enumerate(visits)
        for step, url in enumerate(visit.split())
    ]
    return pd.DataFrame(rows, columns=["person", "session", "step", "page"])


def test_urls_are_the_states_and_stay_private():
    site = revealed.site_from_clicks(revealed.read_shopping_log(clicks(), page_rules=RULES))
    moves = site.task.to_frame()
    assert (len(site.task.states), site.task.terms) == (8, ("cart", "home", "product"))
    assert moves["next"].isna().sum() == 8
    assert "jane" not in moves.to_csv()
    assert (
        site.with_links(moves[["state", "next"]].dropna()).to_frame().to_csv().count("\n") == len(moves) + 1
    )


def test_clicks_off_the_given_links_are_no_decisions():
    links = moves_of(
        ("https://shop.example/", "/basket/"), ("/basket/", "/item/new"), columns=("state", "next")
    )
    site = revealed.site_from_clicks(revealed.read_shopping_log(clicks(), page_rules=RULES), links)
    assert site.task.terms == ("cart", "product")
    fit = revealed.fit_planning(site.log, site.task, shared=True, discount=0.5)
    made = site.task.to_frame()[fit.baselines.choices == 6][["state", "next"]]
    assert fit.baselines.choices.sum() == 18
    assert set(made.to_csv(index=False, header=False).split()) == {
        "https://shop.example/,/basket/",
        "https://shop.example/,",
        "/basket/,",
    }
    assert "12 of 48 views" in site.notes[0]


def test_fit_shopping_plans_on_request(cli):
    clicks().query("person == 'p0'").to_csv("clicks.csv", index=False)
    Path("rules.toml").write_text("".join(f"{page} = '{rule}'\n" for page, rule in RULES.items()))
    result = cli(
        "fit", "shopping", "clicks.csv", "--page-rules", "rules.toml", "--reward", "planning", "--out", "fit"
    )
    assert result.code == 0, result.err
    assert pd.read_csv("fit/terms.csv")["term"].tolist() == ["cart", "home", "product"]
    assert not any(b"jane" in path.read_bytes() for path in Path("fit").iterdir())
    assert "planning fit of clicks" in cli("predict", "fit", "clicks.csv", "--out", "again").err

"""``by`` and ``segments`` as a user meets them, in every task."""

import re
from pathlib import Path

import pandas as pd
import pytest

import revealed

CLICKS = revealed.simulate_shopping(people=8, pages=3, steps=8, sessions=2).log
TRIALS = revealed.simulate_belief(task="reversal", people=8, sessions=2, steps=20).log


def never(*progress):
    raise AssertionError("The work started.")


@pytest.mark.parametrize(
    ("options", "message"), [({"by": "nothing"}, "no label column"), ({"segments": 3}, "at least 12 people")]
)
@pytest.mark.parametrize(
    "fit",
    [
        lambda **options: revealed.fit_shopping(CLICKS, **options),
        lambda **options: revealed.fit_shopping(CLICKS, reward="browsing", **options),
        lambda **options: revealed.fit_belief(TRIALS, task="reversal", model="best", **options),
    ],
)
def test_what_the_log_cannot_bear_is_refused_before_any_work(fit, options, message):
    with pytest.raises(ValueError, match=message):
        fit(progress=never, **options)


def test_sessions_are_compared_by_name_and_the_report_names_the_first(cli):
    table = CLICKS.to_frame()
    table["phase"] = table.pop("session").map({"0": "pre", "1": "post"})
    table.to_csv("log.csv", index=False)
    options = "--reward", "browsing", "--session-column", "phase", "--by", "phase"
    run = cli("fit", "shopping", "log.csv", *options, "--out", "out")
    assert set(pd.read_csv("out/effects.csv")["level"]) == {"pre"}
    assert re.search("phase( “pre”)?, against “post”", run.out)
    assert "“post”" in revealed.plot_effects(revealed.load_fit("out")).axes[-1].get_xlabel()

    Path("other.csv").write_text("person,page\na,home\n")
    refused = cli("predict", "out", "other.csv").err
    assert "no column 'phase'" in refused
    assert "--session-column" not in refused  # predict has no such option


def test_a_figure_names_the_kind_of_fit_that_it_takes():
    fit = revealed.fit_shopping(CLICKS, method="grid")
    for plot in revealed.plot_pooling, revealed.plot_terms, revealed.plot_matrices:
        with pytest.raises(ValueError, match="This figure takes"):
            plot(fit)


@pytest.mark.parametrize("reward", ["satiation", "browsing"])
def test_a_later_log_may_respell_a_label_or_leave_it_out(reward, tmp_path):
    table = CLICKS.to_frame()
    table["dose"] = table["person"].cat.codes.mod(3).map({0: "1", 1: "2", 2: "High"})
    train, test = table[table["session"] == "0"], table[table["session"] == "1"]
    fit = revealed.load_fit(revealed.fit_shopping(train, reward=reward, by="dose", brief=True).save(tmp_path))
    strangers = test.assign(person=test["person"].cat.rename_categories("new {}".format))
    respelled = strangers.replace({"dose": {"1": "1.0", "2": "2.0", "High": "HIGH "}})
    unlabelled = strangers.drop(columns="dose")
    known, bare, blank, new, other, unknown = (
        revealed.predict_shopping(fit, log).losses.iloc[0]
        for log in (test, test.drop(columns="dose"), test.assign(dose=None), strangers, respelled, unlabelled)
    )
    assert known == bare == blank
    assert new == other != unknown

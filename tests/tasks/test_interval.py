"""``--interval`` sets the level of every interval, in every task."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import revealed
from revealed.core.intervals import bounds_of_few

RATIO = stats.norm.ppf(0.975) / stats.norm.ppf(0.9)
"""Of the widths of normal intervals at 0.95 and at 0.8."""
FORAGING = "examples.foraging:Foraging"
REVERSAL = {"task": "reversal", "model": "rescorla-wagner", "rivals": "none"}
CASES = {
    "satiation": ("shopping", {"people": 20, "pages": 3}, {"reward": "satiation"}),
    "browsing": ("shopping", {"people": 40, "pages": 3, "reward": "browsing"}, {"reward": "browsing"}),
    "belief": ("belief", {"people": 12, "steps": 60, "task": "reversal"}, REVERSAL),
    "planning": ("planning", {"people": 12, "sessions": 6, "pages": 12}, {"discount": 0.8}),
    "own": (FORAGING, {"people": 12}, {"rivals": "none"}),
}

pytestmark = pytest.mark.usefixtures("short_chains")


def flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


def labelled(cohort):
    log = cohort.log.to_frame()
    return log.assign(side=pd.factorize(log["person"])[0] % 2)


def assert_nested(narrow, wide, tolerance):
    assert not (wide["lower"] > narrow["lower"]).any(axis=None)
    assert not (wide["upper"] < narrow["upper"]).any(axis=None)
    ratios = (wide["upper"] - wide["lower"]) / (narrow["upper"] - narrow["lower"])
    assert -tolerance < np.nanmedian(ratios) - RATIO < 3 * tolerance  # heavy tails err one way


@pytest.mark.parametrize("case", CASES)
def test_levels_nest_as_normal_quantiles_do_and_a_saved_fit_keeps_its_own(case, tmp_path):
    name, sizes, options = CASES[case]
    task = revealed.find_task(name)
    cohort = task.simulate(**sizes)
    options = options | ({"task": cohort.task} if name == "planning" else {})
    narrow, wide = (task.fit(labelled(cohort), by="side", interval=each, **options) for each in (0.8, 0.95))
    wide = revealed.load_fit(wide.save(tmp_path), task=task)
    assert (narrow.interval, wide.interval, wide.summary()["interval"]) == (0.8, 0.95, 0.95)
    pd.testing.assert_frame_equal(narrow.estimates, wide.estimates)
    # Posteriors have heavier tails than the normal, as Student's with 5 degrees has 1.74. The level 0.9 gives 1.28.
    assert_nested(narrow.long_table(), wide.long_table(), 0.22)
    if posterior := wide.posterior:
        drawn = posterior.model.values(posterior.scores())
        inside = (posterior.lower.to_numpy() <= drawn) & (drawn <= posterior.upper.to_numpy())
        assert inside.mean() == pytest.approx(0.95, abs=0.015)
    assert_nested(narrow.effects, wide.effects, 0.2)
    if case == "browsing":  # Student's, with about 20 degrees of freedom
        assert_nested(*(each.what_if(each.weights.columns[0], 2) for each in (narrow, wide)), 0.08)
    if case == "planning":
        assert_nested(*(each.what_if(cohort.task).visits for each in (narrow, wide)), 0.2)


def test_the_discount_of_a_shared_reward_has_the_level_too():
    cohort = revealed.simulate_planning(people=100, spread=0)
    fits = (
        revealed.fit_planning(cohort.log, cohort.task, shared=True, interval=each) for each in (0.8, 0.95)
    )
    narrow, wide = (np.ptp(fit.identification.discount_range) for fit in fits)
    assert wide / narrow == pytest.approx(RATIO)


@pytest.mark.parametrize("case", CASES)
def test_no_report_names_another_level(case, cli):
    name, sizes, options = CASES[case]
    fitting = options | {"interval": 0.95}
    validating = {key: value for key, value in fitting.items() if key != "discount"}
    assert cli("validate", name, *flags(sizes | validating), "--out", "validate").code == 0
    log = pd.read_csv("validate/events.csv")
    log.assign(side=pd.factorize(log["person"])[0] % 2).to_csv("log.csv", index=False)
    log.assign(person=log["person"].astype(str) + "b").to_csv("test.csv", index=False)
    if case == "browsing":
        fitting |= {
            "goal": log["page"][0],
            "what-if": f"{log['page'][0]}=2",
            "test": "test.csv",
            "segments": 2,
        }
    if case == "planning":
        fitting |= {"task": "validate/moves.csv", "what-if": "validate/changed_moves.csv"}
    result = cli("fit", name, "log.csv", "--by=side", *flags(fitting), "--out", "fit")
    assert result.code == 0, result.err
    for folder in ("validate", "fit"):
        page = Path(folder, "report.html").read_text(encoding="utf-8")
        assert "95% interval" in page
        assert not re.findall(r"90% interval|(?:intervals of|holds|bands hold) 90%|one in ten|>5%</th>", page)
        summary = json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))
        assert summary["settings"]["interval"] == summary["fit"]["interval"] == 0.95


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_an_interval_from_few_draws_holds_a_further_one(level):
    *draws, further = np.random.default_rng(0).normal(size=(21, 20_000))
    lower, upper = bounds_of_few(np.array(draws), level)
    # The Monte Carlo error is at most 0.004. Stretching ignores that the range is itself uncertain, which costs 0.01.
    assert ((lower < further) & (further < upper)).mean() == pytest.approx(level, abs=0.02)


class Bounded:
    def fit(self, log, task, seed):
        return revealed.fit_shopping(log, reward="satiation", brief=True)


def test_an_estimator_that_is_not_told_the_level_is_not_said_to_have_it():
    log = revealed.simulate_shopping(people=6, pages=3).log
    assert revealed.fit_shopping(log, method="grid", interval=0.95).interval == 0.95
    fit = revealed.fit_shopping(log, method=f"{__name__}:Bounded", interval=0.95)
    assert fit.interval == 0.9
    assert "its own intervals, at the level 0.9" in fit.notes[-1]


@pytest.mark.parametrize(
    ("level", "cause"), [(95, "For 95%, give 0.95"), (1, "0.5 to 0.99"), (0.05, "0.5 to")]
)
def test_a_level_out_of_range_is_refused(level, cause):
    with pytest.raises(ValueError, match=cause):
        revealed.validate_shopping(interval=level)

"""``identify`` and ``consistency`` in every task: a planted effect is found, and a null with a confound is not."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import revealed

FORAGING = "examples.foraging:Foraging"
PEOPLE = 120
SMALLEST_P = 0.001
"""That of 999 shuffles. A null gets it for one seed in a thousand."""
TASKS = {
    "shopping": ({"pages": 4, "steps": 16}, {"reward": "satiation"}, "page", 0),
    "belief": (
        {"task": "reversal", "agent": "win-stay", "steps": 40},
        {"task": "reversal", "model": "win-stay", "max_iterations": 32},
        "parameter",
        0,
    ),
    "planning": ({"pages": 12, "spread": 0.9}, {"discount": 0.8}, "term", 3),
    FORAGING: ({"steps": 30}, {"task": FORAGING}, "parameter", 0),
}
"""The options of the cohort and of the analyses; what an estimate is called; and the one that carries the label.

In planning that is the reward of a product page, since people's many views of those show it best.
"""


@pytest.fixture(scope="module", params=TASKS)
def case(request, tmp_path_factory):
    simulating, options, column, planted = TASKS[request.param]
    cohort = revealed.find_task(request.param).simulate(people=PEOPLE, sessions=4, **simulating)
    if request.param == "planning":
        options = {**options, "task": tmp_path_factory.mktemp("site") / "moves.csv"}
        cohort.task.to_frame().to_csv(options["task"], index=False)
    return SimpleNamespace(
        log=cohort.log, trait=cohort.truth.iloc[:, planted], options=options, column=column
    )


def command(cli, folder, name, log, options):
    log.to_csv(folder / "log.csv", index=False)
    flags = [f"--{option.replace('_', '-')}={value}" for option, value in options.items()]
    run = cli(name, "log.csv", *flags, "--out", "out")
    assert run.code == 0, run.err
    assert "data:image/png" in (folder / "out/report.html").read_text()
    return json.loads((folder / "out/summary.json").read_text())


def test_a_label_that_follows_a_parameter_is_found(case, cli, tmp_path):
    frame = case.log.to_frame()
    frame["high"] = frame["person"].astype(str).map(case.trait > case.trait.median())
    summary = command(cli, tmp_path, "identify", frame, {"label": "high", **case.options})
    assert summary["p_value"] == SMALLEST_P
    assert summary["auroc_lower"] > 0.6
    assert summary["p_value_shares"] <= 10 * SMALLEST_P
    assert case.trait.name in [row[case.column] for row in summary[f"{case.column}s"] if row["differs"]]
    assert case.trait.name in set(pd.read_csv(tmp_path / "out/woe.csv")[case.column])
    assert len(pd.read_csv(tmp_path / "out/scores.csv")) == PEOPLE


def test_a_label_that_follows_only_the_amount_of_data_is_not(case):
    guest, table = np.arange(PEOPLE) % 2 == 1, case.log.table
    short = (table["session"] == "0") & (case.log.positions < 4)
    log = case.log.select(short | ~guest[table["person"].cat.codes])
    labels = pd.Series(guest, log.people)
    result = revealed.identify(log, "guest", labels=labels, classifier="woe", **case.options)
    assert result.amount.p_value == SMALLEST_P  # the confound is there
    assert min(result.p_value, result.shares.p_value) > SMALLEST_P


def test_people_with_parameters_of_their_own_are_consistent(case, cli, tmp_path):
    summary = command(cli, tmp_path, "consistency", case.log.to_frame(), case.options)
    assert max(summary["p_value"], summary["p_value_shares"]) <= 10 * SMALLEST_P
    assert summary["icc_lower"] > 0
    assert {row[case.column]: row["lower"] for row in summary[f"{case.column}s"]}[case.trait.name] > 0


def test_people_who_share_only_their_amount_of_data_are_not(case):
    """Sessions are dealt out at random, and then half of the people's are cut short."""
    dealt = case.log.regrouped(np.random.default_rng(0).permutation(4 * PEOPLE), case.log.session_person)
    log = dealt.select((dealt.table["person"].cat.codes % 2 == 0) | (dealt.positions < 3))
    scores = revealed.consistency(log, **case.options).scores
    assert min(scores["p_value"], scores["p_value_shares"]) > SMALLEST_P


@pytest.fixture(scope="module")
def alike():
    """Planners whose rewards differ only by a factor, which is their rationality."""
    return revealed.simulate_planning(people=PEOPLE, pages=12, sessions=16, spread=0, rationality_spread=0.6)


def test_planners_rationality_does_not_pass_for_a_difference_in_rewards(alike):
    size = alike.truth.abs().sum(axis=1)
    result = revealed.identify(alike.log, "sharp", labels=size > size.median(), task=alike.task, discount=0.8)
    assert result.shares.p_value == SMALLEST_P  # the confound is there
    assert result.p_value > SMALLEST_P


def test_nor_for_consistent_rewards(alike):
    scores = revealed.consistency(alike.log, task=alike.task, discount=0.8).scores
    assert scores["icc_lower"] > 0  # the confound is there
    assert scores["p_value"] > SMALLEST_P


def test_the_command_reads_clicks_as_plans_under_the_planning_reward(cli, tmp_path):
    clicks = revealed.simulate_shopping(people=20, pages=4, sessions=2).log.to_frame()
    summary = command(
        cli, tmp_path, "identify", clicks, {"label": "gender", "reward": "planning", "permutations": 0}
    )
    assert (summary["settings"]["reward"], summary["fit"]["method"]) == ("planning", "pooled")
    assert summary["terms"]


def test_a_task_of_ones_own_may_be_given_as_an_object_with_its_own_estimator_and_hooks():
    from examples.foraging import Foraging

    class Counted(Foraging):
        baseline_name = "harvests"

        def baseline_features(self, log, world):
            return log.table.groupby("person", observed=True)[["harvests"]].mean()

    cohort = Counted().simulate(people=60, effect=3)
    result = revealed.identify(cohort.log, "group", task=Counted, method="last-offer")
    assert result.table.index.tolist() == ["fitted parameters", "harvests", "amount of data"]
    assert result.p_value == result.shares.p_value == SMALLEST_P


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lp", "discount": 0.8}, "needs each person's own reward, and lp fits one for everybody"),
        ({"model": "routine", "granularity": 5}, "does not apply to a planning log"),
        ({"bins": "paper"}, "paper's bins are for weights that sum to 1"),
        ({"task": "absent.csv"}, "absent.csv is no file"),
        ({"task": None}, "needs a shopping log, and this is a planning log"),
    ],
)
def test_what_does_not_suit_the_task_is_refused(alike, options, message):
    with pytest.raises(ValueError, match=message):
        revealed.identify(alike.log, "group", **{"task": alike.task, **options})

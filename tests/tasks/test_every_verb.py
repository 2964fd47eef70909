"""Every model and estimator goes through every verb: simulate, fit, save, predict, report, and validate in a study."""

import json
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed.agents.belief.learners import MODELS, STANDARD
from revealed.experiments import twins
from revealed.irl.planning import settings as planning
from revealed.irl.shopping import settings as shopping

pytestmark = pytest.mark.usefixtures("least_effort")

SIZES = {
    "shopping": {"people": 10, "pages": 3},
    "belief": {"people": 10, "sessions": 2, "steps": 20, "task": "reversal"},
    "planning": {"people": 10, "sessions": 3, "pages": 12},
    "control": {"people": 10, "sessions": 3},
}
OWN_TASK = {model: task for task, models in STANDARD.items() for model in models}
PLANNERS = {"airl": {"timesteps": planning.FEWEST_TIMESTEPS}}
CASES = [
    *(("shopping", {"method": method}) for method in get_args(shopping.Method)),
    ("shopping", {"reward": "browsing"}),
    ("shopping", {"model": "tests.tasks.shopping.own_models:Sticky"}),
    *(("belief", {"model": model, "rivals": "none"}) for model in MODELS),
    ("belief", {"model": "best", "rivals": "habit,win-stay"}),
    *(("planning", {"method": method, **PLANNERS.get(method, {})}) for method in get_args(planning.Method)),
    ("planning", {"shared": True}),
    ("planning", {"method": "tests.irl.planning.test_plugins:shares"}),
    ("planning", {"model": "limited-depth"}),
    ("planning", {"model": "tests.irl.planning.test_models:PresentBiased"}),
    ("control", {"method": "successor"}),
    ("control", {"method": "tests.tasks.test_control:Zero"}),
]


def flags(options):
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]


def own_task(options):
    return {"task": OWN_TASK[options["model"]]} if options.get("model") in OWN_TASK else {}


def pools(task, options):
    if task == "planning":
        return options == {"method": "maxent"} or "model" in options
    if task == "control":
        return options == {"method": "successor"}
    return options.get("method") != "grid" and options.get("model") != "latent"


@pytest.mark.parametrize(
    ("task", "options"), CASES, ids=["-".join([t, *map(str, o.values())]) for t, o in CASES]
)
def test_every_verb(task, options, cli):
    def run(*arguments):
        result = cli(*arguments)
        assert result.code == 0, result.err

    options = options | own_task(options)
    own = options["model"] if ":" in options.get("model", "") else None
    run(
        "simulate",
        task,
        *flags(SIZES[task] | own_task(options) | ({"agent": own} if own else {})),
        "--out",
        "cohort",
    )
    log = pd.read_csv("cohort/events.csv")
    log["side"] = pd.factorize(log["person"])[0] % 2
    later = (log["session"] == 1) | (log["person"] == log["person"][0])
    log[~later].to_csv("train.csv", index=False)
    log[later].to_csv("test.csv", index=False)

    known = {"belief": {"task": "reversal"}, "planning": {"task": "cohort/moves.csv", "discount": 0.8}}
    known["control"] = {"discount": 0.9}
    by = {"by": "side"} if pools(task, options) else {}
    run(
        "fit",
        task,
        "train.csv",
        *flags(known.get(task, {}) | options | by),
        "--test",
        "test.csv",
        "--out",
        "fit",
    )
    assert Path("fit/effects.csv").exists() == bool(by)
    assert "<img" in Path("fit/report.html").read_text(encoding="utf-8")
    run("predict", "fit", "test.csv", *flags({"model": own} if own else {}), "--out", "later")
    pd.testing.assert_frame_equal(*(pd.read_csv(f"{each}/predictions.csv") for each in ("fit", "later")))


@pytest.mark.parametrize("task", SIZES)
def test_every_case_validates_in_one_study(task, cli):
    def table(heading, options):
        return [heading, *(f"{name} = {json.dumps(value)}" for name, value in options.items())]

    cases = [options | own_task(options) for each, options in CASES if each == task]
    lines = [f'task = "{task}"', "repeats = 1"]
    lines += table("[fixed]", SIZES[task] | ({"fit_discount": 0.8} if task == "planning" else {}))
    for number, options in enumerate(cases):
        lines += table("[[cases]]", {"name": f"case {number}"} | options)
    Path("plan.toml").write_text("\n".join(lines))
    result = cli("study", "plan.toml", "--jobs", 1, "--out", "study")
    assert result.code == 0, result.err
    summary = json.loads(Path("study/summary.json").read_text(encoding="utf-8"))
    assert (summary["cells"], summary["failed"]) == (len(cases), 0)


# A belief fit's own verbs: its twin, the recovery on that twin, and a what-if.

BRIEF = {"rivals": "none", "max_iterations": 4}


@pytest.mark.parametrize("model", [model for model in MODELS if model not in OWN_TASK])
def test_a_belief_fit_simulates_recovers_and_forecasts(model, monkeypatch, tmp_path):
    monkeypatch.setattr(twins, "WHAT_IF_DRAWS", 2)
    log = revealed.simulate_belief(**SIZES["belief"]).log
    log = log.select(log.positions < 10 + 10 * (log.table["session"] == "1"))
    fit = revealed.fit_belief(log, task="reversal", model=model, **BRIEF)
    loaded = revealed.load_fit(fit.save(tmp_path))
    twin = fit.simulate(3, seed=1)
    assert list(twin.log.lengths) == [10, 20] * 3
    assert twin.log.table.equals(loaded.simulate(3, seed=1).log.table)
    assert list(twin.truth) == ([] if model == "latent" else list(fit.estimates))
    recovered = fit.recover()
    assert (recovered.fit.name, len(recovered.cohort.log)) == (model, len(log))
    assert np.isfinite(recovered.scores["kernel_error" if model == "latent" else "coverage"])
    same = loaded.what_if(switch_rate=0.05)
    assert list(same) == ["action", "before", "after", "change", "lower", "upper"]
    assert same["change"].abs().max() < 1e-3


def test_a_belief_what_if_is_what_the_true_people_do_in_the_changed_task():
    def shares(task):
        log = revealed.rollout_belief(task, cohort.agent, people=30, sessions=20, steps=100)
        return np.bincount(log.actions) / len(log)

    cohort = revealed.simulate_belief(task="tiger", people=30, steps=100)
    fit = revealed.fit_belief(cohort.log, task="tiger", rivals="none", max_iterations=40)
    forecast = fit.what_if(accuracy=0.5)
    true = shares(revealed.tiger_task(0.5)) - shares(cohort.task)
    assert forecast.equals(fit.what_if(revealed.tiger_task(0.5)))
    assert forecast["lower"][0] > 0  # growls that say nothing keep people listening
    # The interval's half-width is 1.6 standard errors, of a population that is known from these 30 people.
    assert ((forecast["change"] - true).abs() < forecast["upper"] - forecast["lower"] + 0.01).all()
    for change, cause in [
        ({}, "Say what changes"),
        ({"p_high": 0.9}, "p_high is no option of this task, which has accuracy"),
        ({"accuracy": 2}, "accuracy must be"),
        ({"task": "reversal"}, "its symbols differ"),
        (
            {"task": replace(cohort.task, reward=2 * cohort.task.reward)},
            "On that task bayes has the parameters",
        ),
    ]:
        with pytest.raises(ValueError, match=cause):
            fit.what_if(**change)


def test_fitted_tables_are_planned_with_again_under_other_rewards(monkeypatch):
    monkeypatch.setattr(twins, "WHAT_IF_DRAWS", 2)
    cohort = revealed.simulate_belief(states=3, observations=2, people=2, sessions=2, steps=50)
    fit = revealed.fit_belief(cohort.log, task=cohort.task, per_person=True, **BRIEF)
    forecast = fit.what_if(replace(cohort.task, reward=[[0, 0.2]] * 3))
    # With rewards that ignore the state, the policy is the softmax of 5 × 0.2. There are 40,000 trials.
    assert forecast["after"][1] == pytest.approx(1 / (1 + np.exp(-1)), abs=4 * 0.5 / 200)
    with pytest.raises(ValueError, match="have 3 states, and this task has 4"):
        fit.what_if(revealed.random_task(4, 2))


def test_a_bandits_twin_plays_its_log_and_it_has_no_task_to_change():
    log = revealed.simulate_belief(task="bandit", actions=3, people=4, steps=30, missed=0.1).log
    fit = revealed.fit_belief(log, task="bandit", model="rescorla-wagner", **BRIEF)
    assert ((fit.simulate().log.actions < 0) == (log.actions < 0)).all()
    assert list(fit.recover().by_parameter.index) == list(fit.estimates)
    assert list(fit.simulate(5, steps=45).log.lengths) == [45] * 5
    with pytest.raises(ValueError, match="no task to play or to change"):
        fit.what_if(p_high=0.9)

"""Experiments with stimuli, offers and conditions, from a log to what is concluded of it."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import revealed
from revealed import Learner, Parameter
from revealed.agents.belief.learners import STANDARD
from revealed.envs.belief.experiments import EXPERIMENTS
from revealed.experiments.belief import behaviour

QUICK = {"rivals": "none", "brief": True, "max_iterations": 39}
ROUGH = QUICK | {"max_iterations": 4}


def delta_rule_log(rates, *, cues=1, sessions=1, people=12, steps=240):
    """Play delta-rule learners in plain Python. They keep their values throughout, and ``rates`` may go by a label."""
    rng, rows = np.random.default_rng(0), []
    for person in range(people):
        values = np.full((cues, 2), 0.5)
        for trial in range(steps):
            cue, load = rng.integers(cues), rng.choice(list(rates))
            action = int(rng.random() < 1 / (1 + np.exp(-6 * np.diff(values[cue])[0])))
            pay = int(rng.random() < (0.8 if action == (cue + trial // 80) % 2 else 0.2))
            values[cue, action] += rates[load] * (pay - values[cue, action])
            rows.append((person, trial * sessions // steps, f"cue {cue}", load, action, pay))
    return pd.DataFrame(rows, columns=["person", "session", "cue", "load", "action", "observation"])


def rate_of(fit):
    return fit.posterior.population.set_index("parameter").loc["learning_rate"]


def test_interleaved_cues_are_learned_apart_or_else_named():
    log, options = delta_rule_log({"any": 0.25}, cues=4), {"task": "bandit", "model": "rescorla-wagner"}
    fit = revealed.fit_belief(log, **options, **QUICK)
    assert rate_of(fit)["estimate"] == pytest.approx(0.25, abs=0.07)
    assert not fit.notes
    unread = log.query("person < 2").rename(columns={"cue": "picture"})
    assert "No model reads 'picture'" in revealed.fit_belief(unread, **options, **ROUGH).notes[0]


def test_a_condition_within_sessions_has_its_effect(monkeypatch):
    log = delta_rule_log({"a": 0.15, "b": 0.6})
    fit = revealed.fit_belief(log, task="bandit", model="rescorla-wagner", by="load", **QUICK)
    effects = fit.effects.set_index("parameter")
    assert effects.loc["learning_rate", "estimate"] == pytest.approx(0.45, abs=0.15)
    assert (
        abs(effects.loc["rationality", "estimate"]) < 2 * (effects["upper"] - effects["lower"])["rationality"]
    )
    assert not revealed.compare_behaviour(fit)["outside"].any()
    monkeypatch.setattr(behaviour, "COPIES", 3)
    with pytest.raises(ValueError, match="<lambda> 2 is the same whatever people choose"):
        revealed.compare_behaviour(
            fit, statistics=[lambda t: t["choice"].mean(), lambda t: (t["load"] == "a").mean()]
        )


def test_carry_over_is_one_long_session_and_goes_on_into_a_later_log(tmp_path):
    log, options = (
        delta_rule_log({"any": 0.25}, cues=2, sessions=24),
        {"task": "bandit", "model": "rescorla-wagner"},
    )
    early, late = log.query("session < 23"), log.query("session == 23")
    carried = revealed.fit_belief(early, carry_over=True, **options, **QUICK)
    joined = revealed.fit_belief(early.drop(columns="session"), **options, **QUICK)
    assert rate_of(carried)["estimate"] == pytest.approx(rate_of(joined)["estimate"], abs=0.03)
    ours = revealed.load_fit(carried.save(tmp_path)).predict(late).table
    assert ours["1"].to_numpy() == pytest.approx(
        joined.predict(late.drop(columns="session")).table["1"], abs=0.1
    )
    with pytest.raises(ValueError, match="for '0' nothing shows that 'pre' follows 'post'"):
        revealed.fit_belief(
            log.assign(session=np.where(log["session"] < 12, "pre", "post")), carry_over=True, **options
        )
    with pytest.raises(ValueError, match="nothing shows that '23' follows '24'"):
        revealed.fit_belief(late.assign(session=24), carry_over=True, **options, **ROUGH).predict(late)
    assert list(carried.simulate(effects="learning_rate~condition=0.1").log.lengths) == [10] * 12 * 23


class Repeater(Learner):
    """Repeats its first choice after pay, and changes it after none."""

    parameters = (Parameter("unused", 0.0),)
    lapse = 0

    def start(self):
        self.first, self.second = 0, False

    def choose(self, action):
        return 0.0 if self.second else 50.0 * (action == self.first)

    def update(self, action, observation, pay):
        self.second = observation >= 2
        self.first = self.first if observation else 1 - self.first


@pytest.mark.usefixtures("rough_fits")
def test_the_two_step_check_follows_first_choices_and_a_misfit_is_a_caution(cli):
    revealed.simulate_belief(task="two-step", agent=Repeater, people=4, steps=200).log.to_frame().to_csv(
        "log.csv", index=False
    )
    run = cli(
        "fit",
        "belief",
        "log.csv",
        "--task=two-step",
        "--model=model-based",
        "--rivals=none",
        "--max-iterations=20",
        "--out=fit",
    )
    checks = pd.read_csv("fit/behaviour.csv")
    assert list(checks["at"]) == [
        "rewarded, common",
        "rewarded, rare",
        "unrewarded, common",
        "unrewarded, rare",
    ]
    assert list(checks["real"]) == [1, 1, 0, 0]
    assert checks["trials"].sum() == 4 * 99
    assert checks["trials"][[0, 2]].sum() / (4 * 99) == pytest.approx(0.7, abs=0.1)
    assert "misses some of what these people do" in run.out + run.err


@pytest.mark.usefixtures("rough_fits")
def test_a_plain_learner_keeps_the_two_stages_apart(tmp_path):
    log = revealed.simulate_belief(task="two-step", people=3, steps=40).log
    fit = revealed.fit_belief(log, task="two-step", model="rescorla-wagner", **ROUGH)
    assert fit.report(tmp_path / "report.html").exists()
    first = fit.beliefs[log.positions % 2 == 0].filter(like="value")
    assert (first <= fit.rules.middle).all(axis=None)  # a first choice is never paid


@pytest.mark.parametrize("task", STANDARD)
def test_a_standard_task_is_recovered_checked_and_simulated_again(task, tmp_path):
    result = revealed.validate_belief(task=task, people=16, missed=0.02, **QUICK)
    fit = result.fit
    assert result.coverage > 0.7
    assert result.scores["loss"] < result.scores["loss_prior"] < result.scores["loss_chance"]
    checks = revealed.compare_behaviour(
        fit, statistics={"spread": lambda t: t.groupby("person")["choice"].mean().std()}
    )
    assert checks["outside"].sum() <= 1
    assert checks["measure"].iloc[-1] == "spread"
    assert checks[["real", "simulated", "lower", "upper"]].notna().all(axis=None)
    assert fit.simulate().log.table[fit.log.shown].equals(fit.log.table[fit.log.shown])
    twin = revealed.load_fit(fit.save(tmp_path)).simulate(4, effects=f"{fit.model.names[0]}~group=0.01")
    assert list(revealed.fit_belief(twin.log, task=task, **ROUGH).estimates) == fit.model.names


def test_a_fit_of_the_training_phase_predicts_the_transfer_phase():
    frame = revealed.simulate_belief(task="selection", people=12).log.to_frame()
    fit = revealed.fit_belief(frame.query("step < 180"), task="selection", **QUICK)
    losses = fit.predict(frame.query("step >= 180")).losses
    assert losses["pooled"] < losses["chance"] - 0.05


@pytest.mark.usefixtures("rough_fits")
def test_a_users_schedule_serves_the_simulator_and_the_environment(cli):
    rng = np.random.default_rng(0)
    schedule = pd.DataFrame(
        {"Cue": ["x", "y"] * 30, "bonus": rng.normal(size=60).round(2), "open": ["0 1", "1 2", "0,2"] * 20}
    )
    schedule = schedule.assign(
        **{f"chance_{arm}": arm / 2 for arm in range(3)}, **{f"forgone_{arm}": arm + 5 for arm in range(3)}
    )
    schedule.to_csv("schedule.csv", index=False)
    options = "--task=bandit", "--schedule=schedule.csv", "--model=tests.agents.belief.test_inputs:Regret"
    run = cli(
        "validate", "belief", *options, "--people=6", "--rivals=habit", "--max-iterations=10", "--out=check"
    )
    assert run.code == 0, run.err
    log = pd.read_csv("check/events.csv")
    assert list(log["bonus"]) == list(schedule["bonus"]) * 6
    assert (log["forgone"] == log["action"] + 5).all()
    assert all(str(row.action) in row.open for row in log.itertuples())
    assert list(log.groupby("action")["observation"].mean()[[0, 2]]) == [0, 1]
    assert json.loads(Path("check/summary.json").read_text(encoding="utf-8"))["settings"]["steps"] == 60

    env = gym.make("revealed/GoNoGo-v0", task="bandit", schedule=schedule)
    env.reset(seed=0)
    seen, pay, *_ = env.step(2)  # which is not open
    assert seen in env.observation_space
    assert (pay, seen["stimulus"], seen["bonus"], list(seen["open"])) == (
        0,
        1,
        schedule["bonus"][1],
        [0, 1, 1],
    )
    seen, pay, *_ = env.step(2)
    assert (pay, seen["last_forgone"]) == (1, 7)


def test_an_environment_starts_at_any_session_of_a_schedule_and_goes_round_its_trials():
    trials = {"session": [0, 0, 1, 1, 2, 2], "pay_0": range(6), "pay_1": 0}
    env = gym.make("revealed/GoNoGo-v0", task="bandit", schedule=pd.DataFrame(trials), steps=3)
    played = set()
    for seed in range(50):
        env.reset(seed=seed)
        played.add(tuple(env.step(0)[1] for _ in range(3)))
    assert played == {(0, 1, 0), (2, 3, 2), (4, 5, 4)}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"pay_0": [1, 2]}, "number of actions in the schedule"),
        ({"pay_0": [1, 2], "pay_2": [1, 2]}, "skip a number"),
        ({"chance_0": [0.5, 80], "chance_1": [0.1, 0.2]}, "row 1 .*is no chance"),
        ({"pay_0": [1, 2], "pay_1": [1, 2], "offer": [1, None]}, "row 1 .* 'offer'"),
        ({"offer": [1, 2]}, "bandit needs pay_0"),
    ],
)
def test_a_bad_schedule_is_refused(columns, message):
    with pytest.raises(ValueError, match=message):
        revealed.simulate_belief(task="bandit", schedule=pd.DataFrame(columns))


def test_a_schedule_cannot_part_a_tasks_stimuli_from_their_pay():
    with pytest.raises(ValueError, match="go-nogo needs pay_0"):
        revealed.simulate_belief(task="go-nogo", schedule=pd.DataFrame({"cue": [1, 2, 3, 4]}))


def test_an_outcome_is_no_condition_and_no_offer():
    log, options = delta_rule_log({"any": 0.25}, people=3, steps=30), {"task": "bandit", **ROUGH}
    with pytest.raises(ValueError, match="'won' follows from it or its outcome"):
        revealed.fit_belief(log.assign(won=log["observation"]), model="habit", by="won", **options)
    amounts = log.assign(observation=np.arange(90.0), half=np.arange(90) % 30 < 15)  # every pay is different
    assert revealed.fit_belief(amounts, model="habit", by="half", **options).effects is not None
    peeking = {"before_choice": ["won"], "choose": lambda self, action: self.unused * self.won * action}
    with pytest.raises(ValueError, match="that is the trial's outcome"):
        revealed.fit_belief(
            log.assign(won=log["observation"]), model=type("Peeking", (Repeater,), peeking), **options
        )


def test_the_unit_of_pay_changes_no_iowa_estimate():
    frame = revealed.simulate_belief(task="iowa", people=3).log.to_frame()
    cents = frame.assign(observation=100 * frame["observation"])
    one, other = (revealed.fit_belief(each, task="iowa", **ROUGH) for each in (frame, cents))
    at = one.posterior.scores(1)
    assert one.model.probabilities(one.sequences(one.log), at) == pytest.approx(
        other.model.probabilities(other.sequences(other.log), at)
    )


def test_the_schedules_have_their_published_rates():
    drawn = {name: each.draw(np.random.default_rng(0), 400, 400) for name, each in EXPERIMENTS.items()}
    assert drawn["iowa"]["pay"].mean(axis=(0, 1)) == pytest.approx([-25, -25, 25, 25], abs=4)
    cue, pay = drawn["go-nogo"].values()
    means = [pay[cue == each].mean(axis=0) for each in range(4)]
    assert np.array(means) == pytest.approx(
        np.array([[0.2, 0.8], [-0.8, -0.2], [0.8, 0.2], [-0.2, -0.8]]), abs=0.01
    )
    pair, pay = drawn["selection"]["stimulus"][:, :300], drawn["selection"]["pay"]
    assert pay[:, :300][pair == 0].mean(axis=0) == pytest.approx([0.2, 0.8], abs=0.01)
    assert np.isnan(pay[:, 300:]).all()
    assert (drawn["two-step"]["planet"] == [0, 1]).mean() == pytest.approx(0.7, abs=0.01)


def test_the_two_step_environment_alternates_its_stages():
    env, visits = gym.make("revealed/TwoStep-v0"), []
    env.reset(seed=0)
    for _ in range(400):
        seen, pay, *_ = env.step(1)
        visits.append((seen["place"], pay))
    place, pay = np.array(visits).T
    assert not place[1::2].any() and not pay[::2].any()  # noqa: PT018
    assert (place[::2] == 2).mean() == pytest.approx(0.7, abs=0.13)


@pytest.mark.parametrize(
    ("name", "task", "most"), [("gng", "go-nogo", 0.332), ("igt", "iowa", 1.039), ("pst", "selection", 0.501)]
)
def test_the_example_files_are_fitted_as_they_are(real_data, name, task, most):
    fit = revealed.fit_belief(real_data / "tasks" / f"{name}_exampleData.txt", task=task, rivals="none")
    assert fit.converged
    assert fit.comparison.losses[fit.name] < most

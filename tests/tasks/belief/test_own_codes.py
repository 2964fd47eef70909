"""Every table and figure calls actions and observations what the log calls them."""

import numpy as np
import pandas as pd
import pytest

import revealed
from revealed import fit_belief, simulate_belief
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.codes import Codes
from revealed.agents.belief.learner import Rules

pytestmark = pytest.mark.usefixtures("rough_fits")

KEYS = ["person", "session", "step"]
QUICK = {"rivals": "none", "brief": True, "max_iterations": 8}


@pytest.fixture(scope="module")
def numbered():
    return simulate_belief(task="reversal", people=3, steps=60, missed=0.1).log.to_frame()


def recoded(trials, actions, observations=("Loss", "WIN")):
    codes = {"action": actions, "observation": observations}
    return trials.assign(**{name: trials[name].map(dict(enumerate(own))) for name, own in codes.items()})


def texts(figure):
    figure.draw_without_rendering()
    return " ".join(text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_text")))


@pytest.mark.parametrize("codes", [(0, 1), (1, 2), (2, 1), (-1, 1), ("Left", "Right"), ("z_Key", "m_Key")])
def test_the_regressor_is_the_belief_in_the_chosen_arm_however_it_is_coded(numbered, codes, tmp_path):
    trials = recoded(numbered, codes)
    fit = fit_belief(trials, task="reversal", **QUICK)
    table = fit.beliefs.astype({"person": str, "session": str})
    played = trials["action"].notna()
    for own in (table, fit.trialwise):
        assert own["action"].isna().equals(~played)
        assert list(own["action"][played]) == list(trials["action"][played])
    # By Bayes' rule, a first win raises the belief in the arm that won, and a first loss lowers it.
    for first in np.flatnonzero((trials["step"] == 0) & played):
        arm, won = numbered["action"][first], numbered["observation"][first]
        assert (table[f"belief_{codes[arm]}"][first + 1] > 0.5) == won
        assert (fit.trialwise[f"value_{codes[arm]}"] - fit.trialwise[f"value_{codes[1 - arm]}"])[
            first + 1
        ] * (won - 0.5) > 0
    for arm, code in enumerate(codes):
        chosen = table[(numbered["action"] == arm).fillna(False)]
        assert chosen["belief_in_choice"].equals(chosen[f"belief_{code}"])
    assert table["belief"].equals(table[f"belief_{fit.summary()['actions'][1]}"])
    later = trials.assign(person="new" + trials["person"].astype(str))
    predicted = revealed.predict_belief(revealed.load_fit(fit.save(tmp_path)), later).table
    assert set(predicted) == {*KEYS, *map(str, codes)}


def test_figures_and_checks_use_the_logs_codes(numbered):
    fit = fit_belief(recoded(numbered, ("Left", "Right")), task="reversal", **QUICK)
    assert list(revealed.compare_behaviour(fit).query("measure == 'stay'")["at"]) == ["Loss", "WIN"]
    for words in ("action Right is better", "chose Left", "outcome WIN"):
        assert words in texts(revealed.plot_beliefs(fit))
    fit = fit_belief(recoded(numbered, (1, 2)), task="bandit", model="rescorla-wagner", **QUICK)
    assert list(fit.beliefs) == [*KEYS, "action", "value_1", "value_2"]
    assert [text.get_text() for text in revealed.plot_beliefs(fit).axes[0].get_legend().get_texts()] == [
        "value_1",
        "value_2",
    ]


def test_believed_tables_use_the_logs_codes():
    cohort = simulate_belief(states=2, observations=2, people=2, sessions=2)
    trials = recoded(cohort.log.to_frame(), ("Go", "Stop"), ("Red", "Green"))
    log = revealed.read_belief_log(trials, action_codes="stop,go", observation_codes="red,green")
    fit = fit_belief(log, task=cohort.task, **QUICK)
    assert {"transition[Stop][0][1]", "emission[1][Green]"} < set(fit.information.parameters.index)
    tables = fit.files()["belief.json"]
    assert (tables["actions"], tables["observations"]) == (["Stop", "Go"], ["Red", "Green"])
    assert list(fit.beliefs["action"]) == list(trials["action"])
    assert all(words in texts(revealed.plot_matrices(fit)) for words in ("action Stop", "Green"))


class Counter(revealed.Learner):
    parameters = (revealed.Parameter("pull", 0.0),)
    axes = {"count": ("action", "observation")}  # noqa: RUF012

    def start(self):
        self.count, self.value, self.state = np.zeros((2, 2)), np.zeros((3, 2)), np.zeros(2)
        self.action = -1

    def choose(self, action):
        return self.pull * self.count[action, 1]

    def update(self, action, observation, pay):
        self.count[action, observation] += 1
        self.value[2, action] += 1
        self.state[0] += 1
        self.action = action


def test_a_users_arrays_are_named_along_their_axes():
    log = revealed.BeliefLog.from_arrays([0, 1], [1, 0], [2], [0])
    model, codes = (
        learner_model(Counter, Rules.of_task(revealed.reversal_task())),
        Codes(["L", "R"], ["no", "yes"]),
    )
    held = codes.by_trial(log, model.trace(model.sequences(log), np.zeros((1, 2)), codes)[1]).iloc[1, 3:]
    assert list(held.index[held == 1]) == ["count_L_yes", "state_0", "value_2_L"]
    assert (held["action"], held["held_action"]) == ("R", 0)


@pytest.mark.parametrize("amounts", [126, 127, 128, 300])
def test_many_arms_and_amounts_keep_their_codes(amounts):
    steps = np.arange(600)
    trials = pd.DataFrame({"person": "a", "action": 1 + steps % 100, "observation": steps % amounts + 0.5})
    log = revealed.read_belief_log(trials, bandit=True)
    assert list(Codes.of(log.reader_state, Rules.of_bandit(log)).by_trial(log, {})["action"]) == list(
        trials["action"]
    )
    assert list(log.pay) == list(trials["observation"])

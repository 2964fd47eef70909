"""A saved fit takes only the learner that it was made with."""

from dataclasses import replace

import pytest

import revealed

SOURCE = """
import numpy as np
from revealed import Learner, Parameter

FADE = 0.9

def moved(value, pay, rate):
    return FADE * value + rate * (pay - value)

class Mine(Learner):
    parameters = [Parameter("rate", 0.3, 0, 1), Parameter("sharpness", 3.0, 0)]
    differentiable = False

    def start(self):
        self.value, self.run = np.zeros(2), 0

    def choose(self, action):
        return self.sharpness * self.value[action] + 0.5 * (self.run > 10) * (action == self.last)

    def update(self, action, observation, pay):
        self.value[action] = moved(self.value[action], pay, self.rate)
        self.run = (self.run + 1) * (action == self.last)
"""


def learner(old="", new=""):
    assert old in SOURCE
    exec(SOURCE.replace(old, new), names := {"__name__": "mine"})
    return names["Mine"]


@pytest.fixture(scope="module")
def fit():
    log = revealed.simulate_belief(task="reversal", people=3, steps=30).log
    return revealed.fit_belief(log, task="reversal", model=learner(), rivals="none", brief=True)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.3, 0, 1", "0.3, 0, 2", "the upper bound of rate was 1, and is now 2"),
        ("3.0, 0", "4.0, 0", "the typical value of sharpness"),
        ("self.run > 10", "self.run > 11", "its code"),
        ("(pay - value)", "(pay - 0.999 * value)", "its code"),
    ],
)
def test_an_edited_learner_is_refused_naming_the_cause(fit, tmp_path, old, new, cause):
    with pytest.raises(ValueError, match=f"that learner as it now is: {cause}"):
        revealed.load_fit(fit.save(tmp_path), model=learner(old, new))


def test_a_constant_that_is_changed_under_the_same_class_is_an_edit(fit, tmp_path, monkeypatch):
    path, kind = fit.save(tmp_path), type(fit.model.learner)
    monkeypatch.setitem(kind.update.__globals__, "FADE", 0.8)
    with pytest.raises(ValueError, match="constant that it uses"):
        revealed.load_fit(path, model=kind)


def test_a_comment_and_a_rearrangement_are_no_edit(fit, tmp_path):
    same = learner("FADE * value + rate * (pay - value)", "(FADE - rate) * value + rate * pay  # the same")
    assert revealed.load_fit(fit.save(tmp_path), model=same).estimates.equals(fit.estimates)


def test_a_fit_with_no_fingerprint_opens_and_is_checked_by_what_it_stored(fit, tmp_path):
    vars(fit := replace(fit))["fingerprint"] = None
    path = fit.save(tmp_path)
    assert revealed.load_fit(path, model=learner()).rules.scale == fit.rules.scale
    with pytest.raises(ValueError, match="the bounds of rate have changed"):
        revealed.load_fit(path, model=learner("0.3, 0, 1", "0.3, 0, 2"))
    with pytest.raises(ValueError, match="it held 4 numbers between trials, and now holds 5"):
        revealed.load_fit(path, model=learner("np.zeros(2)", "np.zeros(3)"))

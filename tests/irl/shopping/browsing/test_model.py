"""The browsing person as a model: its likelihood, and the Laplace method beside the engine's sampler."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

import revealed
from revealed import History
from revealed.agents.shopping.browsing_model import Browsing
from revealed.core.progress import silent
from revealed.irl.inference.prediction import ImportanceSampler
from revealed.irl.shopping.browsing.people import estimate_people


@pytest.fixture(scope="module")
def few(validation):
    return validation.cohort.log.select_people(np.arange(150) < 5)


@pytest.mark.parametrize("spread", [1.0, 300.0])
def test_the_likelihood_and_its_gradient_follow_the_rewards_definition(validation, few, spread):
    rng, site = np.random.default_rng(0), validation.fit.model.site
    model, scores = Browsing(site, rng.normal(size=(1, 6))), rng.normal(0, spread, (3, 5, 6))
    sequences = model.sequences(few)
    rewards = site.site_rewards(History.replay(few.pages, few.clicks, few.lengths)) + model.usual
    logits = rewards + scores[:, sequences.event_person]
    assert model.probabilities(sequences, scores) == pytest.approx(softmax(logits, axis=2))
    each = logits[:, np.arange(len(few)), few.clicks] - np.logaddexp.reduce(logits, axis=2)
    slopes = np.eye(6)[few.clicks] - softmax(logits, axis=2)
    value, gradient = model.likelihood(sequences)(scores)
    assert value == pytest.approx(np.add.reduceat(each, sequences.bounds[:-1], axis=1), rel=1e-5)
    assert gradient == pytest.approx(np.add.reduceat(slopes, sequences.bounds[:-1], axis=1), abs=1e-3)


def test_a_session_goes_on_from_its_final_state(validation, few):
    fitted, log = validation.fit.model, few.select(np.repeat(few.lengths > 3, few.lengths))
    model = Browsing(fitted.site, fitted.usual, fitted.drift)  # every session is cut, so earlier ones differ
    early, scores = log.positions < 3, np.zeros((1, len(log.people), 6))
    states = model.final_states(model.sequences(log.select(early)), scores[0])
    resumed = replace(model.sequences(log.select(~early)), states=states)
    whole = model.probabilities(model.sequences(log), scores)
    assert model.probabilities(resumed, scores) == pytest.approx(whole[:, ~early])


def test_the_compiled_average_is_the_plain_one(validation, few, monkeypatch):
    estimate = validation.fit.estimate
    people, compiled = estimate.people(estimate.sequences(few)), estimate.probabilities(few)
    monkeypatch.setattr(type(people), "average", ImportanceSampler.average)
    monkeypatch.setattr("revealed.irl.inference.tuning.CLIPPED", 1)
    assert people.probabilities() == pytest.approx(compiled, abs=1e-5)


def test_the_laplace_method_agrees_with_the_sampler(monkeypatch):
    """Both take tastes as normal. The sampler also varies their population, whose priors differ a little."""
    monkeypatch.setattr("revealed.irl.inference.marginal.population.MOST_SKEW", 0.021)
    log = revealed.simulate_shopping(reward="browsing", people=80, sessions=3, pages=4, concentration=6.0).log
    fit = revealed.fit_shopping(log, reward="browsing", intents=1)
    fit.model.returning[:] = (
        0  # only the Laplace method counts the first of these terms in a person's weights
    )
    sampled = revealed.fit_model(fit.model, log)
    assert sampled.converged
    deviation = (sampled.upper - sampled.lower).to_numpy() / 3.29
    given_terms = estimate_people(fit.estimate, fit.estimate.sequences(log), np.zeros(4), silent)[0]
    for ours, theirs in zip(given_terms, [sampled.mean, sampled.lower, sampled.upper], strict=False):
        assert np.sqrt(np.mean(((ours - theirs.to_numpy()) / deviation) ** 2)) < 0.16
    assert np.mean((given_terms[2] - given_terms[1]) / deviation) == pytest.approx(3.29, rel=0.04)
    strangers = log.select_people(np.arange(80) < 5)  # since their fitted clicks are in it
    assert np.abs(fit.probabilities(strangers) - sampled.probabilities(strangers)).mean() < 0.01

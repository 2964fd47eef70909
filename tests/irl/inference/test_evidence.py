"""Evidence under draws of the population: against brute force, and its error against that between seeds."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

from revealed import (
    Population,
    ShoppingTask,
    reversal_task,
    rollout_belief,
    simulate_cohort,
    simulate_shopping,
)
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learner_agent import LearnerAgent
from revealed.agents.population_model import PopulationModel
from revealed.agents.shopping.satiation import Satiation
from revealed.irl.inference import sample_posterior
from revealed.irl.inference.draws import PopulationDraw
from revealed.irl.inference.evidence import Evidence, evidence_under
from revealed.irl.inference.quadratic import first_approximation
from revealed.irl.inference.target import Target
from tests.irl.inference.coins import Coin, toss


@pytest.mark.parametrize("bridged", [True, False])
def test_the_evidence_under_each_draw_of_dirichlet_weights_is_that_of_brute_force(bridged):
    log, rng = simulate_shopping(people=6, pages=3, sessions=1, steps=12).log, np.random.default_rng(0)
    posterior = sample_posterior(Satiation(log.pages, 10), log, brief=True, max_iterations=64)
    target, draws = posterior.hierarchy.target(log), posterior.draws
    found = evidence_under(
        target, posterior.quadratic, draws.populations, draws.positions if bridged else None, 0
    )
    gaps = []
    for draw in range(0, 64, 16):
        vector = draws.populations.vector[0, draw].copy()
        vector[-1] = draws.populations.vector[..., -1].mean()
        positions = target.population.draw(vector[None], 1 * (rng.random((1, 40_000)) < 0.05), rng)[0]
        expected = logsumexp(target.likelihood(positions[:, None].repeat(6, axis=1))[0], axis=0, b=1 / 40_000)
        gaps.append(found[0, draw] - expected)
    # About 200 particles count under a draw, which makes an error of 0.07.
    assert np.sqrt(np.mean(np.square(gaps))) < 0.2


def test_the_monte_carlo_error_is_about_that_between_seeds():
    rng = np.random.default_rng(0)
    log = toss(rng.normal(0, 1, (15, 1)), 30, rng)
    found = [
        sample_posterior(Coin(), log, brief=True, seed=seed).joint_evidence(log, seed=seed)
        for seed in range(16)
    ]
    between, claimed = np.std([each.people.sum() for each in found], ddof=1), [each.error for each in found]
    # A deviation from 16 values is within a factor of 2. The claim errs on the side of caution.
    assert 0.5 < np.sqrt(np.mean(np.square(claimed))) / between < 4


def test_an_unseen_person_with_the_opposite_tastes_gets_the_evidence_of_the_broad_component():
    """A search that stays in the majority's tail falls short by 50 nats."""
    population = Population(people=60, concentration=12, taste_ratio=10, minority=0.1)
    log = simulate_cohort(ShoppingTask(), population).log
    posterior = sample_posterior(Satiation(log.pages), log, brief=True, max_iterations=40)
    gaps = (posterior.fitted_evidence(log) - posterior.evidence(log))[population.in_minority()]
    assert gaps.abs().median() < 8


def test_the_search_for_a_mode_finds_the_people_of_the_smaller_segment_too():
    """Judged under the larger one alone, about 20 of these end far from both, and their evidence is nats too low."""
    task, rng, kind = reversal_task(), np.random.default_rng(0), np.arange(600) % 2
    model = learner_model("bayes", Rules.of_task(task))
    means = np.array([[1.1, -1.1, -3.7, 1.8, 1.9, -3.5], [1.1, -1.1, -0.7, 1.8, -1.1, -3.5]])
    people = pd.DataFrame(model.values(rng.normal(means[kind], 0.1)), columns=model.names)
    log = rollout_belief(task, LearnerAgent(model, people), people=600, steps=250, seed=rng)
    target = Target(model, PopulationModel(model.parameters, segments=2), model.sequences(log), 0 * kind)
    given = PopulationDraw(np.append(means, np.full(6, np.log(0.1))), np.array([0.6, 0.4]))
    found = first_approximation(target, given).posterior(target, given).log_evidence.argmax(axis=0)
    assert (found != kind).sum() <= 5  # a Poisson count with a mean of about 0.4


def test_someone_whose_evidence_is_the_same_under_every_draw_adds_no_error():
    found = Evidence.of(np.full((5, 64, 1), -7.0), left_out=True)
    assert (found.people[0], found.error) == pytest.approx((-7, 0))


@pytest.mark.parametrize("left_out", [True, False])
def test_pooled_repeats_give_the_evidence_of_all_their_draws(left_out):
    each = np.random.default_rng(0).normal(-20, 0.3, (5, 128, 3))
    repeats = [Evidence.of(part, left_out=left_out) for part in np.split(each, 2, axis=1)]
    pooled = Evidence.pooled(repeats, left_out=left_out)
    np.testing.assert_allclose(pooled.people, Evidence.of(each, left_out=left_out).people)
    assert pooled.error < 0.71 * max(repeat.error for repeat in repeats)
    stuck = Evidence(pooled.people + (-15 if left_out else 15), 1.0)
    for times in 1, 2:
        found = Evidence.pooled([*repeats, stuck] * times, left_out=left_out)
        np.testing.assert_allclose(found.people, pooled.people, atol=0.2)

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from revealed import BeliefLog, BeliefModel, simulate_belief
from revealed.agents.belief.codes import Codes
from revealed.agents.belief.learner import Rules
from revealed.experiments.belief.recovery import fisher_error
from revealed.irl.belief.alignment import align
from revealed.irl.belief.conditional import Search
from revealed.irl.belief.em import m_step
from revealed.irl.belief.fisher import fisher_matrix, table_information
from revealed.irl.belief.information import Information
from revealed.irl.belief.likelihood import Likelihood
from revealed.logs.events import MISSED
from tests.agents.belief.oracles import (
    enumerate_paths,
    random_problem,
    sessions,
    torch_log_chances,
    trials_of,
)


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize(
    ("states", "lengths", "by_action"), [(2, [7, 1, 4], True), (3, [5, 3], False), (9, [2, 1], True)]
)
def test_forward_backward_equals_enumeration_of_all_paths(states, lengths, by_action, joint):
    task, model, log = random_problem(states, states, lengths, by_action=by_action, missed=0.3)
    likelihood, trials = Likelihood(task, model, joint=joint), trials_of(log, task)
    chances, posteriors, moves = zip(
        *(enumerate_paths(task, model, s, joint) for s in sessions(log)), strict=True
    )
    total, counts = likelihood.expect(trials)
    posterior = np.concatenate(posteriors)
    assert total == likelihood.total(trials) == pytest.approx(np.log(chances).sum())
    assert counts.moves == pytest.approx(sum(moves))
    assert likelihood.latents(trials, smoothed=True)[0] == pytest.approx(posterior)
    assert counts.left.sum(axis=(0, 1)) == pytest.approx(posterior[log.actions != MISSED].sum(axis=0))


@pytest.mark.parametrize(("states", "lengths", "by_action"), [(4, [400, 3], True), (17, [30, 1, 9], False)])
def test_the_gradient_equals_autograd(states, lengths, by_action):
    torch = pytest.importorskip("torch")
    task, model, log = random_problem(0, states, lengths, by_action=by_action, actions=3)
    logits = [torch.tensor(np.log(table), requires_grad=True) for table in (model.transition, model.emission)]
    terms = torch_log_chances(task, *(table.softmax(-1) for table in logits), log)
    likelihood, trials = Likelihood(task, model), trials_of(log, task)
    total, counts = likelihood.expect(trials)
    assert total == pytest.approx(terms.sum().item())
    for table, ours, theirs in zip(
        model, likelihood.gradient(counts), torch.autograd.grad(terms.sum(), logits), strict=True
    ):
        assert ours - table * ours.sum(axis=-1, keepdims=True) == pytest.approx(theirs.numpy(), abs=1e-8)
    played = np.flatnonzero(log.actions != MISSED)
    predicted = likelihood.latents(trials)[0] @ likelihood.policy
    assert np.log(predicted[played, log.actions[played]]) == pytest.approx(terms.detach().numpy())


def test_the_fisher_matrix_sums_autograds_slopes_over_trials():
    torch = pytest.importorskip("torch")
    task, model, log = random_problem(1, 3, [9, 6])
    tables = [torch.tensor(table, requires_grad=True) for table in (model.transition, model.emission)]
    terms = torch_log_chances(task, *(t - t.mean(-1, keepdim=True) + 1 / t.shape[-1] for t in tables), log)
    slopes = np.array(
        [
            np.concatenate([g.ravel() for g in torch.autograd.grad(term, tables, retain_graph=True)])
            for term in terms
        ]
    )
    assert fisher_matrix(task, model, trials_of(log, task)) == pytest.approx(
        slopes.T @ slopes, rel=0.01, abs=1e-3
    )


@pytest.mark.parametrize(("states", "observations"), [(3, 2), (3, 3), (3, 5)])
def test_the_flat_directions_are_those_that_theory_predicts(states, observations):
    cohort = simulate_belief(states=states, observations=observations, rows="dense", sessions=3)
    task, model, trials = cohort.task, cohort.models[0], trials_of(cohort.log, cohort.task)
    information = table_information(task, model, trials, Codes.of(None, Rules.of_task(task)))
    assert information.free == 2 * states * (states - 1) + states * (observations - 1)
    assert information.free - information.rank == max(0, observations - states) == len(information.directions)
    for _, direction in information.flat.items():
        moved = model.emission + 1e-4 * direction.filter(like="emission").to_numpy().reshape(states, -1)
        assert direction.filter(like="transition").abs().max() < 1e-3
        assert replace(model, emission=moved).kernel() == pytest.approx(model.kernel(), abs=1e-6)
        assert not information.parameters.loc[direction.abs() > 0.01, "identified"].any()


def test_information_names_what_is_known_confounded_and_unknown():
    matrix = np.diag([1e4, 1e4, 1e4, 0.1, 0])
    matrix[1, 2] = matrix[2, 1] = 0.99e4
    information = Information.of(matrix, list("abcde"), np.ones(5))
    assert (information.rank, information.weak) == (4, 1)
    assert list(information.parameters["identified"]) == [True, True, True, False, False]
    assert information.parameters.loc["a", "error"] == pytest.approx(0.01, rel=1e-3)
    assert information.confounded.to_numpy().tolist() == [["b", "c", pytest.approx(-0.99, abs=1e-3)]]


def test_the_fisher_weighted_error_is_the_quadratic_form():
    cohort = simulate_belief(states=3, observations=3, rows="dense", sessions=30)
    task, truth, trials = cohort.task, cohort.models[0], trials_of(cohort.log, cohort.task)
    other = BeliefModel.uniform(task)

    def probabilities(share):
        likelihood = Likelihood(task, truth.blend(other, share))
        return likelihood.latents(trials)[0] @ likelihood.policy

    error = np.append(other.transition - truth.transition, other.emission - truth.emission)
    expected = error @ fisher_matrix(task, truth, trials) @ error / 2 / len(cohort.log)
    assert fisher_error(probabilities, cohort.log) == pytest.approx(expected, rel=0.1)


@given(st.integers(0, 1000), st.integers(2, 10), st.booleans())
def test_em_never_lowers_the_likelihood_while_the_policy_is_fixed(seed, states, by_action):
    task, model, log = random_problem(seed, states, [20, 7], by_action=by_action)
    policy, totals = Likelihood(task, model).policy, []
    for _ in range(4):
        total, counts = Likelihood(task, model, joint=True, policy=policy).expect(trials_of(log, task))
        model, totals = m_step(model, counts), [*totals, total]
    assert (np.diff(totals) > -1e-6).all()


@given(st.integers(0, 1000), st.lists(st.integers(1, 40), min_size=1, max_size=5))
def test_a_split_shares_out_every_trial_once(seed, lengths):
    task, model, log = random_problem(seed, 3, [12, *lengths][: len(lengths)])
    trials, likelihood = trials_of(log, task), Likelihood(task, model)
    search, played = Search(task, trials, 1, np.random.default_rng(seed)), (log.actions != MISSED).sum()
    assert search.held == max(1, round(0.15 * played)) == played - (search.fitted["choice"] != MISSED).sum()
    chances = (likelihood.latents(trials)[0] @ likelihood.policy)[np.arange(len(log)), log.actions]
    by_session = np.split(np.log(chances) * (log.actions != MISSED), log.offsets[1:-1])
    shuffled = np.concatenate(
        [by_session[each] for each in np.random.default_rng(seed).permutation(len(by_session))]
    )
    assert search.held_out(likelihood) == pytest.approx(shuffled[shuffled != 0][-search.held :].sum())


def test_a_long_log_that_the_model_holds_impossible_stays_finite():
    task, _, _ = random_problem(0, 3, [1])
    task, rng = replace(task, rationality=1e4, initial=[1, 0, 0]), np.random.default_rng(0)
    log = BeliefLog.from_arrays(rng.integers(2, size=50_000), rng.integers(3, size=50_000), [50_000], [0])
    for joint in (False, True):
        likelihood = Likelihood(task, BeliefModel(np.array([np.eye(3)] * 2), np.eye(3)), joint=joint)
        total, counts = likelihood.expect(trials_of(log, task))
        assert np.isfinite(total)
        assert counts.moves.sum() == pytest.approx(50_000)


@given(st.integers(0, 1000), st.integers(2, 12))
def test_alignment_undoes_a_relabelling(seed, states):
    task, model, _ = random_problem(seed, states, [1])
    shuffled = model.relabel(np.random.default_rng(seed).permutation(states))
    order = align(shuffled, model, np.ones((task.actions, task.observations, states)))
    assert shuffled.relabel(order).transition == pytest.approx(model.transition)

"""The paper's estimator, with the corrected updates: improve the policy, then take an EM step.

It maximises the likelihood of actions and observations as if the latent state emitted the observations. The
world emits them, so it does not converge to the agent's beliefs (docs/belief-tables.md, "The paper's estimator").
"""

import numpy as np

from revealed.agents.belief.latent import BeliefModel
from revealed.core.progress import Progress, silent
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.ascent import Ascent, Prior
from revealed.irl.belief.likelihood import Counts, Likelihood
from revealed.logs.sequences import Sequences

_LIKELIHOOD_TOLERANCE, _POLICY_TOLERANCE = 1e-6, 1e-3
"""The changes in an iteration below which it has settled: in nats per trial, and in any probability."""


def alternate(
    task: BeliefTask, trials: Sequences, model: BeliefModel, max_iterations: int, progress: Progress = silent
) -> Ascent:
    """Iterate from ``model`` until the policy and the likelihood settle."""
    last_total, last_policy = -np.inf, np.zeros(task.reward.shape)
    tolerance = _LIKELIHOOD_TOLERANCE * (trials["choice"] >= 0).sum()
    for iteration in range(max_iterations + 1):
        likelihood = Likelihood(task, model, joint=True)
        total, counts = likelihood.expect(trials)
        steady = np.abs(likelihood.policy - last_policy).max() < _POLICY_TOLERANCE
        settled = bool(steady and abs(total - last_total) < tolerance)
        progress("EM", iteration, iteration if settled else max_iterations)
        if settled:
            break
        model, last_total, last_policy = m_step(model, counts), total, likelihood.policy
    return Ascent(likelihood, Prior(model, 0), total, iteration, settled)


def m_step(model: BeliefModel, counts: Counts) -> BeliefModel:
    """Normalise the expected counts. A row that was never visited stays as it was in ``model``."""
    visits = counts.moves + 1e-9 * model.transition, counts.emitted + 1e-9 * model.emission
    return BeliefModel(*(table / table.sum(axis=-1, keepdims=True) for table in visits))

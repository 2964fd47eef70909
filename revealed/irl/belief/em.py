"""The paper's estimator, with the corrected updates: improve the policy, then take an EM step.

It maximises the likelihood of actions and observations as if the latent state emitted the observations. The
world emits them, so it does not converge to the agent's beliefs (docs/belief-tables.md, "The paper's estimator").
"""

import numpy as np

from revealed.agents.belief.latent import BeliefModel
from revealed.agents.belief.learner import Rules
from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress, silent
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.likelihood import Counts, Likelihood
from revealed.irl.belief.tabular import TabularFit
from revealed.irl.belief.trials import Trials, by_person
from revealed.irl.fit import Origin
from revealed.logs.events import BeliefLog

_LIKELIHOOD_TOLERANCE, _POLICY_TOLERANCE = 1e-6, 1e-3
"""The changes in an iteration below which it has settled: in nats per trial, and in any probability."""


def fit_em(
    log: BeliefLog, task: BeliefTask, *, per_person: bool, max_iterations: int, progress: Progress
) -> TabularFit:
    model, iterations = alternate(
        task, Trials.of(log, task), BeliefModel.near_world(task), max_iterations, progress
    )
    people, capped = {}, iterations is None
    for person, trials in zip(log.people, by_person(log, task), strict=True) if per_person else ():
        people[person], own = alternate(task, trials, model, max_iterations)
        capped |= own is None
        progress("Fitting each person", len(people), len(log.people))
    settled = f"the policy and the likelihood settled after {iterations} iterations"
    return TabularFit(
        origin=Origin(log),
        rules=Rules.of_task(task),
        method="em",
        model=model,
        people=people,
        converged=not capped,
        stop_reason=f"reached the cap of {max_iterations:,} iterations" if capped else settled,
    )


def alternate(
    task: BeliefTask, trials: Trials, model: BeliefModel, max_iterations: int, progress: Progress = silent
) -> tuple[BeliefModel, int | None]:
    """Return the last model, and how many iterations it took to settle; None if it did not."""
    last_total, last_policy = -np.inf, np.zeros(task.reward.shape)
    for iteration in range(max_iterations):
        likelihood = Likelihood(task, model, joint=True)
        total, counts = likelihood.expect(trials)
        steady = np.abs(likelihood.policy - last_policy).max() < _POLICY_TOLERANCE
        if steady and abs(total - last_total) < _LIKELIHOOD_TOLERANCE * max(trials.played, 1):
            progress("EM", iteration, iteration)
            return model, iteration
        model, last_total, last_policy = maximise(model, counts), total, likelihood.policy
        progress("EM", iteration + 1, max_iterations)
    return model, None


def maximise(model: BeliefModel, counts: Counts) -> BeliefModel:
    """The M step. A row that was never visited stays as it was."""

    def rows(visits: FloatArray, before: FloatArray) -> FloatArray:
        visits = visits + 1e-9 * before
        shares: FloatArray = visits / visits.sum(axis=-1, keepdims=True)
        return shares

    return BeliefModel(rows(counts.moves, model.transition), rows(counts.emitted(model), model.emission))

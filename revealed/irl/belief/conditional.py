"""Conditional maximum likelihood, with the policy tied to the beliefs (docs/belief-tables.md, "The default estimator").

The likelihood is that of the actions given the observations. Held-out trials choose how strong the prior is,
and which of two starts to keep; the winner is then fitted to the whole log.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from revealed.agents.belief.latent import NEVER, BeliefModel, soft_plan
from revealed.agents.belief.learner import Rules
from revealed.core.arrays import IntArray
from revealed.core.progress import Progress
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.alignment import align, descend_by_swaps, kernel_distance, swapped
from revealed.irl.belief.ascent import Ascent, Prior, ascend
from revealed.irl.belief.likelihood import Likelihood
from revealed.irl.belief.tabular import TabularFit
from revealed.irl.belief.trials import Trials, by_person
from revealed.irl.fit import Origin
from revealed.logs.events import BeliefLog

STRENGTHS = (128, 32, 8, 2, 0.5)
TIE = 2.0
"""Held-out log-likelihoods within this many nats are tied."""
_FIRM = 32
"""A weaker prior than this overfits badly when it is wrong, so it has to win by more than a tie."""
AGREEMENT = 0.1
"""Starts agree if their kernels are within this total variation."""

_HOPELESS = 20.0
"""If a free policy is this many held-out nats behind the other start, no relabelling will catch up."""
_ROUNDS, _RIVALS, _TRIAL_ITERATIONS, _SEARCH_ITERATIONS = 5, 3, 20, 150
_FINAL_TOLERANCE = 0.01


@dataclass(frozen=True)
class _Candidate:
    model: BeliefModel
    prior: Prior
    held_out: float
    peak: float
    """The best held-out log-likelihood that its start reached under any prior."""


class _Search:
    """Fits to one part of the trials, judged on the other."""

    def __init__(
        self, task: BeliefTask, trials: Trials, rng: np.random.Generator, max_iterations: int
    ) -> None:
        self.task, self.trials, self.max_iterations = task, trials, max_iterations
        self.fitted, self.held = trials.split(rng)
        self.tolerance = max(0.25, (task.transition.size + task.emission.size) / 1000)

    def climb(
        self, start: BeliefModel, prior: Prior, iterations: int = _SEARCH_ITERATIONS, *, tied: bool = True
    ) -> Ascent:
        iterations = min(iterations, self.max_iterations)
        return ascend(self.task, self.fitted, start, prior, self.tolerance, iterations, tied=tied)

    def judge(self, model: BeliefModel, prior: Prior) -> _Candidate:
        held_out = Likelihood(self.task, model).total(self.held)
        return _Candidate(model, prior, held_out, held_out)

    def loosen(self, centre: BeliefModel, first: _Candidate | None = None) -> _Candidate:
        """Weaken the prior step by step, until the held-out trials get worse."""
        if first is None:
            prior = Prior(centre, STRENGTHS[0])
            first = self.judge(self.climb(centre, prior).model, prior)
        path = [first]
        for strength in [strength for strength in STRENGTHS if strength < first.prior.strength]:
            prior = Prior(centre, strength)
            latest = self.judge(self.climb(path[-1].model, prior).model, prior)
            if latest.held_out < path[-1].held_out:
                break
            path.append(latest)
        peak = path[-1].held_out
        tied = (each for each in path if each.prior.strength <= _FIRM and each.held_out >= peak - TIE)
        return replace(next(tied, path[-1]), peak=peak)

    def from_uniform(self, rival: float) -> _Candidate:
        """Start knowing nothing of the world. Such a fit finds the states, but may pair them with wrong rewards.

        So the policy is set free, the states are relabelled to make the tied policy match it, and the best few
        labellings are refitted.
        """
        uniform = BeliefModel.uniform(self.task)
        prior = Prior(uniform, 0.8 * self.task.states)
        best = self.climb(uniform, prior)
        for _ in range(_ROUNDS):
            free = self.climb(best.model, prior, tied=False)
            likelihood = Likelihood(self.task, free.model, policy=free.policy)
            if likelihood.total(self.held) < rival - _HOPELESS:
                return self.judge(best.model, prior)
            tried = [
                self.climb(free.model.relabel(order), prior, _TRIAL_ITERATIONS)
                for order in self._orders(likelihood)
            ]
            found = self.climb(max(tried, key=lambda ascent: ascent.objective).model, prior)
            gain = found.objective - best.objective
            best = found if gain > 0 else best
            if gain < TIE:
                break
        return self.loosen(uniform, self.judge(best.model, prior))

    def choose(self, world: _Candidate, uniform: _Candidate) -> tuple[str, bool]:
        """Return the start that is better on held-out trials, and whether its lead is more than a tie.

        In a tie, the world is kept if it has proved a good guess: its fit moved much less than the other.
        """
        if abs(lead := world.peak - uniform.peak) > TIE:
            return "world" if lead > 0 else "uniform", True
        return "world" if self._travel(world) < 2 / 3 * self._travel(uniform) else "uniform", False

    def finish(self, chosen: _Candidate) -> Ascent:
        return ascend(
            self.task, self.trials, chosen.model, chosen.prior, _FINAL_TOLERANCE, self.max_iterations
        )

    def losses(self, starts: dict[str, _Candidate]) -> dict[str, float]:
        """Return the nats per held-out trial of the starts, of guesses with no data, and of action frequencies."""
        totals = {f"{name}_start": start.held_out for name, start in starts.items()}
        guesses = {
            "near_world": BeliefModel.near_world,
            "world": BeliefModel.of_world,
            "uniform": BeliefModel.uniform,
        }
        for name, guess in guesses.items():
            likelihood = Likelihood(self.task, guess(self.task))
            totals[f"{name}_guess"] = likelihood.total(self.held)
        before, after = (
            likelihood.expect(part)[1].left.sum(axis=(1, 2)) for part in (self.fitted, self.held)
        )
        totals["frequencies"] = float(after @ np.log((before + 1) / (before + 1).sum()))
        return {name: -total / self.held.played for name, total in totals.items()}

    def _travel(self, found: _Candidate) -> float:
        """Return how far a fit's kernel is from that of its prior's centre."""
        visits = Likelihood(self.task, found.model).expect(self.fitted)[1].left
        return kernel_distance(found.model.kernel(), found.prior.centre.kernel(), visits)

    def _orders(self, free: Likelihood) -> list[IntArray]:
        """Return the labelling whose tied policy best explains the free one's choices, and its nearest rivals."""
        choices = free.expect(self.fitted)[1].choices.T

        def cost(order: IntArray) -> float:
            policy = soft_plan(self.task, free.model.relabel(order).transition)[0]
            return -float(np.vdot(choices[order], np.log(policy + NEVER)))

        order = descend_by_swaps(np.arange(self.task.states), cost)
        neighbours = [swapped(order, *pair) for pair in combinations(range(self.task.states), 2)]
        return [order, *sorted(neighbours, key=cost)[:_RIVALS]]


def refit(fit: TabularFit, max_iterations: int, log: BeliefLog) -> TabularFit:
    """Fit the shared model to ``log``, a part of the fitted one, under the prior that ``fit`` chose.

    From the uniform start it begins halfway to the fit, which keeps the labels of the states and little else.
    """
    centre = (BeliefModel.near_world if fit.details["start"] == "world" else BeliefModel.uniform)(fit.task)
    start = centre if fit.details["start"] == "world" else fit.model.blend(centre, 0.5)
    prior, trials = Prior(centre, fit.details["prior_strength"]), Trials.of(log, fit.task)
    end = ascend(fit.task, trials, start, prior, 10 * _FINAL_TOLERANCE, max_iterations)
    return replace(fit, origin=Origin(log), model=end.model, people={}, converged=end.converged)


def fit_conditional(
    log: BeliefLog, task: BeliefTask, *, per_person: bool, max_iterations: int, seed: int, progress: Progress
) -> TabularFit:
    rng, near_world = np.random.default_rng(seed), BeliefModel.near_world(task)
    search = _Search(task, Trials.of(log, task), rng, max_iterations)
    progress("Fitting", 0, 4)
    starts = {"world": search.loosen(near_world)}
    progress("Fitting", 1, 4)
    starts["uniform"] = search.from_uniform(starts["world"].held_out)
    progress("Fitting", 3, 4)
    kept, decisive = search.choose(**starts)
    (other,) = starts.keys() - {kept}
    ends = [search.finish(starts[kept])]
    model, people = ends[0].model, {}
    progress("Fitting", 4, 4)
    for person, trials in zip(log.people, by_person(log, task), strict=True) if per_person else ():
        people[person] = model
        if trials.played > 1:
            own = _Search(task, trials, rng, max_iterations)
            ends.append(own.finish(own.loosen(model)))
            people[person] = ends[-1].model
        progress("Fitting each person", len(people), len(log.people))

    visits, ours, theirs = Likelihood(task, model).expect(search.trials)[1].left, starts[kept], starts[other]
    aligned = theirs.model.relabel(align(theirs.model, ours.model, visits))
    distance = kernel_distance(aligned.kernel(), ours.model.kernel(), visits)
    details = {
        "start": kept,
        "starts_agree": distance <= AGREEMENT,
        "distance_between_starts": distance,
        "starts_tied": not decisive,
        "prior_strength": ours.prior.strength,
        "held_out_trials": search.held.played,
        "held_out_loss": search.losses(starts),
    }
    stuck = [end for end in ends if not end.converged]
    reason = f"the likelihood settled after {ends[0].iterations} iterations on the whole log"
    if stuck:
        capped = stuck[0].iterations >= max_iterations
        reason = f"reached the cap of {max_iterations:,} iterations" if capped else "the line search failed"
    return TabularFit(
        origin=Origin(log),
        rules=Rules.of_task(task),
        method="conditional",
        model=model,
        people=people,
        details=details,
        converged=not stuck,
        stop_reason=reason,
    )

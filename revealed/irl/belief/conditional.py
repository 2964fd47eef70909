"""Conditional maximum likelihood, with the policy tied to the beliefs (docs/belief-tables.md, "The default estimator").

The likelihood is that of the actions given the observations. Held-out trials choose how strong the prior is,
and which of two starts to keep; the winner is then fitted to the whole log.
"""

from itertools import combinations
from typing import Any

import numpy as np

from revealed.agents.belief.latent import BeliefModel, soft_plan
from revealed.agents.belief.planner import NEVER
from revealed.core.arrays import IntArray
from revealed.core.progress import Progress
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.alignment import align, descend_by_swaps, kernel_distance, swapped
from revealed.irl.belief.ascent import Ascent, Prior, ascend
from revealed.irl.belief.likelihood import Likelihood
from revealed.logs.sequences import Sequences

HELD_OUT = 0.15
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
FINAL_TOLERANCE = 0.01


class Search:
    """Fits to one part of the ``trials``, judged on the other. There must be at least two trials played.

    Sessions are shuffled, and the last trials played are held out. So one long session is split in time.
    """

    def __init__(
        self, task: BeliefTask, trials: Sequences, max_iterations: int, rng: np.random.Generator
    ) -> None:
        self.task, self.trials, self.max_iterations = task, trials, max_iterations
        places = rng.permutation(len(trials.lengths)).argsort()
        shuffled = trials.regroup(places, len(places)).regroup(0 * places, 1)
        played = np.flatnonzero(shuffled["choice"] >= 0)
        self.held = max(1, round(HELD_OUT * len(played)))
        self.fitted = shuffled.first(played[-1 - self.held] + 1)

    def from_both_starts(self, progress: Progress) -> tuple[Ascent, dict[str, Any]]:
        """Return the fit of all the trials from the better start, and how it was chosen, for ``summary.json``.

        In a tie, the world is kept if it has proved a good guess: its fit moved much less than the other.
        """
        guesses = BeliefModel.guesses(self.task)
        progress("Fitting", 0, 4)
        world, world_peak = self.from_centre(guesses["near_world"])
        progress("Fitting", 1, 4)
        uniform, uniform_peak = self._from_uniform(guesses["uniform"], self.held_out(world.likelihood))
        progress("Fitting", 3, 4)
        tied = bool(abs(world_peak - uniform_peak) <= TIE)
        keep_world = (
            self._travel(world) < 2 / 3 * self._travel(uniform) if tied else world_peak > uniform_peak
        )
        kept, other = (world, uniform) if keep_world else (uniform, world)
        end = self.finish(kept)
        progress("Fitting", 4, 4)
        visits = end.likelihood.expect(self.trials)[1].left
        distance = kernel_distance(
            other.model.relabel(align(other.model, kept.model, visits)), kept.model, visits
        )
        judged = {"world_start": world.likelihood, "uniform_start": uniform.likelihood}
        judged |= {f"{name}_guess": Likelihood(self.task, guess) for name, guess in guesses.items()}
        return end, {
            "start": "world" if keep_world else "uniform",
            "starts_agree": distance <= AGREEMENT,
            "distance_between_starts": distance,
            "starts_tied": tied,
            "prior_strength": kept.prior.strength,
            "held_out_trials": self.held,
            "held_out_loss": {name: -self.held_out(each) / self.held for name, each in judged.items()},
        }

    def from_centre(self, centre: BeliefModel) -> tuple[Ascent, float]:
        """Start at the prior's ``centre``, and return what ``_loosen`` does."""
        return self._loosen(self._climb(centre, Prior(centre, STRENGTHS[0])))

    def finish(self, chosen: Ascent) -> Ascent:
        """Go on to fit all the trials."""
        return ascend(
            self.task, self.trials, chosen.model, chosen.prior, FINAL_TOLERANCE, self.max_iterations
        )

    def held_out(self, likelihood: Likelihood) -> float:
        """Return the log-likelihood of the held-out trials, given the others."""
        return likelihood.total(self.trials) - likelihood.total(self.fitted)

    def _climb(
        self, start: BeliefModel, prior: Prior, iterations: int = _SEARCH_ITERATIONS, *, tied: bool = True
    ) -> Ascent:
        tolerance = max(0.25, (start.transition.size + start.emission.size) / 1000)
        return ascend(
            self.task, self.fitted, start, prior, tolerance, min(iterations, self.max_iterations), tied=tied
        )

    def _loosen(self, first: Ascent) -> tuple[Ascent, float]:
        """Weaken the prior until the held-out trials get worse. Return the fit to keep, and their best total."""
        path = [(first, peak := self.held_out(first.likelihood))]
        for strength in [each for each in STRENGTHS if each < first.prior.strength]:
            latest = self._climb(path[-1][0].model, Prior(first.prior.centre, strength))
            if (total := self.held_out(latest.likelihood)) < peak:
                break
            path.append((latest, peak := total))
        tied = (end for end, total in path if end.prior.strength <= _FIRM and total >= peak - TIE)
        return next(tied, path[-1][0]), peak

    def _from_uniform(self, uniform: BeliefModel, rival: float) -> tuple[Ascent, float]:
        """Start knowing nothing of the world. Such a fit finds the states, but may pair them with wrong rewards.

        So the policy is set free, the states are relabelled to make the tied policy match it, and the best few
        labellings are refitted. ``rival`` is the other start's held-out total.
        """
        prior = Prior(uniform, 0.8 * self.task.states)
        best = self._climb(uniform, prior)
        for _ in range(_ROUNDS):
            free = self._climb(best.model, prior, tied=False).likelihood
            if self.held_out(free) < rival - _HOPELESS:
                return best, self.held_out(best.likelihood)
            tried = (
                self._climb(free.model.relabel(order), prior, _TRIAL_ITERATIONS)
                for order in self._orders(free)
            )
            found = self._climb(max(tried, key=lambda end: end.objective).model, prior)
            gain = found.objective - best.objective
            best = found if gain > 0 else best
            if gain < TIE:
                break
        return self._loosen(best)

    def _travel(self, end: Ascent) -> float:
        """Return how far a fit's kernel is from that of its prior's centre."""
        return kernel_distance(end.model, end.prior.centre, end.likelihood.expect(self.fitted)[1].left)

    def _orders(self, free: Likelihood) -> list[IntArray]:
        """Return the labelling whose tied policy best explains the free one's choices, and its nearest rivals."""
        choices = free.expect(self.fitted)[1].choices

        def cost(order: IntArray) -> float:
            policy = soft_plan(self.task, free.model.relabel(order).transition)[0]
            return -float(np.vdot(choices[order], np.log(policy + NEVER)))

        order = descend_by_swaps(np.arange(self.task.states), cost)
        neighbours = [swapped(order, *pair) for pair in combinations(range(len(order)), 2)]
        return [order, *sorted(neighbours, key=cost)[:_RIVALS]]

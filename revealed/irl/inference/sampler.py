"""Running the chains: the warm-up, and drawing until they converge or the budget is spent."""

from dataclasses import replace
from operator import call
from typing import Any

import numpy as np

from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress, silent
from revealed.core.threads import in_threads
from revealed.irl.inference import tuning
from revealed.irl.inference.chains import Chains, ChainState
from revealed.irl.inference.convergence import (
    MOST_DIVERGENT,
    PERSON_SHARE,
    Diagnostics,
    Run,
    diagnose_people,
    settled,
)
from revealed.irl.inference.draws import Draws, PopulationDraw, end_to_end
from revealed.irl.inference.population_moves import PopulationMoves
from revealed.irl.inference.quadratic import first_approximation, over_draws
from revealed.irl.inference.target import Target
from revealed.irl.inference.transport import Transport
from revealed.irl.inference.tuning import CHAINS


class Sampler:
    """Samples people under the ``given`` population. Its length is the iterations since the last ``discard``.

    The chains are in ``groups``, one for each generator of ``rngs``. These run side by side, and tune their own moves.
    """

    def __init__(self, target: Target, given: PopulationDraw, *rngs: np.random.Generator) -> None:
        self.model, self.warm_up = target.model, 0
        self.target = replace(target, model=self.model.softened(1.0))
        self.quadratic = first_approximation(self.target, given)
        self.groups = [Chains(CHAINS // len(rngs), self.target, self.quadratic, given, rng) for rng in rngs]
        self.transitions = [chains.move_people for chains in self.groups]
        self.discard()

    def __len__(self) -> int:
        return len(self._population)

    @property
    def draws(self) -> Draws:
        *population, diverging = zip(*self._population, strict=True)
        columns = *population, *zip(*self._people, strict=True), diverging
        return Draws(*(np.array(column).swapaxes(0, 1).copy() for column in columns))

    def discard(self) -> None:
        """Forget the draws so far, with their work and people's divergences."""
        self._population: list[tuple[Any, ...]] = []
        self._people: list[tuple[Any, ...]] = []
        self._thinning = 1
        for chains in self.groups:
            chains.work, chains.divergences = 0.0, 0

    def step(self, rate: float = 0.0) -> None:
        """Make one iteration, and keep its draw. A ``rate`` above 0 tunes the moves."""
        for chains in self.groups:
            chains.rate = rate
        with np.errstate(all="ignore"):  # a trajectory that flies off is refused
            list(in_threads(call, self.transitions))
        self._population.append(self._gather("vector", "shares", "diverging"))
        if len(self) % self._thinning == 0:
            self._people.append((*self._gather("positions", "components"), np.full(CHAINS, len(self) - 1)))
        if len(self._people) == 2 * tuning.KEPT_DRAWS:
            self._people, self._thinning = self._people[1::2], 2 * self._thinning

    def advance(self, iterations: int) -> Draws:
        """Make so many iterations, and return the ``draws``."""
        for _ in range(iterations):
            self.step()
        return self.draws

    def adapt(self, iterations: int, softness: float, *, refit: bool = True) -> None:
        """Run one window of the warm-up on a model of this ``softness``, and fit the approximation to its draws."""
        self.target = replace(self.target, model=self.model.softened(softness))
        for chains in self.groups:
            chains.target = self.target
            chains.refresh()
        for number in range(iterations):
            if number == iterations // 3:
                self.discard()
            self.step((1.0 if refit else 0.4) / np.sqrt(1 + number / 4))
        if refit:
            self._restart_stuck_chains()
            self.refit()
        self.warm_up += iterations
        self.discard()

    def refit(self) -> None:
        """Fit the approximation to the draws, and anchor the transport at their mean."""
        draws = self.draws
        self.quadratic, past = over_draws(self.target, draws), end_to_end(draws.positions)
        transport = Transport.around(self.target, self.quadratic, draws.mean)
        for chains in self.groups:
            chains.quadratic, chains.past, chains.transport = self.quadratic, past, transport
            chains.refresh()

    def _gather(self, *names: str) -> tuple[Any, ...]:
        """Return these attributes of the groups, each joined along its axis of chains."""
        return tuple(np.concatenate([getattr(chains, name) for chains in self.groups]) for name in names)

    def _restart_stuck_chains(self) -> None:
        """Move a chain that is stuck at a far poorer explanation of a person to the person's best chain."""
        state = ChainState(*map(np.hstack, zip(*(chains.state for chains in self.groups), strict=True)))
        (rows,) = self._gather("rows")
        lanes = np.arange(rows.size).reshape(rows.shape)
        likelihood = state.log_likelihood[lanes]
        stuck = likelihood < likelihood.max(axis=0) - 4 - 2 * np.sqrt(self.target.population.personal)
        sources = np.where(stuck, np.choose(likelihood.argmax(axis=0), lanes), lanes)
        for chains, source in zip(self.groups, np.split(sources, len(self.groups)), strict=True):
            chains.state.position[:], chains.rows = state.position[:, source.ravel()], rows.take(source)


class JointSampler(Sampler):
    """Samples the population too. Its chains start apart, near the hyperparameters ``vector``."""

    def __init__(self, target: Target, vector: FloatArray, rng: np.random.Generator) -> None:
        segments = target.population.segments
        rngs = rng.spawn(2) if target.cost > tuning.THREADED_WORK else [rng]
        super().__init__(target, PopulationDraw(vector, np.full(segments, 1 / segments)), *rngs)
        for chains in self.groups:
            chains.vector = rng.normal(chains.vector, 0.2)
        self.moves = [PopulationMoves(chains) for chains in self.groups]
        self.transitions = [moves.transition for moves in self.moves]

    @property
    def divergences(self) -> int:
        """Of the joint move."""
        return sum(moves.joint.divergences for moves in self.moves)

    def run(self, *, brief: bool, max_draws: int | None = None, progress: Progress = silent) -> Run:
        """Warm up, and draw until the chains converge.

        Each chain makes at most ``max_draws``; by default, as many as the budget allows. A ``brief`` run has a short
        warm-up, and makes all its draws with no check.
        """
        longer = int(np.clip((max_draws or 0) // tuning.DRAWS_A_WARM_UP, 1, tuning.MOST_WARM_UPS))
        windows = (
            [(longer * n, softness) for n, softness in tuning.BRIEF_WARM_UP]
            if brief
            else list(tuning.WARM_UP)
        )
        for number, window in enumerate(windows):
            progress("Warming up", self.warm_up, total := sum(iterations for iterations, _ in windows))
            if number == len(windows) - 3 and not brief:
                for moves in self.moves:
                    moves.lengthen()
            self.adapt(*window, refit=brief or number < len(windows) - 1)
        progress("Warming up", total, total)
        if brief:
            return Run(self.advance(max_draws or tuning.BRIEF_DRAWS), self.quadratic, self.warm_up)
        checks = self._draw(max_draws, 0 if max_draws else tuning.RESTARTS, progress)
        progress("Sampling", len(self), len(self))
        divergences = self.divergences, sum(chains.divergences for chains in self.groups)
        return Run(self.draws, self.quadratic, self.warm_up, checks, *divergences)

    def _draw(self, max_draws: int | None, restarts: int, progress: Progress) -> Diagnostics:
        """Draw until the chains converge, or have made the draws allowed, or clearly will get nowhere in those.

        If too many trajectories diverge while there is still time, start again with shorter steps, up to ``restarts``.
        """
        wanted = tuning.FIRST_DRAWS
        for moves in self.moves:
            moves.joint.divergences = 0
        while True:
            self.step()
            done, work = len(self), np.mean([chains.work for chains in self.groups])
            allowed = max_draws or np.clip(
                tuning.BUDGET * done // work, tuning.LEAST_BUDGET, tuning.MOST_DRAWS
            )
            if done < min(wanted, allowed):
                progress("Sampling", done, wanted)
                continue
            if restarts and self.divergences > MOST_DIVERGENT * CHAINS * done and 4 * done <= allowed:
                for moves in self.moves:
                    moves.joint.step_size *= tuning.SHORTER
                self.warm_up += done
                self.discard()
                return self._draw(max_draws, restarts - 1, progress)
            checks = Diagnostics.of(self.draws.monitored)
            shortfall, reachable = checks.shortfall.max(), checks.effective_draws.min() * allowed / done
            # Chains that were started again get as long as they had before to show what they can do.
            judged = not max_draws and done >= max(tuning.LEAST_BUDGET, self.warm_up)
            hopeless = judged and reachable < tuning.EARLY_STOP_DRAWS
            converged = shortfall <= 1 and settled(diagnose_people(self.draws.positions)[0]) >= PERSON_SHARE
            if converged or done >= allowed or hopeless:
                return checks
            wanted = int(done * np.clip(shortfall**0.4, 1.15, 1.5))

"""Running the chains: the warm-up, and drawing until they converge or the budget is spent."""

from dataclasses import replace
from typing import Any

import numpy as np

from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress, silent
from revealed.irl.inference import tuning
from revealed.irl.inference.chains import Chains
from revealed.irl.inference.convergence import MOST_DIVERGENT, Diagnostics, Run
from revealed.irl.inference.draws import Draws, PopulationDraw, end_to_end
from revealed.irl.inference.population_moves import PopulationMoves
from revealed.irl.inference.quadratic import over_draws
from revealed.irl.inference.target import Target
from revealed.irl.inference.transport import Transport
from revealed.irl.inference.tuning import CHAINS


class Sampler:
    """Samples people under the ``given`` population. Its length is the iterations since the last ``discard``."""

    def __init__(self, target: Target, given: PopulationDraw, rng: np.random.Generator) -> None:
        self.model, self.warm_up = target.model, 0
        self.chains = Chains(replace(target, model=self.model.softened(1.0)), given, rng)
        self.discard()

    def __len__(self) -> int:
        return len(self._population)

    @property
    def draws(self) -> Draws:
        columns = *zip(*self._population, strict=True), *zip(*self._people, strict=True)
        return Draws(*(np.array(column).swapaxes(0, 1).copy() for column in columns))

    def discard(self) -> None:
        """Forget the draws so far, with their work and people's divergences."""
        self._population: list[tuple[Any, ...]] = []
        self._people: list[tuple[Any, ...]] = []
        self._thinning, self.chains.work, self.chains.divergences = 1, 0.0, 0

    def transition(self) -> None:
        """Make the moves of one iteration."""
        self.chains.move_people()

    def step(self, rate: float = 0.0) -> None:
        """Make one iteration, and keep its draw. A ``rate`` above 0 tunes the moves."""
        chains, number = self.chains, len(self)
        chains.rate = rate
        with np.errstate(all="ignore"):  # a trajectory that flies off is refused
            self.transition()
        self._population.append((chains.vector, chains.shares))
        if len(self) % self._thinning == 0:
            self._people.append((chains.positions, chains.components, np.full(CHAINS, number)))
        if len(self._people) == 2 * tuning.KEPT_DRAWS:
            self._people, self._thinning = self._people[1::2], 2 * self._thinning

    def advance(self, iterations: int) -> Draws:
        """Make so many iterations, and return the ``draws``."""
        for _ in range(iterations):
            self.step()
        return self.draws

    def adapt(self, iterations: int, softness: float, *, refit: bool = True) -> None:
        """Run one window of the warm-up on a model of this ``softness``, and fit the approximation to its draws."""
        self.chains.target = replace(self.chains.target, model=self.model.softened(softness))
        self.chains.refresh()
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
        chains, draws = self.chains, self.draws
        chains.quadratic, chains.past = (
            over_draws(chains.target, draws),
            end_to_end(draws.positions),
        )
        chains.transport = Transport.around(chains.target, chains.quadratic, draws.mean)
        chains.refresh()

    def _restart_stuck_chains(self) -> None:
        """Move a chain that is stuck at a far poorer explanation of a person to the person's best chain."""
        chains, lanes = self.chains, np.arange(self.chains.rows.size).reshape(CHAINS, -1)
        likelihood, position = chains.state.log_likelihood[lanes], chains.state.position
        stuck = likelihood < likelihood.max(axis=0) - 4 - 2 * np.sqrt(chains.target.population.personal)
        source = np.where(stuck, np.choose(likelihood.argmax(axis=0), lanes), lanes)
        position[:], chains.rows = position[:, source.ravel()], chains.rows.take(source)


class JointSampler(Sampler):
    """Samples the population too. Its chains start apart, near the hyperparameters ``vector``."""

    def __init__(self, target: Target, vector: FloatArray, rng: np.random.Generator) -> None:
        segments = target.population.segments
        super().__init__(target, PopulationDraw(vector, np.full(segments, 1 / segments)), rng)
        self.chains.vector = rng.normal(self.chains.vector, 0.2)
        self.moves = PopulationMoves(self.chains)

    def transition(self) -> None:
        self.chains.move_people()
        self.moves.draw_shares()
        if not self.moves.smooth:
            self.moves.move_centred()
        self.moves.move_jointly()

    def run(self, *, brief: bool, max_draws: int | None = None, progress: Progress = silent) -> Run:
        """Warm up, and draw until the chains converge.

        Each chain makes at most ``max_draws``; by default, as many as the budget allows. A ``brief`` run has a short
        warm-up, and makes all its draws with no check.
        """
        windows = tuning.BRIEF_WARM_UP if brief else tuning.WARM_UP
        for number, window in enumerate(windows):
            progress("Warming up", self.warm_up, total := sum(iterations for iterations, _ in windows))
            if number == len(windows) - 3 and not brief:
                self.moves.lengthen()
            self.adapt(*window, refit=brief or number < len(windows) - 1)
        progress("Warming up", total, total)
        if brief:
            return Run(self.advance(max_draws or tuning.BRIEF_DRAWS), self.chains.quadratic, self.warm_up)
        checks = self._draw(max_draws, 0 if max_draws else tuning.RESTARTS, progress)
        progress("Sampling", len(self), len(self))
        divergences = self.moves.joint.divergences, self.chains.divergences
        return Run(self.draws, self.chains.quadratic, self.warm_up, checks, *divergences)

    def _draw(self, max_draws: int | None, restarts: int, progress: Progress) -> Diagnostics:
        """Draw until the chains converge, or have made the draws allowed, or clearly will get nowhere in those.

        If too many trajectories diverge while there is still time, start again with shorter steps, up to ``restarts``.
        """
        joint, wanted = self.moves.joint, tuning.FIRST_DRAWS
        joint.divergences = 0
        while True:
            self.step()
            done = len(self)
            allowed = max_draws or np.clip(
                tuning.BUDGET * done // self.chains.work, tuning.LEAST_BUDGET, tuning.MOST_DRAWS
            )
            if done < min(wanted, allowed):
                progress("Sampling", done, wanted)
                continue
            if restarts and joint.divergences > MOST_DIVERGENT * CHAINS * done and 4 * done <= allowed:
                joint.step_size *= tuning.SHORTER
                self.warm_up += done
                self.discard()
                return self._draw(max_draws, restarts - 1, progress)
            checks = Diagnostics.of(self.draws.monitored)
            shortfall, reachable = checks.shortfall.max(), checks.effective_draws.min() * allowed / done
            hopeless = not max_draws and done >= tuning.LEAST_BUDGET and reachable < tuning.EARLY_STOP_DRAWS
            if shortfall <= 1 or done >= allowed or hopeless:
                return checks
            wanted = int(done * np.clip(shortfall**0.4, 1.15, 1.5))

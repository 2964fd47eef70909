"""The moves of the population's hyperparameters (docs/inference.md, "The sampler").

The centred move holds people's scores still, which works when each has many choices. The joint move carries them
along, as far as their own choices leave them free. Given a gradient they have momenta too, so that it can follow
the curved ridges on which rationality trades off against everything else. A random walk keeps the shared scores
moving where that fails.
"""

from collections.abc import Callable

import numpy as np

from revealed.agents.population_model import Classes
from revealed.core.arrays import BoolArray, FloatArray
from revealed.irl.inference import tuning
from revealed.irl.inference.chains import PeopleChains, Point, acceptance
from revealed.irl.inference.transport import Trajectory, Transport

Height = tuple[FloatArray | float, FloatArray]
"""People's log density [chain], needed only at the two ends, and its gradient in the hyperparameters."""
Leap = Callable[[Classes, FloatArray, FloatArray, bool], Height]
"""Takes the new classes, the step to them, the step size, and whether the trajectory ends there."""


class Hamiltonian:
    """Hamiltonian moves of the ``free`` hyperparameters. The mass is the information in people's slopes."""

    def __init__(self, chains: PeopleChains, free: slice, *, exact: bool, lightness: float = 1.0) -> None:
        """Without ``exact`` slopes, smaller steps would not help, so it is the ``duration`` that is tuned."""
        self.chains, self.free, self.exact, self.lightness = chains, free, exact, lightness
        self.step_size, self.duration = tuning.FIRST_STEP / lightness, tuning.LONGEST_STEP
        self.divergences = 0
        self.most_leaps = tuning.EARLY_LEAPS
        self._longest = tuning.LONGEST_POPULATION_STEP / lightness**2
        self.information = np.zeros_like(chains.target.population.precision)
        self.mass_root = np.zeros_like(self.information)
        """The Cholesky factor of the information."""
        self._root = np.zeros_like(self.information)

    @property
    def leaps(self) -> int:
        return min(max(round(self.duration / self.step_size), 1), self.most_leaps)

    def tune_mass(self, slopes: FloatArray, rate: float) -> None:
        """Learn from each person's gradient [chain × person, hyperparameter]."""
        rows = np.nan_to_num(slopes, posinf=0, neginf=0)
        seen = rows.T @ rows / len(self.chains.vector) + self.chains.target.population.precision
        self.information += (rate if self.information.any() else 1.0) * (seen - self.information)
        mass = (self.information + 1e-10 * np.diag(self.information.diagonal()))[self.free, self.free]
        self.mass_root[self.free, self.free] = root = np.linalg.cholesky(mass)
        self._root[self.free, self.free] = self.lightness * np.linalg.inv(root)

    def move(self, value: FloatArray | float, slope: FloatArray, leap: Leap, rate: float) -> BoolArray:
        """Move from where people's log density has this ``value`` and ``slope``. Return which chains accepted."""
        chains, population, rng = self.chains, self.chains.target.population, self.chains.rng
        vector, leaps = chains.vector, round(self.leaps * rng.uniform(0.7, 1.3))
        size = min(self.step_size, self.duration) * rng.uniform(0.6, 1.3, (len(vector), 1))
        momentum = rng.standard_normal(vector.shape)
        prior, prior_slope = population.log_prior(vector)
        gain = (momentum**2).sum(axis=1) / 2 - value - prior
        for done in range(leaps):
            momentum += (size if done else size / 2) * ((slope + prior_slope) @ self._root.T)
            # Any odd function of the momentum keeps the move reversible, and this one keeps it finite.
            step = np.fmin(np.fmax(size * (momentum @ self._root), -tuning.TRUST), tuning.TRUST)
            vector = vector + step
            value, slope = leap(population.classes(vector), step, size[:, 0], done == leaps - 1)
            prior, prior_slope = population.log_prior(vector)
        momentum += size / 2 * ((slope + prior_slope) @ self._root.T)
        gain += value + prior - (momentum**2).sum(axis=1) / 2
        chance = acceptance(gain)
        if rate and self.exact:
            tuned = tuning.tuned(self.step_size, chance.mean(), rate, exact=True)
            self.step_size = min(float(tuned), self._longest)
        elif rate:
            self.duration = float(tuning.tuned(self.duration, chance.mean(), rate, exact=False))
        self.divergences += self.exact * int((~(gain > -tuning.DIVERGENCE)).sum())
        accepted: BoolArray = rng.random(len(chance)) < chance
        chains.vector = np.where(accepted[:, None], vector, chains.vector)
        chains.classes = population.classes(chains.vector)
        return accepted


def joint_move(chains: PeopleChains, *, exact: bool) -> Hamiltonian:
    """An ``exact`` one follows the likelihood's gradient, which is found by differences if the model has none."""
    return Hamiltonian(chains, slice(None), exact=exact, lightness=tuning.LIGHTNESS if exact else 1.0)


class PopulationMoves:
    """Moves the hyperparameters and the segments' shares of ``chains``."""

    def __init__(self, chains: PeopleChains, transport: Transport) -> None:
        self.chains, self.transport = chains, transport
        self.centred = Hamiltonian(chains, slice(chains.target.population.shared.start), exact=True)
        self.joint = joint_move(chains, exact=chains.point.gradient is not None)
        self.repeats = 1
        """How often ``move`` is made in an iteration."""
        self.shared_steps = np.full(chains.shared.shape[1], tuning.FIRST_STEP)

    @property
    def evaluations(self) -> int:
        """Of the likelihood, in an iteration."""
        each = self.chains.point.scores.shape[2] + 1 if self.chains.point.gradient is None else 1
        return self.repeats * (len(self.shared_steps) + (self.joint.leaps * each if self.joint.exact else 1))

    def move(self, rate: float = 0.0, mass_rate: float = 0.0, *, thorough: bool = True) -> None:
        """Make the joint move, and the others if ``thorough``. Rates above 0 tune the steps and the masses."""
        chains, population = self.chains, self.chains.target.population
        if population.segments > 1:
            sizes = (chains.components[..., None] == np.arange(population.segments)).sum(axis=1)
            gammas = chains.rng.gamma(sizes + tuning.SEGMENT_PRIOR)
            chains.shares = gammas / gammas.sum(axis=1, keepdims=True)
        members = chains.target.members(chains.components)
        belongs = (members[:, None] == np.arange(population.class_count)[:, None]).astype(float)
        # People whose own moves need short steps go slowly, so that they do not hold up everyone else.
        speed = self.joint.exact * np.minimum(chains.angle / np.median(chains.angles[0]), 1)
        counts, trajectory = belongs.sum(axis=2), Trajectory(chains, self.transport, speed)

        def gradient(classes: Classes, statistics: FloatArray, slopes: FloatArray) -> FloatArray:
            held = population.log_density(classes, counts, belongs @ statistics)[1]
            return held + self._chained(belongs @ slopes)

        def leap(classes: Classes, step: FloatArray, size: FloatArray, last: bool) -> Height:
            trajectory.leap(step, size, last=last)
            slope = gradient(classes, *trajectory.weigh(classes))
            return trajectory.log_density() if last else np.nan, slope

        statistics, slopes = trajectory.weigh(chains.classes)
        if mass_rate:
            self._tune_masses(belongs.mT, statistics, slopes, mass_rate)
        start = trajectory.log_density(), gradient(chains.classes, statistics, slopes)
        accepted = self.joint.move(*start, leap, rate)
        chains.point.accept(trajectory.point, accepted)
        if not thorough:
            return
        sums = belongs @ np.where(accepted[:, None, None], trajectory.prior.statistics, statistics)

        def stay(classes: Classes, *_: object) -> Height:
            return population.log_density(classes, counts, sums)

        self.centred.move(*stay(chains.classes), stay, rate)
        self._move_shared(rate)

    def _move_shared(self, rate: float) -> None:
        """Make a random-walk move of each shared score, with people held still."""
        chains, population = self.chains, self.chains.target.population
        for number, size in enumerate(self.shared_steps):
            vector, scores = chains.vector.copy(), chains.point.scores.copy()
            vector[:, population.shared.start + number] += size * chains.rng.standard_normal(len(vector))
            scores[..., population.personal :] = vector[:, None, population.shared]
            point = Point.at(chains.target, scores)
            gain = (point.likelihood - chains.point.likelihood).sum(axis=1)
            gain += population.log_prior(vector)[0] - population.log_prior(chains.vector)[0]
            chance = acceptance(gain)
            accepted = chains.rng.random(len(chance)) < chance
            chains.point.accept(point, accepted)
            chains.vector = np.where(accepted[:, None], vector, chains.vector)
            self.shared_steps[number] = tuning.tuned(size, chance.mean(), rate, exact=False)

    def _chained(self, slopes: FloatArray) -> FloatArray:
        """Turn slopes in each class's changes [..., class, change] into a gradient in the hyperparameters."""
        return slopes.reshape(*slopes.shape[:-2], -1) @ self.transport.jacobian

    def _tune_masses(
        self, belongs: FloatArray, statistics: FloatArray, slopes: FloatArray, rate: float
    ) -> None:
        """``belongs`` is indexed [chain, person, class]."""
        people, own = belongs.shape[1], belongs.reshape(-1, belongs.shape[2], 1)
        classes = Classes(*(part.repeat(people, axis=0) for part in self.chains.classes))
        statistics, slopes = (own * each.reshape(len(own), 1, -1) for each in (statistics, slopes))
        held = self.chains.target.population.log_density(classes, own[..., 0], statistics)[1]
        self.centred.tune_mass(held, rate)
        self.joint.tune_mass(held + self._chained(slopes), rate)

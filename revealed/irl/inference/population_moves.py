"""The moves of the population's hyperparameters (docs/inference.md, "The sampler").

The centred move holds people's scores still, which works when each has many choices. The joint move carries them
along, as far as their own choices leave them free. Given a gradient they have momenta too, so that it can follow
the curved ridges on which rationality trades off against everything else. A random walk keeps the shared scores,
and at walls the others, moving where that fails.
"""

from collections.abc import Callable

import numpy as np

from revealed.agents.population_kernels import Classes
from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.irl.inference import leapfrog, tuning
from revealed.irl.inference.chains import PeopleChains, Point, acceptance
from revealed.irl.inference.draws import end_to_end
from revealed.irl.inference.transport import PersonState, Transport


class Hamiltonian:
    """Hamiltonian moves of the ``free`` hyperparameters. The mass matrix is the outer product of people's gradients."""

    def __init__(self, chains: PeopleChains, free: slice, *, exact: bool, lightness: float = 1.0) -> None:
        """Without an ``exact`` gradient, smaller steps would not help, so the ``trajectory_length`` is adapted."""
        self.chains, self.free, self.exact, self.lightness = chains, free, exact, lightness
        self.step_size, self.trajectory_length = tuning.FIRST_STEP / lightness, tuning.LONGEST_STEP
        self.divergences = 0
        self.max_steps = tuning.EARLY_MAX_STEPS
        self._longest = tuning.LONGEST_POPULATION_STEP / lightness**2
        self.information = np.zeros_like(chains.target.population.precision)
        self.mass_root = np.zeros_like(self.information)
        """The Cholesky factor of the information."""
        self._root = np.zeros_like(self.information)

    @property
    def num_steps(self) -> int:
        return min(max(round(self.trajectory_length / self.step_size), 1), self.max_steps)

    def adapt_mass_matrix(self, slopes: FloatArray, rate: float) -> None:
        """Learn from each person's gradient [chain × person, hyperparameter]."""
        rows = np.nan_to_num(slopes, posinf=0, neginf=0)
        seen = rows.T @ rows / len(self.chains.vector) + self.chains.target.population.precision
        self.information += (rate if self.information.any() else 1.0) * (seen - self.information)
        mass = (self.information + 1e-10 * np.diag(self.information.diagonal()))[self.free, self.free]
        self.mass_root[self.free, self.free] = root = np.linalg.cholesky(mass)
        self._root[self.free, self.free] = self.lightness * np.linalg.inv(root)

    def phase(self) -> leapfrog.Phase:
        """Return the start of a trajectory, with fresh momenta. Its gradient and log density are still to be found."""
        vector, rng = self.chains.vector, self.chains.rng
        size = min(self.step_size, self.trajectory_length) * rng.uniform(0.6, 1.3, len(vector))
        unknown = np.empty(vector.shape), np.empty(len(vector))
        return leapfrog.Phase(vector.copy(), rng.standard_normal(vector.shape), self._root, size, *unknown)

    def move(
        self, phase: leapfrog.Phase, integrate: Callable[[int], FloatArray | float], rate: float
    ) -> BoolArray:
        """Return which chains accept the end of a trajectory.

        ``integrate`` makes so many steps from ``phase``, and returns any change in the log density beyond its own.
        """
        chains, rng = self.chains, self.chains.rng
        before = phase.log_density - np.vecdot(phase.momentum, phase.momentum) / 2
        beyond = integrate(round(self.num_steps * rng.uniform(0.7, 1.3)))
        momentum = phase.momentum + phase.step_size[:, None] / 2 * (phase.gradient @ self._root.T)
        gain = beyond + phase.log_density - np.vecdot(momentum, momentum) / 2 - before
        chance = acceptance(gain)
        if rate and self.exact:
            tuned = tuning.adapt_step_size(self.step_size, chance.mean(), rate, exact=True)
            self.step_size = min(float(tuned), self._longest)
        elif rate:
            self.trajectory_length = float(
                tuning.adapt_step_size(self.trajectory_length, chance.mean(), rate, exact=False)
            )
        self.divergences += self.exact * int((~(gain > -tuning.DIVERGENCE)).sum())
        accepted: BoolArray = rng.random(len(chance)) < chance
        chains.vector = np.where(accepted[:, None], phase.vector, chains.vector)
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
        self._walk_steps = np.full(chains.vector.shape[1], tuning.FIRST_STEP)

    @property
    def walkers(self) -> IntArray:
        """The hyperparameters that also make a random walk. Walls leave the joint move too short for any of them."""
        population = self.chains.target.population
        numbers = np.arange(population.size)
        wanted = numbers >= population.shared.start
        if self.chains.walled:
            wanted = (numbers >= population.effects.stop) | (
                numbers % population.personal >= population.weights
            )
        return np.flatnonzero(wanted)

    @property
    def evaluations(self) -> int:
        """Of the likelihood, in an iteration."""
        each = self.chains.point.scores.shape[2] + 1 if self.chains.point.gradient is None else 1
        return self.repeats * (len(self.walkers) + (self.joint.num_steps * each if self.joint.exact else 1))

    def move(self, rate: float = 0.0, mass_rate: float = 0.0, *, auxiliary: bool = True) -> None:
        """Make the joint move, and the others if ``auxiliary``. Rates above 0 tune the steps and the masses."""
        chains, population = self.chains, self.chains.target.population
        if auxiliary:  # only then can people's components have changed
            self._people = PersonState(chains, self.transport, exact=self.joint.exact)
        if population.segments > 1:
            sizes = (chains.components[..., None] == np.arange(population.segments)).sum(axis=1)
            gammas = chains.rng.gamma(sizes + tuning.SEGMENT_PRIOR)
            chains.shares = gammas / gammas.sum(axis=1, keepdims=True)
        people, phase = self._people, self.joint.phase()
        before = people.start(phase)
        if mass_rate:
            self._adapt_mass_matrices(people.by_person(people.lanes.terms), mass_rate)
        accepted = self.joint.move(phase, lambda num_steps: people.integrate(phase, num_steps) - before, rate)
        chains.point.accept(people.point, accepted)
        if auxiliary:
            self._move_centred(people.flow.counts, rate)
            self._walk(rate)

    def _move_centred(self, counts: FloatArray, rate: float) -> None:
        chains, form, phase = self.chains, self.chains.target.population.form, self.centred.phase()
        statistics = chains.target.density(chains.point.scores, chains.components, chains.classes).statistics
        sums = self._belongs().mT @ statistics

        def integrate(num_steps: int) -> float:
            for step_number in range(num_steps):
                leapfrog.position_step(phase, step_number == 0)
                leapfrog.centred_value_and_grad(form, phase, counts, sums)
            return 0.0

        leapfrog.centred_value_and_grad(form, phase, counts, sums)
        self.centred.move(phase, integrate, rate)

    def _walk(self, rate: float) -> None:
        """Make a random-walk move of each of the ``walkers``. People keep their standard scores in their class."""
        chains, population = self.chains, self.chains.target.population
        for number in self.walkers:
            vector, scores, size = chains.vector.copy(), chains.point.scores.copy(), self._walk_steps[number]
            vector[:, number] += size * chains.rng.standard_normal(len(vector))
            if number < population.shared.start:
                own = slice(population.weights, population.personal)
                places = np.arange(len(vector))[:, None], chains.target.members(chains.components), own
                old, new = chains.classes, population.classes(vector)
                wider = np.sqrt(old.curved[places] / new.curved[places])
                scores[..., own] = new.location[places] + wider * (scores[..., own] - old.location[places])
            scores[..., population.personal :] = vector[:, None, population.shared]
            point = Point.at(chains.target, scores)
            gain = (point.likelihood - chains.point.likelihood).sum(axis=1)
            gain += population.log_prior(vector)[0] - population.log_prior(chains.vector)[0]
            chance = acceptance(gain)
            accepted = chains.rng.random(len(chance)) < chance
            chains.point.accept(point, accepted)
            chains.vector = np.where(accepted[:, None], vector, chains.vector)
            if rate:
                self._walk_steps[number] = tuning.adapt_step_size(size, chance.mean(), rate, exact=False)

    def _belongs(self) -> FloatArray:
        """Return 1 where a person is in a class, indexed [chain, person, class]."""
        target = self.chains.target
        return np.asarray(np.eye(target.population.class_count)[target.members(self.chains.components)])

    def _adapt_mass_matrices(self, terms: FloatArray, rate: float) -> None:
        """Learn from each person's ``Lanes.terms``, indexed [chain, person, term]."""
        population, belongs = self.chains.target.population, end_to_end(self._belongs())
        classes = Classes(*(part.repeat(terms.shape[1], axis=0) for part in self.chains.classes))
        statistics, slopes = (
            np.multiply(belongs[..., None], part[:, None], order="C")
            for part in np.split(end_to_end(terms), [2 * population.personal], axis=1)
        )
        held = population.log_density(classes, belongs, statistics)[1]
        self.centred.adapt_mass_matrix(held, rate)
        self.joint.adapt_mass_matrix(held + slopes.reshape(len(held), -1) @ self.transport.jacobian, rate)

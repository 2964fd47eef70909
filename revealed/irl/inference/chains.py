"""The state of the Markov chains, and the moves of people given the population (docs/inference.md, "The sampler").

All people and the chains of a group move in step. A *lane* is one person in one chain, and people's arrays end
in [lane].
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from revealed.agents.population_kernels import Shape
from revealed.core.arrays import BoolArray, FloatArray, IntArray, Singles
from revealed.irl.inference import tuning
from revealed.irl.inference.draws import PopulationDraw
from revealed.irl.inference.quadratic import Quadratic
from revealed.irl.inference.sweep import pull_back, to_position, to_residuals
from revealed.irl.inference.target import Target
from revealed.irl.inference.transport import Transport


class ChainState(NamedTuple):
    """Where people are, with the log density there and its gradients."""

    residuals: FloatArray
    """Indexed [personal parameter, lane]."""
    position: FloatArray
    """The unconstrained parameters [parameter, lane]."""
    log_likelihood: FloatArray
    log_population: FloatArray
    """The log density of the position in the person's class."""
    log_jacobian: FloatArray
    gradient: FloatArray
    """Of ``log_density``, in the residuals."""
    slopes: FloatArray
    """Of the same, in the rows of ``Transport.classes``."""

    @property
    def log_density(self) -> FloatArray:
        """Of the residuals, given the hyperparameters and the component."""
        return self.log_likelihood + self.log_population + self.log_jacobian


class LogDensity(NamedTuple):
    """Evaluates a ``ChainState`` at hyperparameters ``vector`` [chain, each]."""

    shape: Shape
    transport: Transport
    likelihood: Callable[[FloatArray], tuple[FloatArray, FloatArray]]
    """Takes positions [chain, person, parameter], and returns a value [chain, person] and a gradient."""

    def at_residuals(self, vector: FloatArray, residuals: FloatArray) -> ChainState:
        position, tape = to_position(self.transport, vector, residuals)
        value, gradient = self.likelihood(position.T.copy().reshape(len(vector), -1, len(position)))
        found = pull_back(
            self.transport, tape, self.shape, position, gradient.reshape(value.size, -1).T.copy()
        )
        return ChainState(residuals, position, value.ravel(), *found)

    def at_position(self, vector: FloatArray, position: FloatArray) -> ChainState:
        """The shared parameters are taken from ``vector``, whatever ``position`` has."""
        return self.at_residuals(vector, to_residuals(self.transport, vector, position))


class Chains:
    """A group of ``count`` chains over the people of ``target``, who start near their posterior mode under ``given``.

    Attributes:
        vector, shares: Each chain's hyperparameters, and its segments' shares.
        rows: Each lane's component × the people + its person, indexed [chain, person].
        step_sizes, jump_scales: Of the people's move and of differential evolution, indexed [component × person].
        past: Draws [draw, person, personal parameter] from the last window of the warm-up.
        rate: Above 0, every move tunes its step size at this rate, by a Robbins-Monro update of its logarithm.
        work: What has been spent, as ``Target.step_work`` counts it.
        divergences: Of people's trajectories.
        diverging: Whether each chain's last joint move diverged.
    """

    def __init__(
        self,
        count: int,
        target: Target,
        quadratic: Quadratic,
        given: PopulationDraw,
        rng: np.random.Generator,
    ) -> None:
        self.count, self.target, self.quadratic, self.rng = count, target, quadratic, rng
        self.vector, self.shares = (np.tile(each, (count, 1)) for each in given)
        self.transport = Transport.around(target, self.quadratic, given)
        normal = self.quadratic.posterior(target, given)
        self.rows: IntArray = np.tile(
            normal.log_evidence.argmax(axis=0) * len(target) + np.arange(len(target)), (count, 1)
        )
        self.has_gradient = target.likelihood(normal.mean)[1] is not None
        self.step_sizes, self.jump_scales = np.full((2, normal.log_evidence.size), tuning.FIRST_STEP)
        self.rate, self.work, self.divergences = 0.0, 0.0, 0
        self.diverging = np.zeros(count, dtype=bool)
        self.density = self._density_in(self.rows)
        self.state = self.density.at_residuals(
            self.vector, rng.normal(0, 0.5, (target.population.personal, self.rows.size))
        )
        self.past = self.positions

    @property
    def components(self) -> IntArray:
        """Indexed [chain, person]."""
        return self.rows // len(self.target)

    @property
    def positions(self) -> Singles:
        """A copy of the personal parameters, indexed [chain, person, parameter]."""
        return (
            self.state.position[: self.target.population.personal]
            .T.astype(np.float32)
            .reshape(*self.rows.shape, -1)
        )

    @property
    def walled(self) -> bool:
        """Whether steps have had to shrink far, as at the walls that nearly greedy choices make in a likelihood."""
        return self.step_quantile(0.25) < tuning.WALLED_STEP

    def step_quantile(self, share: float) -> float:
        """Return a quantile of people's step sizes in the first component. NumPy's own takes twenty times as long."""
        return float(np.sort(self.step_sizes[: len(self.target)])[int(share * len(self.target))])

    def refresh(self) -> None:
        """Bring the state up to date after a change of target, transport, position or components."""
        self.density = self._density_in(self.rows)
        self.state = self.density.at_position(self.vector, self.state.position)

    def metropolis(self, proposal: ChainState, log_ratio: FloatArray) -> tuple[BoolArray, FloatArray]:
        """Accept or refuse by ``log_ratio``, indexed [lane] or [chain]. Return which accept, and their chances.

        A ratio that is NaN is refused.
        """
        accept_prob = np.exp(np.fmax(log_ratio, -np.inf).clip(max=0))
        accepted = self.rng.random(len(accept_prob)) < accept_prob
        lanes = accepted.repeat(self.rows.size // len(accepted))
        self.state = ChainState(*(np.where(lanes, *pair) for pair in zip(proposal, self.state, strict=True)))
        return accepted, accept_prob

    def move_people(self) -> None:
        """Move everyone's position, and then their component."""
        if self.has_gradient:
            self._split_hmc()
        else:
            for _ in range(tuning.GRADIENT_FREE_MOVES):
                self._crank_nicolson()
        if self.walled:
            for _ in range(tuning.DE_PROPOSALS):
                self._differential_evolution()
        if self.target.population.components > 1:
            self._switch_component(keep_position=False)
            self._switch_component(keep_position=True)
            self._redraw()

    def _split_hmc(self) -> None:
        """Split HMC (Shahbaba and others, 2014): the standard normal's flow is a rotation, and the rest kicks."""
        wanted = math.ceil(0.8 * tuning.TRAJECTORY_LENGTH / self.step_quantile(0.25))
        num_steps, state = np.clip(wanted, 3, tuning.MAX_STEPS), self.state
        step_size = self._jittered(self.step_sizes.clip(max=tuning.TRAJECTORY_LENGTH / num_steps))
        momentum = self.rng.standard_normal(state.residuals.shape)
        before = state.log_density - squares(momentum) / 2
        for _ in range(num_steps):
            momentum += step_size / 2 * (state.gradient + state.residuals)
            residuals, momentum = rotated(state.residuals, momentum, step_size)
            state = self.density.at_residuals(self.vector, residuals)
            momentum += step_size / 2 * (state.gradient + residuals)
        log_ratio = state.log_density - squares(momentum) / 2 - before
        self.divergences += int(divergent(log_ratio).sum())
        self._adapt(self.step_sizes, self.metropolis(state, log_ratio)[1] - tuning.TARGET_ACCEPT_PROB)

    def _crank_nicolson(self) -> None:
        """The preconditioned Crank-Nicolson move, which needs no gradient.

        It keeps Student's t in place of the normal, under which chains would stick in a posterior's tails.
        """
        angle, residuals = self._jittered(self.step_sizes), self.state.residuals
        freedom, before = tuning.T_FREEDOM + len(residuals), tuning.T_FREEDOM + squares(residuals)
        noise = self.rng.normal(
            0, np.sqrt(before / self.rng.chisquare(freedom, len(before))), residuals.shape
        )
        proposal = self.density.at_residuals(self.vector, np.cos(angle) * residuals + np.sin(angle) * noise)
        reverse = freedom / 2 * np.log((tuning.T_FREEDOM + squares(proposal.residuals)) / before)
        _, accept_prob = self.metropolis(proposal, proposal.log_density - self.state.log_density + reverse)
        self._adapt(self.step_sizes, accept_prob - tuning.RANDOM_WALK_ACCEPT_PROB)

    def _differential_evolution(self) -> None:
        """Step along the difference of two earlier draws, which fits between walls (ter Braak and Vrugt, 2008)."""
        one, other = self.past[self.rng.integers(len(self.past), size=(2, self.count))]
        jump = np.einsum("jkl,lk->jl", self.density.transport.root, np.concatenate(one - other))
        proposal = self.density.at_residuals(
            self.vector, self.state.residuals + self._jittered(self.jump_scales) * jump
        )
        _, accept_prob = self.metropolis(proposal, proposal.log_density - self.state.log_density)
        self._adapt(self.jump_scales, (accept_prob - tuning.RANDOM_WALK_ACCEPT_PROB) / 3)

    def _switch_component(self, *, keep_position: bool) -> None:
        """Propose another component: at the same position, or else at the same residuals, which crosses between
        components of unlike widths."""
        population = self.target.population
        others = self.rows + len(self.target) * self.rng.integers(1, population.components, self.rows.shape)
        others %= len(self.step_sizes)
        density, state = self._density_in(others), self.state
        if keep_position:
            proposal = density.at_position(self.vector, state.position)
            log_ratio = proposal.log_population - state.log_population
        else:
            proposal = density.at_residuals(self.vector, state.residuals)
            log_ratio = proposal.log_density - state.log_density
        log_shares, chain = population.log_shares(self.shares), np.arange(self.count)[:, None]
        log_odds = log_shares[chain, others // len(self.target)] - log_shares[chain, self.components]
        self._enter(others, proposal, log_ratio + log_odds.ravel())

    def _redraw(self) -> None:
        """Propose a new person from the population, which leads out of a distant mode, such as a mirror image."""
        target, population = self.target, self.target.population
        log_shares = population.log_shares(self.shares)[:, None]
        components = (log_shares + self.rng.gumbel(size=(*self.rows.shape, population.components))).argmax(
            axis=2
        )
        others = components * len(target) + np.arange(len(target))
        position = np.concatenate(population.draw(self.vector, target.members(components), self.rng))
        proposal = self._density_in(others).at_position(self.vector, position.T.copy())
        self._enter(others, proposal, proposal.log_likelihood - self.state.log_likelihood)

    def _enter(self, others: IntArray, proposal: ChainState, log_ratio: FloatArray) -> None:
        """Accept or refuse a ``proposal`` that is in the rows ``others``."""
        accepted, _ = self.metropolis(proposal, log_ratio)
        self.rows = np.where(accepted.reshape(others.shape), others, self.rows)
        self.density = self._density_in(self.rows)

    def _density_in(self, rows: IntArray) -> LogDensity:
        return LogDensity(self.target.population.shape, self.transport.take(rows), self._likelihood)

    def _likelihood(self, positions: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The model's, with the quadratic's gradient if it has none of its own."""
        self.work += self.target.step_work(1)
        value, gradient = self.target.likelihood(positions)
        return value, self.quadratic.value_and_grad(positions)[1] if gradient is None else gradient

    def _jittered(self, step_sizes: FloatArray) -> FloatArray:
        """Return each lane's entry of ``step_sizes``, times a random factor."""
        return step_sizes.take(self.rows.ravel()) * self.rng.uniform(0.5, 1.3, self.rows.size)

    def _adapt(self, step_sizes: FloatArray, error: FloatArray) -> None:
        """Update each of ``step_sizes`` by the mean over its lanes of the ``error`` in the chance of acceptance."""
        rows = self.rows.ravel()
        mean = np.bincount(rows, error / np.bincount(rows)[rows], len(step_sizes))
        step_sizes[:] = np.minimum(step_sizes * np.exp(self.rate * mean), math.pi / 2)


def rotated(residuals: FloatArray, momentum: FloatArray, angle: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Follow the Hamiltonian flow of the standard normal, exactly, for the time ``angle`` [lane]."""
    cosine, sine = np.cos(angle), np.sin(angle)
    return cosine * residuals + sine * momentum, cosine * momentum - sine * residuals


def divergent(log_ratio: FloatArray) -> BoolArray:
    """Mark the trajectories whose error in energy is huge or NaN."""
    return ~(log_ratio > -tuning.MAX_DELTA_ENERGY)


def squares(vectors: FloatArray) -> FloatArray:
    """Return the squared length of each column of ``vectors``."""
    return np.asarray(np.square(vectors).sum(axis=0))

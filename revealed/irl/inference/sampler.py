"""Running the chains: the start, the warm-up, and drawing until they converge or the budget is spent."""

from functools import partial

import numpy as np

from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress, silent
from revealed.core.threads import in_threads
from revealed.irl.inference import tuning
from revealed.irl.inference.chains import PeopleChains, Point
from revealed.irl.inference.convergence import MOST_DIVERGENT, Diagnostics, Run
from revealed.irl.inference.draws import Draws, end_to_end
from revealed.irl.inference.population_moves import PopulationMoves, joint_move
from revealed.irl.inference.quadratic import Quadratic, first_approximation, over_draws
from revealed.irl.inference.target import Target
from revealed.irl.inference.transport import Transport

_PROGRESS_PERIOD = 32  # iterations between reports of progress


class Sampler:
    """Four chains, in groups that run side by side. The groups do not depend on the number of threads."""

    def __init__(
        self, target: Target, vector: FloatArray, shares: FloatArray, rng: np.random.Generator, *, learn: bool
    ) -> None:
        """Start at one ``vector`` and the segments' ``shares``. They move only if the chains ``learn`` them."""
        self._sharp, population = target, target.population
        self.target = target = target.softened(1.0)
        self.quadratic = first_approximation(target, vector, population.log_shares(shares))
        evidence = self.quadratic.by_component(target, vector)[1] + population.log_shares(shares)[:, None]
        groups = 2 if learn and target.work().sum() > tuning.THREADED_WORK else 1
        self.groups = []
        for own in rng.spawn(groups):
            starts = vector, shares, evidence.argmax(axis=0)
            vectors, own_shares, components = (np.tile(row, (tuning.CHAINS // groups, 1)) for row in starts)
            vectors += learn * own.normal(0, 0.2, vectors.shape)
            self.groups.append(PeopleChains(target, self.quadratic, vectors, own_shares, components, own))
        transport = Transport.around(target, self.quadratic, vector) if learn else None
        self.moves = [PopulationMoves(group, transport) if transport else None for group in self.groups]
        self.tuned = 0
        self.auxiliary_period = 1
        """The moves other than the joint one are made once in this many iterations."""

    def advance(self, iterations: int, *, thinning: int = 1, rate: float = 0.0) -> Draws:
        """Run every chain. A ``rate`` above 0 tunes the moves, and falls as it goes."""
        parts = in_threads(partial(self._advance, iterations, thinning, rate), range(len(self.groups)))
        draws = Draws(*map(np.concatenate, zip(*parts, strict=True)))
        self.tuned += iterations * (rate > 0)
        return draws

    def adapt(self, iterations: int, softness: float, *, refit: bool = True) -> None:
        """Run one window of the warm-up on a model of this ``softness``, and fit the approximation to its draws."""
        self.target = self._sharp.softened(softness)
        for group in self.groups:
            group.target, group.point = self.target, Point.at(self.target, group.point.scores)
        draws = self.advance(iterations, rate=1.0 if refit else 0.4).after(iterations // 3)
        if refit:
            self.refit(draws, rough=softness > tuning.ROUGH_SOFTNESS)
            self._restart_stuck_chains()
            self._adapt_trajectory_length(draws.vector)

    def refit(self, draws: Draws, *, rough: bool = False, by_component: bool = False) -> None:
        """Fit the approximation to each person's ``draws`` in their usual component.

        ``by_component`` gives the segments and the broad component one each, where both have draws enough.
        """
        anchor, broad = draws.vector.mean(axis=(0, 1)), self.target.population.segments
        counts = (draws.components == np.arange(broad + 1)[:, None, None, None]).sum(axis=(1, 2))
        usual = counts.argmax(axis=0)
        self.quadratic = quadratic = over_draws(self.target, draws, usual, rough=rough)
        if by_component:
            other = np.where(usual == broad, counts[:broad].argmax(axis=0), broad)
            seen = np.flatnonzero(counts[other, np.arange(len(other))] >= tuning.OTHER_DRAWS)
            quadratic = Quadratic.joined([quadratic, quadratic])
            if len(seen):
                rows = quadratic.rows(self.target, other)[seen]
                quadratic.put(rows, over_draws(self.target.take(seen), draws.of_people(seen), other[seen]))
        transport = Transport.around(self.target, quadratic, anchor) if self.moves[0] else None
        for group, moves in zip(self.groups, self.moves, strict=True):
            group.quadratic, group.past = quadratic, end_to_end(draws.scores)
            if moves and transport:
                moves.transport = transport

    def lengthen(self) -> None:
        """Allow whole joint trajectories: by differences if the model has no gradient and the budget can bear it."""
        work = tuning.CHAINS * (len(self.target.population.parameters) + 1) * self.target.work().sum()
        for moves in filter(None, self.moves):
            if not moves.joint.exact and work < tuning.BUDGET / tuning.MIN_AFFORDABLE_STEPS:
                rough, moves.joint = moves.joint, joint_move(moves.chains, exact=True)
                moves.joint.information, moves.joint.trajectory_length = (
                    rough.information,
                    2 * tuning.LONGEST_STEP,
                )
            moves.joint.max_steps = tuning.MAX_JOINT_STEPS
            moves.repeats = 1 if moves.joint.exact else tuning.GRADIENT_FREE_JOINT_MOVES

    def thin_auxiliary_moves(self) -> None:
        """Leave most iterations to the joint move, if it follows the exact gradient and meets no walls."""
        if all(moves and moves.joint.exact and not moves.chains.walled for moves in self.moves):
            self.auxiliary_period = tuning.AUXILIARY_PERIOD

    def shorten_steps(self) -> None:
        for moves in filter(None, self.moves):
            for move in moves.centred, moves.joint:
                move.step_size *= tuning.SHORTER

    def iteration_work(self) -> float:
        group, moves = self.groups[0], self.moves[0]
        rounds = _rounds(group, moves) / self.auxiliary_period
        evaluations = rounds * group.evaluations + (moves.evaluations if moves else 0)
        steps = rounds * group.evaluations + (moves.joint.num_steps + 2 if moves else 0)
        likelihood = self.target.model.cost(self.target.sequences).sum()
        rest = self.target.work().sum() - likelihood + tuning.WORK_PER_STEP
        factoring = rounds * len(self.target) * self.target.population.personal**3 / 10
        return float(tuning.CHAINS * (evaluations * likelihood + steps * rest + factoring))

    def divergences(self) -> tuple[int, int]:
        """Return the divergent trajectories so far: of the population, and of people."""
        moves = [each for moves in self.moves if moves for each in (moves.centred, moves.joint)]
        return sum(move.divergences for move in moves), sum(group.divergences for group in self.groups)

    def _advance(self, iterations: int, thinning: int, rate: float, group: int) -> Draws:
        chains, moves, personal = self.groups[group], self.moves[group], self.target.population.personal
        vector, shares, scores, components, at = [], [], [], [], []
        with np.errstate(all="ignore"):  # a trajectory that flies off is refused
            for iteration in range(iterations):
                falling = rate / np.sqrt(1 + iteration / 4)
                auxiliary = iteration % self.auxiliary_period == 0
                for _ in range(auxiliary * _rounds(chains, moves)):
                    chains.move_people(falling)
                if moves:
                    # The masses remember about the last third of the warm-up.
                    moves.move(falling, 3 / (self.tuned + iteration + 3) if rate else 0, auxiliary=auxiliary)
                    for _ in range(moves.repeats - 1):
                        moves.move(falling)
                vector.append(chains.vector)
                shares.append(chains.shares)
                if (iteration + 1) % thinning == 0:
                    scores.append(chains.point.scores[..., :personal].astype(np.float32))
                    components.append(chains.components.copy())
                    at.append(np.full(len(chains.vector), iteration))
        return Draws(*(np.stack(part, axis=1) for part in (vector, shares, scores, components, at)))

    def _adapt_trajectory_length(self, vectors: FloatArray) -> None:
        """Make joint trajectories long enough to cross the widest direction of the hyperparameters' posterior.

        Widths are measured against those with people carried along. The direction is found in half of the chains
        and measured in the others, since the widest of many noisy directions would look too wide.
        """
        for moves in self.moves:
            if moves and moves.joint.exact:
                scaled = (vectors - vectors.mean(axis=(0, 1))) @ moves.joint.mass_root
                halves = [scaled[start::2].reshape(-1, scaled.shape[2]) for start in range(2)]
                widest = [np.linalg.svd(half, full_matrices=False)[2][0] for half in halves]
                variance = (np.mean((halves[0] @ widest[1]) ** 2) + np.mean((halves[1] @ widest[0]) ** 2)) / 2
                moves.joint.trajectory_length = tuning.LONGEST_STEP * np.sqrt(max(variance, 1.0))

    def _restart_stuck_chains(self) -> None:
        """Move a chain that is stuck at a far poorer explanation of a person to the person's best chain."""
        likelihood = np.concatenate([group.point.likelihood for group in self.groups])
        best, size = (likelihood.argmax(axis=0), np.arange(len(self.target))), self.target.population.personal
        scores = np.concatenate([group.point.scores for group in self.groups])[best][:, :size]
        components = np.concatenate([group.components for group in self.groups])[best]
        for group in self.groups:
            behind = group.point.likelihood < likelihood[best] - 4 - 2 * np.sqrt(size)
            group.point.scores[..., :size] = np.where(
                behind[..., None], scores, group.point.scores[..., :size]
            )
            group.components = np.where(behind, components, group.components)
            group.point = Point.at(self.target, group.point.scores)


def _rounds(chains: PeopleChains, moves: PopulationMoves | None) -> int:
    """Return how often people move by themselves in an iteration."""
    wanted = tuning.PEOPLE_SHARE * moves.evaluations / chains.evaluations if moves else 1
    return max(round(wanted), 2 if chains.point.gradient is None or chains.walled else 1)


def sample_jointly(
    target: Target,
    vector: FloatArray,
    rng: np.random.Generator,
    *,
    brief: bool,
    most: int | None = None,
    progress: Progress = silent,
) -> Run:
    """Sample the population and its people together, from near the hyperparameters ``vector``.

    Each chain makes at ``most`` so many draws; by default, as many as the budget allows.
    """
    segments, windows = target.population.segments, tuning.BRIEF_WARM_UP if brief else tuning.WARM_UP
    progress("Warming up", 0, total := sum(iterations for iterations, _ in windows))
    sampler = Sampler(target, vector, np.full(segments, 1 / segments), rng, learn=True)
    for number, (iterations, softness) in enumerate(windows):
        if number == len(windows) - 3 and not brief:
            sampler.lengthen()
        sampler.adapt(iterations, softness, refit=brief or number < len(windows) - 1)
        progress("Warming up", sampler.tuned, total)
    if brief:
        return Run(sampler.advance(most or tuning.BRIEF_DRAWS), sampler.quadratic, sampler.tuned)

    sampler.thin_auxiliary_moves()
    allowed = max(int(tuning.BUDGET / sampler.iteration_work()), tuning.LEAST_BUDGET)
    allowed = most or min(allowed, tuning.MOST_DRAWS)
    for _ in range(0 if most else tuning.RESTARTS):
        if run := _draw(sampler, allowed, progress, may_restart=True, early_stop=True):
            return run
        sampler.shorten_steps()
        allowed = int(allowed * tuning.SHORTER)  # each iteration now takes more of them
    run = _draw(sampler, allowed, progress, may_restart=False, early_stop=not most)
    assert run is not None
    return run


def _draw(
    sampler: Sampler, allowed: int, progress: Progress, *, may_restart: bool, early_stop: bool
) -> Run | None:
    """Draw until the chains converge, or have made the draws ``allowed``.

    With ``early_stop``, stop as soon as it is clear that those will be far too few.
    With ``may_restart``, return None if too many trajectories diverge while there is still time to start again.
    """
    before, wanted, thinning = sampler.divergences(), min(tuning.FIRST_DRAWS, allowed), 1
    draws, refit_at = sampler.advance(min(_PROGRESS_PERIOD, allowed)), tuning.LATE_REFIT
    while True:
        while (done := draws.vector.shape[1]) < wanted:
            progress("Sampling", done, wanted + 1)
            iterations = min(_PROGRESS_PERIOD, allowed - done)
            draws = draws.then(sampler.advance(iterations, thinning=min(thinning, iterations)))
            if draws.scores.shape[1] >= 2 * tuning.KEPT_DRAWS:
                draws, thinning = draws.thinned(tuning.KEPT_DRAWS), 2 * thinning
        divergences = np.subtract(sampler.divergences(), before).tolist()
        if may_restart and divergences[0] > MOST_DIVERGENT * tuning.CHAINS * done and 4 * done <= allowed:
            sampler.tuned += done
            return None
        checks = Diagnostics.of_suspect(draws.monitored)
        if whole := checks.shortfall.max() <= 1:
            checks = Diagnostics.of(draws.monitored)
        shortfall, reachable = checks.shortfall.max(), checks.effective_draws.min() * allowed / done
        futile = early_stop and done >= tuning.LEAST_BUDGET and reachable < tuning.EARLY_STOP_DRAWS
        if shortfall <= 1 or done >= allowed or futile:
            progress("Sampling", done, done)
            checks = checks if whole else Diagnostics.of(draws.monitored)
            return Run(draws, sampler.quadratic, sampler.tuned, checks, *divergences)
        if done >= refit_at:
            sampler.refit(draws, by_component=True)
            refit_at = 3 * done
        wanted = min(int(done * np.clip(shortfall**0.35, 1.05, 1.5)), allowed)

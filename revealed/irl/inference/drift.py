"""Whether a person's parameters vary between their sessions (docs/inference.md, "Variation between sessions")."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from revealed.core.arrays import FloatArray
from revealed.irl.comparison import Comparison
from revealed.irl.inference import tuning
from revealed.irl.inference.quadratic import Quadratic
from revealed.irl.inference.sampler import JointSampler
from revealed.irl.inference.target import Target
from revealed.irl.inference.within import session_spread

_SCALES = (0.5, 1.0)
"""The variation that is tried, as a share of its prior's median. Less would hardly change an estimate, and its
evidence would be within the error of the expansion."""


def sessions_differ(target: Target, varying: int, rng: np.random.Generator) -> bool:
    """Compare a brief fit with one in which the first so many parameters are also ``varying`` between sessions.

    Each session's likelihood is expanded at the person's estimate, which gives both evidences in closed form. Longer
    chains would not do: they can come to explain strong variation by lapses, and there the expansion shows none.
    """
    # One session, or each has its own contrast.
    if _usual_sessions(target) * varying <= target.population.personal:
        return False
    draws = JointSampler(target, target.population.start, rng).run(brief=True).draws
    population, given, sequences = target.population, draws.mean, target.sequences
    owner, sessions = sequences.session_person, np.arange(len(sequences.lengths))
    apart = replace(target, sequences=sequences.regroup(sessions, len(sessions)), levels=target.levels[owner])
    at = population.with_shared(draws.positions.mean(axis=(0, 1), dtype=float), given.vector)[owner]
    information, ((height,), (gradient,)) = apart.information(at), apart.value_and_grad(at[None])
    # Its arguments are the person's position, and then the session's departure from it.
    size, shift = at.shape[1], gradient + np.vecdot(information, at[:, None])
    twice = np.r_[:size, :varying]
    each = Quadratic(information[:, twice][..., twice], shift[:, twice])
    spreads = np.array([session_spread(parameter) for parameter in population.parameters[:varying]])

    def evidence(scale: float) -> FloatArray:
        rest, constant = each.integrated(slice(size, None), 0 * spreads, (scale * spreads) ** -2)
        # One rare choice can make the quadratic promise far too much, so its height at the mode is the true one.
        precision, slope = information[:, :varying, :varying], gradient[:, :varying]
        step = np.linalg.solve(precision + np.diag((scale * spreads) ** -2), slope[..., None])[..., 0]
        promised = np.vecdot(step, slope - np.vecdot(precision, step[:, None]) / 2)
        constant += (
            apart.likelihood(at + np.pad(step, [(0, 0), (0, size - varying)])[None])[0][0] - height - promised
        )
        parts = rest.information[:, :size, :size], rest.shift[:, :size]
        whole = Quadratic(*(np.add.reduceat(part, sequences.person_offsets[:-1]) for part in parts))
        shared = population.with_shared(np.zeros((1, len(target), population.personal)), given.vector)
        constant = np.bincount(owner, constant) + whole.value_and_grad(shared)[0][0]
        return np.asarray(logsumexp(whole.posterior(target, given).log_evidence, axis=0) + constant)

    try:
        fixed, varied = evidence(1e-4), max(map(evidence, _SCALES), key=np.sum)
    except np.linalg.LinAlgError:  # the observed information of a model that is not quite concave
        return False
    return Comparison.of_people({"fixed": (fixed, 0.0), "varied": (varied, 0.0)}).beats("varied", "fixed")


def affordable_slots(target: Target, varying: int) -> int:
    """Return for how many of a person's sessions the sampler can carry parameters: the median person's, or fewer."""
    population, slots = target.population, _usual_sessions(target)
    exact = target.take(np.arange(1)).likelihood(target.model.centre[None, None])[1] is not None
    while slots > 1:
        size = population.personal + (slots - 1) * varying
        work = target.cost * slots * (1 if exact else size) + len(target) * size * (
            tuning.WORK_PER_PARAMETER + size
        )
        if (
            size <= tuning.MOST_WITH_SLOTS
            and tuning.CHAINS * work < tuning.BUDGET / tuning.MIN_AFFORDABLE_STEPS
        ):
            break
        slots -= 1
    return slots


def _usual_sessions(target: Target) -> int:
    return int(np.median(np.diff(target.sequences.person_offsets)))

"""The tasks that come ready made: the seeded generator, Tiger, two bandits and the two-step task."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from revealed.core.arrays import FloatArray
from revealed.core.checks import check_choice, check_count, check_number
from revealed.envs.belief.arrays import MAX_OBSERVATIONS
from revealed.envs.belief.task import MAX_DISCOUNT, BeliefTask

ROWS = ("sparse", "dense")

LISTEN = 0
LISTENING, TREASURE, MAULING = -1.0, 10.0, -100.0
"""Tiger's rewards."""

POINTS = 10

MAX_RANDOM_STATES, MAX_ARMS = 64, 32


def random_rows(shape: tuple[int, ...], rows: str, rng: np.random.Generator) -> FloatArray:
    """Draw rows of length n: Dirichlet(1) if dense, and ``0.95 Dirichlet(1/n) + 0.05/n`` if sparse."""
    check_choice("rows", rows, ROWS)
    length = shape[-1]
    if rows == "dense":
        return rng.dirichlet(np.ones(length), shape[:-1])
    return 0.95 * rng.dirichlet(np.full(length, 1 / length), shape[:-1]) + 0.05 / length


def random_task(
    states: int = 5,
    observations: int = 6,
    actions: int = 2,
    rows: str = "sparse",
    seed: int | np.random.SeedSequence = 0,
) -> BeliefTask:
    """Draw a world with rewards uniform from 0 to 1, discount 0.9 and rationality 5.

    Args:
        states: The number of hidden states.
        observations: The number of observations.
        actions: The number of actions.
        rows: ``sparse`` puts most of a row of probabilities on a few entries, and ``dense`` draws it from a flat
            Dirichlet.
        seed: Fixes every random draw.
    """
    check_count("states", states, 2, MAX_RANDOM_STATES)
    check_count("observations", observations, 1, MAX_OBSERVATIONS)
    check_count("actions", actions, 2, MAX_ARMS)
    rng = np.random.default_rng(seed)
    transition = random_rows((actions, states, states), rows, rng)
    emission = random_rows((states, observations), rows, rng)
    return BeliefTask(transition, emission, rng.random((states, actions)), discount=0.9, rationality=5)


def tiger_task(accuracy: float = 0.85, discount: float = 0.95) -> BeliefTask:
    """A tiger is behind the left door (state 0) or the right. Opening either door hides it afresh.

    Args:
        accuracy: The chance that a listener hears the tiger on its true side.
        discount: What a reward one trial later is worth now.
    """
    check_number("accuracy", accuracy, 0, 1)
    even = np.full((2, 2), 0.5)
    return BeliefTask(
        transition=[np.eye(2), even, even],
        emission=[_two_by_two(accuracy, 1 - accuracy), even, even],
        reward=[[LISTENING, MAULING, TREASURE], [LISTENING, TREASURE, MAULING]],
        discount=discount,
        rationality=0.5,
        action_names=("listen", "open left", "open right"),
        observation_names=("hear left", "hear right"),
    )


def reversal_task(p_high: float = 0.8, p_low: float = 0.2, switch_rate: float = 0.05) -> BeliefTask:
    """Return a two-armed bandit whose hidden state is the better arm.

    Args:
        p_high: The chance that the better arm pays.
        p_low: The chance that the other pays.
        switch_rate: The chance, before each trial, that they change places.
    """
    for name, rate in {"p_high": p_high, "p_low": p_low, "switch_rate": switch_rate}.items():
        check_number(name, rate, 0, 1)
    if p_low > p_high:
        raise ValueError(f"p_low ({p_low}) must not be above p_high ({p_high}).")
    switch, pays = _two_by_two(1 - switch_rate, switch_rate), _two_by_two(p_high, p_low)
    return BeliefTask(
        transition=[switch, switch],
        emission=np.stack([1 - pays, pays], axis=-1),
        reward=switch @ pays,
        discount=0.9,
        rationality=5,
        payout=[0, 1],
        observation_names=("none", "reward"),
    )


def bandit_task(
    arms: int = 3, p_high: float = 0.8, p_low: float = 0.2, switch_rate: float = 0.05
) -> BeliefTask:
    """A bandit that pays from 0 to 10 points. The state is the best arm, and the observation is the pay.

    Args:
        arms: The number of arms.
        p_high: The chance of each of the 10 points on the best arm.
        p_low: The same on the others.
        switch_rate: The chance, before each trial, that another arm becomes the best.
    """
    check_count("arms", arms, 2, MAX_ARMS)
    reversal_task(p_high, p_low, switch_rate)  # checks them
    best, points = np.eye(arms, dtype=bool), np.arange(POINTS + 1)
    switch, rate = np.where(best, 1 - switch_rate, switch_rate / (arms - 1)), np.where(best, p_high, p_low)
    ways = np.array([math.comb(POINTS, count) for count in points])
    emission = ways * rate[..., None] ** points * (1 - rate[..., None]) ** (POINTS - points)
    return BeliefTask([switch] * arms, emission, switch @ rate * POINTS, 0.9, 0.5, payout=points)


def two_step_task() -> BeliefTask:
    """The two-step task of Daw and others (2011), with a row of the log for each of a trial's two choices.

    The first choice leads to its own planet 70% of the time, and the observation says which planet it was. The
    second picks one of that planet's two arms. One of the four arms pays 75% of the time and the others 25%, and
    after one trial in twenty another arm takes its place. A state is the last observation and that best arm.
    """
    moves = np.zeros((2, 4, 4, 4, 4))  # [action, observation, best arm, next observation, next best arm]
    drift = np.where(np.eye(4, dtype=bool), 0.95, 0.05 / 3)
    for action, best in np.ndindex(2, 4):
        moves[action, :2, best, 2:, best] = _two_by_two(0.7, 0.3)[action]
        for planet in range(2):
            rate = 0.75 if 2 * planet + action == best else 0.25
            moves[action, 2 + planet, best, :2] = np.outer([1 - rate, rate], drift[best])
    transition = moves.reshape(2, 16, 16)
    emission = np.eye(4).repeat(4, axis=0)
    payout = np.array([0, 1, 0, 0])
    names = "none", "reward", "planet a", "planet b"
    reward = (transition @ emission @ payout).T
    return BeliefTask(transition, emission, reward, 0.9, 10, emission[:, 0] / 4, payout, (), names)


MAKERS: dict[Any, Callable[..., BeliefTask]] = {
    "reversal": reversal_task,
    "tiger": tiger_task,
    "bandit": lambda actions=2, **rates: bandit_task(actions, **rates),
    "two-step": two_step_task,
}
"""The named tasks. Their keywords are options of ``simulate belief``."""


def recognise(task: BeliefTask) -> tuple[str | None, dict[str, Any]]:
    """Return ``"reversal"``, ``"tiger"`` or ``"bandit"`` if the task has its rules, and the options that make it."""
    if task.believed or task.large:
        return None, {}
    arms, paid, emission = min(task.actions, MAX_ARMS), task.payout is not None, task.emission
    if emission.shape == (3, 2, 2) and not paid and 0 < task.discount <= MAX_DISCOUNT:
        name, options = "tiger", {"accuracy": emission[0, 0, 0]}
    elif emission.shape in ((2, 2, 2), (arms, arms, POINTS + 1)) and paid:
        low, high = np.sort(emission[0, :2] @ np.linspace(0, 1, task.observations)).clip(0, 1)
        options = {"p_high": high, "p_low": low, "switch_rate": max(1 - task.transition[0, 0, 0], 0)}
        name, options = (
            ("reversal", options) if task.observations == 2 else ("bandit", options | {"actions": arms})
        )
    else:
        return None, {}
    made, tables = MAKERS[name](**options), ("transition", "emission", "reward", "initial")
    same = all(np.allclose(getattr(task, key), getattr(made, key), atol=1e-3) for key in tables)
    return (name, options) if same else (None, {})


def name_of(task: BeliefTask) -> str | None:
    """Return the name that ``recognise`` finds."""
    return recognise(task)[0]


def is_two_step(task: BeliefTask) -> bool:
    """Whether the task has the rules of ``two_step_task``."""
    made = two_step_task()
    alike = task.emission.shape == made.emission.shape and task.actions == 2 and not task.believed
    return (
        alike and np.allclose(task.transition, made.transition) and np.allclose(task.emission, made.emission)
    )


def has_own_filter(task: BeliefTask) -> bool:
    """Whether the task names parameters for its Bayes filter: in ``believed``, or by being reversal or Tiger."""
    return task.believed is not None or name_of(task) in ("reversal", "tiger")


def _two_by_two(same: float, other: float) -> FloatArray:
    return np.array([[same, other], [other, same]], dtype=float)

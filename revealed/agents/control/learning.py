"""Learning a basis and the dynamics in it, from transitions (docs/control.md, "Successor features")."""

import numpy as np

from revealed.agents.control.basis import Encoder, Networks
from revealed.agents.control.dynamics import Dynamics, Solver, Transitions
from revealed.agents.deep.threads import one_thread
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.progress import Progress, silent
from revealed.core.threads import in_threads

ROUNDS = 5
"""The temporal-difference targets are worked out afresh so often."""
EPOCHS, FEWEST_UPDATES, MOST_UPDATES, BATCH = 7, 300, 8_000, 256
TARGET_ROWS = 20_000
"""The targets' values come from so many rows."""


def learn_dynamics(
    steps: Transitions,
    rows: list[IntArray],
    actions: int,
    discount: float,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> list[Solver]:
    """Train a network on each set of ``rows``, and return a solver of the dynamics in its basis.

    It learns to clone, and to predict φ + γ Ψ(s′), the target of its clone's successor features. Ψ is solved by least
    squares in its own basis, as in Levine and others (2017), so a few rounds do for any discount.
    """
    networks = Networks(
        Encoder.of(steps.states), len(rows), actions, steps.features.shape[1] + 1, len(rows[0]), rng
    )
    updates = int(np.clip(EPOCHS * len(rows[0]) / BATCH, FEWEST_UPDATES, MOST_UPDATES))
    schedule = np.interp(np.arange(updates) / updates, [0, 0.1, 1], [0.04, 1, 0])

    def solver(member: int, own: IntArray) -> Solver:
        some = steps.take(own)
        return Solver(Dynamics.regress(networks.basis(member), some, discount), some.states)

    def targets(member: int, own: IntArray) -> FloatArray:
        solved, some = solver(member, own[:TARGET_ROWS]), steps.take(own)
        later = solved.dynamics.basis(some.next_states) @ solved.cloned_values * ~some.terminated[:, None]
        return np.asarray(np.pad(some.features, [(0, 0), (0, 1)]) + discount * later)

    with one_thread():
        for done, rates in enumerate(np.array_split(schedule, ROUNDS), 1):
            size = max(min(len(rates) * BATCH, max(map(len, rows))), BATCH)
            drawn = np.array([np.resize(rng.permutation(own), size) for own in rows])
            wanted = np.array(list(in_threads(lambda each: targets(*each), enumerate(drawn))))
            networks.train(steps.states[drawn], steps.actions[drawn], wanted, rates, BATCH)
            progress("Learning successor features", done, ROUNDS)
        return list(in_threads(lambda each: solver(*each), enumerate(rows)))

"""From the values of a task's ``believed`` parameters to the tables that a person holds."""

import numpy as np

from revealed.agents.belief.planner import met_rewards, world_tables
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import inlined, kernel
from revealed.envs.belief.believed import REST
from revealed.envs.belief.task import BeliefTask

_FIXED, _REST = -1, -2


def recipe(task: BeliefTask) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return what ``believe`` needs: each entry's owner and fixed number, with the tables end to end, and a payout.

    An owner is a parameter's number, ``_FIXED`` or ``_REST``. The payout is NaN unless the rewards follow from it.
    """
    assert task.believed
    tables = task.believed.tables
    world = zip(("transition", "emission", "reward"), world_tables(task), strict=True)
    *rows, rewards = (np.broadcast_to(tables.get(key, own), own.shape) for key, own in world)
    cells = np.concatenate([table.ravel() for table in (*rows, met_rewards(task, rewards))])
    numbers = {REST: _REST} | {name: number for number, name in enumerate(task.believed.parameters)}
    owner, derived = np.array([numbers.get(cell, _FIXED) for cell in cells]), "reward" not in tables
    payout = task.payout if derived and task.payout is not None else np.full(task.observations, np.nan)
    return owner, np.where(owner == _FIXED, cells, 0).astype(float), np.array(payout)


@kernel
def believe(
    values: FloatArray,
    owner: IntArray,
    fixed: FloatArray,
    payout: FloatArray,
    transition: FloatArray,
    emission: FloatArray,
    reward: FloatArray,
) -> None:
    """Write the three tables."""
    cell = _fill_rows(values, owner, fixed, emission, _fill_rows(values, owner, fixed, transition, 0))
    for s, a in np.ndindex(reward.shape):
        reward[s, a], cell = values[owner[cell]] if owner[cell] >= 0 else fixed[cell], cell + 1
        if not np.isnan(payout[0]):
            reward[s, a] = 0
            for n, o in np.ndindex(emission.shape[1:]):
                reward[s, a] += transition[a, s, n] * emission[a, n, o] * payout[o]


@inlined
def _fill_rows(values: FloatArray, owner: IntArray, fixed: FloatArray, table: FloatArray, cell: int) -> int:
    """Fill ``table`` from ``cell`` on, and return the next cell. Names that overfill a row are scaled to fit it."""
    for action, state in np.ndindex(table.shape[:2]):
        room, named, rests = 1.0, 0.0, 0
        for at in range(cell, cell + table.shape[2]):
            room -= fixed[at]
            named += values[owner[at]] if owner[at] >= 0 else 0.0
            rests += owner[at] == _REST
        scale, rest = room / named if named > room > 0 else 1.0, max(room - named, 0.0) / max(rests, 1)
        for column in range(table.shape[2]):
            own = owner[cell]
            table[action, state, column] = (
                scale * values[own] if own >= 0 else rest if own == _REST else fixed[cell]
            )
            cell += 1
    return cell

"""A transition that lists only its possible moves, as tasks of many states need (docs/belief.md, "Large tasks")."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.envs.belief.arrays import MAX_HELD, MAX_STATES, ROW_SUM_TOLERANCE, checked_numbers, checked_rows

_KEYS = ("state", "next_state", "probability")


def sparse() -> Any:
    """Return ``scipy.sparse``, which small tasks and ``--help`` are spared loading."""
    import scipy.sparse.csgraph

    return scipy.sparse


def checked_transition(given: Any) -> Any:
    """Return an array [action, state, next state], or if that is too large a sparse matrix for each action."""
    parts = given if isinstance(given, list | tuple) else ()
    if not parts or not all(isinstance(part, Mapping) or hasattr(part, "tocsr") for part in parts):
        array = checked_numbers("transition", given)
        if array.ndim != 3:
            raise ValueError(f"transition must be indexed [action][state][next state], not {array.shape}.")
        return checked_rows("transition", array, (*array.shape[:2], array.shape[1]))
    matrices = [_matrix(f"transition[{action}]", part) for action, part in enumerate(parts)]
    states = max(max(matrix.shape) for matrix in matrices)
    for action, matrix in enumerate(matrices):
        matrix.resize(states, states)
        sums = matrix.sum(axis=1)
        for state in np.flatnonzero(np.abs(sums - 1) > ROW_SUM_TOLERANCE)[:1]:
            raise ValueError(f"transition[{action}][{state}] sums to {sums[state]:g}, but must sum to 1.")
        matrix.data /= np.where(np.abs(sums - 1) < 1e-12, 1, sums).repeat(np.diff(matrix.indptr))
    if len(matrices) * states**2 > MAX_HELD:
        return tuple(matrices)
    return checked_transition(np.array([matrix.toarray() for matrix in matrices]))


def _matrix(name: str, given: Any) -> Any:
    if isinstance(given, Mapping):
        if set(given) != set(_KEYS):
            raise ValueError(f"{name} must have the keys {', '.join(_KEYS)}, and no others.")
        chances = checked_numbers(f"{name}.probability", given["probability"])
        ends = np.array([checked_numbers(f"{name}.{key}", given[key], (chances.size,)) for key in _KEYS[:2]])
        if not chances.size or (ends != ends.round().clip(0, MAX_STATES - 1)).any():
            raise ValueError(f"{name} must list moves between states from 0 to {MAX_STATES - 1:,}.")
        given = chances.ravel(), tuple(ends.astype(np.int64))
    matrix = sparse().csr_array(given, dtype=float, copy=True)
    matrix.eliminate_zeros()
    if not (matrix.data > 0).all():
        raise ValueError(f"{name} has {matrix.data.min():g}, which is no probability.")
    return matrix


def listed(matrix: Any) -> dict[str, list[Any]]:
    """Return one action's possible moves as ``task.json`` lists them."""
    moves = sparse().csr_array(matrix).tocoo()
    return {key: part.tolist() for key, part in zip(_KEYS, (moves.row, moves.col, moves.data), strict=True)}


def pick_sparse(rows: Any, luck: FloatArray) -> IntArray:
    """Turn uniform numbers [row] into draws from a sparse matrix of weights [row, option]."""
    shares = rows.data / rows.sum(axis=1).repeat(np.diff(rows.indptr))
    places = shares.cumsum().searchsorted(np.arange(len(luck)) + luck, "right")
    return np.asarray(rows.indices[places.clip(rows.indptr[:-1], rows.indptr[1:] - 1)], dtype=np.int64)


def reachable_states(moves: Iterable[Any], initial: FloatArray) -> BoolArray:
    """Return whether some run of ``moves``, which are matrices [state, next state], leads to each state."""
    if initial.all():
        return np.ones(len(initial), dtype=bool)
    links = sum(sparse().csr_matrix(matrix, dtype=float) for matrix in moves)
    steps = sparse().csgraph.dijkstra(links, indices=np.flatnonzero(initial), min_only=True)
    return np.asarray(np.isfinite(steps))

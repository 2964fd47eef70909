"""Tasks from arrays, and from Gymnasium's toy-text environments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import gymnasium
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.toy_text import check_table, unwrapped
from revealed.envs.registration import is_environment_id, make_environment

TaskSource: TypeAlias = (
    FiniteMDP | str | PathLike[str] | pd.DataFrame | Mapping[str, Any] | gymnasium.Env[Any, Any]
)
"""A task, its ``to_dict``, its moves, the arguments of ``mdp_from_arrays``, or a toy-text environment or its id."""


def mdp_from_arrays(
    transition: ArrayLike | Sequence[Any],
    features: ArrayLike,
    *,
    terms: Sequence[str] | None = None,
    start: ArrayLike | None = None,
    horizon: int | None = None,
) -> FiniteMDP:
    """Make a task whose states and actions are numbered from 0.

    Args:
        transition: The chances [state, action, next state], or a list of one matrix [state, next state] for each
            action, dense or sparse. A row of zeros means that the state does not have the action.
        features: Indexed [state, action, term], or [state, term] if they depend on the state left alone.
        terms: The features' names; by default ``term-0`` and so on.
        start: The chance of starting in each state; by default the first state.
        horizon: The number of steps in a session, if there is a last one.
    """
    by_action = _by_action(transition)
    states, actions = by_action[0].shape[0], len(by_action)
    if any(matrix.shape != (states, states) for matrix in by_action):
        raise ValueError(
            "transition must be indexed [state, action, next state], or list one square matrix for each action, "
            "all of one size. For an array [action, state, next state], give transition.swapaxes(0, 1)."
        )
    moves = sparse.vstack([sparse.coo_array(matrix) for matrix in by_action], format="coo", dtype=float)
    moves.sum_duplicates()
    moves.eliminate_zeros()
    action, state = np.divmod(moves.row, states)
    values = np.asarray(features, dtype=float)
    if values.shape[:-1] not in ((states,), (states, actions)):
        raise ValueError(f"features must have the shape ({states}, terms) or ({states}, {actions}, terms).")
    names = [f"term-{number}" for number in range(values.shape[-1])] if terms is None else list(terms)
    if len(set(names)) != len(names) or len(names) != values.shape[-1]:
        raise ValueError(f"terms must be {values.shape[-1]} different names, one for each feature.")
    rows = sparse.csr_array(values.reshape(-1, len(names)))[
        state if values.ndim == 2 else state * actions + action
    ]
    task = FiniteMDP.from_moves(
        _numbers(states), state, moves.col, rows, names,
        actions=_numbers(actions), action=action, probability=moves.data,
    )  # fmt: skip
    return replace(task, horizon=horizon, start=None if start is None else _checked_start(start, task))


def mdp_from_gymnasium(env: gymnasium.Env[Any, Any] | str) -> FiniteMDP:
    """Make a task from a toy-text environment, such as FrozenLake, CliffWalking or Taxi.

    States and actions keep their numbers. Each different reward that the environment pays, except 0, is a term
    such as ``pays -10``, and ``task.reward`` has its worth. A state in which episodes only ever end has no moves.

    Args:
        env: The environment or its id. It must list its moves in ``env.unwrapped.P``, and step by them.
    """
    inner = unwrapped(make_environment(env) if isinstance(env, str) else env)
    check_table(inner)
    listed = [
        (state, action, *outcome)
        for state, by_action in inner.P.items()
        for action, outcomes in by_action.items()
        for outcome in outcomes
    ]
    state, action, chance, following, paid, ends = map(np.array, zip(*listed, strict=True))
    start = np.asarray(getattr(inner, "initial_state_distrib", np.arange(len(inner.P)) == 0), dtype=float)
    final = np.zeros(len(inner.P), dtype=bool)
    final[following[ends]] = True
    final[start > 0] = False
    while final[onward := following[~ends & ~final[state]]].any():
        final[onward] = False
    kept, payments = ~final[state], np.unique(paid[~final[state] & (paid != 0)])
    terms = [f"pays {payment:g}" for payment in payments]
    task = FiniteMDP.from_moves(
        _numbers(len(inner.P)),
        state[kept],
        np.where(ends & ~final[following], -1, following)[kept],
        paid[kept, None] == payments,
        terms,
        actions=_numbers(int(inner.action_space.n)),
        action=action[kept],
        probability=chance[kept],
    )
    shape = (inner.nrow, inner.ncol) if hasattr(inner, "nrow") else getattr(inner, "shape", None)
    reward = dict(zip(terms, map(float, payments), strict=True))
    return replace(task, start=_checked_start(start, task), reward=reward, grid=shape)


def load_task(source: TaskSource, *, like: FiniteMDP | None = None, encoding: str = "utf-8") -> FiniteMDP:
    """Return the task that ``source`` is or describes, as ``read_moves`` does. Text is a path, or a Gymnasium id."""
    if isinstance(source, str | Path) and is_environment_id(name := Path(source).as_posix()):
        source = make_environment(name)
    if isinstance(source, gymnasium.Env):
        own = getattr(unwrapped(source), "task", None)
        source = own if isinstance(own, FiniteMDP) else mdp_from_gymnasium(source)
    elif isinstance(source, Mapping):
        source = FiniteMDP.from_dict(source) if "states" in source else mdp_from_arrays(**source)
    if isinstance(source, FiniteMDP) and like is None:
        return source
    from revealed.envs.planning.moves import read_moves  # which loads DuckDB

    return read_moves(source, like=like, encoding=encoding)


def _by_action(transition: Any) -> Any:
    """Return one matrix [state, next state] for each action."""
    shapes: list[Any] = (
        [getattr(matrix, "shape", ()) for matrix in transition] if isinstance(transition, Sequence) else []
    )
    if shapes and all(len(shape) == 2 and shape[0] == shape[1] for shape in shapes):
        if len(shapes) == shapes[0][0] > 1 and not any(map(sparse.issparse, transition)):
            raise ValueError(
                f"With {len(shapes)} states and as many actions, a list of dense matrices could have one for each "
                "action or one for each state. Give an array [state, action, next state]: np.stack(transition, "
                "axis=1) if they are the actions', and np.stack(transition) if they are the states'."
            )
        return transition
    if (dense := np.asarray(transition, dtype=float)).ndim != 3:
        raise ValueError(
            f"transition must be indexed [state, action, next state], not of shape {dense.shape}."
        )
    return dense.swapaxes(0, 1)


def _numbers(count: int) -> list[str]:
    return list(map(str, range(count)))


def _checked_start(start: ArrayLike, task: FiniteMDP) -> Any:
    chances = np.asarray(start, dtype=float)
    if chances.shape != (task.end,) or not (chances >= 0).all() or abs(chances.sum() - 1) > 1e-6:
        raise ValueError(f"start must be {task.end} chances that sum to 1, one for each state.")
    if not (chances := chances * (task.degrees > 0)).any():
        raise ValueError(
            "Sessions can start only in states that have moves, and start gives those no chance."
        )
    return chances / chances.sum()

"""A finite Markov decision process, stored sparsely.

A *choice* is a state with one of its actions. A *move* is a choice with one of the states that it can lead to,
or with the end of the session. A move pays its features times the reward's coefficients. A state with no
choices ends the session, and one that is written as loops with no features is stored as such a state.
Choices are ordered by state and moves by choice, as in a CSR matrix.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.checks import check_count
from revealed.core.ranges import joined_ranges
from revealed.core.storable import storable
from revealed.envs.planning.names import matches

END = "(end)"
"""The name of the action of an ending move, where actions are named after the next state."""
NO_GOAL = -1
MAX_STATES = 5_000_000
MAX_TERMS = 1_000
MAX_PLAN_SIZE = 200_000_000
"""The most choices × steps in a finite horizon, whose policy is held in memory."""
_SUM_TOLERANCE = 1e-3 + 1e-9
"""Thirds typed as 0.333 pass, and are rescaled to sum to 1."""


@storable()
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FiniteMDP:
    """States, the actions open in each, where they lead, and the features that a reward weighs.

    Make one with ``read_moves``, ``mdp_from_arrays``, ``mdp_from_gymnasium``, ``site_task`` or ``grid_task``.
    """

    kind = "planning"

    states: pd.Index
    actions: pd.Index
    terms: tuple[str, ...]
    choice_offsets: IntArray
    """State ``s`` has the choices from ``choice_offsets[s]`` up to ``choice_offsets[s + 1]``."""
    choice_action: IntArray
    move_offsets: IntArray
    """Choice ``c`` has the moves from ``move_offsets[c]`` up to ``move_offsets[c + 1]``."""
    move_next: IntArray
    """The next state, or ``end``."""
    move_probability: FloatArray
    move_features: sparse.csr_array
    """Indexed [move, term]."""
    links: bool = False
    """Whether each action is a link, named after the state that it leads to."""
    categories: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each text column of the moves, the term that indicates each of its values."""
    horizon: int | None = None
    """The number of steps in a session, if the agent knows of a last one."""
    first_step: int | None = None
    """The step number that logs give to the horizon's first decision. With None, it is each session's first row."""
    start: FloatArray | None = None
    """The chance of starting in each state, for environments and simulations. By default the first state."""
    reward: Mapping[str, float] | None = None
    """The task's own coefficient for each term, if it has any. No estimator reads it."""
    grid: tuple[int, int] | None = None
    """The rows and columns, if the states are the cells of a grid, row by row."""
    end_loops: IntArray = field(default_factory=lambda: np.empty((2, 0), dtype=np.int64))
    """The states and the actions of the loops that were taken to mark an end, and dropped."""
    source: Mapping[str, Any] = field(default_factory=dict)
    """How its table was read: the rows used and left out, notes, and the ``columns`` that were named."""

    def __post_init__(self) -> None:
        # Compiled code trusts these positions, and a saved fit may be damaged.
        moves = len(self.move_next)
        for offsets, count, total in (
            (self.choice_offsets, self.end, self.choices),
            (self.move_offsets, self.choices, moves),
        ):
            spans = (len(offsets), offsets[0], offsets[-1]) == (count + 1, 0, total)
            if not spans or (np.diff(offsets) < 0).any():
                raise ValueError("The task's moves are out of order.")
        complete = len(self.move_probability) == self.move_features.shape[0] == moves
        if not (complete and 0 <= self.move_next.min() <= self.move_next.max() <= self.end):
            raise ValueError("The task's moves lead to no state.")
        if self.horizon is not None:
            check_count("horizon", self.horizon, 1, max(1, MAX_PLAN_SIZE // self.choices))

    @classmethod
    def from_moves(
        cls,
        states: Sequence[str] | pd.Index,
        state: ArrayLike,
        following: ArrayLike,
        features: Any,
        terms: Sequence[str],
        *,
        actions: Sequence[str] | pd.Index | None = None,
        action: ArrayLike | None = None,
        probability: ArrayLike | None = None,
        keep_loops: bool = False,
    ) -> Self:
        """Sort and check moves that are given in any order, as positions in ``states`` and ``actions``.

        ``following`` is the next state, or −1 for the end. ``features`` is a dense or sparse [move, term].
        Unless ``keep_loops``, a state whose every move leads back to it and has no feature becomes an end.
        """
        names = pd.Index(states, name="state")
        source, target = np.asarray(state, dtype=np.int64), np.asarray(following, dtype=np.int64)
        if not len(source):
            raise ValueError("The task has no moves.")
        for kind, count, limit in (
            ("states", len(names), MAX_STATES),
            ("reward terms", len(terms), MAX_TERMS),
        ):
            if count > limit:
                raise ValueError(f"The task has {count:,} {kind}, and the limit is {limit:,}.")
        target = np.where(target < 0, len(names), target)
        labels = pd.Index(names.append(pd.Index([END])) if actions is None else actions, name="action")
        taken = target if actions is None else np.asarray(action, dtype=np.int64)
        chance = np.ones(len(source)) if probability is None else np.asarray(probability, dtype=float)
        key = source * len(labels) + taken

        def place(move: int) -> str:
            return f"state {names[source[move]]!r}, action {labels[taken[move]]!r}"

        for move in np.flatnonzero(~((chance >= 0) & (chance <= 1 + _SUM_TOLERANCE)))[:1]:
            raise ValueError(f"At {place(move)}, a probability is {chance[move]:g}, not from 0 to 1.")
        order = np.argsort(key, kind="stable")
        first = np.flatnonzero(np.diff(key[order], prepend=-1))
        totals = np.add.reduceat(chance[order], first)
        for choice in np.flatnonzero(np.abs(totals - 1) > _SUM_TOLERANCE)[:1]:
            raise ValueError(
                f"At {place(order[first[choice]])}, the probabilities sum to {totals[choice]:.6g}, not to 1. "
                + _sum_advice(actions is not None, probability is not None)
            )
        scaled = chance[order] / np.repeat(totals, np.diff(first, append=len(order)))
        order, scaled = order[scaled > 0], scaled[scaled > 0]
        matrix = sparse.csr_array(features, dtype=float)[order]
        matrix.eliminate_zeros()
        for entry in np.flatnonzero(~np.isfinite(matrix.data))[:1]:
            move = order[np.searchsorted(matrix.indptr, entry, side="right") - 1]
            raise ValueError(f"At {place(move)}, {terms[matrix.indices[entry]]!r} is not a finite number.")
        # Left as they are, the loops of an end state would be a choice for ever, worth log(actions) a step.
        matters = (
            (target[order] != source[order]) | (np.diff(matrix.indptr) > 0) | (keep_loops or not len(terms))
        )
        kept = np.bincount(source[order], matters)[source[order]] > 0
        if not kept.any():
            raise ValueError("Every move of the task leads back to its own state, and has no feature.")
        loops = np.array([source[order[~kept]], taken[order[~kept]]])
        order, scaled, matrix = order[kept], scaled[kept], matrix[kept]
        first = np.flatnonzero(np.diff(key[order], prepend=-1))
        return cls(
            states=names,
            actions=labels,
            terms=tuple(terms),
            choice_offsets=np.searchsorted(source[order[first]], np.arange(len(names) + 1)),
            choice_action=taken[order[first]],
            move_offsets=np.append(first, len(order)),
            move_next=target[order],
            move_probability=scaled,
            move_features=matrix,
            links=actions is None,
            end_loops=loops,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the fields, with the features as (moves, terms, values). A dataset holds this, as JSON."""
        content = {item.name: getattr(self, item.name) for item in fields(self)}
        return content | {"move_features": sparse.find(self.move_features), "source": {}}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Undo ``to_dict``."""
        parts: Any = {
            name: np.array(part) if isinstance(part, list) else part for name, part in content.items()
        }
        *places, values = content["move_features"]
        shape = len(content["move_next"]), len(content["terms"])
        parts.update(
            states=pd.Index(content["states"], name="state"),
            actions=pd.Index(content["actions"], name="action"),
            terms=tuple(content["terms"]),
            move_features=sparse.csr_array((values, places), shape, float),
            grid=content["grid"] and tuple(content["grid"]),
            end_loops=parts["end_loops"].astype(int),
        )
        return cls(**parts)

    def __repr__(self) -> str:
        return f"<FiniteMDP: {self.describe()}>"

    def describe(self) -> str:
        """Say in a few words how large the task is."""
        counts = {"state": len(self.states), "move": len(self.move_next), "reward term": len(self.terms)}
        parts = [f"{count:,} {name}{'s' * (count != 1)}" for name, count in counts.items()]
        return ", ".join(parts + ([f"a horizon of {self.horizon:,}"] if self.horizon else []))

    @property
    def end(self) -> int:
        """The position, one past the last state, that stands for the end of a session."""
        return len(self.states)

    @property
    def choices(self) -> int:
        """The number of pairs of a state and an action that is open there."""
        return len(self.choice_action)

    @cached_property
    def degrees(self) -> IntArray:
        """The number of choices, indexed [state]."""
        return np.diff(self.choice_offsets)

    @cached_property
    def choice_state(self) -> IntArray:
        """The state of each choice."""
        return np.repeat(np.arange(self.end), self.degrees)

    @cached_property
    def choice_place(self) -> IntArray:
        """The place of each choice among those of its state."""
        return np.arange(self.choices) - self.choice_offsets[self.choice_state]

    @cached_property
    def move_choice(self) -> IntArray:
        """The choice of which each move is an outcome."""
        return np.repeat(np.arange(self.choices), np.diff(self.move_offsets))

    @property
    def move_state(self) -> IntArray:
        """The state in which each move starts."""
        return self.choice_state[self.move_choice]

    @cached_property
    def terminal(self) -> BoolArray:
        """Whether arriving ends the session, indexed [state or end]."""
        return np.append(self.degrees == 0, True)

    @property
    def absorbing(self) -> BoolArray:
        """Whether a state has moves, and all of them lead back to it, indexed [state]."""
        source = self.move_state
        return np.asarray((self.degrees > 0) & (np.bincount(source, self.move_next != source, self.end) == 0))

    @property
    def deterministic(self) -> bool:
        """Whether every choice has one outcome."""
        return len(self.move_next) == self.choices

    @cached_property
    def features(self) -> sparse.csr_array:
        """The expected features, indexed [choice, term]."""
        return self.move_features if self.deterministic else self.expected(self.move_features)

    @cached_property
    def transitions(self) -> sparse.csr_array:
        """P, indexed [choice, state or end]. Its entries are the moves, in their order."""
        moves = self.move_probability, self.move_next, self.move_offsets
        return sparse.csr_array(moves, (self.choices, self.end + 1), copy=True)

    @cached_property
    def distinct_features(self) -> tuple[sparse.csr_array, IntArray]:
        """The different rows of ``move_features``, and which of them each move has."""
        hashes = self.move_features @ np.random.default_rng(0).random(len(self.terms))
        _, first, kind = np.unique(hashes, return_index=True, return_inverse=True)
        return self.move_features[first], kind

    def expected(self, by_move: Any) -> Any:
        """Average an array [move, …] over each choice's moves."""
        moves = np.arange(len(self.move_next))
        return sparse.csr_array((self.move_probability, moves, self.move_offsets)) @ by_move

    def choices_at(self, states: IntArray) -> tuple[IntArray, IntArray]:
        """Return every choice of each of ``states``: the place in ``states`` that it belongs to, and its number."""
        degrees = self.degrees[states]
        return np.arange(len(states)).repeat(degrees), joined_ranges(self.choice_offsets[states], degrees)

    def find_choices(self, state: IntArray, action: IntArray) -> IntArray:
        """Return the choice of each (state, action), or −1 where the state does not have the action."""
        keys = self.choice_state * len(self.actions) + self.choice_action
        wanted = state * len(self.actions) + action
        return np.where((state >= 0) & (action >= 0), pd.Index(keys).get_indexer(wanted), -1)

    def find_moves(self, choice: IntArray, following: IntArray) -> IntArray:
        """Return the move by which each choice leads to the state ``following``, or −1 where it has none."""
        keys, wanted = self.move_choice * (self.end + 1) + self.move_next, choice * (self.end + 1) + following
        first = np.flatnonzero(~pd.Index(keys).duplicated())
        return np.asarray(np.append(first, -1)[pd.Index(keys[first]).get_indexer(wanted)])

    def state_named(self, name: object, role: str = "state") -> int:
        """Return the position of a state, or refuse the name."""
        if (state := int(matches(pd.Index([str(name)]), self.states)[0])) < 0:
            raise ValueError(f"The {role} {str(name)!r} is not one of the task's states.")
        return state

    def goal_named(self, name: object) -> int:
        """Return the position of a goal, or ``NO_GOAL`` for None."""
        return NO_GOAL if name is None else self.state_named(name, "goal")

    def named(self, state: IntArray, choice: IntArray, goal: IntArray) -> dict[str, pd.Categorical]:
        """Return a log's columns ``state``, ``action`` and any ``goal``, from positions [event]. −1 is none."""
        columns = {
            "state": pd.Categorical.from_codes(state, self.states),
            "action": pd.Categorical.from_codes(np.append(self.choice_action, -1)[choice], self.actions),
        }
        if goal.max() != NO_GOAL:
            columns["goal"] = pd.Categorical.from_codes(goal, self.states).remove_unused_categories()
        return columns

    def check_features(self) -> None:
        """Refuse a task in which no reward could matter."""
        if not self.terms:
            raise ValueError("The moves have no features, so there is no reward. Add a column for each.")

    def start_chances(self, start: object = None) -> FloatArray:
        """Return the chance of each first state: the task's own, or all on the state named ``start``."""
        if start is None and self.start is not None:
            return self.start
        state = int(self.choice_state[0]) if start is None else self.state_named(start, "start")
        if self.terminal[state]:
            raise ValueError(f"The start {self.states[state]!r} has no moves.")
        return np.asarray(np.arange(self.end) == state, dtype=float)

    def coefficients(self, reward: Mapping[str, float] | None = None) -> FloatArray:
        """Return ``reward``, or the task's own, as an array [term]. A term left out is worth 0."""
        given = dict((self.reward or {}) if reward is None else reward)
        for term in given.keys() - set(self.terms):
            known = ", ".join(self.terms[:20]) + ", …" * (len(self.terms) > 20)
            raise ValueError(f"The reward names {term!r}, which is not among the task's terms: {known}.")
        for term in (term for term, value in given.items() if np.ndim(value)):
            raise ValueError(
                f"The reward must give one number for each term, but {term!r} has several. Only simulate_planning "
                "takes each person's own, as a DataFrame [person, term]."
            )
        values = np.array([given.get(term, 0.0) for term in self.terms], dtype=float)
        if not np.isfinite(values).all():
            raise ValueError(f"The reward of {self.terms[np.isfinite(values).argmin()]!r} is not finite.")
        return values

    def with_horizon(self, horizon: int | None) -> Self:
        """Return the task with sessions of ``horizon`` steps. None leaves it as it is."""
        return self if horizon in (None, self.horizon) else replace(self, horizon=horizon)

    def with_moves(
        self, state: IntArray, action: IntArray, following: IntArray, copied: IntArray, **changes: Any
    ) -> Self:
        """Return the task with other moves, and any other ``changes``.

        Each has the features and the probability of the move ``copied``. With −1 it has no features, and is certain.
        """
        moved = self.from_moves(
            self.states,
            state,
            following,
            sparse.vstack([self.move_features, sparse.csr_array((1, len(self.terms)))], "csr")[copied],
            self.terms,
            actions=None if self.links else self.actions,
            action=action,
            probability=np.append(self.move_probability, 1)[copied],
            keep_loops=True,
        )
        kept = "categories", "horizon", "first_step", "start", "reward", "grid", "source"
        return replace(moved, **{name: getattr(self, name) for name in kept} | changes)

    @property
    def moves(self) -> IntArray:
        """The task's own moves, as the four arguments of ``with_moves``."""
        action, number = self.choice_action[self.move_choice], np.arange(len(self.move_next))
        return np.array([self.move_state, action, self.move_next, number])

    def with_loops(self, restored: BoolArray | bool) -> Self:
        """Make moves again of the ``restored`` ones among ``end_loops``, and forget the others."""
        if not self.end_loops.size:
            return self
        state, action = np.unique(
            self.end_loops[:, np.broadcast_to(restored, self.end_loops.shape[1])], axis=1
        )
        return self.with_moves(*np.hstack([self.moves, [state, action, state, np.full_like(state, -1)]]))

    def with_terms(self, terms: Sequence[str]) -> Self:
        """Order the features as ``terms``, which must have every term that some move has."""
        if tuple(terms) == self.terms:
            return self
        position, matrix = pd.Index(terms).get_indexer(self.terms), self.move_features
        for term in matrix.indices[position[matrix.indices] < 0][:1]:
            raise ValueError(f"These moves have the term {self.terms[term]!r}, whose reward was not fitted.")
        parts = (matrix.data, position[matrix.indices], matrix.indptr)
        moved = sparse.csr_array(parts, shape=(matrix.shape[0], len(terms))).sorted_indices()
        return replace(self, terms=tuple(terms), move_features=moved, reward=None)

    def to_frame(self) -> pd.DataFrame:
        """The moves, in the form that ``read_moves`` takes."""
        table = {"state": pd.Categorical.from_codes(self.move_state, self.states)}
        if not self.links:
            table["action"] = pd.Categorical.from_codes(self.choice_action[self.move_choice], self.actions)
        following = np.where(self.move_next == self.end, -1, self.move_next)
        table["next"] = pd.Categorical.from_codes(following, self.states)
        if not self.deterministic:
            table["probability"] = self.move_probability
        numeric = {term: number for number, term in enumerate(self.terms)}
        for column, values in self.categories.items():
            indicators = self.move_features[:, [numeric.pop(term) for term in values.values()]]
            if np.diff(indicators.indptr).max() > 1:
                lists = ([list(values)[value] for value in row] for row in indicators.tolil().rows)
                table[column] = pd.Categorical([json.dumps(each, ensure_ascii=False) for each in lists])
            else:
                codes = np.rint(indicators @ np.arange(1, len(values) + 1)).astype(int) - 1
                table[column] = pd.Categorical.from_codes(codes, list(values))
        for term, number in numeric.items():
            table[term] = self.move_features[:, [number]].toarray()[:, 0]
        return pd.DataFrame(table)


def _sum_advice(has_actions: bool, has_probabilities: bool) -> str:
    if not has_actions and has_probabilities:
        return "Moves of uncertain outcome need an action column, to say which of them belong together."
    if not has_probabilities:
        return (
            "List the move once, give each its own action, or add a probability column for chance outcomes."
        )
    return "Correct them, or add the missing move; an empty next ends the session."

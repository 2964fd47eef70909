"""Two versions of a task: giving them the same names and terms, and listing how they differ."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.names import some, spelled_like
from revealed.logs.spelling import column_key

DEAD_END = "new dead end"
_COLUMNS = ["change", "state", "action", "next", "term", "before", "after"]


def as_version_of(task: FiniteMDP, like: FiniteMDP) -> FiniteMDP:
    """Return ``task`` with the spellings, terms and horizon of ``like``. It must have each of that one's features."""
    own, theirs = _columns(task), _columns(like)
    found = {column_key(name): name for name in own} | {name: name for name in own}
    terms: dict[str, str] = {}
    for column, values in theirs.items():
        if ours := own.get(found.get(column) or found.get(column_key(column), "")):
            spelled = spelled_like(pd.Index(list(ours)), pd.Index(list(values)))
            terms |= {
                term: values[value]
                for term, value in zip(ours.values(), spelled, strict=True)
                if value in values
            }
        # A toy-text environment has no term for a payment that it never makes. No table has a reward of its own.
        elif not (
            set(values.values()) & set(task.terms) or (task.reward is not None and column.startswith("pays "))
        ):
            raise ValueError(
                f"The changed moves have no values of {column!r}, a feature of the first ones. Keep every feature's "
                "column, and write 0 where a move has none of it."
            )
    categories = {
        column: {value: terms.get(term, term) for value, term in values.items()}
        for column, values in task.categories.items()
    }
    task = replace(
        task,
        states=spelled_like(task.states, like.states),
        actions=spelled_like(task.actions, like.actions),
        terms=tuple(terms.get(term, term) for term in task.terms),
        categories=categories,
    )
    return _with_old_loops(task, like).with_terms(like.terms).with_horizon(like.horizon)


def _with_old_loops(task: FiniteMDP, like: FiniteMDP) -> FiniteMDP:
    """A state that is left with only the loops that it had in ``like`` has lost its exits or its pay, and is no end."""
    state, action = task.end_loops
    choice = like.find_choices(
        like.states.get_indexer(task.states[state]), like.actions.get_indexer(task.actions[action])
    )
    leaves = like.expected(1.0 * (like.move_next != like.move_state)) > 0
    return task.with_loops(~np.isin(state, state[np.append(leaves, True)[choice]]))


def _columns(task: FiniteMDP) -> dict[str, dict[str, str]]:
    """Return the term of each value of each feature's column. A column of numbers has the one value ''."""
    columns = {column: dict(values) for column, values in task.categories.items()}
    indicators = {term for values in columns.values() for term in values.values()}
    return {term: {"": term} for term in task.terms if term not in indicators} | columns


@dataclass(frozen=True, eq=False, repr=False)
class Changes:
    """How one version of a task differs from another."""

    table: pd.DataFrame
    """``change, state, action, next, term, before, after``: first the states, then the moves, then their values."""

    @classmethod
    def between(cls, old: FiniteMDP, new: FiniteMDP) -> Self:
        """Compare two tasks that have the same terms."""
        is_new = ~new.states.isin(old.states)
        arrivals = np.bincount(new.move_next, minlength=new.end + 1)[:-1]
        states = {
            DEAD_END: new.states[(new.degrees == 0) & ~new.states.isin(old.states[old.degrees == 0])],
            "new state that no move leads to": new.states[is_new & (new.degrees > 0) & (arrivals == 0)],
            "new state": new.states[is_new & (new.degrees > 0) & (arrivals > 0)],
            "state removed": old.states[~old.states.isin(new.states)],
        }
        parts = [pd.DataFrame({"change": change, "state": names}) for change, names in states.items()]
        names, actions = old.states.append(new.states).unique(), old.actions.append(new.actions).unique()
        (were, before), (are, after) = (_outcomes(task, names, actions) for task in (old, new))
        earlier = were.get_indexer(are)
        kept = np.flatnonzero(earlier >= 0)
        before, after = before[earlier[kept]], after[kept]
        row, column = (abs(after - before) > 1e-9 * (abs(after) + abs(before))).nonzero()

        def described(moves: pd.MultiIndex, change: Any, **values: Any) -> pd.DataFrame:
            keys = zip(moves.names, (names, actions, names), strict=True)
            named = {key: np.append(known, np.nan)[moves.get_level_values(key)] for key, known in keys}
            return pd.DataFrame({"change": change, **named, **values})

        parts += [described(are[earlier < 0], "move added"), described(were[~were.isin(are)], "move removed")]
        if len(row):
            term = np.array([*old.terms, "probability"], dtype=object)[column]
            values = {"term": term, "before": before[row, column], "after": after[row, column]}
            parts.append(described(are[kept[row]], "value changed", **values))
        table = pd.concat(parts, ignore_index=True).reindex(columns=_COLUMNS)
        return cls(table.assign(action=None) if old.links and new.links else table)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        rows = self.shown().to_string(index=False, max_rows=30, na_rep="")
        return f"{self.describe()}\n{rows}" if len(self) else self.describe()

    def shown(self) -> pd.DataFrame:
        """Return the table without its empty columns."""
        return self.table.dropna(axis=1, how="all")

    @property
    def dead_ends(self) -> list[str]:
        """The states that end a session now, and did not before. A misspelt name makes one."""
        return list(self.table["state"][self.table["change"] == DEAD_END])

    def describe(self) -> str:
        """Count each kind of change, and name the first few states and terms."""
        parts = []
        for change, rows in self.table.groupby("change", sort=False):
            names = rows["term"].dropna().unique() if change.startswith(("move", "value")) else rows["state"]
            kind = re.sub("state|end|move|value", r"\g<0>s" if len(rows) > 1 else r"\g<0>", change, count=1)
            parts.append(f"{len(rows):,} {kind}" + (f" ({some(names)})" if len(names) else ""))
        return f"Changes to the task: {', '.join(parts) or 'none'}."

    def summary(self) -> dict[str, Any]:
        """The same for ``summary.json``."""
        counts = self.table["change"].value_counts(sort=False).to_dict()
        return {"counts": counts, "new_dead_ends": self.dead_ends, "description": self.describe()}


def _outcomes(task: FiniteMDP, states: pd.Index, actions: pd.Index) -> tuple[pd.MultiIndex, Any]:
    """Return each different (state, action, next), and its mean features followed by its probability."""
    state, action = np.append(states.get_indexer(task.states), -1), actions.get_indexer(task.actions)
    if not task.links:  # a link that gains a parallel one is the same link still
        plain = actions.get_indexer(task.actions.str.removesuffix(" #1"))
        action = np.where(plain < 0, action, plain)
    source, chosen, following, _ = task.moves
    keys = {"state": state[source], "action": action[chosen], "next": state[following]}
    grouped = pd.DataFrame(keys).groupby(list(keys), sort=False)
    outcome = grouped.ngroup().to_numpy()
    chance = np.bincount(outcome, task.move_probability)
    mean = sparse.csr_array((task.move_probability / chance[outcome], (outcome, np.arange(len(outcome)))))
    values = sparse.hstack([mean @ task.move_features, sparse.csr_array(chance[:, None])], format="csr")
    return grouped.size().index, values

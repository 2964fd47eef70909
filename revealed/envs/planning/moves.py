"""Reading a task from a table of moves (docs/planning.md, "The moves")."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from revealed.core.arrays import BoolArray, FloatArray, IntArray
from revealed.core.options import takes
from revealed.envs.planning.changes import as_version_of
from revealed.envs.planning.features import SWITCH, read_features
from revealed.envs.planning.mdp import END, FiniteMDP
from revealed.envs.planning.names import one_name, plain_names
from revealed.envs.planning.options import MovesOptions
from revealed.logs.columns import Schema
from revealed.logs.events import counted
from revealed.logs.options import LogOptions
from revealed.logs.rows import opened_rows
from revealed.logs.sources import Source
from revealed.logs.spelling import code, column_key, folded, renamed
from revealed.logs.tables import Table

_OPTIONS = {"state": "from_column", "next": "to_column", "directed": "directed_column"}
_ADVICE = " Name the moves' columns with --from-column and --to-column, and choose their --features."


@takes(
    MovesOptions,
    source="A file or DataFrame with ``state`` and ``next``, and perhaps ``action``, ``probability`` and "
    "``directed``. A task is taken as it is.",
    horizon="The number of steps in a session, if people know of a last one.",
    like="A task of which this is another version. It is read with that one's columns, must have its features, "
    "and gets its spellings and its horizon.",
    encoding="The encoding of a text file.",
)
def read_moves(
    source: FiniteMDP | Source,
    *,
    horizon: int | None = None,
    like: FiniteMDP | None = None,
    encoding: str = "utf-8",
    **options: Any,
) -> FiniteMDP:
    """Read a task from its moves. The result's ``source`` says what became of the rows."""
    given = {name: value for name, value in vars(MovesOptions(**options)).items() if value is not None}
    if (features := given.get("features")) is not None:
        names = features.split(",") if isinstance(features, str) else features
        given["features"] = [name.strip() for name in names if name.strip()]
    if isinstance(source, FiniteMDP) and given:
        raise ValueError(f"{next(iter(given))} is for reading a table of moves, but this is a task already.")
    task = source if isinstance(source, FiniteMDP) else read_table(source, given, like, encoding)
    task = task.with_horizon(horizon)
    return task if like is None else as_version_of(task, like)


def read_table(source: Source, given: Mapping[str, Any], like: FiniteMDP | None, encoding: str) -> FiniteMDP:
    """Read the moves with the ``MovesOptions`` that are ``given``, and else with those that ``like`` was read with."""
    columns = {**(like.source.get("columns", {}) if like else {}), **given}
    taken = {column_key(columns[name]) for name in _OPTIONS.values() if name in columns}
    taken |= {"directed"} & set(map(column_key, columns.get("features", ())))
    names = {role: [role] * (role not in taken) for role in (*_OPTIONS, "action", "probability")}
    for role, name in _OPTIONS.items():
        if name in columns:  # another version may also have our own names, as the moves that we write do
            names[role] = [columns[name], *names[role] * (name not in given)]
    required = ["state", "next", *["directed"] * ("directed_column" in given)]
    with opened_rows(source, Schema(names, required, LogOptions(encoding=encoding), _ADVICE)) as rows:
        task = _task(Table(rows, ["probability"], columns.get("features")))
        return replace(task, source={**rows.account(), "columns": columns})


def _task(table: Table) -> FiniteMDP:
    frame, notes = table.frame, table.rows.notes
    empty = "is missing, and every move needs a state. Put a name such as NA in quotes"
    table.refuse(frame["state"].isna().to_numpy(), "state", empty)
    ending = frame["next"].isna().to_numpy()
    named = "action" in frame and frame["action"].notna().any()
    chosen = frame["action" if named else "next"].array
    chance = frame["probability"].to_numpy(float) if "probability" in frame else np.ones(len(frame))
    ends = _names(
        union_categoricals([frame["state"].array, frame["next"].array]), chosen.codes, chance, notes
    )
    states, (state, following) = ends.categories, ends.codes.astype(np.int64).reshape(2, -1)

    actions, action = None, following
    if named:
        table.refuse(chosen.isna() & ~ending, "action", "is missing. Put a name such as None in quotes")
        chosen = _names(chosen, state, chance, notes)
        actions = chosen.categories.append(pd.Index([END])).unique()
        action = np.where(chosen.isna(), actions.get_loc(END), chosen.codes.astype(np.int64))
    alone = ~pd.DataFrame({"state": state, "action": action}).duplicated(keep=False).to_numpy()
    chance = np.where(np.isnan(chance) & alone, 1, chance)
    table.refuse(~((chance >= 0) & (chance <= 1)), "probability", "is not a number from 0 to 1")

    features, terms, categories = read_features(table, ending)
    moves = pd.DataFrame({"state": state, "next": following, "action": action if named else 0})
    are_links = not named and (chance == 1).all()
    if are_links and not alone.all():
        twice = moves.assign(rest=table.likeness()).duplicated().to_numpy()
        table.refuse(twice, None, "an earlier row is the same as this one. List the move once")
    if "directed" in table.rows.roles:
        kind = frame.groupby(table.others, dropna=False).ngroup() if table.others else 0
        moves = _both_ways(moves.assign(kind=kind), _two_way(table, ending, chance), notes)
    row, action = moves.index.to_numpy(), moves["action"].to_numpy()
    if are_links and moves.duplicated(["state", "next"]).any():
        actions, action = _parallel(moves, states, notes)
    task = FiniteMDP.from_moves(
        states, moves["state"], moves["next"], features[row], terms,
        actions=actions, action=action, probability=chance[row] if "probability" in frame else None,
    )  # fmt: skip
    first = state[(task.degrees[state] > 0).argmax()]
    return replace(
        task, categories=categories, start=np.asarray(np.arange(len(states)) == first, dtype=float)
    )


def _names(cells: pd.Categorical, beside: IntArray, chance: FloatArray, notes: list[str]) -> pd.Categorical:
    """Give each state or action one spelling.

    The first cells are those of the moves' choices, whose other halves are ``beside``. Two spellings that each
    make a whole choice with the same other half cannot be one name, and so stay apart.
    """
    cells = renamed(cells, plain_names(cells.categories))
    merged = one_name(cells)
    if len(merged.categories) == len(cells.categories):
        return merged
    moves = pd.DataFrame({"name": merged.codes, "spelling": cells.codes})[: len(chance)]
    choices = moves.assign(beside=beside, chance=np.nan_to_num(chance, nan=1)).groupby(["name", "beside"])
    clashes = (choices["spelling"].transform("nunique") > 1) & (choices["chance"].transform("sum") > 1.5)
    merged = one_name(cells, merged.categories[moves["name"][clashes].unique()])
    lost = cells.categories.difference(merged.categories)
    if len(lost):
        kept = next(name for name in merged.categories if folded(name) == folded(lost[0]))
        notes.append(
            f"Names that differ only in case or spacing are one: {counted(len(lost), 'other spelling')}, "
            f"such as {lost[0]!r} for {kept!r}."
        )
    return merged


def _two_way(table: Table, ending: BoolArray, chance: FloatArray) -> BoolArray:
    """Return whether each row also stands for the move back."""
    cells, words = table.frame["directed"].array, SWITCH | {"1": 1.0, "0": 0.0}
    directed = np.array([*(words.get(code(word), np.nan) for word in cells.categories), np.nan])[cells.codes]
    table.refuse(np.isnan(directed) & ~ending, "directed", "is neither 1, for one way, nor 0, for both ways")
    two_way: BoolArray = (directed == 0) & ~ending
    table.refuse(two_way & (chance < 1), "directed", "would reverse an uncertain move. List each direction")
    return two_way


def _both_ways(moves: pd.DataFrame, two_way: BoolArray, notes: list[str]) -> pd.DataFrame:
    """Add the reverse of each two-way link, unless the table has that very move already."""
    back = moves[two_way].rename(columns={"state": "next", "next": "state"})[moves.columns]
    back = back[~pd.MultiIndex.from_frame(back).isin(pd.MultiIndex.from_frame(moves))]
    if len(back):
        notes.append(
            f"Links that run both ways, and were given a move back with the same features: {len(back):,}."
        )
    return pd.concat([moves, back])


def _parallel(moves: pd.DataFrame, states: pd.Index, notes: list[str]) -> tuple[pd.Index, IntArray]:
    """Make each link an action. Several from one state to ``b`` are called ``b #1``, ``b #2`` and so on."""
    usual = states.append(pd.Index([END]))
    names = usual.to_numpy()[moves["next"]]
    several = moves.duplicated(["state", "next"], keep=False).to_numpy()
    number = moves[several].groupby(["state", "next"]).cumcount() + 1
    names[several] = [f"{name} #{each}" for name, each in zip(names[several], number, strict=True)]
    notes.append(
        f"Parallel links, each a choice of its own: {several.sum():,}, such as the action {names[several][0]!r} "
        f"of the state {states[moves['state'].to_numpy()[several][0]]!r}."
    )
    actions = usual.append(pd.Index(names[several])).unique()
    return actions, actions.get_indexer(names)

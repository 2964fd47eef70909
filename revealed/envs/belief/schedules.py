"""Reading a user's schedule of trials (docs/experiments.md, "Your own schedule")."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from revealed.core.checks import check_count
from revealed.envs.belief.arrays import MAX_ACTIONS
from revealed.envs.belief.experiments import TWO_STEP, Columns, Experiment
from revealed.logs.columns import Schema
from revealed.logs.layouts import LAYOUTS, Layout
from revealed.logs.options import LogOptions
from revealed.logs.rows import opened_rows
from revealed.logs.shown import read_open, read_stimuli
from revealed.logs.sources import Source
from revealed.logs.symbols import Coding
from revealed.logs.tables import Table

_SCHEMA = Schema(
    {"session": ["session"], "step": ["step", "trial"], "stimulus": ["stimulus", "cue", "type"]},
    [],
    LogOptions(),
)


def with_schedule(experiment: Experiment, source: Source) -> Experiment:
    """Return ``experiment`` with the trials of a table, which has a row for each and may have several sessions."""
    with opened_rows(source, _SCHEMA) as rows:
        table = Table(rows, ["step"])
        frame = table.frame.rename(columns=lambda name: re.sub(r"\W+", "_", name.strip().lower()))
        columns, actions = _by_action(table, frame), experiment.actions
        if arms := {column.shape[1] for column in columns.values()}:
            actions = actions if experiment.design else max(arms)
            check_count("The number of actions in the schedule", actions, 2, MAX_ACTIONS)
            if arms != {wanted := 4 if experiment.name == TWO_STEP else actions}:
                raise ValueError(
                    f"{rows.name}: each outcome needs {wanted} columns, as pay_0 to pay_{wanted - 1} are."
                )
        paid = bool(columns.keys() & {"pay", "chance"})
        if paid == (not LAYOUTS.get(experiment.name, Layout()).outcomes):
            needs = "has no outcomes, and so no" if paid else "needs"
            raise ValueError(
                f"{rows.name}: {experiment} {needs} pay_0, pay_1, … or chance_0, chance_1, … in its schedule."
            )
        if experiment.stimuli and "stimulus" not in frame:
            raise ValueError(f"{rows.name}: {experiment} needs a column 'stimulus' in its schedule.")
        gathered = {
            f"{name}_{action}" for name, column in columns.items() for action in range(column.shape[1])
        }
        for name, header in zip(frame, table.frame, strict=True):
            if (
                name not in (*rows.roles, "open", *gathered)
                and frame[name].dtype == float
                and frame[name].count()
            ):
                table.refuse(frame[name].isna(), header, "is not a number")
                columns[name] = frame[name].to_numpy(float)
        used, stimuli = np.flatnonzero(rows.kept), experiment.stimuli
        if "stimulus" in frame:
            rows.options = replace(rows.options, stimulus_column="stimulus")
            shown = read_stimuli(rows, pd.DataFrame(index=used), experiment.name)
            assert shown is not None
            columns["stimulus"], stimuli = shown[used].codes.astype(np.int64), tuple(shown.categories)
        if "open" in frame:
            table.refuse(frame["open"].isna(), "open", "names no option")
            acting = Coding("action").with_codes(range(actions))
            columns["open"] = read_open(rows, acting, rows.kept)[used]  # type: ignore[index]
    order = frame.sort_values("step", kind="stable") if "step" in frame else frame
    sessions = [
        each.index
        for _, each in order.groupby(frame.get("session", 0 * frame.index), observed=True, dropna=False)
    ]
    longest = max(map(len, sessions))
    places = np.array([np.resize(each, longest) for each in sessions])
    steps = longest * (2 if experiment.name == TWO_STEP else 1)
    own = {name: column[places] for name, column in columns.items()}
    return replace(experiment, actions=actions, steps=steps, stimuli=stimuli, table=own)


def _by_action(table: Table, frame: pd.DataFrame) -> Columns:
    """Gather ``pay_0``, ``pay_1`` and the like, for the outcomes that are numbered from 0 [row, action]."""
    columns = {}
    for name in (first.removesuffix("_0") for first in frame if first.endswith("_0")):
        own = [f"{name}_{action}" for action in range(len(frame.filter(regex=rf"^{name}_\d+$").columns))]
        if not set(own) <= set(frame):
            raise ValueError(f"{table.rows.name}: the columns {name}_0, {name}_1, … skip a number.")
        for each in own:
            header = table.frame.columns[frame.columns.get_loc(each)]
            numbers = pd.to_numeric(frame[each], errors="coerce")
            table.refuse(numbers.isna() & frame[each].notna(), header, "is not a number")
            table.refuse(
                (name == "chance") & ((numbers < 0) | (numbers > 1)), header, "is no chance from 0 to 1"
            )
        columns[name] = frame[own].to_numpy(float)
    return columns

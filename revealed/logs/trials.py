"""Reading a belief log's rows. Time passed in the trials whose numbers it skips, so those are missed trials."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.core.arrays import BoolArray, IntArray
from revealed.core.ranges import joined_ranges
from revealed.logs.choosing import keep_advice
from revealed.logs.columns import USUAL_FOR_TRIALS, Schema
from revealed.logs.continuation import continued_from
from revealed.logs.events import MISSED, BeliefLog
from revealed.logs.keys import by_session, read_keys, read_steps
from revealed.logs.layouts import LAYOUTS, WITH_STIMULI, check_pay, read_actions
from revealed.logs.options import LogOptions
from revealed.logs.outline import LogOutline
from revealed.logs.pay import PayScale
from revealed.logs.pipeline import Reader
from revealed.logs.rows import Rows
from revealed.logs.shown import NONE, open_column, read_numbers, read_open, read_stimuli, refuse_thousands
from revealed.logs.stages import check_stages, in_two_stages, read_second_stage
from revealed.logs.symbols import Coding, check_counting
from revealed.logs.timeline import ordered_events

_SHOWN = "stimulus_column", "open_columns"


@dataclass
class TrialReader(Reader[BeliefLog]):
    """Each row is a trial. One with no action is missed, and keeps its place."""

    codings: tuple[Coding, ...] = (Coding("action"), Coding("observation"))
    layout: str = ""

    log_type = BeliefLog
    own_options: ClassVar = {"action_codes", "observation_codes", "open_columns", "allow_no_feedback"}
    further_roles = "loss", "second_choice"

    def __post_init__(self) -> None:
        self.layout = self.fitted.layout if self.fitted else self.layout

    @property
    def reserved(self) -> Collection[str]:
        """A cue that a model reads as a number is its own to deal with. Any other role's column may be an input too."""
        return [name for name in self.inputs if name in USUAL_FOR_TRIALS["stimulus"]]

    def _schema(self, options: LogOptions) -> Schema:
        """Only a task with pay is searched for stimuli, and only the Iowa task for losses."""
        if self.fitted and (state := self.fitted.reader_state):  # a test log has just what the fitted one had
            shown: Any = {
                name: getattr(options, name) or getattr(state.options, name) or NONE for name in _SHOWN
            }
            options = replace(options, **shown)
        if options.second_choice_column and self.layout != "two-step":
            raise ValueError("--second-choice-column applies only to the task two-step.")
        unshown, layout = options.stimulus_column == NONE, LAYOUTS[self.layout]
        if unshown and self.layout in WITH_STIMULI:
            raise ValueError(
                f"The task {self.layout} needs its stimuli. Name their column with --stimulus-column."
            )
        schema = super()._schema(replace(options, stimulus_column=None) if unshown else options)
        given, names = options.columns(), {**schema.names}
        for role in {"open", *self.further_roles} - given.keys():
            del names[role]
        if unshown or not (self.codings[1].rewarding or "stimulus" in given):
            del names["stimulus"]
        if not layout.outcomes:
            del names["observation"]
        for role in layout.headers.keys() - given.keys():
            own = names.get(role, ())
            names[role] = [*own[:1], *layout.headers[role], *own[1:]]
        required = [role for role in schema.required if role in names]
        required += ["stimulus"] * (self.layout in WITH_STIMULI)
        values = [role for role in schema.values if role in names]
        return replace(schema, names=names, required=required, values=values, options=options)

    def from_rows(self, rows: Rows) -> BeliefLog:
        if "step" in rows.roles and "observation" in rows.roles:
            # Instructions and the like, whose key presses are no actions.
            screens = read_steps(rows).isna() & ~rows.empty("action") & rows.empty("observation")
            rows.leave_out(screens, "no step and no observation", "step")
        actions, acting = read_actions(rows, self.codings[0], self.layout)
        rows.leave_out_files(acted := actions != MISSED)
        observations, details, observing = self._outcomes(rows, acting, acted)
        self.codings, told = (acting, observing), observations != MISSED
        check_counting(rows, acting, observing)
        if acting.bandit and told.any() and not (self.fitted or rows.options.action_codes):
            _refuse_unpaid_zero(rows, acting, actions, details.get("pay", observations))
        values: dict[str, Any] = {"action": actions, "observation": observations}
        values |= self.read_inputs(rows, acted, told | ("observation" not in rows.roles))
        if (offered := read_open(rows, acting, acted)) is not None:
            rows.refuse(
                acted & (offered >> actions.clip(0) & 1 == 0), "action", "was not among the open options"
            )
            values["open"] = open_column(offered)

        keys = read_keys(rows, needed=acted)
        events = ordered_events(rows, keys)
        skipped, stride = _skipped_trials(events, keys[np.any([rows.kept, *rows.filtered.values()], axis=0)])
        _refuse_mostly_missed(rows, events, acted, skipped)
        played = events[acted[events.index]][["person", "session"]]
        played = played.assign(action=actions[played.index], observation=observations[played.index])
        if (stimuli := read_stimuli(rows, played, self.layout)) is not None:
            values["stimulus"] = stimuli
        if self.layout == "two-step" and "second_choice" not in details:
            check_stages(rows, events, observations)
        rows.findings |= {"actions": acting.account(), "observations": observing.account()}
        values, details = (
            {name: column[events.index] for name, column in each.items()} for each in (values, details)
        )
        log, before = self.assembled(rows, events, values, details), np.zeros_like(skipped)
        # We cannot tell what a filter took from the fitted log.
        if self.fitted and "step" in keys and not rows.filtered and "second_choice" not in details:
            before[log.offsets[:-1]] = _skipped_since(self.fitted, log, stride)
        log = _with_missed_trials(log, before, skipped, stride)
        return in_two_stages(log) if "second_choice" in details else log

    def _outcomes(
        self, rows: Rows, acting: Coding, acted: BoolArray
    ) -> tuple[IntArray, dict[str, Any], Coding]:
        """Return the observations [row], the log's details of them, and their coding."""
        observing = self.codings[1]
        if "observation" not in rows.roles:
            return np.full(len(acted), MISSED), {}, observing
        if "second_choice" in rows.roles:
            return *read_second_stage(rows, acting, acted), observing
        check_pay(rows, acted, self.layout)
        # In the Iowa task, an outcome beside a column of gains is net already.
        gains = rows.find("gain")
        gross = self.layout == "iowa" and (gains == "observation" if gains else "loss" in rows.roles)
        if rows.options.loss_column or gross:
            observations, pay, observing = _net_pay(rows, observing, acted)
        else:
            if observing.bandit:
                refuse_thousands(rows, "observation", acted)
            observations, pay, observing = observing.read(rows, acted)
        if not (rows.options.allow_no_feedback or self.layout == "selection"):
            advice = (
                "Choose the trials with --keep COLUMN=VALUE, name the code for no action with --missing, or give "
                "--allow-no-feedback"
            )
            rows.refuse(acted & (observations == MISSED), "observation", f"is half of a trial. {advice}")
        return observations, {} if pay is None else {"pay": pay}, observing

    def checked(self, log: BeliefLog) -> BeliefLog:
        for coding in self.codings:
            if not coding.count or (coding.bandit and coding.rewarding):  # the latter may pay any amounts
                continue
            symbols = log.table[coding.role]
            if (wrong := ~symbols.between(MISSED, coding.count - 1)).any():
                raise ValueError(
                    f"{log.place(wrong.argmax())} has the {coding.role} {symbols[wrong].iloc[0]}, which "
                    f"is out of range: the task's {coding.role}s run from 0 to {coding.count - 1}."
                )
        return log if self.layout in ("", log.layout) else replace(log, layout=self.layout)


def _net_pay(rows: Rows, observing: Coding, acted: BoolArray) -> tuple[IntArray, Any, Coding]:
    """Read gains less the size of losses, as ``Coding.read`` does amounts. One of the two may be left empty."""
    if not observing.bandit:
        raise ValueError("--loss-column is for a task that pays any amounts, such as bandit.")
    gain, loss = (
        read_numbers(rows, column, acted, False)
        for column in ("observation", rows.column(rows.roles.get("loss", "loss"), "The losses"))
    )
    rows.refuse(gain < 0, "observation", "is no gain. If this is the net pay, rename the column of losses")
    told, pay = acted & ~(np.isnan(gain) & np.isnan(loss)), np.nan_to_num(gain) - abs(np.nan_to_num(loss))
    if observing.threshold is None and told.any():
        observing = replace(observing, threshold=PayScale.of(pay[told]).middle)
    return np.where(told, pay > (observing.threshold or 0), MISSED), pay, observing


def _refuse_unpaid_zero(rows: Rows, acting: Coding, actions: IntArray, pay: NDArray[Any]) -> None:
    """Beside arms 1, 2 and so on, a rare 0 that never pays is how many programs write no response."""
    zeros, *others = np.bincount(actions[actions != MISSED], minlength=acting.count or 1)
    amounts = np.unique(np.nan_to_num(pay[actions == 0]))
    rare = acting.numbers.get("0") == 0 and len(others) > 1 and 2 * zeros < min(others)
    if rare and len(amounts) == 1 and amounts[0] <= 0:
        advice = "If it is no response, give --missing 0. If it is an arm, list the arms with --action-codes"
        rows.refuse(actions == 0, "action", f"is rare and never pays. {advice}")


def _refuse_mostly_missed(rows: Rows, events: pd.DataFrame, acted: BoolArray, skipped: IntArray) -> None:
    """If half of a log would be missed trials, its rows are not all trials."""
    made, gaps = acted[events.index].sum(), int(skipped.sum(dtype=float))
    empty = len(events) - made
    if empty + gaps >= made + (made < 4):
        problem = f"Most trials would count as missed: {empty + gaps:,} of {len(events) + gaps:,}"
        if gaps > empty:
            raise ValueError(
                f"{rows.place(events.index[skipped.argmax() + 1], 'step')}: the steps jump. {problem}. Number each "
                "session's trials in turn, or give the whole log and choose its trials with --keep COLUMN=VALUE."
            )
        raise ValueError(
            f"{rows.name}: {problem}. If it has rows for other screens, choose the trials with --keep "
            f"{keep_advice(rows, acted)}."
        )


def _skipped_trials(events: pd.DataFrame, unfiltered: pd.DataFrame) -> tuple[IntArray, int]:
    """Return how many trials were skipped just after each event [event], and the stride of the steps.

    The stride is the commonest difference between steps, as where every third screen is a trial. The numbers
    that the keys have before ``--keep``, which are ``unfiltered``, were not skipped. Steps with no usual stride
    count no trials.
    """
    skipped, later = np.zeros(len(events), np.int64), ~events["first"].to_numpy()
    if "step" not in events or not later.any():
        return skipped, 1
    gaps = pd.Series(np.diff(events["step"], prepend=0)[later])
    counts = gaps.value_counts().sort_index()
    stride = 1 if 4 * counts.get(1, 0) >= counts.max() else int(counts.idxmax())
    if stride > 1 and 2 * counts.max() < len(gaps):
        return skipped, 1
    ranks = by_session(unfiltered)["step"].rank("dense")[events.index].to_numpy(np.int64)
    absent = gaps - np.diff(ranks, prepend=0)[later]
    missed = np.minimum(gaps // stride - 1, -(-absent // stride)).clip(0)
    sessions = gaps.groupby((~later).cumsum()[later])
    own_stride = (sessions.transform("nunique") == 1) & (sessions.transform("size") > 2)
    skipped[:-1][later[1:]] = missed.mask(own_stride, 0)
    return skipped, stride


def _skipped_since(fitted: LogOutline, test: BeliefLog, stride: int) -> IntArray:
    """How many trials each session of ``test`` skips after its end in ``fitted`` [session].

    A jump as long as the session's rest is a new numbering, and no run of missed trials.
    """
    origin = continued_from(test, fitted)
    skipped = (test.table["step"].to_numpy()[test.offsets[:-1]] - fitted.last_steps[origin]) // stride - 1
    return np.where((origin >= 0) & (skipped > 0) & (skipped < test.lengths), skipped, 0)


def _with_missed_trials(log: BeliefLog, before: IntArray, after: IntArray, stride: int) -> BeliefLog:
    """Add so many missed trials ``before`` and ``after`` each event [event], with its labels, and count them all."""
    source = {**log.source}
    if count := int((before + after).sum()):
        copies = before + 1 + after
        log, later = log.take(np.arange(len(log)).repeat(copies)), joined_ranges(-before, copies)
        source["skipped_trials"] = count
        log.table["step"] += later * stride
        log.table.loc[later != 0, ["action", "observation"]] = MISSED
    return replace(log, source=source | {"missed_trials": int((log.actions == MISSED).sum())})

"""Reading a belief log's rows. Time passed in the trials whose numbers it skips, so those are missed trials."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from revealed.core.arrays import BoolArray, IntArray
from revealed.core.ranges import joined_ranges
from revealed.logs.choosing import Removed, keep_advice
from revealed.logs.continuation import continued_from
from revealed.logs.events import KEYS, MISSED, BeliefLog
from revealed.logs.keys import by_session, read_keys, read_steps
from revealed.logs.outline import LogOutline
from revealed.logs.pipeline import Reader
from revealed.logs.rows import Rows
from revealed.logs.symbols import Coding, check_counting
from revealed.logs.timeline import ordered_events


@dataclass
class TrialReader(Reader[BeliefLog]):
    """Each row is a trial. One with no action is missed, and keeps its place."""

    codings: tuple[Coding, ...] = (Coding("action"), Coding("observation"))

    log_type = BeliefLog
    own_options: ClassVar = {"action_codes", "observation_codes"}

    def from_rows(self, rows: Rows, removed: Removed) -> BeliefLog:
        if "step" in rows.roles:  # instructions and the like, whose key presses are no actions
            screens = read_steps(rows).isna() & ~rows.empty("action") & rows.empty("observation")
            rows.leave_out(screens, "no step and no observation", "step")
        acting, observing = self.codings
        actions, _, acting = acting.read(rows, rows.kept)
        rows.leave_out_files(acted := actions != MISSED)
        observations, pay, observing = observing.read(rows, acted)
        self.codings = acting, observing
        check_counting(rows, acting, observing)
        if acting.bandit and not (self.fitted or rows.options.action_codes):
            _refuse_unpaid_zero(rows, acting, actions, observations if pay is None else pay)
        advice = "Choose the trials with --keep COLUMN=VALUE, or name the code for no action with --missing"
        rows.refuse(acted & (observations == MISSED), "observation", f"is half of a trial. {advice}")

        keys = read_keys(rows, needed=acted)
        events = ordered_events(rows, keys)
        skipped, stride = _skipped_trials(events, keys[np.any([rows.kept, *removed.values()], axis=0)])
        _refuse_mostly_missed(rows, events, acted, skipped)
        rows.findings |= {"actions": acting.account(), "observations": observing.account()}
        values = {"action": actions[events.index], "observation": observations[events.index]}
        log = self.assembled(rows, events, values, {} if pay is None else {"pay": pay[events.index]})
        before = np.zeros_like(skipped)
        if (
            self.fitted and "step" in keys and not removed
        ):  # we cannot tell what a filter took from the fitted log
            before[log.offsets[:-1]] = _skipped_since(self.fitted, log, stride)
        return _with_missed_trials(log, before, skipped, stride)

    def checked(self, log: BeliefLog) -> BeliefLog:
        for coding in self.codings:
            symbols = log.table[coding.role]
            any_amounts = coding.bandit and coding.rewarding
            if (
                coding.count
                and not any_amounts
                and (wrong := ~symbols.between(MISSED, coding.count - 1)).any()
            ):
                person, session, step, symbol = log.table[wrong][[*KEYS, coding.role]].iloc[0]
                raise ValueError(
                    f"Step {step} of session {session!r} of {person!r} has the {coding.role} {symbol}, which "
                    f"is out of range: the task's {coding.role}s run from 0 to {coding.count - 1}."
                )
        return log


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

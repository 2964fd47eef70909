"""Reading a belief log's rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from revealed.logs.assembly import assemble
from revealed.logs.choosing import keep_advice, keep_rows
from revealed.logs.columns import Wanted
from revealed.logs.events import MISSED, BeliefLog, Integers
from revealed.logs.keys import Keys
from revealed.logs.missing import is_nothing
from revealed.logs.options import LogOptions
from revealed.logs.outline import LogOutline, ReaderState
from revealed.logs.rows import Mask, Rows, opened_rows
from revealed.logs.skips import skipped_since, skipped_trials, with_missed_trials
from revealed.logs.sources import Source
from revealed.logs.symbols import Coding
from revealed.logs.timeline import Timeline, for_panel


def read_trials(
    source: Source, options: LogOptions, codings: Sequence[Coding], fitted: LogOutline | None = None
) -> BeliefLog:
    if fitted:  # a test log's outputs are named as the fitted log's were
        codings = [
            replace(own, spellings={w: own.spellings.get(w, w) for w in own.numbers}) for own in codings
        ]
    acting, observing = (coding.with_codes(getattr(options, f"{coding.role}_codes")) for coding in codings)
    wanted = Wanted.for_log(options, "action", "observation", test=fitted is not None)
    if fitted:
        wanted = replace(wanted, people=fitted.people, sessions=set(fitted.sessions["session"]))
    with opened_rows(source, wanted, options) as rows:
        whole = rows.kept
        keep_rows(rows, options, fitted is not None)
        removed = whole & ~rows.kept
        keys = Keys.read(rows, options)
        if keys.step is not None:  # instructions and the like, whose key presses are no actions
            pressed, paid = (~rows.values(is_nothing(role)) for role in ("action", "observation"))
            rows.leave_out(keys.gaps()["step"] & pressed & ~paid, "no step and no observation", "step")
            keys.refuse_bad_steps(rows, pressed)
        actions, _, acting = acting.read(rows, rows.kept)
        acted = actions != MISSED
        rows.leave_out_files(acted)
        observations, pay, observing = observing.read(rows, acted)
        _check_counting(rows, acting, observing)
        if acting.bandit and not (fitted or options.action_codes):
            _refuse_unpaid_zero(rows, acting, actions, observations if pay is None else pay)
        advice = "Choose the trials with --keep COLUMN=VALUE, or name the code for no action with --missing"
        rows.refuse(acted & (observations == MISSED), "observation", f"is half of a trial. {advice}")
        for role, empty in keys.gaps().items():  # to drop a trial would change every belief after it
            advice = "Fill it in" + (
                "" if role in ("step", "time") else ", or put an id such as NA in quotes"
            )
            rows.refuse(empty & acted, role, f"leaves this trial without a place in the log. {advice}")
            rows.leave_out(empty, f"no {role} and no action", role)
        options = options if fitted else for_panel(rows, keys, options)
        timeline = Timeline.of(rows, keys, options)
        skipped, stride = skipped_trials(timeline, removed)
        _refuse_mostly_missed(rows, timeline, acted, skipped)
        missed = int((~acted)[rows.kept].sum())
        account = {"actions": acting.account(), "observations": observing.account(), "missed_trials": missed}
        values = {"action": actions, "observation": observations}
        details = {} if pay is None else {"pay": pay[timeline.order]}
        reader_state = ReaderState(options, (acting, observing))
        log = assemble(BeliefLog, rows, timeline, reader_state, fitted, values, details, account)
    before = np.zeros_like(skipped)
    # we cannot tell what a filter took from ``fitted``
    if fitted and keys.step is not None and not options.keep:
        before[log.offsets[:-1]] = skipped_since(fitted, log, stride)
    return with_missed_trials(log, before, skipped, stride)


def _check_counting(rows: Rows, *codings: Coding) -> None:
    for coding in (coding for coding in codings if coding.maybe_from_one):
        doubt = f"No {coding.role} is 0. If they count from 1, list them with --{coding.role}-codes"
        if any(other.from_one for other in codings):
            raise ValueError(
                f"{rows.name} counts from 1 in one column, and is ambiguous in the other. {doubt}."
            )
        rows.notes.append(f"{doubt}.")


def _refuse_unpaid_zero(rows: Rows, acting: Coding, actions: Integers, pay: NDArray[Any]) -> None:
    """Beside arms 1, 2 and so on, a rare 0 that never pays is how many programs write no response."""
    counts = np.bincount(actions[actions != MISSED], minlength=acting.count or 0)
    if acting.numbers.get("0") == 0 and len(counts) > 2 and 2 * counts[0] < counts[1:].min():
        zero = actions == 0
        advice = "If it is no response, give --missing 0. If it is an arm, list the arms with --action-codes"
        amounts = np.unique(np.nan_to_num(pay[zero]))
        rows.refuse(
            zero & (len(amounts) == 1 and amounts[0] <= 0), "action", f"is rare and never pays. {advice}"
        )


def _refuse_mostly_missed(rows: Rows, timeline: Timeline, acted: Mask, skipped: Integers) -> None:
    """If half of a log would be missed trials, its rows are not all trials."""
    made, gaps = int(acted[rows.kept].sum()), int(skipped.sum(dtype=float))
    empty = int(rows.kept.sum()) - made
    if empty + gaps < made + (made < 4):
        return
    problem = f"Most trials would count as missed: {empty + gaps:,} of {made + empty + gaps:,}"
    if gaps > empty:
        where = rows.place(int(timeline.order[skipped.argmax() + 1]), "step")
        raise ValueError(
            f"{where}: the steps jump. {problem}. Number each session's trials in turn, or give the whole log "
            "and choose its trials with --keep COLUMN=VALUE."
        )
    raise ValueError(f"{rows.name}: {problem}. If it has rows for other screens, {keep_advice(rows, acted)}.")

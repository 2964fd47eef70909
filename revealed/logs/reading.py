"""Reading a log from files or a DataFrame. docs/logs.md has the rules.

Each function takes a ``LogOptions``, its fields as keywords, or both.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import pandas as pd

from revealed.logs.columns import Wanted
from revealed.logs.continuation import Log, continued_sessions
from revealed.logs.events import MISSED, BeliefLog, EventLog, ShoppingLog
from revealed.logs.labels import label_columns, labels_by_person
from revealed.logs.options import LogOptions as LogOptions
from revealed.logs.pages import are_urls, check_page_count, page_types, read_rules, with_other
from revealed.logs.rows import Rows, opened_rows
from revealed.logs.rows import Source as Source
from revealed.logs.spelling import following, one_spelling
from revealed.logs.symbols import Coding
from revealed.logs.timeline import Keys, Timeline

MAX_CLICKS = 100_000
"""The most events in one session of a shopping log."""

_SYMBOLS = ("action", "observation")


@dataclass(frozen=True)
class Precedent:
    """What reading a log settled, which a test log must follow."""

    options: LogOptions
    codings: tuple[Coding, ...] = ()
    ends: pd.DataFrame | None = None
    """Each session's ``person``, ``session`` and ``end``, if the log has times."""


def read_shopping_log(
    source: Source | ShoppingLog, options: LogOptions | None = None, **keywords: Any
) -> ShoppingLog:
    """Read clicks with the columns ``person, session, step, page``. A log is checked and returned."""
    if isinstance(source, ShoppingLog):
        check_page_count(len(source.pages))
        return _within_length(source)
    return _read_clicks(source, replace(options or LogOptions(), **keywords))


def read_belief_log(
    source: Source | BeliefLog,
    options: LogOptions | None = None,
    *,
    actions: int | Sequence[str] | None = None,
    observations: int | Sequence[str] | None = None,
    **keywords: Any,
) -> BeliefLog:
    """Read trials with the columns ``person, session, step, action, observation``.

    ``actions`` and ``observations`` are how many the task has, or their names; without them, the log must
    count from 0. Two observations of which the second is called ``reward`` make the task a bandit: words
    such as win and loss are understood, and either arm may be the first. A log is checked and returned.
    """
    observed = Coding.of("observation", observations)
    codings = Coding.of("action", actions, interchangeable=observed.rewarding), observed
    if isinstance(source, BeliefLog):
        return _within_task(source, codings)
    return _read_trials(source, replace(options or LogOptions(), **keywords), codings)


def read_test_log(
    source: Source | Log, fitted: Log, options: LogOptions | None = None, **keywords: Any
) -> Log:
    """Read a log as ``fitted`` was read: with its options, unless given others, and its pages or codes.

    Sessions and steps that the files do not number are numbered on from those of ``fitted``. A page that
    ``fitted`` lacks is numbered after its pages.
    """
    precedent = fitted.precedent or Precedent(LogOptions())
    options = replace(options or precedent.options, **keywords)
    codings = precedent.codings or tuple(map(Coding, _SYMBOLS))
    log: EventLog
    if isinstance(fitted, ShoppingLog) and isinstance(source, ShoppingLog):
        pages = following(one_spelling(source.table["page"].array), fitted.pages)
        log = _within_length(replace(source, table=source.table.assign(page=pages)))
    elif isinstance(fitted, ShoppingLog):
        log = _read_clicks(source, options, fitted)
    elif isinstance(source, BeliefLog):
        log = _within_task(source, codings)
    else:
        log = _read_trials(source, options, codings, fitted)
    return cast("Log", log)


def read_labels(source: Source, column: str, options: LogOptions | None = None, **keywords: Any) -> pd.Series:
    """Read each person's label from ``column`` of a table keyed by person. People with none are absent.

    The result's ``attrs`` say what became of the rows, as a log's ``source`` does.
    """
    options = replace(options or LogOptions(), **keywords)
    with opened_rows(source, Wanted.for_labels(options, column), options.encoding) as rows:
        return labels_by_person(rows)


def _read_clicks(source: Source, options: LogOptions, fitted: ShoppingLog | None = None) -> ShoppingLog:
    _refuse_options(
        options, "shopping", "action_column", "observation_column", "action_codes", "observation_codes"
    )
    rules = None if options.page_rules is None else read_rules(options.page_rules)
    with opened_rows(source, Wanted.for_log(options, "page"), options.encoding) as rows:
        cells = rows.text("page")
        rows.leave_out(cells.codes < 0, "no page", "page")
        pages = page_types(rows, cells, rules)
        keys = Keys.read(rows, rows.text("person"), options)
        for role, empty in keys.gaps().items():
            rows.leave_out(empty, f"no {role}", role)
        timeline = whole = Timeline.of(rows, keys, options)
        account: dict[str, Any] = {}
        if rules:
            if not fitted and (pages.codes[rows.kept] < 0).all():
                rows.refuse(rows.kept, "page", "matches none of the page rules, and nor does any other row")
            if not options.keep_reloads and are_urls(rows, cells):
                reloads = whole.repeats(cells.codes)
                rows.leave_out(reloads, "immediate reload")
                timeline = whole.without(reloads)
            pages, account = with_other(rows, cells, pages)
        pages = one_spelling(pages, rows.kept)
        check_page_count(len(pages.categories))
        if fitted:
            pages = following(pages, fitted.pages)
        precedent = Precedent(replace(options, page_rules=rules))
        log = _assemble(ShoppingLog, rows, timeline, whole, {"page": pages}, account, precedent, fitted)
    return _within_length(log)


def _read_trials(
    source: Source, options: LogOptions, codings: Sequence[Coding], fitted: EventLog | None = None
) -> BeliefLog:
    _refuse_options(options, "belief", "page_column", "page_rules", "keep_reloads")
    codings = [coding.with_codes(getattr(options, f"{coding.role}_codes")) for coding in codings]
    with opened_rows(source, Wanted.for_log(options, *_SYMBOLS), options.encoding) as rows:
        keys = Keys.read(rows, rows.text("person"), options)
        (actions, observations), found = zip(*(coding.read(rows) for coding in codings), strict=True)
        for coding in (coding for coding in found if coding.maybe_from_one):
            doubt = f"No {coding.role} is 0. If they count from 1, list them with --{coding.role}-codes"
            if any(other.from_one for other in found):
                raise ValueError(
                    f"{rows.name} counts from 1 in one column, and is ambiguous in the other. {doubt}."
                )
            rows.notes.append(f"{doubt}.")
        missed = actions == MISSED
        half = "is half of a trial. On a missed trial, leave both the action and the observation empty"
        rows.refuse(missed & (observations != MISSED), "action", half)
        rows.refuse(~missed & (observations == MISSED), "observation", half)
        for role, empty in keys.gaps().items():  # to drop a trial would change every belief after it
            rows.refuse(empty & ~missed, role, "leaves this trial without a place in the log. Fill it in")
            rows.leave_out(empty, f"no {role} and no action", role)
        timeline = Timeline.of(rows, keys, options)
        account = {f"{coding.role}s": coding.account() for coding in found}
        account |= {"missed_trials": int(missed[rows.kept].sum())}
        values = {"action": actions, "observation": observations}
        return _assemble(
            BeliefLog, rows, timeline, timeline, values, account, Precedent(options, found), fitted
        )


def _assemble(
    kind: type[Log],
    rows: Rows,
    timeline: Timeline,
    whole: Timeline,
    values: Mapping[str, Any],
    account: Mapping[str, Any],
    precedent: Precedent,
    fitted: EventLog | None,
) -> Log:
    sessions, time = timeline.sessions(), timeline.keys.time
    if time:
        sessions = sessions.assign(**whole.spans(time))
        precedent = replace(precedent, options=replace(precedent.options, dates=time.dates), ends=sessions)
    if fitted:
        idle = precedent.options.idle_minutes * 60e6 if time and timeline.keys.session is None else None
        sessions = continued_sessions(sessions, fitted, idle)
    table = timeline.table(sessions)
    columns = {name: column[timeline.order] for name, column in values.items()}
    labels, varied = label_columns(rows, timeline.order, kind.columns)
    source = {**rows.account(), **account} | ({"columns_not_kept": varied} if varied else {})
    return kind(pd.DataFrame({**table, **columns, **labels}, copy=False), source, precedent)


def _refuse_options(options: LogOptions, task: str, *names: str) -> None:
    for name in names:
        if getattr(options, name):
            raise ValueError(f"--{name.replace('_', '-')} does not apply to a {task} log.")


def _within_length(log: ShoppingLog) -> ShoppingLog:
    if log.lengths.max() > MAX_CLICKS:
        person, session = log.sessions.iloc[int(log.lengths.argmax())]
        raise ValueError(
            f"Session {session!r} of {person!r} has {log.lengths.max():,} clicks, and the limit is "
            f"{MAX_CLICKS:,}. Split it, or remove it if it is a robot's."
        )
    return log


def _within_task(log: BeliefLog, codings: Sequence[Coding]) -> BeliefLog:
    for coding, symbols in zip(codings, (log.actions, log.observations), strict=True):
        if coding.count and (wrong := (symbols >= coding.count) | (symbols < MISSED)).any():
            event = int(wrong.argmax())
            person, session, step = log.table[["person", "session", "step"]].iloc[event]
            raise ValueError(
                f"Step {step} of session {session!r} of {person!r} has the {coding.role} {symbols[event]}, which "
                f"is out of range: the task's {coding.role}s run from 0 to {coding.count - 1}."
            )
    return log

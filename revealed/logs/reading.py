"""Reading a log from files or a DataFrame. docs/logs.md has the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, cast

import pandas as pd

from revealed.core.options import takes
from revealed.logs.assembly import assemble
from revealed.logs.choosing import keep_rows
from revealed.logs.clicks import read_clicks
from revealed.logs.columns import Wanted
from revealed.logs.continuation import Log
from revealed.logs.events import MISSED, BeliefLog, EventLog, ShoppingLog
from revealed.logs.keys import Keys, read_ids
from revealed.logs.labels import labels_by_person
from revealed.logs.options import Codes, DateOrder, Keep, Rules, TimeUnit
from revealed.logs.options import LogOptions as LogOptions
from revealed.logs.outline import LogOutline, ReaderState
from revealed.logs.pages import check_page_count
from revealed.logs.rows import Rows, opened_rows
from revealed.logs.sources import Source as Source
from revealed.logs.spelling import following, one_spelling
from revealed.logs.symbols import Coding
from revealed.logs.timeline import Timeline, for_panel
from revealed.logs.trials import read_trials

MAX_CLICKS = 100_000
"""The most events in one session of a shopping log."""

_OWN_OPTIONS = {
    "shopping": {"page_column", "page_rules", "keep_reloads"},
    "belief": {"action_column", "observation_column", "action_codes", "observation_codes"},
    "choice": {"action_column", "action_codes"},
    "planning": {"action_column", "state_column", "goal_column", "merge_repeats"},
}
_documented = takes(
    LogOptions,
    source="A path, a list of paths or a DataFrame.",
    options="The keywords in one object. A keyword that differs from its default overrides it.",
    actions="How many actions the task has, or their names.",
    observations="How many observations the task has, or their names.",
    bandit="Take the arms that the log has, however many, and outcomes that may be any amounts.",
    fitted="The log that was fitted, or its outline.",
    column="The column that has the labels.",
)


@_documented
def read_shopping_log(
    source: Source | ShoppingLog,
    options: LogOptions | None = None,
    *,
    person_column: str | None = None,
    session_column: str | None = None,
    step_column: str | None = None,
    time_column: str | None = None,
    date_column: str | None = None,
    page_column: str | None = None,
    action_column: str | None = None,
    observation_column: str | None = None,
    state_column: str | None = None,
    goal_column: str | None = None,
    keep: Keep | None = None,
    missing: Codes | None = None,
    page_rules: Rules | None = None,
    keep_reloads: bool = False,
    merge_repeats: bool = False,
    action_codes: Codes | None = None,
    observation_codes: Codes | None = None,
    dates: DateOrder | None = None,
    time_unit: TimeUnit | None = None,
    idle_minutes: float = 30.0,
    encoding: str = "utf-8",
) -> ShoppingLog:
    """Read clicks with the columns ``person, session, step, page``. A log is checked and returned."""
    options = _overridden(options, locals(), "shopping")
    log = source if isinstance(source, ShoppingLog) else read_clicks(source, options)
    check_page_count(len(log.pages))
    return _within_length(log)


@_documented
def read_belief_log(
    source: Source | BeliefLog,
    options: LogOptions | None = None,
    *,
    actions: int | Sequence[str] | None = None,
    observations: int | Sequence[str] | None = None,
    bandit: bool = False,
    person_column: str | None = None,
    session_column: str | None = None,
    step_column: str | None = None,
    time_column: str | None = None,
    date_column: str | None = None,
    page_column: str | None = None,
    action_column: str | None = None,
    observation_column: str | None = None,
    state_column: str | None = None,
    goal_column: str | None = None,
    keep: Keep | None = None,
    missing: Codes | None = None,
    page_rules: Rules | None = None,
    keep_reloads: bool = False,
    merge_repeats: bool = False,
    action_codes: Codes | None = None,
    observation_codes: Codes | None = None,
    dates: DateOrder | None = None,
    time_unit: TimeUnit | None = None,
    idle_minutes: float = 30.0,
    encoding: str = "utf-8",
) -> BeliefLog:
    """Read trials with the columns ``person, session, step, action, observation``.

    Without ``actions`` and ``observations``, the log must count from 0. With two observations of which the
    second is called ``reward``, words such as win and loss are understood, and either arm may be the first.
    A log is checked and returned.
    """
    options = _overridden(options, locals(), "belief")
    observed = Coding.of("observation", ("none", "reward") if bandit else observations)
    codings = [Coding.of("action", actions, interchangeable=observed.rewarding), observed]
    codings = [replace(coding, bandit=bandit) for coding in codings]
    return (
        _within_task(source, codings)
        if isinstance(source, BeliefLog)
        else read_trials(source, options, codings)
    )


@_documented
def read_test_log(
    source: Source | Log,
    fitted: Log | LogOutline,
    options: LogOptions | None = None,
    *,
    person_column: str | None = None,
    session_column: str | None = None,
    step_column: str | None = None,
    time_column: str | None = None,
    date_column: str | None = None,
    page_column: str | None = None,
    action_column: str | None = None,
    observation_column: str | None = None,
    state_column: str | None = None,
    goal_column: str | None = None,
    keep: Keep | None = None,
    missing: Codes | None = None,
    page_rules: Rules | None = None,
    keep_reloads: bool = False,
    merge_repeats: bool = False,
    action_codes: Codes | None = None,
    observation_codes: Codes | None = None,
    dates: DateOrder | None = None,
    time_unit: TimeUnit | None = None,
    idle_minutes: float = 30.0,
    encoding: str = "utf-8",
) -> Log:
    """Read a log as ``fitted`` was read: with its options, unless given others, and its pages or codes.

    Sessions and steps that the files do not number are numbered on from those of ``fitted``. A page that
    ``fitted`` lacks is numbered after its pages.
    """
    outline = fitted.outline()
    reader_state = outline.reader_state or ReaderState(LogOptions())
    task = "shopping" if outline.pages else "belief"
    options = _overridden(options or reader_state.options, locals(), task)
    codings = reader_state.codings or (Coding("action"), Coding("observation"))
    log: EventLog
    if outline.pages and isinstance(source, ShoppingLog):
        pages = following(one_spelling(source.table["page"].array), outline.pages)
        log = _within_length(replace(source, table=source.table.assign(page=pages)))
    elif outline.pages:
        log = _within_length(read_clicks(source, options, outline))
    elif isinstance(source, BeliefLog):
        log = _within_task(source, codings)
    else:
        log = read_trials(source, options, codings, outline)
    return cast("Log", log)


@_documented
def read_labels(
    source: Source,
    column: str,
    options: LogOptions | None = None,
    *,
    person_column: str | None = None,
    session_column: str | None = None,
    step_column: str | None = None,
    time_column: str | None = None,
    date_column: str | None = None,
    page_column: str | None = None,
    action_column: str | None = None,
    observation_column: str | None = None,
    state_column: str | None = None,
    goal_column: str | None = None,
    keep: Keep | None = None,
    missing: Codes | None = None,
    page_rules: Rules | None = None,
    keep_reloads: bool = False,
    merge_repeats: bool = False,
    action_codes: Codes | None = None,
    observation_codes: Codes | None = None,
    dates: DateOrder | None = None,
    time_unit: TimeUnit | None = None,
    idle_minutes: float = 30.0,
    encoding: str = "utf-8",
) -> pd.Series:
    """Read each person's label from ``column`` of a table keyed by person. People with none are absent.

    The result's ``attrs`` say what became of the rows, as a log's ``source`` does.
    """
    options = _overridden(options, locals())
    with opened_rows(source, Wanted.for_labels(options, column), options) as rows:
        return labels_by_person(rows)


def read_events(
    kind: type[Log],
    source: Source,
    options: LogOptions | None = None,
    required: Sequence[str] = ("state",),
    optional: Sequence[str] = ("action", "goal"),
    fitted: Log | LogOutline | None = None,
) -> Log:
    """Read a planning log, whose columns ``required`` and ``optional`` are categoricals of text.

    With ``fitted``, it is read and numbered on as a test log.
    """
    outline = None if fitted is None else fitted.outline()
    if options is None and outline and outline.reader_state:
        options = outline.reader_state.options
    options = _overridden(options, {}, "planning")
    with opened_rows(
        source, Wanted.for_log(options, *required, optional=optional, test=bool(outline)), options
    ) as rows:
        keep_rows(rows, options, fitted is not None)
        values = {role: read_ids(rows, role) for role in (*required, *optional) if role in rows.roles}
        keys = Keys.read(rows, options)
        keys.refuse_bad_steps(rows, rows.kept)
        empty = {role: values[role].codes < 0 for role in required}
        for role, gap in (keys.gaps() | empty).items():  # to drop a row would invent a move
            rows.refuse(gap, role, "leaves a gap in the log. Fill it in, or put a name such as NA in quotes")
        options = options if outline else for_panel(rows, keys, options)
        timeline = Timeline.of(rows, keys, options)
        if options.merge_repeats:
            timeline = _without_repeats(rows, timeline, values)
        values = {
            role: cells.set_categories(cells[rows.kept].remove_unused_categories().categories)
            for role, cells in values.items()
        }
        return assemble(kind, rows, timeline, ReaderState(options), outline, values, {}, {})


def _without_repeats(rows: Rows, timeline: Timeline, values: dict[str, pd.Categorical]) -> Timeline:
    """Keep the first row of each run in one state, and give it the last action and goal of the run."""
    repeats = timeline.repeats(one_spelling(values["state"]).codes)
    starts = ~repeats[timeline.order]
    for role in values.keys() - {"state"}:
        last = pd.Series(values[role][timeline.order]).groupby(starts.cumsum()).last()
        values[role][timeline.order[starts]] = last.array
    rows.leave_out(repeats, "the same state as the row before")
    return timeline.without(repeats)


def _overridden(
    options: LogOptions | None, keywords: Mapping[str, Any], task: str | None = None
) -> LogOptions:
    """``options`` with those ``keywords`` that differ from their defaults. Another task's options are refused."""
    defaults = {item.name: item.default for item in fields(LogOptions) if item.name in keywords}
    given = {
        name: keywords[name]
        for name, default in defaults.items()
        if keywords[name] is not None and (default is None or keywords[name] != default)
    }
    options = replace(options or LogOptions(), **given)
    for name in sorted(set().union(*_OWN_OPTIONS.values()) - _OWN_OPTIONS[task]) if task else ():
        if getattr(options, name):
            raise ValueError(f"--{name.replace('_', '-')} does not apply to a {task} log.")
    return options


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
        amounts = coding.bandit and coding.rewarding  # a bandit may pay any
        if coding.count and not amounts and (wrong := (symbols >= coding.count) | (symbols < MISSED)).any():
            event = int(wrong.argmax())
            person, session, step = log.table[["person", "session", "step"]].iloc[event]
            raise ValueError(
                f"Step {step} of session {session!r} of {person!r} has the {coding.role} {symbols[event]}, which "
                f"is out of range: the task's {coding.role}s run from 0 to {coding.count - 1}."
            )
    return log

"""A click log as a planning problem: pages are the states, links the moves, and page types the features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from revealed.core.arrays import IntArray
from revealed.envs.planning.changes import as_version_of
from revealed.envs.planning.conversion import TaskSource, load_task
from revealed.envs.planning.mdp import FiniteMDP
from revealed.envs.planning.moves import read_table
from revealed.envs.planning.names import positions, spelled_like
from revealed.logs.events import ShoppingLog
from revealed.logs.pages import OTHER, first_matches, read_rules
from revealed.logs.planning import PlanningLog
from revealed.logs.reading import read_shopping_log
from revealed.logs.sources import Source
from revealed.logs.urls import public_patterns, url_path


@dataclass(frozen=True, eq=False, repr=False)
class Site:
    """What ``fit_planning`` takes, made from clicks."""

    log: PlanningLog
    task: FiniteMDP
    notes: list[str]
    """What a reader of the fit must know of how the site was made."""
    types: dict[str, str]
    """The type of each page that was viewed."""
    rules: Mapping[str, str] | None
    """The page rules, which give other pages their types."""

    def __repr__(self) -> str:
        return f"<Site: {self.task.describe()}; {self.log.describe()}>"

    def with_links(self, links: FiniteMDP | Source, *, encoding: str = "utf-8") -> FiniteMDP:
        """Return the site under other ``links``, for ``what_if_planning``. Leaving and types are filled in."""
        given = links if isinstance(links, FiniteMDP) else read_table(links, {}, self.task, encoding)
        named = replace(given, states=spelled_like(given.states, self.task.states))
        return as_version_of(_completed(named, self.types, self.rules), self.task)


def site_from_clicks(log: ShoppingLog | Source, links: TaskSource | None = None) -> Site:
    """Turn clicks into a task and a planning log. A session's last click is followed by leaving, worth 0.

    Args:
        log: Clicks. If they were read with page rules, each URL's path is a state; if not, each page type is.
        links: The site's links, as moves between those states; by default, the links that somebody followed.
            Unless they have features of their own, a link has the type of the page that it leads to.
    """
    log = read_shopping_log(log)
    return _seen_site(log) if links is None else _given_site(log, load_task(links))


def _seen_site(log: ShoppingLog) -> Site:
    """A path can be personal, so a state is named by its public pattern, and numbered if several share one."""
    if (paths := log.paths) is None:
        state, names, kinds = log.clicks, pd.Index(log.pages), np.arange(len(log.pages))
    else:
        state, keys = pd.factorize(paths.codes.astype(np.int64) * len(log.pages) + log.clicks)
        path, kinds = np.divmod(keys, len(log.pages))
        patterns = pd.Series(public_patterns(paths, log.table["person"].array.codes)[path], dtype=str)
        numbered = patterns + " #" + (patterns.groupby(patterns).cumcount() + 1).astype(str)
        names = pd.Index(patterns.where(~patterns.duplicated(keep=False), numbered))
    clicked = np.flatnonzero(log.positions > 0)
    if not len(clicked):
        raise ValueError("No session has a second click, so the log shows no links.")
    source, target = np.divmod(np.unique(state[clicked - 1] * len(names) + state[clicked]), len(names))
    note = (
        "The links are those that somebody followed. A link that nobody took is missing, which flatters the pages "
        "that it leads to, and a jump by bookmark or the back button counts as a link. Give the site's own with "
        "--links."
    )
    types, rules = dict(zip(names, np.array(log.pages)[kinds].tolist(), strict=True)), _rules(log)
    task = _completed(
        FiniteMDP.from_moves(names, source, target, np.empty((len(source), 0)), ()), types, rules
    )
    return Site(_planning_log(log, state, names), task, [note], types, rules)


def _given_site(log: ShoppingLog, links: FiniteMDP) -> Site:
    """A click that no link allows starts a new session, and the page before it counts as no decision."""
    names, paths, notes = links.states, log.paths, []
    keys = names if paths is None else pd.Index([url_path(name) for name in names])
    if keys.has_duplicates:
        twins = names[keys == keys[keys.duplicated()][0]]
        raise ValueError(
            f"The links' pages {twins[0]!r} and {twins[1]!r} have one path. Name each page one way."
        )
    state = positions(log.table["page"].array if paths is None else paths, keys)
    known = state >= 0
    if known.mean() < 0.5:
        wanted = "page types" if paths is None else "URLs or their paths"
        raise ValueError(
            f"Only {known.mean():.0%} of the views are of pages that the links name. Name them by {wanted}."
        )

    types, rules = dict(zip(names[state[known]], log.table["page"][known], strict=True)), _rules(log)
    task = _completed(links, types, rules)
    following = np.append(state[1:], -1)
    following[log.offsets[1:] - 1] = task.end
    action = np.where(known & (task.find_choices(np.maximum(state, 0), following) >= 0), following, -1)
    jumps = known & (action < 0)
    if jumps.any() or not known.all():
        notes.append(
            f"{(~known).sum():,} of {len(log):,} views are of pages that the links do not name, and {jumps.sum():,} "
            "are followed by a click that no link allows. These say nothing of anyone's choice, and are left out."
        )
    # What is left of a session is cut into runs of consecutive decisions, each a session of its own.
    kept = action >= 0
    if not kept.any():
        raise ValueError("No click in the log follows one of the links.")
    planning = _planning_log(log, np.maximum(state, 0), names)
    table = planning.table.assign(action=pd.Categorical.from_codes(action, task.actions))
    run = pd.Series(~kept).groupby(np.repeat(np.arange(len(log.lengths)), log.lengths)).cumsum()
    session = table["session"].astype(str)
    table["session"] = pd.Categorical(session.where(run == 0, session + "+" + run.astype(str)))
    return Site(replace(planning, table=table).select(kept), task, notes, types, rules)


def _rules(log: ShoppingLog) -> Mapping[str, str] | None:
    source = log.reader_state and log.reader_state.options.page_rules
    return read_rules(source) if source else None


def _completed(links: FiniteMDP, types: Mapping[str, str], rules: Mapping[str, str] | None) -> FiniteMDP:
    """Give each page a way to leave; and unless the links have features, give each the type of its target."""
    if not links.links:
        raise ValueError("A site's links have no action column, and one row for each state and next.")

    going = np.flatnonzero(links.move_next < links.end)
    if not links.terms:
        pages = links.states.to_numpy(dtype=object)
        by_rule = np.array([*rules, OTHER])[first_matches(pages, rules)].tolist() if rules else pages
        kinds = pd.Categorical(list(map(types.get, pages, by_rule)))[
            links.move_next[going]
        ].remove_unused_categories()
        terms = tuple(kinds.categories)
        features = sparse.csr_array((np.ones(len(going)), (going, kinds.codes)), (links.choices, len(terms)))
        links = replace(
            links, terms=terms, move_features=features, categories={"type": {term: term for term in terms}}
        )
    stuck = np.setdiff1d(np.arange(links.end), np.delete(links.choice_state, going))
    exits = np.vstack([stuck, np.full((3, len(stuck)), -1)])
    return links.with_moves(*np.hstack([links.moves, exits]), start=None)


def _planning_log(log: ShoppingLog, state: IntArray, names: pd.Index) -> PlanningLog:
    taken = [label for label in log.labels if label in ("state", *PlanningLog.optional)]
    table = log.table.drop(columns="page").rename(columns={label: f"{label} (label)" for label in taken})
    details = None if log.details is None else log.details.drop(columns="url", errors="ignore")
    table = table.assign(state=pd.Categorical.from_codes(state, names))
    return PlanningLog(table, log.source, log.reader_state, details, tuple(log.pages))

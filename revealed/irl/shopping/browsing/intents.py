"""The terms that hidden intents add to a browsing fit: their priors, and where their search starts."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import logit

from revealed.core.arrays import FloatArray, IntArray
from revealed.envs.intents import START, Switching
from revealed.envs.shopping.browsing import INTENT_LEAVE_TERMS
from revealed.envs.shopping.browsing_history import History
from revealed.irl.inference.marginal.dynamics import Dynamics
from revealed.irl.inference.marginal.widths import NormalPrior, Widths
from revealed.irl.intents import SWITCH_WIDTH, SwitchingTerms
from revealed.irl.shopping.browsing.chains import fit_chains
from revealed.irl.shopping.browsing.hazards import hazard_design, hazard_prior
from revealed.irl.shopping.browsing.layout import INTENT_TERMS, WIDE, TermLayout
from revealed.logs.sequences import Sequences

PLACE_WIDTH = 1.5
"""The prior standard deviation of what a page adds to the log odds of a switch. It is not learned: a what-if must stay
in doubt about a page that may persuade, for as long as the log is."""


def leaving_design(states: History, intents: int) -> sparse.csr_array:
    """Return the model matrix of leaving [(intent, state), term].

    The shared terms come first. Each intent but the first then has a constant, and a term for each page.
    """
    own = hazard_design(states, INTENT_LEAVE_TERMS)[0]
    parts = [sparse.vstack([hazard_design(states)[0]] * intents), sparse.kron(np.eye(intents)[:, 1:], own)]
    matrix = sparse.hstack(parts, "csr")
    matrix.eliminate_zeros()
    return sparse.csr_array(matrix)


def named_leaving(layout: TermLayout, leaving: FloatArray) -> tuple[dict[str, FloatArray], FloatArray]:
    """Return the shared terms of ``leaving`` [..., term] by name, and what each intent adds [..., intent, page]."""
    shared, places = _leaving_places(layout)
    own = leaving[..., places[1:]]
    exits = np.insert(own[..., :1] + own[..., 1:], 0, 0, axis=-2)
    return {name: leaving[..., at] for name, at in shared.items()}, exits


def first_intents(
    sample: Sequences, layout: TermLayout, rng: np.random.Generator
) -> tuple[FloatArray, Dynamics]:
    """Return the table and the dynamics under which people follow the chains of ``fit_chains``."""
    chances, switching = fit_chains(sample, len(layout.pages), layout.intents, rng)
    clicks, exits = np.log(chances[..., :-1]), logit(chances[:, :START, -1])
    clicks -= clicks.mean(axis=2, keepdims=True)
    clicks[1:], exits[1:] = clicks[1:] - clicks[0], exits[1:] - exits[0]
    page, constant = clicks.mean(axis=1, keepdims=True), exits.mean(axis=1, keepdims=True)
    table, places = np.zeros((layout.size, len(layout.pages))), _leaving_places(layout)[1]
    table[_click_rows(layout)] = np.hstack([page, np.roll(clicks, 1, axis=1) - page])
    leaving, terms = np.zeros(places.max() + 1), SwitchingTerms(len(layout.pages), layout.intents)
    leaving[places] = np.hstack([constant, exits - constant])
    return table, Dynamics(np.append(leaving, terms.of(switching)), terms, _prior(layout, terms))


def reordered(
    layout: TermLayout, table: FloatArray, dynamics: Dynamics, order: IntArray
) -> tuple[FloatArray, Dynamics]:
    """Return terms that give the same behaviour, with the intents in this ``order``."""
    table, leaving = table.copy(), dynamics.leaving.copy()
    for terms, places in (table, _click_rows(layout)), (leaving, _leaving_places(layout)[1]):
        added = np.insert(terms[places[1:]], 0, 0, axis=0)[order]
        terms[places[0]] += added[0]
        terms[places[1:]] = added[1:] - added[0]
    switching = Switching(dynamics.switching.chances[:, order][..., order])
    return table, replace(dynamics, free=np.append(leaving, dynamics.terms.of(switching)))


def _click_rows(layout: TermLayout) -> IntArray:
    """Return the rows of the ``INTENT_TERMS`` [intent, row]: the shared ones, and then what each other intent adds."""
    keys = [[(name, z) if z else name for name in INTENT_TERMS] for z in range(layout.intents)]
    return np.array([np.r_[*map(layout.rows.get, own)] for own in keys])


def _leaving_places(layout: TermLayout) -> tuple[dict[str, slice], IntArray]:
    """Return the columns of each shared term of leaving; and of the ``INTENT_LEAVE_TERMS``, as ``_click_rows`` does."""
    none, shared = hazard_design(History.start(layout.pages, 0))
    first = np.r_[*map(shared.get, INTENT_LEAVE_TERMS)]
    others = none.shape[1] + np.arange((layout.intents - 1) * len(first)).reshape(-1, len(first))
    return shared, np.vstack([first, others])


def _prior(layout: TermLayout, terms: SwitchingTerms) -> NormalPrior:
    """The shared terms of leaving have their prior of one intent, and each other intent's own are wide.

    A learned width would pull the few browsers who reach a checkout toward the buyers there, and overrate links to it.
    """
    rows, places = _leaving_places(layout)
    shared, of_switching = hazard_prior(rows), np.full(len(terms.prior_mean), SWITCH_WIDTH)
    of_switching[terms.local] = PLACE_WIDTH
    of_own = np.full(places[1:].size, WIDE)
    widths = Widths(np.r_[shared.widths.values, of_own, of_switching], shared.widths.kinds)
    mean = np.r_[shared.mean, 0 * of_own, terms.prior_mean]
    return NormalPrior(mean, widths, np.pad(shared.ties, (0, len(mean) - len(shared.mean))))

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
from revealed.irl.shopping.browsing.layout import INTENT_TERMS, INTENT_WIDTH, WIDE, TermLayout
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
    rows, size = hazard_design(History.start(layout.pages, 0))[1], len(layout.pages) + 1
    own = leaving[..., -(layout.intents - 1) * size :].reshape(*leaving.shape[:-1], -1, size)
    exits = np.insert(own[..., :1] + own[..., 1:], 0, 0, axis=-2)
    return {name: leaving[..., at] for name, at in rows.items()}, exits


def first_intents(
    sample: Sequences, layout: TermLayout, rng: np.random.Generator
) -> tuple[FloatArray, Widths, Dynamics]:
    """Return the table, its priors and the dynamics under which people follow the chains of ``fit_chains``."""
    pages, count, widths = len(layout.pages), layout.intents, layout.widths()
    chances, switching = fit_chains(sample, pages, count, rng)
    table, clicks, exits = (
        np.zeros_like(widths.values),
        np.log(chances[..., :-1]),
        logit(chances[:, :START, -1]),
    )
    clicks -= clicks.mean(axis=2, keepdims=True)
    clicks[1:], exits[1:] = clicks[1:] - clicks[0], exits[1:] - exits[0]
    for z, own in enumerate(clicks):
        page, entry, link = (layout.rows[(name, z) if z else name] for name in INTENT_TERMS)
        table[page] = own.mean(axis=0)
        table[entry], table[link] = own[START] - table[page], own[:START] - table[page]

    rows, terms = hazard_design(History.start(layout.pages, 0))[1], SwitchingTerms(pages, count)
    shared, own = (
        hazard_prior(rows),
        np.column_stack([exits.mean(axis=1), exits - exits.mean(axis=1, keepdims=True)]),
    )
    leaving, size = np.zeros_like(shared.mean), len(shared.mean)
    leaving[np.r_[rows["leave"], rows["leave: from page"]]] = own[0]
    of_switching = np.full(len(terms.prior_mean), SWITCH_WIDTH)
    of_switching[terms.local] = PLACE_WIDTH
    of_own, places = (
        np.full(own[1:].shape, INTENT_WIDTH),
        size + np.arange(own[1:].size).reshape(count - 1, -1),
    )
    of_own[:, 0], kinds = WIDE, [slice(each[1], each[-1] + 1) for each in places]
    learned = Widths(np.r_[shared.widths.values, of_own.ravel(), of_switching], shared.widths.kinds + kinds)
    mean = np.r_[shared.mean, np.zeros(of_own.size), terms.prior_mean]
    prior = NormalPrior(mean, learned, np.pad(shared.ties, (0, len(mean) - size)))
    return table, widths, Dynamics(np.r_[leaving, own[1:].ravel(), terms.of(switching)], terms, prior)


def reordered(
    layout: TermLayout, table: FloatArray, dynamics: Dynamics, order: IntArray
) -> tuple[FloatArray, Dynamics]:
    """Return terms that give the same behaviour, with the intents in this ``order``."""
    table, leaving, shared = (
        table.copy(),
        dynamics.leaving.copy(),
        hazard_design(History.start(layout.pages, 0))[1],
    )
    of_leaving = np.concatenate([np.r_[shared[name]] for name in INTENT_LEAVE_TERMS])
    own_leaving = np.arange(len(leaving))[-(layout.intents - 1) * len(of_leaving) :].reshape(
        -1, len(of_leaving)
    )
    groups = [(leaving, of_leaving, own_leaving)] + [
        (table, layout.rows[name], np.array([np.r_[layout.rows[name, z]] for z in range(1, layout.intents)]))
        for name in INTENT_TERMS
    ]
    for terms, first, others in groups:
        added = np.insert(terms[others], 0, 0, axis=0)[order]
        terms[first] += added[0]
        terms[others] = added[1:] - added[0]
    switching = Switching(dynamics.switching.chances[:, order][..., order])
    return table, replace(dynamics, free=np.append(leaving, dynamics.terms.of(switching)))

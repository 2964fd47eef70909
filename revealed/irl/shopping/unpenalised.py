"""Classical maximum-entropy IRL: each person's likeliest ``θ = βw``, with no prior.

The log-likelihood ``θ · f − Σ log Z(θ)`` is concave. Newton's method climbs it with ``θ`` held at 0 or above,
and takes the curvature from the exact slopes at a nudge along each page.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from revealed.agents.shopping.maxent import check_sessions
from revealed.agents.shopping.satiation import Satiation
from revealed.agents.shopping.soft_optimal import path_sums
from revealed.core.arrays import FloatArray, IntArray
from revealed.core.newton import maximise
from revealed.core.threads import pieces
from revealed.envs.shopping.task import ShoppingTask
from revealed.logs.events import ShoppingLog

_NUDGE, _RIDGE, _MOST_STEPS = 1e-7, 1e-5, 500
_PIECE_CELLS = 200_000  # people × pages²


def unpenalised_maxent(log: ShoppingLog, task: ShoppingTask) -> pd.DataFrame:
    """Return the likeliest ``θ = βw`` [person, page], each from the person's own clicks, with no prior.

    With few sessions it can lose to a constant guess, and it has no finite optimum if the clicks look greedy:
    ``θ`` then stops where the likelihood is flat.

    Args:
        log: The clicks.
        task: The pages and M, which are taken as known.
    """
    check_sessions(log.lengths)
    model = Satiation(task.pages)
    counts = model.final_views(model.sequences(log)).astype(int)
    paid = np.add.reduceat(task.returns(np.ones(1), counts[..., None]), log.person_offsets[:-1])
    sessions = sparse.csr_array((np.ones(len(counts)), (log.session_person, log.lengths)))
    parts = pieces(len(paid), _PIECE_CELLS // len(task.pages) ** 2)
    found = [_likeliest(paid[people], sessions[people].toarray(), task.max_views) for people in parts]
    return pd.DataFrame(np.vstack(found), log.people, pd.Index(task.pages, name="page"))


def _likeliest(paid: FloatArray, sessions: FloatArray, max_views: int) -> FloatArray:
    """Return ``θ``, from what each page ``paid`` [person, page] at unit weight, and ``sessions`` [person, length]."""
    pages = paid.shape[1]
    nudges, ridge = _NUDGE * np.eye(pages + 1, pages, -1), _RIDGE * np.eye(pages)

    def objective(theta: FloatArray, people: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        person, length = np.nonzero(own := sessions[people])
        paths = path_sums(theta[person, None] + nudges, max_views, length[:, None])
        each = np.dstack([paths.slopes[..., :pages], paths.value]) * own[person, length, None, None]
        total = np.add.reduceat(each, np.searchsorted(person, range(len(people))))
        expected, log_z = total[..., :-1], total[:, 0, -1]
        information = (expected[:, 1:] - expected[:, :1]) / _NUDGE + ridge
        return np.vecdot(theta, paid[people]) - log_z, paid[people] - expected[:, 0], information

    found = maximise(objective, np.full_like(paid, 1 / max_views), max_steps=_MOST_STEPS, lower=0)
    if not found.converged.all():
        raise ValueError(
            "Some people's likelihoods have no clear optimum. Use the maxent method, which has a prior."
        )
    return found.point

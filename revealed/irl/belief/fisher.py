"""The Fisher information about the entries of a believed transition and emission.

The slopes of log p(a block of actions | what came before) are uncorrelated and have mean zero, so the sum of
their outer products estimates the information.
"""

from itertools import product

import numpy as np
from scipy.linalg.blas import dsyrk
from threadpoolctl import threadpool_limits

from revealed.agents.belief.codes import Codes
from revealed.agents.belief.latent import BeliefModel
from revealed.core.arrays import FloatArray
from revealed.core.threads import in_threads, pieces
from revealed.envs.belief.task import BeliefTask
from revealed.irl.belief.information import Information
from revealed.irl.belief.likelihood import Likelihood
from revealed.irl.belief.trials import Trials, spans

_BLOCKS, _BATCH, _BATCHES = 20_000, 64, 16
_MEMORY = 100
"""How many earlier trials a block is conditioned on."""
_AXES = {"transition": ("action", "state", "state"), "emission": ("action", "state", "observation")}


def model_information(task: BeliefTask, model: BeliefModel, trials: Trials, codes: Codes) -> Information:
    """Analyse the information at ``model``. With no data, a row is uniform over its simplex."""
    tables = model.to_dict()
    names = [
        name + "".join(f"[{label}]" for label in place)
        for name, table in tables.items()
        for place in product(*codes.along(_AXES[name][-table.ndim :], table.shape))
    ]
    lengths = np.concatenate([np.full(table[..., 0].size, table.shape[-1]) for table in tables.values()])
    vague = np.repeat((lengths * (lengths + 1.0)) ** -0.5, lengths)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    with threadpool_limits(1, "blas"):  # or the flat directions would depend on the number of threads
        return Information.of(fisher_matrix(task, model, trials), names, vague, rows)


def fisher_matrix(task: BeliefTask, model: BeliefModel, trials: Trials) -> FloatArray:
    """Return the information about changes that keep each row's sum, indexed [entry, entry]."""
    model = model.blend(BeliefModel.uniform(task), 1e-4)  # at an entry of 0 the information is unbounded
    likelihood, (begins, ends) = Likelihood(task, model), trials.spans[:, :2].T
    length = -(-(ends[-1] - begins[0]) // _BLOCKS)
    starts = np.union1d(begins, np.arange(begins[0], ends[-1], length))
    stops, blocks = np.append(starts[1:], ends[-1]), (starts - begins[0]) // length
    past = np.maximum(begins[np.searchsorted(begins, starts, side="right") - 1], starts - _MEMORY)

    def slopes(batch: slice) -> FloatArray:
        part = slice(*np.searchsorted(blocks, [batch.start, batch.stop]))
        slots = blocks[part] - batch.start
        both = np.concatenate(
            [spans(past[part], stops[part], 1, slots), spans(past[part], starts[part], -1, slots)]
        )
        in_logits = likelihood.gradient(likelihood.expect_by_slot(trials.within(both)))
        each = [slope / table for slope, table in zip(in_logits, model.to_dict().values(), strict=True)]
        return np.hstack(
            [(slope - slope.mean(axis=-1, keepdims=True)).reshape(len(slope), -1) for slope in each]
        )

    batches, size = pieces(blocks[-1] + 1, _BATCH), model.transition.size + model.emission.size
    upper = np.zeros((size, size), order="F")
    for group in pieces(len(batches), _BATCHES):
        upper = dsyrk(1, np.vstack(list(in_threads(slopes, batches[group]))).T, 1, upper, overwrite_c=True)
    matrix: FloatArray = upper.T
    matrix += np.triu(upper, 1)
    return matrix

"""A neural reward, trained through the exact planner (after Wulfmeier, Ondrúška and Posner, 2015).

The reward is the shared linear one plus a small network of a move's features. The planner supplies the
likelihood's gradient in each choice's reward, and torch carries it on into the weights. The weights' penalty is
relaxed step by step for as long as held-out sessions are predicted better, so a linear truth gets a linear fit.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import minimize
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from revealed.agents.deep.training import seeded
from revealed.agents.planning.planner import NoSolutionError
from revealed.agents.planning.scales import OUTLYING
from revealed.core.arrays import FloatArray
from revealed.core.progress import Progress
from revealed.irl.planning.estimate import RewardEstimate, RewardNetwork
from revealed.irl.planning.likelihood import SharedLikelihood

_HIDDEN = (32, 32)
_PENALTIES = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1)
"""The precisions of the normal prior on the weights, in the order tried."""
_CLEARLY_WORSE = 3.0
"""Weaker penalties are not tried once the held-out loss is this many nats above its least."""
_HELD_OUT = 0.2
_FEWEST_SESSIONS = 10
_ITERATIONS = 200
_IMPOSSIBLE = 1e12
MAX_INPUTS = 20_000_000


def fit_neural(
    likelihood: SharedLikelihood, linear: RewardEstimate, seed: int, progress: Progress
) -> RewardEstimate:
    """Train at the discount of ``linear``. The coefficients returned are those of the nearest linear reward."""
    task, decisions, discount = likelihood.task, likelihood.decisions, linear.discount
    sessions = np.random.default_rng(seed).permutation(np.unique(decisions.session))
    if len(sessions) < _FEWEST_SESSIONS:
        raise ValueError(
            f"The neural reward needs {_FEWEST_SESSIONS} sessions or more, to hold some of them out."
        )
    held_out = np.isin(decisions.session, sessions[: round(_HELD_OUT * len(sessions))])
    train, test = (
        SharedLikelihood(likelihood.planner, decisions.take(part)) for part in (~held_out, held_out)
    )
    rows, kind = task.distinct_features  # moves with the same features are worked out once
    if rows.shape[0] * rows.shape[1] > MAX_INPUTS:
        raise ValueError(f"The neural reward takes up to {MAX_INPUTS:,} different moves × terms.")
    mixing, dense = task.expected(sparse.eye_array(rows.shape[0], format="csr")[kind]), rows.toarray()
    centre, scale = _standardisation(dense[likelihood.made @ mixing > 0], likelihood.scales)
    inputs, scaled = torch.from_numpy((dense - centre) / scale), torch.from_numpy(dense / scale)
    with seeded(seed):
        layers = [torch.nn.Linear(*size, dtype=torch.float64) for size in pairwise((len(scale), *_HIDDEN, 1))]
        for last in layers[-1].parameters():
            torch.nn.init.zeros_(last)
        slopes = torch.tensor(linear.coefficients * scale, requires_grad=True)
        parameters = [slopes, *torch.nn.ModuleList(layers).parameters()]

        def paid(vector: FloatArray) -> torch.Tensor:
            """Take on the parameters ``vector``, and return the reward of each kind of move."""
            vector_to_parameters(torch.tensor(vector), parameters)
            hidden = inputs
            for layer in layers[:-1]:
                hidden = torch.tanh(layer(hidden))
            return torch.as_tensor(layers[-1](hidden)[:, 0] + scaled @ slopes)

        def loss(vector: FloatArray, part: SharedLikelihood, precision: float) -> tuple[float, FloatArray]:
            """Return minus the penalised log-likelihood of a decision in ``part``, and its gradient."""
            reward, count = paid(vector), len(part.decisions)
            try:
                total, gradient = part.reward_gradient(mixing @ reward.detach().numpy(), discount)
            except NoSolutionError:
                return _IMPOSSIBLE, 0 * vector
            penalty: Any = precision / 2 * sum(layer.weight.square().sum() for layer in layers)
            chained = torch.autograd.grad(penalty - reward @ torch.from_numpy(gradient @ mixing), parameters)
            slope = torch.cat([each.flatten() for each in chained]).numpy()
            return (penalty.item() - total) / count, slope / count

        def trained(start: FloatArray, *given: Any) -> Any:
            return minimize(loss, start, given, "L-BFGS-B", jac=True, options={"maxiter": _ITERATIONS}).x

        first = parameters_to_vector(parameters).detach().numpy()
        trials: list[tuple[float, float, FloatArray]] = []
        for precision in _PENALTIES:
            progress("Training the neural reward", len(trials), len(_PENALTIES) + 1)
            vector = trained(first, train, precision)
            trials.append((loss(vector, test, 0)[0] * held_out.sum(), precision, vector))
            if trials[-1][0] > min(trials)[0] + _CLEARLY_WORSE:
                break
        _, precision, vector = min(trials)
        reward = mixing @ paid(trained(vector, likelihood, precision)).detach().numpy()
    progress("Training the neural reward", 1, 1)
    # The nearest linear reward is by least squares, over the decisions made.
    features = task.features / likelihood.scales
    weighted, beyond = features.T * likelihood.made, reward - task.features @ linear.coefficients
    nearest = (
        linear.coefficients
        + np.linalg.lstsq((weighted @ features).toarray(), weighted @ beyond)[0] / likelihood.scales
    )
    (weights, bias), *rest = ((each.weight.detach().numpy().T, each.bias.detach().numpy()) for each in layers)
    unscaled = weights / scale[:, None], bias - (centre / scale) @ weights
    return RewardEstimate(
        coefficients=nearest,
        discount=discount,
        network=RewardNetwork([unscaled, *rest], slopes.detach().numpy() / scale - nearest),
        log_likelihood=likelihood.reward_gradient(reward, discount)[0],
    )


def _standardisation(seen: FloatArray, scales: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the inputs' centre and scale [term], from the features [kind, term] of the moves that people made.

    Outliers are left out, and indicators are not centred.
    """
    usual = np.ma.masked_where(np.abs(seen) > OUTLYING * scales, seen)
    varies = ~np.isin(usual.filled(0), (0, 1)).all(axis=0) & (usual.ptp(axis=0) > 0).filled(False)
    centre = np.where(varies, usual.mean(axis=0).filled(0), 0)
    return centre, np.where(varies, usual.std(axis=0).filled(1), scales)

"""A neural reward, trained through the exact planner (after Wulfmeier, Ondrúška and Posner, 2015).

The reward is the shared linear one plus a small network of a move's features. The planner supplies the
likelihood's gradient in each choice's reward, and torch carries it on into the weights. The weights' penalty is
relaxed step by step for as long as held-out sessions are predicted better, so a linear truth gets a linear fit.
"""

from dataclasses import replace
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
_HELD_OUT = 0.2
_FEWEST_SESSIONS = 10
_ITERATIONS = 200
_IMPOSSIBLE = 1e12
MAX_INPUTS = 20_000_000


class LogLikelihood(torch.autograd.Function):
    """Σ weights × log π(decision), as a differentiable function of the reward [choice]."""

    @staticmethod
    def forward(
        ctx: Any, reward: torch.Tensor, likelihood: SharedLikelihood, discount: float, weights: Any
    ) -> Any:
        log_chances, ctx.gradient, _ = likelihood.reward_gradient(reward.detach().numpy(), discount, weights)
        return torch.tensor(weights @ log_chances)

    @staticmethod
    def backward(ctx: Any, outer: torch.Tensor) -> Any:
        return outer * torch.from_numpy(ctx.gradient), None, None, None


class _Reward(torch.nn.Module):
    """The reward of each choice. Moves with the same features are worked out once."""

    def __init__(self, likelihood: SharedLikelihood, coefficients: FloatArray) -> None:
        super().__init__()
        task = likelihood.task
        rows, kind = task.distinct_features
        if rows.shape[0] * rows.shape[1] > MAX_INPUTS:
            raise ValueError(f"The neural reward takes up to {MAX_INPUTS:,} different moves × terms.")
        dense = rows.toarray()
        # Only the moves that people made set the inputs' centre and scale, and outliers among those do not.
        seen = dense[np.unique(kind[likelihood.made[task.move_choice]])]
        seen = np.ma.masked_where(np.abs(seen) > OUTLYING * likelihood.scales, seen)
        varies = ~np.isin(seen.filled(0), (0, 1)).all(axis=0) & (seen.ptp(axis=0) > 0).filled(False)
        self.centre = np.where(varies, seen.mean(axis=0).filled(0), 0)
        self.scale = np.where(varies, seen.std(axis=0).filled(1), likelihood.scales)
        self.rows, self.inputs = torch.from_numpy(dense), torch.from_numpy((dense - self.centre) / self.scale)
        self.kind, self.choice = torch.from_numpy(kind), torch.from_numpy(task.move_choice)
        self.probability, self.choices = torch.tensor(task.move_probability), task.choices
        self.linear = torch.nn.Parameter(torch.from_numpy(coefficients * self.scale))
        sizes = pairwise((len(coefficients), *_HIDDEN, 1))
        self.layers: Any = torch.nn.ModuleList(torch.nn.Linear(*size, dtype=torch.float64) for size in sizes)
        for last in self.layers[-1].parameters():
            torch.nn.init.zeros_(last)

    def forward(self) -> torch.Tensor:
        hidden = self.inputs
        for layer in self.layers[:-1]:
            hidden = torch.tanh(layer(hidden))
        paid = self.layers[-1](hidden)[:, 0] + self.rows @ (self.linear / torch.from_numpy(self.scale))
        total = torch.zeros(self.choices, dtype=torch.float64)
        return total.index_add(0, self.choice, self.probability * paid[self.kind])

    def network(self) -> RewardNetwork:
        layers = [
            (each.weight.detach().numpy().T.copy(), each.bias.detach().numpy().copy()) for each in self.layers
        ]
        weights, bias = layers[0]
        layers[0] = (weights / self.scale[:, None], bias - (self.centre / self.scale) @ weights)
        return RewardNetwork(layers, self.linear.detach().numpy() / self.scale)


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
    held_out = np.isin(decisions.session, sessions[: round(_HELD_OUT * len(sessions))]).astype(float)
    with seeded(seed):
        reward = _Reward(likelihood, linear.coefficients)
        first, trials = parameters_to_vector(reward.parameters()).detach().numpy().copy(), []
        for number, penalty in enumerate(_PENALTIES):
            progress("Training the neural reward", number, len(_PENALTIES) + 1)
            weights = _train(reward, first, likelihood, discount, 1 - held_out, penalty)
            score = float(LogLikelihood.apply(reward().detach(), likelihood, discount, held_out))  # type: ignore[no-untyped-call]
            trials.append((score, penalty, weights))
            if score < max(trial[0] for trial in trials) - 3:
                break
        _, penalty, weights = max(trials, key=lambda trial: trial[0])
        _train(reward, weights, likelihood, discount, np.ones(len(decisions)), penalty)
        progress("Training the neural reward", 1, 1)
        network, by_choice = reward.network(), reward().detach().numpy()
    made = task.features[likelihood.made] / likelihood.scales
    weighted = sparse.diags_array(1.0 * np.bincount(decisions.choice)[np.unique(decisions.choice)]) @ made
    beyond = (by_choice - task.features @ linear.coefficients)[likelihood.made]
    change = np.linalg.lstsq((weighted.T @ made).toarray(), weighted.T @ beyond)[0]
    nearest = linear.coefficients + change / likelihood.scales
    return RewardEstimate(
        coefficients=nearest,
        discount=discount,
        network=replace(network, linear=network.linear - nearest),
        log_likelihood=float(likelihood.reward_gradient(by_choice, discount, held_out)[0].sum()),
    )


def _train(
    reward: _Reward,
    first: FloatArray,
    likelihood: SharedLikelihood,
    discount: float,
    weights: FloatArray,
    penalty: float,
) -> FloatArray:
    """Maximise the penalised likelihood by L-BFGS from the parameters ``first``, and return them."""

    def loss(vector: FloatArray) -> tuple[float, FloatArray]:
        vector_to_parameters(torch.tensor(vector), reward.parameters())
        reward.zero_grad()
        try:
            fit = LogLikelihood.apply(reward(), likelihood, discount, weights)  # type: ignore[no-untyped-call]
        except NoSolutionError:
            return _IMPOSSIBLE, np.zeros(len(vector))
        total = (
            penalty / 2 * sum(layer.weight.square().sum() for layer in reward.layers) - fit
        ) / weights.sum()
        total.backward()
        return total.item(), torch.cat([each.grad.flatten() for each in reward.parameters()]).numpy()  # type: ignore[union-attr]

    found: FloatArray = minimize(loss, first, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}).x
    vector_to_parameters(torch.tensor(found), reward.parameters())
    return found

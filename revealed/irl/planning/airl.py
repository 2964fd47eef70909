"""Adversarial inverse reinforcement learning (Fu, Luo and Levine, 2018), for moves that can only be sampled.

A discriminator tells people's choices from those of a PPO policy π, by the log odds f − log π, where
f(s, a) = E[g(features) + γ h(s')] − h(s). The policy is trained to earn those log odds. The free potential h absorbs
shaping, which leaves g as a reward that can be planned on afresh. Here g is linear, and h and π are tables.

The paper puts the sampled s' in place of the expectation. That is right only for certain moves: a soft planner's
log π is its advantage, which does not depend on how a move turns out. We average over all the outcomes seen so far.
"""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium.vector import VectorEnv
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit
from stable_baselines3.common.callbacks import BaseCallback
from threadpoolctl import threadpool_limits

from revealed.agents.deep.training import train_policy
from revealed.agents.planning.masked_policy import MaskedPolicy, OwnRewards
from revealed.core.arrays import BoolArray, FloatArray, IntArray

ENVIRONMENTS = 128
_STEPS_A_ROUND = 32
_ROUNDS_REMEMBERED = 4
"""The discriminator sees the policy's choices of this many rounds."""
_DISCRIMINATOR_STEPS = 100
"""Of L-BFGS. A reward and the potential that nearly cancels it move slowly, so fewer leave the reward short."""
_POLICY_RATE = 0.03
_ROUNDS_AVERAGED = 0.25
"""The reward returned is the mean over this last share of training, since the two players circle their balance."""


class Transitions(NamedTuple):
    """Indexed [transition]. ``following`` is the state observed next, also where the session ``terminated``."""

    state: IntArray
    action: IntArray
    following: IntArray
    terminated: BoolArray


Describe: TypeAlias = Callable[[Transitions], Any]
"""Gives the features, as a sparse matrix [transition, term]."""


class Outcomes:
    """How often the policy has made each transition. A *pair* is a state and an action, as state × actions + action."""

    def __init__(self, states: int, actions: int, describe: Describe, discount: float) -> None:
        self.states, self.actions, self.describe, self.discount = states, actions, describe, discount
        self.counts = sparse.csr_array((states * actions, 2 * states))
        """Indexed [pair, following state], with the terminating transitions in a second block of columns."""

    def shares(self, state: IntArray, action: IntArray, weights: FloatArray | None = None) -> FloatArray:
        """Return each pair's share of these decisions."""
        counts = np.bincount(state * self.actions + action, weights, self.states * self.actions)
        return np.asarray(counts / counts.sum())

    def add(self, seen: Transitions) -> None:
        places = (seen.state * self.actions + seen.action, seen.following + self.states * seen.terminated)
        self.counts += sparse.csr_array((np.ones(len(seen.state)), places), self.counts.shape)

    def regressors(self) -> tuple[IntArray, Any]:
        """Return the pairs seen, and the matrix [pair, term or state] that takes g's coefficients and h to their f."""
        counts = self.counts.tocoo()
        pairs, row = np.unique(counts.row, return_inverse=True)
        terminated, following = np.divmod(counts.col, self.states)
        state, action = np.divmod(counts.row, self.actions)
        seen = Transitions(state, action, following, terminated > 0)
        one_hot = sparse.eye_array(self.states, format="csr")
        shaping = one_hot[following] * (self.discount * ~seen.terminated)[:, None] - one_hot[seen.state]
        mean = sparse.csr_array(
            (counts.data / np.bincount(row, counts.data)[row], (row, np.arange(len(row))))
        )
        return pairs, mean @ sparse.hstack([self.describe(seen), shaping], format="csr")


class _AdversarialRewards(OwnRewards):
    """Pays the policy the discriminator's ``log_odds`` [state, action], and remembers what it did."""

    log_odds: FloatArray

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env)
        self.steps_done = np.zeros(self.num_envs, dtype=int)
        self.recent: deque[Any] = deque(maxlen=_STEPS_A_ROUND * _ROUNDS_REMEMBERED)

    def renew(self, which: IntArray) -> None:
        self.steps_done[which] = 0

    def pay(self, states: IntArray, actions: IntArray, following: IntArray, terminated: Any) -> FloatArray:
        self.recent.append(np.array([states, actions, following, terminated, self.steps_done]))
        self.steps_done += 1
        return self.log_odds[states, actions]


def discriminate(
    regressors: Any, offset: FloatArray, people: FloatArray, policy: FloatArray, start: FloatArray | float
) -> FloatArray:
    """Return the weights whose log odds best tell the ``people``'s share of each pair from the ``policy``'s."""
    both = people + policy
    sizes = np.sqrt(both @ regressors.power(2))
    sizes[sizes == 0] = 1
    scaled = (regressors / sizes).tocsr()
    transposed = scaled.T

    def cross_entropy(weights: FloatArray) -> tuple[float, FloatArray]:
        log_odds = scaled @ weights + offset
        loss = both @ np.logaddexp(0, log_odds) - people @ log_odds
        return loss, transposed @ (both * expit(log_odds) - people)

    options = {"maxiter": _DISCRIMINATOR_STEPS, "ftol": 0, "gtol": 1e-9}
    with threadpool_limits(1, "blas"):  # more threads would only spin
        found = minimize(cross_entropy, start * sizes, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(found.x / sizes)


def train_airl(
    env: VectorEnv[Any, Any, Any],
    people: tuple[IntArray, IntArray],
    describe: Describe,
    masks: BoolArray,
    observed: FloatArray,
    settings: Any,
) -> FloatArray:
    """Return the reward's coefficients. ``env`` is only ever stepped, and ``masks`` [state, action] are its own.

    ``people`` are the states and actions of the log's decisions, and ``observed[t]`` is the chance that a record
    still runs at step ``t``. The policy's steps are weighted by that, or cut records alone would tell the two apart.
    ``settings`` are a ``FitSettings``.
    """
    paying = _AdversarialRewards(env)
    outcomes = Outcomes(len(masks), masks.shape[1], describe, settings.discount)
    theirs = outcomes.shares(*people)
    history: list[FloatArray] = []

    class Discriminator(BaseCallback):
        """A logistic regression of whose each pair is, which is fitted again before each of the policy's rollouts."""

        model: Any

        def _on_rollout_start(self) -> None:
            settings.progress("Training AIRL", self.num_timesteps, settings.timesteps)
            paying.log_odds = -self.model.policy.log_chances(np.empty(0))
            if paying.recent:
                *recent, step = np.hstack(paying.recent)
                outcomes.add(Transitions._make(part[-_STEPS_A_ROUND * env.num_envs :] for part in recent))
                pairs, regressors = outcomes.regressors()
                own = outcomes.shares(recent[0], recent[1], observed[step.clip(max=len(observed) - 1)])
                start = history[-1] if history else 0.0
                history.append(
                    discriminate(regressors, paying.log_odds.flat[pairs], theirs[pairs], own[pairs], start)
                )
                paying.log_odds.flat[pairs] += regressors @ history[-1]

        def _on_step(self) -> bool:
            return True

    train_policy(
        MaskedPolicy,
        paying,
        settings.seed,
        settings.timesteps,
        callback=Discriminator(),
        learning_rate=lambda remaining: _POLICY_RATE * (remaining + 0.05),
        n_steps=_STEPS_A_ROUND,
        batch_size=_STEPS_A_ROUND * env.num_envs // 2,
        n_epochs=4,
        gamma=settings.discount,
        gae_lambda=0.8,
        policy_kwargs={"masks": masks, "net_arch": []},
    )
    settings.progress("Training AIRL", 1, 1)
    return np.asarray(np.mean(history[int((1 - _ROUNDS_AVERAGED) * len(history)) :], axis=0)[: -len(masks)])

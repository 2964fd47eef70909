"""``revealed/FiniteMDP-v0`` and ``revealed/SiteGraph-v0``."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from revealed.core.arrays import BoolArray
from revealed.core.checks import check_choice, checked_actions
from revealed.envs.planning.conversion import TaskSource
from revealed.envs.planning.frames import frame
from revealed.envs.planning.rules import Masked, Rules, chosen_site
from revealed.envs.vector import RENDER_MODES


class FiniteMDPEnv(gymnasium.Env[Any, Any]):
    """One session in any finite MDP.

    Actions:
        A named action keeps one number in every state. A link's number is its place among its state's links.
        ``info["action_mask"]`` and ``action_masks()`` say which are open. A masked action is replaced by an open
        one, so that an agent without masks faces the same problem; ``masked="refuse"`` raises an error instead.
    Observations:
        The state's position in ``task.states``. After an ending move, it is the state that was left.
    Reward:
        The move's features times ``reward``, a mapping from terms to coefficients; by default the task's own.
    End:
        ``terminated`` by an ending move, at a state with no moves, at ``goal`` or at the task's horizon. With no
        horizon, ``truncated`` after ``steps`` steps.
    Arguments:
        ``task``: a ``FiniteMDP``, a file or DataFrame of moves, the arguments of ``mdp_from_arrays``, or a
        toy-text environment or its id; by default an 8 × 8 grid. ``reward``; ``start`` and ``goal``, which name
        states; ``steps``; ``masked``.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        task: TaskSource | None = None,
        reward: Mapping[str, float] | None = None,
        start: str | None = None,
        goal: str | None = None,
        steps: int = 200,
        masked: Masked = "replace",
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None:
            check_choice("render_mode", render_mode, RENDER_MODES)
        self.rules, self.render_mode = Rules(task, reward, start, goal, steps, masked), render_mode
        self.task = self.rules.given
        self.action_space = gymnasium.spaces.Discrete(self.rules.actions.count)
        self.observation_space = gymnasium.spaces.Discrete(self.task.end)
        self._state, self._steps_done, self._under_way = self.rules.starts[:1], 0, False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._steps_done, self._under_way = self.rules.start(self.np_random, 1), 0, True
        return int(self._state[0]), self._info()

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        taken = checked_actions(action, self.rules.actions.count).reshape(1)
        if not self._under_way:
            raise ResetNeeded("No session is under way: call reset() first.")
        self.rules.check(self._state, taken)
        self._state, paid, ended = self.rules.advance(self._state, taken, self.np_random)
        self._steps_done += 1
        last = self._steps_done == self.rules.steps
        terminated = bool(ended[0] or (last and self.task.horizon))
        self._under_way = not (terminated or last)
        return int(self._state[0]), float(paid[0]), terminated, last and not terminated, self._info()

    def action_masks(self) -> BoolArray:
        """Whether each action is open, as sb3-contrib's ``MaskablePPO`` asks."""
        return np.asarray(self._info()["action_mask"], dtype=bool)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return frame(self.render_mode, self.rules, int(self._state[0]), self._steps_done)

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.rules.actions.masks(self._state)[0]}


def site_graph(
    links: TaskSource | None = None,
    pages: int | None = None,
    task_seed: int | None = None,
    reward: Mapping[str, float] | None = None,
    start: str | None = None,
    goal: str | None = None,
    steps: int = 200,
    masked: Masked = "replace",
    render_mode: str | None = None,
) -> FiniteMDPEnv:
    """A visit to a shop of linked pages.

    Actions:
        The place of a link among the page's links. The last open action leaves. ``info["action_mask"]`` and
        ``action_masks()`` say which are open, and a masked one is treated as in ``FiniteMDP-v0``.
    Observations:
        The page's position in ``task.states``.
    Reward:
        What the type of the page arrived at is worth: 4.5 for the checkout, and from −0.5 to 1.2 for the others.
        Leaving is worth 0.
    End:
        ``terminated`` on leaving or at ``goal``; ``truncated`` after ``steps`` clicks.
    Arguments:
        ``links``, your own site as a file or DataFrame of moves; or else ``pages`` (41) and ``task_seed`` (0)
        for a generated one. ``reward``, ``start``, ``goal``, ``steps`` and ``masked``, as in ``FiniteMDP-v0``.
    """
    return FiniteMDPEnv(chosen_site(links, pages, task_seed), reward, start, goal, steps, masked, render_mode)


vars(site_graph)["metadata"] = FiniteMDPEnv.metadata  # Gymnasium reads the render modes from the entry point

"""``revealed/FiniteMDP-v0`` and ``revealed/SiteGraph-v0``."""

from typing import Any

from revealed.envs.planning import vector
from revealed.envs.single import SessionEnv


class FiniteMDPEnv(SessionEnv):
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

    vector_form = vector.FiniteMDPVectorEnv

    def action_masks(self) -> Any:
        """Whether each action is open, as sb3-contrib's ``MaskablePPO`` asks."""
        return self.batch.action_masks()[0]


class SiteGraphEnv(FiniteMDPEnv):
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

    vector_form = vector.site_graph  # type: ignore[assignment]


site_graph = SiteGraphEnv  # the entry point, which stored datasets name

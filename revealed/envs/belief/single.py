"""``revealed/BeliefTask-v0``, ``revealed/Tiger-v0`` and ``revealed/ReversalBandit-v0``."""

from revealed.envs.belief import vector
from revealed.envs.single import SessionEnv


class BeliefEnv(SessionEnv):
    """One session in a tabular world whose state is hidden. The state is in ``info["state"]`` only.

    Actions:
        The number of one of the task's actions.
    Observations:
        The pair (last action, the observation that followed it). Before the first step it is (the number of
        actions, the number of observations).
    Reward:
        ``reward[state, action]``, or ``payout[observation]`` where the task has one.
    End:
        ``truncated`` after ``steps`` steps.
    Arguments:
        ``task``, a ``BeliefTask``, a mapping of its arrays or the path of a ``task.json`` or ``.POMDP`` file;
        ``steps``. With no task, one is drawn from ``states``, ``observations``, ``actions``, ``rows`` and
        ``task_seed``.
    """

    vector_form = vector.BeliefVectorEnv


class TigerEnv(SessionEnv):
    """Listen for a tiger behind one of two doors, then open the other.

    Actions:
        0 listens, 1 opens the left door and 2 the right. Opening a door hides the tiger afresh.
    Observations:
        (Last action, growl): 0 from the left, 1 from the right; (3, 2) at first. Only after listening does
        the growl tell anything.
    Reward:
        −1 for listening, −100 for the tiger's door and +10 for the other.
    End:
        ``truncated`` after ``steps`` steps.
    Arguments:
        ``accuracy`` (0.85), the chance that the growl comes from the tiger's side; ``steps``.
    """

    vector_form = vector.tiger


class ReversalBanditEnv(SessionEnv):
    """Two arms, of which the better one changes now and then without warning.

    Actions:
        The arm, 0 or 1.
    Observations:
        (Last arm, 1 if it paid and else 0); (2, 2) at first.
    Reward:
        1 if the arm paid, and else 0.
    End:
        ``truncated`` after ``steps`` trials.
    Arguments:
        ``p_high`` (0.8) and ``p_low`` (0.2), the arms' pay rates; ``switch_rate`` (0.05); ``steps``.
    """

    vector_form = vector.reversal_bandit


tiger, reversal_bandit = TigerEnv, ReversalBanditEnv  # the entry points, which stored datasets name

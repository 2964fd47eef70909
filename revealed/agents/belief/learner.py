"""A learner: named parameters, how to choose and how to update, in plain Python (docs/own-model.md).

The same few methods are compiled into the one kernel that simulates, predicts and gives the likelihood.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from revealed.agents.belief.rules import Rules as Rules
from revealed.agents.model import Parameter
from revealed.core.arrays import FloatArray

RATIONALITY = Parameter("rationality", 3.0, 0)
STICKINESS = Parameter("stickiness", 0.0)
LAPSE = Parameter("lapse", 0.03, 0, 1)


class UnsuitedError(ValueError):
    """A learner cannot play this task. The message says what it needs."""


class Learner:
    """One person, through one session. Subclass it, list ``parameters``, and write ``choose`` and ``update``.

    Inside the methods, ``self`` has each parameter by name; the numbers and arrays that the methods store on it;
    ``actions`` and ``observations``, how many the task has; ``middle`` and ``span``, the centre and the usual
    range of its pay; and ``last``, the session's latest action, or -1.

    Every learner also has the parameter ``lapse``, the share of choices made at random. Set ``lapse = 0`` in the
    class to do without it.
    """

    parameters: Sequence[Parameter] = ()

    before_choice: Sequence[str] = ()
    """The log's columns of numbers that are known before the choice, such as offers. Each is an attribute.

    ``stimulus`` counts from 0 up to ``stimuli``. A learner that does not name it has a memory for each stimulus.
    """

    after_choice: Sequence[str] = ()
    """The columns that are known only after it, such as a forgone outcome. Only ``update`` can read them."""

    reports: Sequence[str] | None = None
    """What goes into ``beliefs.csv``. By default, all that changes, but for names that start with ``_``."""

    axes: Mapping[str, Sequence[Any]] = {}
    """What an array's axes run over, such as ``{"count": ("action", "observation")}``, to name its columns by.

    An axis may also be a tuple of its entries' names.
    """

    parameter_free_values = False
    """Whether ``choose`` needs only ``last`` and an array ``value`` that no parameter affects."""

    differentiable = True
    """Whether to try compiling the methods for dual numbers, which gives the likelihood's exact gradient."""

    positional: Sequence[str] = ()
    """Parameters that are read from the array ``parameter_values``, so that their names may be anything."""

    nanoseconds: tuple[int, int] | None = None
    """Roughly what ``prepare`` takes, and what a trial takes, where that is unusual. It sizes a fit's budget."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def setup(self, rules: Rules) -> None:
        """Suit the learner to the task. This runs once, and is not compiled."""

    def prepare(self) -> None:
        """Work out whatever depends on the parameters alone."""

    def start(self) -> None:
        """Set what the learner holds as a session starts."""

    def choose(self, action: int) -> float:
        """Return the preference for ``action``. Actions are chosen in proportion to ``exp(preference)``."""
        raise NotImplementedError

    def update(self, action: int, observation: int, pay: float) -> None:
        """Learn from one trial."""

    def miss(self) -> None:
        """Let a trial pass that was missed, or had no feedback."""

    def tidy(self, values: FloatArray) -> FloatArray:
        """Return ``values`` [..., parameter] in their standard form, where several mean the same. Not compiled."""
        return values


class PaidLearner(Learner):
    """A learner that needs to see its pay."""

    def setup(self, rules: Rules) -> None:
        if not rules.span:
            raise UnsuitedError("learns from pay, so the task needs a payout for its observations")
        self.unpaid = rules.unpaid


def choose_by_value(self: Learner, action: int) -> float:
    """The usual ``choose``. Rationality is per range of pay, so that it means the same in any unit."""
    return float(self.rationality * self.value[action] / self.span + self.stickiness * (action == self.last))

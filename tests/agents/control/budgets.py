"""Smaller budgets of training and simulation, for the tests that are not about the precision of the defaults."""

from contextlib import contextmanager

import pytest

TRAINING = {
    "agents.control.learning.ROUNDS": 2,
    "agents.control.learning.FEWEST_UPDATES": 100,
    "agents.control.learning.MOST_UPDATES": 100,
    "agents.control.learning.TARGET_ROWS": 3_000,
    "agents.control.dynamics.ANCHORS": 1_000,
}
"""Enough for the eight states of ``Rooms``, and for rough weights on the shop floor."""
PLAYING = {
    "irl.control.successor.SIMULATED_STEPS": 15_000,
    "agents.control.plans.VISITS": 2,
    "agents.control.plans.EXPLORED_STEPS": 10_000,
    "agents.control.simulation.JUDGED_STEPS": 3_000,
    "experiments.control.recovery.JUDGED_STEPS": 3_000,
    "experiments.control.recovery.JUDGED_PEOPLE": 8,
    "experiments.control.recovery.TRANSFER_STEPS": 10_000,
}


@contextmanager
def limited(budgets):
    """Set constants, which are named by their paths in the package. It serves as a decorator too."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in budgets.items():
            patch.setattr(f"revealed.{name}", value)
        yield

"""Cheap sampling, for tests of what is done with a fit and not of its numbers."""

import pytest

from revealed.experiments.belief import behaviour
from revealed.irl.inference import tuning


@pytest.fixture
def rough_fits(monkeypatch):
    """Shorten the warm-up as ``brief`` does, estimate each model's evidence once, and simulate few copies of a log."""
    monkeypatch.setattr(tuning, "WARM_UP", tuning.BRIEF_WARM_UP)
    monkeypatch.setattr(tuning, "REPEAT_BUDGET", 0)
    monkeypatch.setattr(tuning, "PRIOR_REPEATS", 1)
    monkeypatch.setattr(behaviour, "COPIES", 6)

import pytest

from revealed.irl.inference import sample_posterior
from revealed.irl.planning import fitting, pooled


@pytest.fixture
def briefly(monkeypatch):
    """Sample for a short while, and do not test whether people change between sessions."""
    monkeypatch.setattr(
        pooled,
        "sample_posterior",
        lambda *given, **_: sample_posterior(*given, brief=True, max_iterations=24, drift=False),
    )


@pytest.fixture
def noisy(monkeypatch):
    """Take it as known that people choose with noise, which spares two pooled fits."""
    monkeypatch.setattr(fitting, "allow_for_no_noise", lambda _, shared, *__: (shared, False))

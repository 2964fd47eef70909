"""The built-in learners by name (docs/learners.md). A new one is a short file here, and a line in ``LEARNERS``.

This module imports none of them, so that the command line can list them at once.
"""

from typing import Protocol, TypeAlias

BAYES, IDEAL, HABIT, BEST = "bayes", "ideal", "habit", "best"
"""``bayes`` is whichever Bayes filter goes with the task, and ``best`` whichever model predicts best."""

LEARNERS = {
    IDEAL: "bayes:IdealObserver",
    "rescorla-wagner": "rescorla_wagner:RescorlaWagner",
    "gain-loss": "rescorla_wagner:GainLoss",
    "counterfactual": "rescorla_wagner:Counterfactual",
    "forgetting": "forgetting:Forgetting",
    "routine": "routine:Routine",
    "kalman": "kalman:Kalman",
    "hgf": "gaussian_filter:GaussianFilter",
    "win-stay": "heuristics:WinStayLoseShift",
    HABIT: "heuristics:Habit",
}
STANDARD = {
    "go-nogo": {
        "pavlovian": "go_nogo:Pavlovian",
        "go-bias": "go_nogo:GoBias",
        "instrumental": "go_nogo:Instrumental",
    },
    "iowa": {
        "orl": "iowa:OutcomeRepresentation",
        "pvl-delta": "iowa:ProspectDelta",
        "pvl-decay": "iowa:ProspectDecay",
    },
    "selection": {
        "gain-loss-q": "selection:GainLossQ",
        "q-learning": "selection:QLearning",
        "gain-loss-trace": "selection:GainLossTrace",
    },
    "two-step": {
        "hybrid": "two_step:Hybrid",
        "model-free": "two_step:ModelFree",
        "model-based": "two_step:ModelBased",
    },
    "risk": {"prospect": "risk:Prospect", "loss-neutral": "risk:LossNeutral", "linear": "risk:Linear"},
    "discounting": {
        "hyperbolic": "discounting:Hyperbolic",
        "exponential": "discounting:Exponential",
        "constant-sensitivity": "discounting:ConstantSensitivity",
    },
}
"""Each standard task's own models, the main one first (docs/experiments.md)."""
PLACES = LEARNERS | {name: place for own in STANDARD.values() for name, place in own.items()}
LATENT = "latent"
"""The sampled-latent agent, which has believed tables in place of named parameters."""
MODELS = (BAYES, LATENT, *PLACES)


class Chooser(Protocol):
    """An instance of ``revealed.Learner``."""

    def choose(self, action: int) -> float: ...


LearnerChoice: TypeAlias = str | Chooser | type[Chooser]
"""A built-in name, ``package.module:Name``, or a learner or its class."""


def name_for(choice: LearnerChoice) -> str:
    """Return what tables call the model."""
    if isinstance(choice, str):
        return choice
    return (choice if isinstance(choice, type) else type(choice)).__name__

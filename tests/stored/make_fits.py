"""Every kind of fit that release 0.2.0 saved.

``fits-format-1.zip`` was made at commit e782be3: copy this file to an empty folder, run it there, and zip the folders.
"""

import contextlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import revealed


class Delta(revealed.Learner):
    parameters = (revealed.Parameter("rate", 0.3, 0, 1), revealed.Parameter("rationality", 4.0, 0))

    def start(self):
        self.value = np.full(2, 0.5)

    def choose(self, action):
        return self.rationality * self.value[action]

    def update(self, action, observation, pay):
        self.value[action] += self.rate * (pay - self.value[action])


class Coin(revealed.Model):
    parameters = (revealed.Parameter("bias", 0.0),)

    def sequences(self, log):
        return revealed.Sequences.of(log, choice=log.actions)

    def probabilities(self, sequences, scores):
        return expit(scores[:, sequences.event_person] * [-1, 1])

    def likelihood(self, sequences):
        heads = np.add.reduceat(sequences["choice"], sequences.bounds[:-1])
        return lambda x: (heads * x[..., 0] - sequences.sizes * np.logaddexp(0, x[..., 0]), None)


class Counting:
    def fit(self, log, task, seed):
        return log.visits() + 1


def late_home(history):
    return history.is_page("home") * (history.steps >= 3)[:, None]


OWN_CODE = {
    "shopping-feature": {"features": {"late home": late_home}},
    "belief-own": {"model": Delta},
    "model-own": {"model": Coin()},
}
PAYS, HINT = [[0.2, 0.8, 0, 0], [0.8, 0.2, 0, 0]], [[0, 0, 1, 0], [0, 0, 0, 1]]
HINTS = {
    "transition": [[[0.95, 0.05], [0.05, 0.95]]] * 3,
    "emission": [PAYS, PAYS[::-1], HINT],
    "reward": [[0.8, 0.2, 0], [0.2, 0.8, 0]],
    "discount": 0.9,
    "rationality": 5,
    "believed": {"reward": [[0.8, 0.2, "hint"], [0.2, 0.8, "hint"]]},
}


def predictions(name, fit, test):
    """The probabilities that ``fit`` gives in the file ``test``."""
    task = name.partition("-")[0]
    if task == "model":
        return pd.DataFrame(fit.probabilities(revealed.read_belief_log(test)), columns=["0", "1"])
    table = getattr(revealed, f"predict_{task}")(fit, test).table
    return table.assign(goal=revealed.predict_goal(fit, test).table["chance"]) if "goal" in name else table


def cases():
    size, alone = {"people": 9, "sessions": 2}, {"rivals": "none", "max_iterations": 8}
    clicks = revealed.simulate_shopping(pages=2, steps=6, **size).log
    browsed = revealed.simulate_shopping(reward="browsing", pages=3, people=20, sessions=2).log
    yield "shopping-bayes", clicks, {"reward": "satiation", "by": "gender", "brief": True}
    yield "shopping-segments", clicks, {"reward": "satiation", "segments": 2, "max_views": 10, "brief": True}
    yield "shopping-maxent", clicks, {"method": "maxent", "brief": True}
    yield "shopping-grid", clicks, {"method": "grid"}
    yield "shopping-plugin", clicks, {"method": "make_fits:Counting"}
    yield "shopping-browsing", browsed, {"reward": "browsing", "by": "gender", "segments": 2}
    yield "shopping-feature", browsed, OWN_CODE["shopping-feature"]
    yield "shopping-goal", browsed, {"reward": "browsing"}

    Path("hints.json").write_text(json.dumps(HINTS))
    named = {"reversal": "reversal", "tiger": "tiger", "bandit": "bandit", "believed": "hints.json"}
    trials = {name: revealed.simulate_belief(task=task, steps=12, **size).log for name, task in named.items()}
    for name, task in named.items():
        model = "kalman" if name == "bandit" else None
        yield f"belief-{name}", trials[name], alone | {"task": task, "model": model}
    reversal, alone = trials["reversal"], alone | {"task": "reversal"}
    within = reversal.to_frame().assign(drug=lambda table: table["session"].astype(str))
    yield "belief-within", within, alone | {"model": "rescorla-wagner", "by": "drug", "rivals": "habit"}
    yield "belief-own", reversal, alone | OWN_CODE["belief-own"]
    yield "belief-latent", reversal, alone | {"model": "latent"}
    yield "belief-personal", reversal, alone | {"model": "latent", "per_person": True}
    yield "belief-em", reversal, alone | {"model": "latent", "method": "em"}
    yield "model-own", reversal, {}

    planners = revealed.simulate_planning(pages=12, **size)
    given = {"task": planners.task, "discount": 0.8}
    yield "planning-pooled", planners.log, given
    yield "planning-shared", planners.log, {"task": planners.task, "shared": True}
    yield "planning-neural", planners.log, given | {"method": "neural"}
    yield "planning-airl", planners.log, given | {"method": "airl", "timesteps": 10_000}
    yield "planning-lp", planners.log, given | {"method": "lp"}
    timed = revealed.simulate_planning(pages=12, horizon=5, **size)
    yield "planning-horizon", timed.log, given | {"shared": True, "horizon": 5}


if __name__ == "__main__":
    for name, log, options in cases():
        task, table = name.partition("-")[0], log if isinstance(log, pd.DataFrame) else log.to_frame()
        # The test log has a new person, new sessions and, where no horizon counts the steps, resumed ones.
        late = (table["session"] == "1") & (table["step"] >= (0 if "horizon" in name else 3))
        late |= table["person"] == table["person"].iloc[0]
        if task == "model":
            fit = revealed.fit_model(Coin(), revealed.read_belief_log(table[~late]), brief=True)
        else:
            fit = getattr(revealed, f"fit_{task}")(table[~late], **options)
        fit = fit.with_goal(log.pages[-1]) if "goal" in name else fit
        fit.save(name)
        with contextlib.chdir(name):
            table[late].to_csv("test.csv", index=False)
            fit = revealed.load_fit(".", **OWN_CODE.get(name, {}))
            predictions(name, fit, "test.csv").to_csv("predictions.csv", index=False)

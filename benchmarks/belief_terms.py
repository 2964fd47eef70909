"""Which terms belong in ``routine``? Forward selection that never sees the sessions on which it is scored.

Run from the checkout: ``python -m benchmarks.belief_terms DATA``. It starts from the delta rule with stickiness and
a lapse. Each person's posterior mode is found on sessions 0-5 of ``bandit``, and scored on 6-7. The best term is
added for as long as it gains two standard errors between people. The chosen model is then fitted to
sessions 0-7 as any learner is, and scored once on 8-11.
"""

import sys
from pathlib import Path

import numpy as np
from numba.extending import register_jitable
from scipy.optimize import minimize

import revealed
from benchmarks.belief_real import held_out
from revealed import Parameter
from revealed.agents.belief.catalogue import learner_model
from revealed.agents.belief.learner import Rules
from revealed.agents.belief.learners.routine import Routine

START = ["learning_rate", "rationality", "stickiness", "lapse"]
TERMS = {
    "choice trace": ["trace_weight", "trace_rate"],
    "win-stay": ["win_stay"],
    "outcome habit": ["outcome_habit", "habit_rate"],
    "run habit": ["run_habit", "habit_rate"],
    "forgetting": ["forgetting"],
    "counterfactual": ["counterfactual"],
    "loss rate": ["loss_rate"],
    "side bias": ["bias"],
}
RATES = ["forgetting", "counterfactual", "loss_rate"]
routine_choose, routine_update = register_jitable(Routine.choose), register_jitable(Routine.update)


class Candidates(Routine):
    """``routine`` with the other usual terms. A term is absent where its weight or rate is 0."""

    parameters = (
        *Routine.parameters,
        *(Parameter(name, 0.2, 0, 1) for name in RATES),
        Parameter("bias", 0.0),
    )

    def choose(self, action):
        return routine_choose(self, action) + self.bias * action

    def update(self, action, observation, pay):
        own, other = self.value[action], self.value[1 - action]
        routine_update(self, action, observation, pay)
        if pay < own and self.loss_rate:
            self.value[action] = own + self.loss_rate * (pay - own)
        self.value[1 - action] += self.counterfactual * (1 - pay - other) - self.forgetting * other


def losses(model, fitted, scored, names):
    """Return each person's nats on ``scored``, at their mode on ``fitted`` with only these parameters."""
    free = [model.names.index(name) for name in dict.fromkeys(names)]
    centre, people = model.centre[free], len(fitted.people)
    absent = np.tile(np.where([item.low == 0 for item in model.parameters], -np.inf, 0), (people, 1))
    fit, score = (model.likelihood(model.sequences(log)) for log in (fitted, scored))
    steps = 1e-5 * np.eye(len(free) + 1, len(free), -1)[:, None]

    def filled(own):
        scores = np.tile(absent, (len(own), 1, 1))
        scores[..., free] = own
        return scores

    def objective(flat):
        probes = flat.reshape(people, -1) + steps
        height = fit(filled(probes))[0] - ((probes - centre) ** 2).sum(axis=2) / 2 / 1.5**2
        return -height[0].sum(), ((height[0] - height[1:]) / 1e-5).T.ravel()

    mode = minimize(
        objective, np.tile(centre, people), jac=True, method="L-BFGS-B", options={"maxiter": 120}
    ).x
    return -score(filled(mode.reshape(1, people, -1)))[0][0]


def select(log: revealed.BeliefLog, session: np.ndarray) -> list[str]:
    fitted, scored = log.select(session < 6), log.select((session == 6) | (session == 7))
    model, names, left = learner_model(Candidates, Rules.of_bandit(fitted)), START, dict(TERMS)
    best = losses(model, fitted, scored, names)
    print(f"The delta rule: {best.sum() / len(scored):.4f} nats a trial")
    while left:
        tried = {term: losses(model, fitted, scored, names + own) for term, own in left.items()}
        term = min(tried, key=lambda term: tried[term].sum())
        gains = best - tried[term]
        errors = gains.mean() / gains.std(ddof=1) * np.sqrt(len(gains))
        verdict = "Added" if errors > 2 else "Not added"
        print(
            f"{verdict}: {term}, {tried[term].sum() / len(scored):.4f}, a gain of {errors:.1f} standard errors"
        )
        if errors <= 2:
            break
        names, best = names + left.pop(term), tried[term]
    return names


if __name__ == "__main__":
    log = revealed.read_belief_log(Path(sys.argv[1], "bandit", "trials.csv.gz"), bandit=True)
    session = log.table["session"].astype(int).to_numpy()
    names, chosen = select(log, session), Candidates()
    vars(chosen).update({item.name: 0.0 for item in chosen.parameters if item.name not in names})
    chosen.parameters = [item for item in chosen.parameters if item.name in names]
    held_out(log, session < 8, task="bandit", model=chosen, rivals="none", max_iterations=50)

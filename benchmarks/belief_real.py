"""Held-out prediction of real people's choices in a reversal task.

Run from the checkout: ``python -m benchmarks.belief_real DATA``, where ``DATA/reversal/trials.csv.gz`` is the
data of Reiter, Heinze, Schlagenhauf and Deserno (2017), from github.com/dimarkov/predchange, as a belief log.
"""

import sys
from pathlib import Path

import revealed
from revealed.experiments.belief.prediction import log_loss

FITTED_STEPS = 125

if __name__ == "__main__":
    log = revealed.read_belief_log(Path(sys.argv[1], "reversal", "trials.csv.gz"))
    early = log.table["step"] < FITTED_STEPS
    fit, late = revealed.fit_belief(log.select(early), task="reversal"), log.select(~early)
    predictions = revealed.predict_belief(fit, late)
    as_published = log_loss(predictions.table[["0", "1"]].to_numpy(), late.actions.clip(0))
    print("| Model | Missed trials | Nats per trial |\n|---|---|---|")
    print(f"| pooled | counted as action 0 | {as_published:.3f} |")
    for name, loss in predictions.losses.items():
        print(f"| {name} | left out | {loss:.3f} |")
    print(f"\n{fit}\n{fit.population.round(3)}\n{fit.information.confounded.round(2)}")

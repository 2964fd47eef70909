"""Fit one person by econirl's MCEIRL. ``benchmarks.pooled`` runs this in econirl's own environment.

Reads the sessions as JSON on standard input, and prints the optimum and the warm time as JSON.
"""

import itertools
import json
import sys
import time

import numpy as np
import pandas as pd
from econirl.core.transition_models import DeterministicTransitions
from econirl.estimators import MCEIRL

problem = json.load(sys.stdin)
sessions, pages = problem["sessions"], problem["pages"]
steps = len(sessions[0])

# The smallest state that fixes the rewards is the view counts, and sparse transitions are econirl's fastest.
states = [counts for counts in itertools.product(range(steps + 1), repeat=pages) if sum(counts) <= steps]
number = {counts: state for state, counts in enumerate(states)}
one = np.eye(pages, dtype=int)
after = np.array([[number.get(tuple(counts + view), number[counts]) for view in one] for counts in states])
features = (problem["max_views"] - 1.0 - np.array(states))[:, :, None] * one

rows = []
for session, clicks in enumerate(sessions):
    state = 0
    for click in clicks:
        rows.append((session, state, click, after[state, click]))
        state = after[state, click]
data = pd.DataFrame(rows, columns=["id", "state", "action", "next_state"])

seconds = []
for _ in range(3):
    start = time.perf_counter()
    model = MCEIRL(len(states), pages, discount=1.0, horizon=steps, feature_matrix=features, compute_se=False)
    model.fit(data, **{name: name for name in data}, transitions=DeterministicTransitions(after))
    seconds.append(time.perf_counter() - start)
print(json.dumps({"optimum": np.asarray(model.coef_).tolist(), "seconds": min(seconds[1:])}))

"""Fit one problem by econirl. ``benchmarks.planning`` runs this in econirl's own environment.

Takes the path of the problem's arrays, and prints the optimum and the warm time as JSON. MCEIRL is spared its
standard errors, which take it minutes, although our time includes ours.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from econirl import RewardSpec
from econirl.estimators import MCEIRL, NFXP

problem = np.load(sys.argv[1])
transitions, features, horizon = problem["transitions"], problem["features"], int(problem["horizon"])
data = pd.DataFrame(problem["rows"], columns=["id", "state", "action", "next_state"])
shape, discount = features.shape[:2], float(problem["discount"])

seconds = []
for _ in range(2):  # the first run compiles
    start, cpu = time.perf_counter(), time.process_time()
    if horizon:
        model = MCEIRL(*shape, discount=discount, horizon=horizon, feature_matrix=features, compute_se=False)
        model.fit(data, **{name: name for name in data}, transitions=transitions)
    else:
        names = [f"term_{number}" for number in range(features.shape[2])]
        model = NFXP(
            *shape, discount=discount, utility=RewardSpec.state_action_dependent(features, names=names)
        )
        model.fit(data, state="state", action="action", id="id", transitions=transitions)
    seconds.append((time.perf_counter() - start, time.process_time() - cpu))
print(json.dumps({"optimum": np.asarray(model.coef_).tolist(), "seconds": seconds[-1]}))

"""A planning fit as the content of an ``Archive``, and back."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse

from revealed.agents.planning.decisions import Sessions
from revealed.agents.planning.model import PlanningModel
from revealed.agents.planning.planner import Planner
from revealed.envs.planning.mdp import FiniteMDP
from revealed.irl.inference import Posterior
from revealed.irl.planning.baselines import Counts
from revealed.irl.planning.estimate import Estimate, RewardNetwork
from revealed.irl.planning.identification import Identification
from revealed.logs.outline import LogOutline


def stored(fit: Any) -> dict[str, Any]:
    """Return what a ``PlanningFit`` saves."""
    matrix = fit.task.move_features
    return {
        "method": fit.method,
        "task": _fields(fit.task) | {"move_features": [matrix.data, matrix.indices, matrix.indptr]},
        "estimates": [_stored_estimate(estimate) for estimate in (fit.estimate, *fit.alternatives)],
        "identification": _fields(fit.identification),
        "profile": list(fit.profile.items()),
        "scales": fit.scales,
        "outline": fit.outline.stored(),
        "sessions": _fields(fit.sessions),
        "counts": fit.counts.choices,
        "contexts": {"tallies": fit.counts.tallies, "concentrations": fit.counts.concentrations},
        "notes": list(fit.notes),
    }


def restored(content: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of the ``PlanningFit`` that saved ``content``."""
    planner = Planner(_restored_task(content["task"]))
    estimate, *alternatives = (_restored_estimate(each, planner) for each in content["estimates"])
    found = content["identification"]
    return {
        "method": content["method"],
        "planner": planner,
        "estimate": estimate,
        "alternatives": alternatives,
        "identification": Identification(**found | {"discount_range": _tuple(found["discount_range"])}),
        "profile": dict(content["profile"]),
        "scales": content.get("scales", planner.task.feature_scales),
        "outline": LogOutline.restore(content["outline"]),
        "sessions": Sessions(**content["sessions"]),
        "counts": Counts(planner.task, content["counts"], **content.get("contexts", {})),
        "notes": content["notes"],
    }


def _fields(value: Any) -> dict[str, Any]:
    return {item.name: getattr(value, item.name) for item in fields(value)}


def _tuple(value: Any) -> Any:
    return None if value is None else tuple(value)


def _restored_task(content: dict[str, Any]) -> FiniteMDP:
    shape = (len(content["move_next"]), len(content["terms"]))
    features = sparse.csr_array(tuple(content["move_features"]), shape=shape)
    features.check_format()
    content.update(move_features=features, terms=tuple(content["terms"]), grid=_tuple(content["grid"]))
    task = FiniteMDP(**content)
    # Compiled code trusts these positions.
    spans = ((task.choice_offsets, task.end, task.choices), (task.move_offsets, task.choices, shape[0]))
    for offsets, count, total in spans:
        if (
            len(offsets) != count + 1
            or offsets[0] != 0
            or offsets[-1] != total
            or (np.diff(offsets) < 0).any()
        ):
            raise ValueError("its task's moves are out of order")
    if len(task.move_probability) != shape[0] or task.move_next.min() < 0 or task.move_next.max() > task.end:
        raise ValueError("its task's moves lead to no state")
    return task


def _stored_estimate(estimate: Estimate) -> dict[str, Any]:
    content, posterior = _fields(estimate), estimate.posterior
    if estimate.network:
        content["network"] = _fields(estimate.network)
    if posterior:
        content["posterior"] = {"model": posterior.model.arguments, "stored": posterior.stored()}
    return content


def _restored_estimate(content: dict[str, Any], planner: Planner) -> Estimate:
    network, posterior = content["network"], content["posterior"]
    if posterior:
        posterior = Posterior.restore(PlanningModel(planner, **posterior["model"]), posterior["stored"])
    content.update(network=network and RewardNetwork(**network), posterior=posterior)
    return Estimate(**content)

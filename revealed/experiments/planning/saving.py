"""Opening a saved planning fit."""

from collections.abc import Mapping
from typing import Any

from revealed.irl.planning.fit import PlanningFit
from revealed.irl.planning.storage import restored


def restore(content: Mapping[str, Any]) -> PlanningFit:
    return PlanningFit(**restored(content))
